package watch

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/getdeck/deck/internal/home"
	"github.com/getdeck/deck/internal/testenv"
)

func TestEachWayOfChangingAFileIsNoticed(t *testing.T) {
	write := func(name string) error { return os.WriteFile(name, []byte("edited text"), 0o644) }
	for name, test := range map[string]struct {
		noted string
		steps []func() error
	}{
		"in place":        {"k8s/a.yaml", []func() error{func() error { return write("k8s/a.yaml") }}},
		"by rename":       {"k8s/a.yaml", []func() error{func() error { return errors.Join(write("new"), os.Rename("new", "k8s/a.yaml")) }}},
		"behind a link":   {"link.yaml", []func() error{func() error { return write("k8s/a.yaml") }}},
		"a new neighbour": {"k8s", []func() error{func() error { return write("k8s/b.yaml") }}},
		"in a new folder": {"new/deep/a.yaml", []func() error{func() error { return errors.Join(os.MkdirAll("new/deep", 0o755), write("new/deep/a.yaml")) }}},
		"a swapped folder": {"k8s/a.yaml", []func() error{
			func() error { return errors.Join(os.Rename("k8s", "old"), os.Mkdir("k8s", 0o755)) },
			func() error { return write("k8s/a.yaml") },
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(testenv.Write(t, t.TempDir(), "-- k8s/a.yaml --\ntext\n"))
			testenv.Must(t, os.Symlink("k8s/a.yaml", "link.yaml"))
			w, err := New()
			testenv.Must(t, err)
			defer w.Close()
			for _, step := range test.steps {
				files := &Files{}
				files.Note(test.noted)
				_, err := w.Watch(files.Interest())
				testenv.Must(t, err)
				w.AwaitQuiet(t.Context(), false)
				testenv.Equal(t, len(files.Changed()), 0)

				testenv.Must(t, step())
				testenv.Equal(t, w.awaitEvent(t.Context(), time.Minute), true)
				testenv.Equal(t, len(files.Changed()), 1)
			}
		})
	}
}

func TestOtherFilesDontMatter(t *testing.T) {
	dir := home.Resolve(testenv.Write(t, t.TempDir(), "text\n-- k8s/a.yaml --\n"))
	files := &Files{}
	files.Note(filepath.Join(dir, "deck.yaml"))
	files.Note(filepath.Join(dir, "k8s"))
	testenv.Write(t, dir, "-- dev.log --\n-- k8s/.a.yaml.swp --\n")
	_, matters := files.Interest()
	for name, want := range map[string]bool{"deck.yaml": true, "k8s/b.yaml": true, "dev.log": false, "k8s/.a.yaml.swp": false} {
		testenv.Equal(t, matters(filepath.Join(dir, name)), want)
	}
	testenv.Equal(t, len(files.Changed()), 0)
}

func TestAFileIsBeingWrittenUntilItIsClosed(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux tells")
	}
	file, err := os.Create(filepath.Join(t.TempDir(), "a.yaml"))
	testenv.Must(t, err)
	testenv.Equal(t, IsBeingWritten(file.Name()), true)
	testenv.Must(t, file.Close())
	testenv.Equal(t, IsBeingWritten(file.Name()), false)
}
