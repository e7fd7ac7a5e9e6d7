//go:build unix

package archive

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/getdeck/deck/internal/testenv"
)

// It sets the process's umask, so it can't be parallel.
func TestACheckoutHasGitsModesUnderAnyUmask(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o077))
	from, to := testenv.Write(t, t.TempDir(), "-- usr/bin/plain --\n"), t.TempDir()
	testenv.Must(t, os.WriteFile(filepath.Join(from, "usr/bin/tool"), nil, 0o755))
	var packed bytes.Buffer
	testenv.Must(t, Pack(&packed, from))
	testenv.Must(t, Extract(&packed, to, OnDisk()))
	for name, want := range map[string]fs.FileMode{"usr": 0o755, "usr/bin": 0o755, "usr/bin/plain": 0o644, "usr/bin/tool": 0o755} {
		got, err := os.Stat(filepath.Join(to, name))
		testenv.Must(t, err)
		testenv.Equal(t, got.Mode().Perm(), want)
	}
}
