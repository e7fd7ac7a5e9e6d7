package imageset

import (
	"context"
	"io"
)

// NewReader begins one reading of an archive, which may have gigabytes and so ends when ctx does. It can seek, so that
// a tar reader skips the layers before the one that it wants. Closing it leaves the archive open.
func NewReader(ctx context.Context, archive io.ReaderAt, size int64) io.ReadSeekCloser {
	return reader{io.NewSectionReader(archive, 0, size), ctx}
}

type reader struct {
	*io.SectionReader
	ctx context.Context
}

func (r reader) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.SectionReader.Read(p)
}

func (reader) Close() error { return nil }
