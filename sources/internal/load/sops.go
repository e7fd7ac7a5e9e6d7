package load

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/getdeck/deck/internal/redact"
	"github.com/getdeck/deck/sources/internal/archive"
)

// A key service may be remote, or wait for a hardware key to be touched.
const decryptTimeout = 2 * time.Minute

var sopsSection = regexp.MustCompile(`(?m)^(sops:|\s*"sops":)`)

// IsEncrypted reports whether SOPS wrote data.
func IsEncrypted(data []byte) bool {
	return bytes.Contains(data, []byte("ENC[AES256_GCM,")) && sopsSection.Match(data)
}

// decrypt runs sops. The clear text exists only in memory.
func decrypt(ctx context.Context, file archive.File) ([]byte, error) {
	// Not every system has /dev/stdin, so the encrypted text goes by file.
	dir, err := os.MkdirTemp("", "deck-sops-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	input := filepath.Join(dir, "encrypted.yaml")
	if bytes.HasPrefix(bytes.TrimSpace(file.Data), []byte("{")) {
		input = filepath.Join(dir, "encrypted.json")
	}
	if err := os.WriteFile(input, file.Data, 0o600); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, decryptTimeout)
	defer cancel()
	var complaint bytes.Buffer
	command := exec.CommandContext(ctx, "sops", "--decrypt", input)
	command.Stderr = &complaint
	command.WaitDelay = time.Second
	clear, err := command.Output()
	if errors.Is(err, exec.ErrNotFound) {
		return nil, fmt.Errorf("%s is encrypted with SOPS, and sops isn't on PATH. Install it", file.Name)
	} else if err != nil {
		// A file that was edited by hand may hold clear text, and sops quotes what it can't decrypt.
		redact.From(ctx).File(file.Name, file.Data, redact.Values)
		reason, _, _ := strings.Cut(strings.TrimSpace(complaint.String()), "\n")
		return nil, fmt.Errorf("sops can't decrypt %s (%s). Check that you have its key", file.Name, strings.TrimSuffix(reason, "."))
	}
	redact.From(ctx).LearnDecrypted(file.Data, clear)
	return clear, nil
}
