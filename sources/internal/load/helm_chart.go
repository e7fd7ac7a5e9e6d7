package load

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	chartloader "helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/internal/textfile"
	"github.com/getdeck/deck/sources/internal/archive"
	"github.com/getdeck/deck/sources/internal/fetch"
	"github.com/getdeck/deck/sources/internal/location"
)

// maxChartDepth ends charts that depend on each other.
const maxChartDepth = 10

var byteOrderMark = []byte("\ufeff")

func isPackaged(ref string) bool {
	ref, _, _ = strings.Cut(ref, "?")
	return strings.HasSuffix(ref, ".tgz") || strings.HasSuffix(ref, ".tar.gz")
}

func isChartRepository(ref string) bool {
	return location.IsHTTP(ref) && !location.IsGit(ref) && !isPackaged(ref)
}

// chartFiles returns the files of a source's chart with its dependencies, and its folder if it has one.
func chartFiles(ctx context.Context, r *location.Resolver, s deckfile.Source, args *helmArgs) ([]archive.File, *location.Place, error) {
	budget := archive.InMemory()
	if location.IsOCI(s.Ref) || isChartRepository(s.Ref) {
		data, err := fromRepository(ctx, r, s, args)
		if err != nil {
			return nil, nil, err
		}
		files, err := unpackChart(fetch.Display(s.Ref), data, budget, 0)
		return files, nil, err
	}
	at, err := r.Locate(ctx, r.Base, s.Ref, s.Path, s.TargetRevision)
	if err != nil {
		return nil, nil, err
	}
	if at.URL != nil && !isPackaged(at.URL.Path) {
		return nil, nil, fmt.Errorf("%s is a URL, and a chart's folder can't be listed over HTTP. Use a .tgz or a git ref", at)
	}
	if !at.IsDir() {
		data, err := readPackage(ctx, r, at, args)
		if err != nil {
			return nil, nil, err
		}
		files, err := unpackChart(at.String(), data, budget, 0)
		return files, nil, err
	}
	// A ref may be the chart, or a folder of charts.
	if _, err := r.ReadIn(ctx, at, chartutil.ChartfileName); location.IsAbsent(err) && s.Chart != "" {
		if inner, _ := at.Join(s.Chart); inner.IsDir() {
			at = inner
		}
	}
	files, err := chartFolder(ctx, r, at, budget, 0)
	return files, &at, err
}

func readPackage(ctx context.Context, r *location.Resolver, at location.Place, args *helmArgs) ([]byte, error) {
	if at.URL == nil {
		return r.Read(ctx, at)
	}
	access, err := accessOf(ctx, r, args)
	if err != nil {
		return nil, err
	}
	return r.Fetcher.Package(ctx, at.URL, access)
}

func accessOf(ctx context.Context, r *location.Resolver, args *helmArgs) (fetch.Access, error) {
	access := fetch.Access{
		Username: args.username, Password: args.password,
		PassCredentials: args.passCredentials, Insecure: args.insecure, PlainHTTP: args.plainHTTP,
	}
	for into, name := range map[*[]byte]string{&access.CA: args.caFile, &access.Cert: args.certFile, &access.Key: args.keyFile} {
		if name == "" {
			continue
		}
		data, err := r.ReadIn(ctx, r.Base, name)
		if err != nil {
			return fetch.Access{}, err
		}
		*into = data
	}
	return access, nil
}

func fromRepository(ctx context.Context, r *location.Resolver, s deckfile.Source, args *helmArgs) ([]byte, error) {
	version := cmp.Or(s.Version, args.version)
	if s.TargetRevision != "HEAD" {
		version = cmp.Or(version, s.TargetRevision)
	}
	if args.devel {
		version = cmp.Or(version, ">0.0.0-0")
	}
	access, err := accessOf(ctx, r, args)
	if err != nil {
		return nil, err
	}
	last, _, _ := strings.Cut(path.Base(s.Ref), ":")
	hasPath := strings.Count(strings.TrimRight(s.Ref, "/"), "/") > 2
	if location.IsOCI(s.Ref) && hasPath && last == s.Chart {
		// The ref may already end in the chart's name, or in a project that is named like it.
		if data, err := r.Fetcher.Chart(ctx, s.Ref, "", version, access); err == nil {
			return data, nil
		}
	}
	return r.Fetcher.Chart(ctx, s.Ref, s.Chart, version, access)
}

// unpackChart returns the files of a packaged chart, named from its top folder.
func unpackChart(name string, data []byte, budget *archive.Budget, depth int) ([]archive.File, error) {
	if !archive.IsGzip(data) {
		if _, fault := textfile.Decode(data); fault != nil {
			return nil, fault.In(name)
		}
		return nil, fmt.Errorf("%s isn't a chart. Give the chart's folder, or a .tgz", name)
	}
	files, err := archive.Read(data, budget)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	// tar -C chart . makes a package whose top folder is the dot, which Read has dropped.
	topIsDot := slices.ContainsFunc(files, archive.Named(chartutil.ChartfileName))
	for i := 0; i < len(files) && !topIsDot; i++ {
		_, files[i].Name, _ = strings.Cut(files[i].Name, "/")
	}
	files = slices.DeleteFunc(files, archive.Named(""))
	if !slices.ContainsFunc(files, archive.Named(chartutil.ChartfileName)) {
		return nil, fmt.Errorf("%s isn't a chart: it holds no %s", name, chartutil.ChartfileName)
	}
	return flatten(files, budget, depth)
}

// flatten unpacks packaged dependencies, so that the limits and a report's redaction cover their files too.
func flatten(files []archive.File, budget *archive.Budget, depth int) ([]archive.File, error) {
	if depth > maxChartDepth {
		return nil, fmt.Errorf("charts are nested over the limit of %d deep", maxChartDepth)
	}
	var out []archive.File
	for _, file := range files {
		folder, packaged := strings.CutSuffix(file.Name, ".tgz")
		// Such as the ._lib-1.0.0.tgz that macOS adds to an archive.
		isLitter := isHidden(path.Base(folder)) && !archive.IsGzip(file.Data)
		if !packaged || isLitter || path.Base(path.Dir(folder)) != chartutil.ChartsDir {
			file.Data = bytes.TrimPrefix(file.Data, byteOrderMark)
			out = append(out, file)
			continue
		}
		inner, err := unpackChart(file.Name, file.Data, budget, depth+1)
		if err != nil {
			return nil, err
		}
		out = append(out, under(folder, inner)...)
	}
	return out, nil
}

// isHidden reports whether Helm passes over an entry of charts/ that has this name.
func isHidden(name string) bool { return strings.IndexAny(name, "_.") == 0 }

func under(folder string, files []archive.File) []archive.File {
	for i := range files {
		files[i].Name = folder + "/" + files[i].Name
	}
	return files
}

// Chart builds a chart from its files.
func Chart(files []archive.File) (*chart.Chart, error) {
	buffered := make([]*chartloader.BufferedFile, len(files))
	for i, file := range files {
		if base := path.Base(file.Name); base == chartutil.ValuesfileName || base == chartutil.ChartfileName {
			if fault := textfile.Expansion(file.Data); fault != nil {
				return nil, fault.In(file.Name)
			}
		}
		buffered[i] = &chartloader.BufferedFile{Name: file.Name, Data: file.Data}
	}
	return chartloader.LoadFiles(buffered)
}
