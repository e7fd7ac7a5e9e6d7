package snapshot

import (
	"archive/zip"
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"
	"testing"

	"github.com/getdeck/deck/provider/internal/driver"
)

var store = Store{Provider: "bare", Cluster: "shop"}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func save(content string, then error) error {
	return store.Write("seeded", Header{}, func(create driver.PartWriter) error {
		part, err := create("part")
		if err == nil {
			_, err = io.WriteString(part, content)
		}
		return errors.Join(err, then)
	})
}

// read returns the part of the snapshot, if that passes its check.
func read(t *testing.T) (string, error) {
	file, err := store.Open("seeded")
	if err != nil {
		return "", err
	}
	defer file.Close()
	if err := file.Check(t.Context()); err != nil {
		return "", err
	}
	content, err := fs.ReadFile(file, "part")
	must(t, err)
	return string(content), nil
}

func TestAFailedSaveLeavesTheEarlierSnapshot(t *testing.T) {
	t.Setenv("DECK_HOME", t.TempDir())
	must(t, save("first", nil))
	if err := save("second", syscall.ENOSPC); !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("got %v", err)
	}
	files, _ := os.ReadDir(store.dir())
	if content, err := read(t); content != "first" || len(files) != 1 {
		t.Errorf("got %q, %v, and the files %v", content, err, files)
	}
}

func TestNoChangedByteGivesOtherContent(t *testing.T) {
	t.Setenv("DECK_HOME", t.TempDir())
	must(t, save("the data", nil))
	whole, err := os.ReadFile(store.Path("seeded"))
	must(t, err)
	for at := range whole {
		whole[at] ^= 1
		must(t, os.WriteFile(store.Path("seeded"), whole, 0o600))
		whole[at] ^= 1
		if content, err := read(t); content != "the data" && !errors.Is(err, ErrDamaged) {
			t.Errorf("byte %d: got %q, %v", at, content, err)
		}
	}
}

// testdata/v1.snapshot must open in every later release, and must not be written again.
func TestFormats(t *testing.T) {
	t.Setenv("DECK_HOME", t.TempDir())
	must(t, save("", nil))
	stored, err := os.ReadFile("testdata/v1.snapshot")
	must(t, err)
	must(t, os.WriteFile(store.Path("seeded"), stored, 0o600))
	if content, err := read(t); content != "the data" {
		t.Errorf("got %q, %v", content, err)
	}

	file, err := os.Create(store.Path("seeded"))
	must(t, err)
	later := zip.NewWriter(file)
	header, err := later.Create(headerName)
	must(t, err)
	_, err = io.WriteString(header, `{"formatVersion": 2, "parts": {}}`)
	must(t, errors.Join(err, later.Close(), file.Close()))
	if _, err := read(t); !errors.Is(err, ErrLater) {
		t.Errorf("got %v", err)
	}
}
