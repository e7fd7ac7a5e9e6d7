package bundle

import (
	"bytes"
	"io"
	"os"
	"testing"

	"github.com/getdeck/deck/internal/testenv"
	"github.com/getdeck/deck/sources/internal/archive"
	"github.com/getdeck/deck/sources/internal/fetch"
)

func FuzzBundle(f *testing.F) {
	stored, err := os.ReadFile("../../testdata/bundle-v1.tgz")
	testenv.Must(f, err)
	files, err := archive.Read(stored, archive.InMemory())
	testenv.Must(f, err)
	index := files[len(files)-1].Data
	f.Add(stored, index)
	f.Fuzz(func(t *testing.T, raw, index []byte) {
		// Random bytes seldom get past gzip's checksum, so the index is also tried within a sound archive.
		var sound bytes.Buffer
		w := archive.NewWriter(&sound)
		for _, file := range append(files[:len(files)-1:len(files)-1], archive.File{Name: indexName, Data: index}) {
			testenv.Must(t, w.Add(file))
		}
		testenv.Must(t, w.Close())
		for _, data := range [][]byte{raw, sound.Bytes()} {
			if b, err := Read(t.Context(), io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))); err == nil && fetch.Digest(b.files[b.Deckfile.Path]) != b.Deckfile.Digest {
				t.Error("a Deckfile that doesn't match its digest was accepted")
			}
		}
	})
}
