package archive

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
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

func TestExtractWritesNothingThroughALink(t *testing.T) {
	outside := t.TempDir()
	err := Extract(bytes.NewReader(pack(t, File{Name: "link", Link: outside}, File{Name: "link/a", Data: []byte("x")})), t.TempDir())
	if _, missing := os.Stat(filepath.Join(outside, "a")); err == nil || missing == nil {
		t.Errorf("got %v, and the file: %v", err, missing)
	}
}
