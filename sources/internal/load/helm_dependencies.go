package load

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/getdeck/deck/sources/internal/archive"
	"github.com/getdeck/deck/sources/internal/fetch"
	"github.com/getdeck/deck/sources/internal/location"
)

// withDependencies returns a chart's files with the dependencies that its charts/ lacks, and without the copies there that
// are out of date. A copy that is current stays, so that the chart keeps its digest.
func (f folderReader) withDependencies(ctx context.Context, files []archive.File) ([]archive.File, error) {
	loaded, err := Chart(files)
	if err != nil {
		return nil, fmt.Errorf("the chart in %s can't be loaded: %w", f.dir, err)
	}
	copies := subcharts(files)
	// Helm would install a copy that no dependency claims beside the one that replaces it.
	replaced, claimed, added := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for i, d := range loaded.Metadata.Dependencies {
		version := lockedVersion(loaded, d)
		if added[d.Name+" "+version] {
			continue
		}
		current, fresh, err := f.dependency(ctx, d, version, copies)
		if err != nil {
			return nil, fmt.Errorf("the dependency %s of chart %s: %w", d.Name, loaded.Name(), err)
		}
		for _, c := range current {
			claimed[c.folder] = true
		}
		replaced[d.Name] = replaced[d.Name] || len(current) > 0 || fresh != nil
		if fresh != nil {
			added[d.Name+" "+version] = true
			files = append(files, under(unusedFolder(d.Name, i, copies), fresh)...)
		}
	}
	for _, c := range copies {
		if replaced[c.Name()] && !claimed[c.folder] {
			files = slices.DeleteFunc(files, c.holds)
			continue
		}
		files, err = f.refreshUnpacked(ctx, files, c)
		if err != nil {
			return nil, err
		}
	}
	return files, nil
}

// unusedFolder names the place in charts/ for the dependency at index i.
func unusedFolder(name string, i int, copies []subchart) string {
	folder := fmt.Sprintf("%s/%s-%d", chartutil.ChartsDir, path.Base(name), i)
	for slices.ContainsFunc(copies, func(c subchart) bool { return c.folder == folder }) {
		folder += "-new"
	}
	return folder
}

// dependency returns the copies in charts/ that stand for d, or else its files.
func (f folderReader) dependency(ctx context.Context, d *chart.Dependency, version string, copies []subchart) (current []subchart, fresh []archive.File, err error) {
	current = slices.DeleteFunc(slices.Clone(copies), func(c subchart) bool { return !c.serves(d) })
	isLocal := strings.HasPrefix(d.Repository, "file://")
	if len(current) == 0 && f.vendored || len(current) > 0 && !isLocal {
		return current, nil, nil
	}
	if isLocal {
		return f.localDependency(ctx, d, current, copies)
	}
	if spare := f.spare(d); spare != nil && (version == d.Version || version == spare.Metadata.Version) {
		return nil, slices.Clone(spare.files), nil
	}
	fresh, err = f.fetchDependency(ctx, d, version)
	return nil, fresh, err
}

func (f folderReader) spare(d *chart.Dependency) *subchart {
	if i := slices.IndexFunc(f.spares, func(c subchart) bool { return c.serves(d) }); i >= 0 {
		return &f.spares[i]
	}
	return nil
}

// localDependency is dependency for one with a file:// path. Its folder wins over the copies that serve it, if it can be used.
func (f folderReader) localDependency(ctx context.Context, d *chart.Dependency, serving, copies []subchart) ([]subchart, []archive.File, error) {
	dir, err := f.dir.Join(d.Repository)
	if err != nil {
		return nil, nil, err
	}
	// The path may lead to a copy itself, or a copy may be a link to the path.
	if i := slices.IndexFunc(serving, func(c subchart) bool { return f.placeOf(c).Path == location.RealPath(dir.Path) }); i >= 0 {
		return serving[i : i+1], nil, nil
	}
	exists := mayHold(ctx, f.r, dir, chartutil.ChartfileName)
	refusal := f.r.Enter(ctx, dir)
	if spare := f.spare(d); (!exists || refusal != nil) && (len(serving) > 0 || spare != nil) {
		if exists {
			f.r.Warn(fmt.Sprintf("the dependency %s of %s is taken from charts/, since %v.", d.Name, f.dir, refusal))
		}
		if len(serving) > 0 {
			return serving, nil, nil
		}
		return nil, slices.Clone(spare.files), nil
	}
	return f.fromFolder(ctx, d, dir, serving, copies)
}

