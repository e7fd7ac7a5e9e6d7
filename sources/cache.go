package sources

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/getdeck/deck/sources/internal/fetch"
)

// CacheSize returns the folder of the source cache, and how many bytes it holds.
func CacheSize() (dir string, size int64, err error) {
	dir = fetch.CacheDir()
	err = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		if info, err := entry.Info(); err == nil {
			size += info.Size()
		}
		return nil
	})
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return dir, size, err
}

// ClearCache empties the source cache.
func ClearCache() error { return os.RemoveAll(fetch.CacheDir()) }
