package fetch

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"strings"

	"github.com/getdeck/deck/sources/internal/archive"
)

// readBody returns the file that a response carries. Content-Encoding: gzip may mean that the server has compressed
// the file, or be a mere label: on a .tgz, which then must stay as it is, or on every file of a bucket.
func readBody(response *http.Response) ([]byte, error) {
	data, err := io.ReadAll(response.Body)
	labelled := strings.EqualFold(response.Header.Get("Content-Encoding"), "gzip")
	if err != nil || !labelled || !archive.IsGzip(data) || isTarball(data) {
		return data, err
	}
	zip, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	data, err = io.ReadAll(io.LimitReader(zip, maxDownload+1))
	if len(data) > maxDownload {
		return nil, ErrTooLarge
	}
	return data, err
}

func isTarball(data []byte) bool {
	zip, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return false
	}
	_, err = tar.NewReader(io.LimitReader(zip, maxDownload)).Next()
	return err == nil
}
