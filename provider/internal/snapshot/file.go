// Package snapshot stores copies of a cluster. Each is one zip file, with a header and the parts that a driver wrote.
package snapshot

import (
	"archive/zip"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"time"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/sync/errgroup"

	"github.com/getdeck/deck/internal/home"
	"github.com/getdeck/deck/provider/internal/driver"
)

const (
	format     = 1
	headerName = "snapshot.json"
	// checkStep is how much is read between two looks at the context.
	checkStep = 16 << 20
)

// Header says what a snapshot is of.
type Header struct {
	FormatVersion int       `json:"formatVersion"`
	Provider      string    `json:"provider"`
	Cluster       string    `json:"cluster"`
	Created       time.Time `json:"created"`
	// Record is the cluster's own.
	Record driver.Record `json:"record"`
	Notes
	// Parts names the other entries, so that the loss of one is noticed.
	Parts []string `json:"parts"`
}

// Notes is what the caller knows of the moment at which a snapshot is made.
type Notes struct {
	// Origin identifies the Deckfile, and Digest its content.
	Origin string `json:"origin"`
	Digest string `json:"digest"`
	// Running says that the cluster was, and Unready then names what wasn't ready in it.
	Running bool     `json:"running"`
	Unready []string `json:"unready,omitempty"`
	// Run is the maker's record of the install that the cluster has, if it had one.
	Run json.RawMessage `json:"run,omitempty"`
}

// write stores a snapshot whole or not at all.
func write(path string, header Header, export func(driver.PartWriter) error) error {
	return home.WritePrivate(path, func(to io.Writer) error {
		archive := zip.NewWriter(to)
		// The cluster stands still meanwhile, so speed counts for more than size.
		archive.RegisterCompressor(zstd.ZipMethodWinZip, zstd.ZipCompressor(zstd.WithEncoderLevel(zstd.SpeedFastest)))
		err := export(func(name string) (io.Writer, error) {
			header.Parts = append(header.Parts, name)
			return archive.CreateHeader(&zip.FileHeader{Name: name, Method: zstd.ZipMethodWinZip})
		})
		if err != nil {
			return err
		}
		entry, err := archive.Create(headerName)
		if err != nil {
			return err
		}
		header.FormatVersion = format
		if err := json.NewEncoder(entry).Encode(header); err != nil {
			return err
		}
		return archive.Close()
	})
}

// File is an open snapshot. As a file system it holds the driver's parts, which may be read side by side.
type File struct {
	Header
	*zip.ReadCloser
}

var (
	// ErrDamaged matches the error of a snapshot that isn't as it was written.
	ErrDamaged = errors.New("is damaged")
	// ErrLater matches that of one in a format that this deck doesn't know.
	ErrLater = errors.New("was made by a later deck")
)

func damaged(err error) error {
	if errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("can't be read: %w", err)
	}
	return fmt.Errorf("%w: %v", ErrDamaged, err) //nolint:errorlint // a part that is missing isn't a snapshot that is
}

// open reads the header. Its error completes a sentence that begins with the snapshot.
func open(path string) (*File, error) {
	archive, err := zip.OpenReader(path)
	if err != nil {
		return nil, damaged(err)
	}
	archive.RegisterDecompressor(zstd.ZipMethodWinZip, zstd.ZipDecompressor())
	f := &File{ReadCloser: archive}
	data, err := fs.ReadFile(archive, headerName)
	if err == nil {
		err = json.Unmarshal(data, &f.Header)
	}
	switch {
	case f.FormatVersion > format:
		err = fmt.Errorf("%w (format %d). Upgrade deck", ErrLater, f.FormatVersion)
	case err != nil:
		err = damaged(err)
	default:
		return f, nil
	}
	return nil, errors.Join(err, archive.Close())
}

// Check reads every part against its checksum. Its error completes a sentence that begins with the snapshot.
func (f *File) Check(ctx context.Context) error {
	group, reading := errgroup.WithContext(ctx)
	group.SetLimit(driver.PartsAtOnce)
	for _, name := range f.Parts {
		group.Go(func() error {
			part, err := f.Open(name)
			if err != nil {
				return err
			}
			defer part.Close()
			for err == nil {
				_, err = io.CopyN(io.Discard, part, checkStep)
				err = cmp.Or(reading.Err(), err)
			}
			if errors.Is(err, io.EOF) {
				return nil
			}
			return err
		})
	}
	if err := group.Wait(); err != nil && ctx.Err() == nil {
		return damaged(err)
	}
	return ctx.Err()
}
