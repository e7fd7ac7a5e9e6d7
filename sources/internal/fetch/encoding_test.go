package fetch

import (
	"bytes"
	"net/http"
	"testing"

	"github.com/getdeck/deck/internal/testenv"
)

func TestCompressionDoesNotGetRoundTheLimit(t *testing.T) {
	// One stream may follow another, which is quicker than compressing all of it.
	bomb := bytes.Repeat(zipped(bytes.Repeat([]byte("a"), 1<<20)), maxDownload>>20+1)
	_, _, err := get(t.Context(), serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		_, _ = w.Write(bomb)
	}), Access{})
	testenv.Contains(t, err, "over the download limit")
}