// fromFolder reads the folder of d, and returns its files unless one of the copies that serve d has the same.
func (f folderReader) fromFolder(ctx context.Context, d *chart.Dependency, dir location.Place, serving, copies []subchart) ([]subchart, []archive.File, error) {
	reader := f.inner(dir)
	for _, c := range slices.Concat(serving, copies, f.spares) {
		if c.Name() == d.Name {
			reader.spares = subcharts(c.files)
			break
		}
	}
	files, err := reader.read(ctx)
	if err != nil {
		return nil, nil, err
	}
	loaded, err := Chart(files)
	if err != nil {
		return nil, nil, err
	}
	if !(subchart{Chart: loaded}).serves(d) {
		mismatch := fmt.Sprintf("%s asks for %s %s, but %s holds %s %s", f.dir, d.Name, d.Version, dir, loaded.Name(), loaded.Metadata.Version)
		if len(serving) > 0 {
			f.r.Warn(mismatch + ", so the copy in charts/ is used. Make the two Chart.yaml files agree.")
			return serving, nil, nil
		}
		f.r.Warn(mismatch + ", so no alias or condition applies to it. Make the two Chart.yaml files agree.")
	}
	digest := contentDigest(loaded)
	for _, c := range serving {
		if contentDigest(c.Chart) == digest {
			return []subchart{c}, nil, nil
		}
	}
	for _, c := range serving {
		if f.placeOf(c).IsDir() {
			f.r.Warn(fmt.Sprintf("%s/%s is left out: it differs from %s, which Chart.yaml names. Remove it, or the dependency's repository.", f.dir, c.folder, dir))
		}
	}
	return nil, files, nil
}

// placeOf returns where a copy is on disk, unless it is packaged.
func (f folderReader) placeOf(c subchart) location.Place {
	dir := f.dir
	dir.Path = location.RealPath(filepath.Join(dir.Path, c.folder))
	return dir
}

// refreshUnpacked brings up to date the dependencies of a copy that is a folder on disk.
func (f folderReader) refreshUnpacked(ctx context.Context, files []archive.File, c subchart) ([]archive.File, error) {
	dir := f.placeOf(c)
	if !dir.IsDir() || len(c.Dependencies()) == 0 {
		return files, nil
	}
	reader := f.inner(dir)
	reader.vendored = true
	fresh, err := reader.withDependencies(ctx, slices.Clone(c.files))
	if err != nil {
		return nil, err
	}
	if slices.EqualFunc(fresh, c.files, func(a, b archive.File) bool { return a.Name == b.Name && bytes.Equal(a.Data, b.Data) }) {
		return files, nil
	}
	return append(slices.DeleteFunc(files, c.holds), under(c.folder, fresh)...), nil
}

func satisfies(version string, dependency *chart.Dependency) bool {
	return dependency.Version == "" || chartutil.IsCompatibleRange(dependency.Version, version)
}

// lockedVersion prefers the version in Chart.lock, unless Chart.yaml has since moved on.
func lockedVersion(c *chart.Chart, dependency *chart.Dependency) string {
	if c.Lock != nil {
		for _, locked := range c.Lock.Dependencies {
			if locked != nil && locked.Name == dependency.Name && satisfies(locked.Version, dependency) {
				return locked.Version
			}
		}
	}
	return dependency.Version
}

func (f folderReader) fetchDependency(ctx context.Context, d *chart.Dependency, version string) ([]archive.File, error) {
	repository := d.Repository
	if alias := strings.TrimPrefix(strings.TrimPrefix(repository, "@"), "alias:"); alias != repository {
		repository = fetch.RepositoryNamed(alias)
		if repository == "" {
			return nil, fmt.Errorf("Helm knows no repository named %q. Add it with helm repo add", alias)
		}
	}
	if !location.IsHTTP(repository) && !location.IsOCI(repository) {
		return nil, errors.New("it isn't in charts/, and has no repository that deck can fetch from")
	}
	data, err := f.r.Fetcher.Chart(ctx, repository, d.Name, version, fetch.Access{})
	if err != nil {
		return nil, err
	}
	return unpackChart(d.Name, data, f.budget, f.depth+1)
}
