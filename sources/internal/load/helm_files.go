package load

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/getdeck/deck/sources/internal/archive"
	"github.com/getdeck/deck/sources/internal/fetch"
	"github.com/getdeck/deck/sources/internal/location"
)

// fileFinder finds the files that a helm source names, which may lie beside the Deckfile or in the chart.
type fileFinder struct {
	r       *location.Resolver
	source  string
	inChart []archive.File
	// folder is nil if the chart is packaged.
	folder *location.Place
}

// valueFile reads an entry of valueFiles. One that begins with ./ is first looked for beside the Deckfile, and any other in the chart.
func (f fileFinder) valueFile(ctx context.Context, name string) ([]byte, error) {
	ref := strings.TrimPrefix(name, "secrets://")
	if strings.HasPrefix(ref, "./") || strings.HasPrefix(ref, `.\`) || location.IsHTTP(ref) {
		return f.flagFile(ctx, name)
	}
	data, chartErr := f.fromChart(ctx, ref)
	if chartErr != nil {
		return f.besideDeckfile(ctx, ref, chartErr)
	}
	other, err := f.peekBesideDeckfile(ctx, ref)
	if err == nil && !bytes.Equal(bytes.TrimPrefix(other, byteOrderMark), bytes.TrimPrefix(data, byteOrderMark)) {
		f.r.Warn(fmt.Sprintf("source %q takes %s from its chart, not the one beside the Deckfile. For that one, write ./%[2]s in valueFiles.", f.source, ref))
	}
	return data, nil
}

// flagFile reads the file of -f or --set-file. That is the one beside the Deckfile, as it would be for Helm run there, or else the chart's.
func (f fileFinder) flagFile(ctx context.Context, name string) ([]byte, error) {
	ref := strings.TrimPrefix(name, "secrets://")
	if location.IsHTTP(ref) || mayHold(ctx, f.r, f.r.Base, ref) {
		return f.r.ReadIn(ctx, f.r.Base, ref)
	}
	data, chartErr := f.fromChart(ctx, ref)
	if chartErr != nil {
		return f.besideDeckfile(ctx, ref, chartErr)
	}
	if _, err := f.peekBesideDeckfile(ctx, ref); f.r.Base.URL != nil && !isUnserved(err) {
		return f.r.ReadIn(ctx, f.r.Base, ref)
	}
	return data, nil
}

func (f fileFinder) fromChart(ctx context.Context, ref string) ([]byte, error) {
	if i := slices.IndexFunc(f.inChart, archive.Named(path.Clean(strings.ReplaceAll(ref, `\`, "/")))); i >= 0 {
		return f.inChart[i].Data, nil
	}
	if f.folder == nil {
		return nil, fs.ErrNotExist
	}
	return f.r.ReadIn(ctx, *f.folder, ref)
}

// besideDeckfile reads a file that the chart couldn't give.
func (f fileFinder) besideDeckfile(ctx context.Context, ref string, chartErr error) ([]byte, error) {
	data, err := f.r.ReadIn(ctx, f.r.Base, ref)
	if !location.IsAbsent(err) {
		return data, err
	}
	if !location.IsAbsent(chartErr) {
		return nil, chartErr // a refusal says more than "doesn't exist"
	}
	// Getdeck ran Helm at the top of a chart's git repository.
	if f.folder != nil && f.folder.Repository != "" {
		top := *f.folder
		top.Path = top.Root
		if mayHold(ctx, f.r, top, ref) {
			return f.r.ReadIn(ctx, top, ref)
		}
	}
	return nil, err
}

// peekBesideDeckfile reads a file that may not be needed, and so mustn't get into the lock.
func (f fileFinder) peekBesideDeckfile(ctx context.Context, ref string) ([]byte, error) {
	file, err := f.r.Base.Join(ref)
	if err != nil {
		return nil, err
	}
	if file.URL != nil {
		return f.r.Fetcher.Peek(ctx, file.URL.String())
	}
	return f.r.Read(ctx, file)
}

// mayHold reports whether ref names something on disk, or lies in a submodule that can't be fetched. Unlike reading, it needs no trust.
func mayHold(ctx context.Context, r *location.Resolver, folder location.Place, ref string) bool {
	file, err := folder.Join(ref)
	if err != nil {
		return false
	}
	if err := r.Reach(ctx, file); err != nil {
		return !location.IsAbsent(err)
	}
	return folder.Has(ref)
}

// isUnserved reports whether a server has no such file to give. A bucket says so with 403, and a signed address with any 4xx.
func isUnserved(err error) bool {
	status, _ := errors.AsType[fetch.StatusError](err)
	isRefusal := status.Code >= http.StatusBadRequest && status.Code <= http.StatusGone && status.Code != http.StatusRequestTimeout
	return isRefusal || location.IsAbsent(err)
}
