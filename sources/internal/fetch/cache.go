package fetch

import (
	"crypto/sha256"
	"encoding/hex"
	"os"
	"path/filepath"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/getdeck/deck/internal/home"
)

// CacheDir holds the source cache. Each format has a folder of its own in it.
func CacheDir() string { return home.Path("cache", "sources") }

// Digest names content.
func Digest(data []byte) string {
	sum := sha256.Sum256(data)
	return "sha256:" + hex.EncodeToString(sum[:])
}

func cachePath(kind, digest string) string {
	return filepath.Join(CacheDir(), "v1", kind, strings.TrimPrefix(digest, "sha256:"))
}

// indexEntry is what a request, or a commit, last resolved to.
type indexEntry struct {
	Pin     Pin    `yaml:"pin"`
	Content string `yaml:"content"`
}

// readContent returns cached content if it is there and undamaged.
func readContent(digest string) ([]byte, bool) {
	if !digestForm.MatchString(digest) {
		return nil, false
	}
	data, err := os.ReadFile(cachePath("content", digest))
	return data, err == nil && Digest(data) == digest
}

func readIndex(key string) (Pin, []byte, bool) {
	var entry indexEntry
	text, err := os.ReadFile(cachePath("index", Digest([]byte(key))))
	if err != nil || yaml.Unmarshal(text, &entry) != nil {
		return Pin{}, nil, false
	}
	data, ok := readContent(entry.Content)
	return entry.Pin, data, ok
}

func commitKey(pin Pin) string { return pin.Git + "\x00commit\x00" + pin.Commit }

// readPinned returns the cached content that a pin names.
func readPinned(pin Pin) ([]byte, bool) {
	if pin.Git == "" {
		return readContent(pin.Digest)
	}
	_, data, ok := readIndex(commitKey(pin))
	return data, ok
}

// store caches content. Each file is written whole and renamed, content first, so concurrent runs need no lock.
func store(pin Pin, data []byte) error {
	digest := Digest(data)
	if _, ok := readContent(digest); !ok {
		if err := home.WriteFile(cachePath("content", digest), data, 0o600); err != nil {
			return err
		}
	}
	entry, err := yaml.Marshal(indexEntry{pin, digest})
	if err != nil {
		return err
	}
	if pin.Git != "" {
		if err := home.WriteFile(cachePath("index", Digest([]byte(commitKey(pin)))), entry, 0o600); err != nil {
			return err
		}
	}
	return home.WriteFile(cachePath("index", Digest([]byte(pin.key()))), entry, 0o600)
}
