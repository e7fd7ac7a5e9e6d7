package archive

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func pack(t *testing.T, files ...File) []byte {
	var out bytes.Buffer
	w := NewWriter(&out)
	for _, f := range files {
		if err := w.Add(f); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func TestReadRefuses(t *testing.T) {
	whole := pack(t, File{Name: "a", Data: []byte("text")})
	for want, data := range map[string][]byte{
		`"../a" points outside`:       pack(t, File{Name: "../a"}),
		`"/a" points outside`:         pack(t, File{Name: "/a"}),
		"points outside":              pack(t, File{Name: `..\a`}),
		"is a link":                   pack(t, File{Name: "a", Link: "b"}),
		"over the limit of 1 MiB":     pack(t, File{Name: "a", Data: make([]byte, 2<<20)}),
		"than the limit of 2 entries": pack(t, File{Name: "a"}, File{Name: "b"}, File{Name: "c"}),
		"damaged":                     whole[:len(whole)-6],
	} {
		if _, err := Read(data, &Budget{maxBytes: 1 << 20, maxEntries: 2}); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestACheckoutMayHold2GiBAnd500000Files(t *testing.T) {
	size := OnDisk()
	if err := errors.Join(size.Spend(1<<30), size.Spend(1<<30)); err != nil {
		t.Errorf("exactly 2 GiB: %v", err)
	}
	if err := size.Spend(1); !strings.Contains(fmt.Sprint(err), "over the limit of 2048 MiB") {
		t.Errorf("one byte more: %v", err)
	}
	count := OnDisk()
	for range 500_000 {
		if err := count.Spend(0); err != nil {
			t.Fatal(err)
		}
	}
	if err := count.Spend(0); !strings.Contains(fmt.Sprint(err), "limit of 500000 entries") {
		t.Errorf("one file more: %v", err)
	}
}

// A fresh checkout goes through Pack and a cached one through Extract. Both go by the size, before any content.
func TestACheckoutOverTheLimitIsRefusedUnread(t *testing.T) {
	const tooLarge, want = 2<<30 + 1, "over the limit of 2048 MiB"
	var headerOnly bytes.Buffer
	w := NewWriter(&headerOnly)
	if err := errors.Join(w.tar.WriteHeader(&tar.Header{Name: "large", Size: tooLarge}), w.zip.Close()); err != nil {
		t.Fatal(err)
	}
	if err := Extract(&headerOnly, t.TempDir(), OnDisk()); !strings.Contains(fmt.Sprint(err), want) {
		t.Errorf("Extract: %v", err)
	}

	if runtime.GOOS == "windows" {
		t.Skip("the file below wouldn't be sparse")
	}
	dir := t.TempDir()
	sparse := filepath.Join(dir, "large")
	if err := errors.Join(os.WriteFile(sparse, nil, 0o600), os.Truncate(sparse, tooLarge)); err != nil {
		t.Fatal(err)
	}
	if err := Pack(io.Discard, dir); !strings.Contains(fmt.Sprint(err), want) {
		t.Errorf("Pack: %v", err)
	}
}

func TestExtractWritesNothingThroughALink(t *testing.T) {
	outside := t.TempDir()
	err := Extract(bytes.NewReader(pack(t, File{Name: "link", Link: outside}, File{Name: "link/a", Data: []byte("x")})), t.TempDir(), OnDisk())
	if _, missing := os.Stat(filepath.Join(outside, "a")); err == nil || missing == nil {
		t.Errorf("got %v, and the file: %v", err, missing)
	}
}
