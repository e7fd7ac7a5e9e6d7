package driver

import (
	"context"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/getdeck/deck/internal/home"
)

// Spec is the cluster that a driver is to run.
type Spec struct {
	Name string
	// Config is the provider's default one if the Deckfile has none, or has one for another provider.
	Config Config
	// Images and ImageCache are the cluster block's.
	Images     []string
	ImageCache bool
	// Instance gives the cluster host ports of its own. KeepName says that the Deckfile's names allow for it already.
	Instance string
	KeepName bool
	// Dir is the Deckfile's folder, if it has a lasting one on this machine.
	Dir string
	// ReadFile reads one of Config.Files.
	ReadFile func(ctx context.Context, name string) ([]byte, error)
	// CanPull is for Create to call if the nodes pull as they are meant to, through their mirrors, before it is done.
	CanPull func()
	Log
}

// Log takes messages for the user. No field is nil, and each may be called from several goroutines.
type Log struct {
	Progress, Warn, Debug func(message string)
}

// HostPath resolves the source of a mount against the Deckfile.
func (s Spec) HostPath(source string) (string, error) {
	source = home.Expand(source)
	// On Windows, a path such as /var/run/docker.sock is one in Docker's virtual machine.
	if filepath.IsAbs(source) || strings.HasPrefix(source, "/") {
		return source, nil
	}
	if s.Dir == "" {
		return "", fmt.Errorf("nativeConfig mounts %s, and a fetched Deckfile has no folder that outlives the run. Clone it first", source)
	}
	return filepath.Join(s.Dir, source), nil
}

// MaxName is k3d's limit, which leaves room for its nodes' names within a host name.
const MaxName = 32

// Shorten fits a name within MaxName, and keeps different names different.
func Shorten(name string) string {
	if len(name) <= MaxName {
		return name
	}
	return strings.TrimRight(name[:MaxName-7], "-.") + "-" + Digest([]byte(name))[:6]
}

// Digest returns a hash in hex. Stored names and records hold it, so it must never change.
func Digest(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }
