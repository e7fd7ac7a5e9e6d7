package load

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/ignore"

	"github.com/getdeck/deck/sources/internal/archive"
	"github.com/getdeck/deck/sources/internal/fetch"
	"github.com/getdeck/deck/sources/internal/location"
)

// chartFolder reads a chart's folder, and brings its dependencies up to date in memory.
func chartFolder(ctx context.Context, r *location.Resolver, dir location.Place, budget *archive.Budget, depth int) ([]archive.File, error) {
	return folderReader{r: r, dir: dir, budget: budget, depth: depth}.read(ctx)
}

// folderReader reads the chart in one folder.
type folderReader struct {
	r      *location.Resolver
	dir    location.Place
	budget *archive.Budget
	depth  int
	// spares holds the dependencies in an earlier package of this chart, which needn't be fetched again.
	spares []subchart
	// vendored says that the folder is in another chart's charts/, where Helm takes it as it is and adds no dependency.
	vendored bool
}

func (f folderReader) read(ctx context.Context) ([]archive.File, error) {
	r, dir := f.r, f.dir
	if _, err := r.ReadIn(ctx, dir, chartutil.ChartfileName); location.IsAbsent(err) {
		return nil, fmt.Errorf("%s isn't a chart: it holds no %s. Check ref and path", dir, chartutil.ChartfileName)
	}
	rules := ignore.Empty()
	if text, err := r.ReadIn(ctx, dir, ignore.HelmIgnore); err == nil {
		rules, err = ignore.Parse(bytes.NewReader(text))
		if err != nil {
			return nil, fmt.Errorf("%s/%s: %w", dir, ignore.HelmIgnore, err)
		}
	}
	rules.AddDefaults()
	// A chart beside its Deckfile shouldn't get a new revision whenever deck writes a file there.
	files, err := walkChart(ctx, r, dir, func(name string, info os.FileInfo) bool {
		return name != ".git" && !location.IsOwnFile(name) && !rules.Ignore(name, info)
	})
	if err == nil {
		files, err = flatten(files, f.budget, f.depth)
	}
	if err != nil {
		return nil, err
	}
	return f.withDependencies(ctx, files)
}

// inner returns the reader of a dependency's folder.
func (f folderReader) inner(dir location.Place) folderReader {
	return folderReader{r: f.r, dir: dir, budget: f.budget, depth: f.depth + 1}
}

// subchart is a chart in another's charts/.
type subchart struct {
	// folder is where its files are among the other's, and files are named from there.
	folder string
	files  []archive.File
	*chart.Chart
}

// subcharts returns the charts in charts/ of one that has loaded.
func subcharts(files []archive.File) (list []subchart) {
	byName := map[string][]archive.File{}
	for _, file := range files {
		inner, isInside := strings.CutPrefix(file.Name, chartutil.ChartsDir+"/")
		name, rest, isInFolder := strings.Cut(inner, "/")
		if isInside && isInFolder && !isHidden(name) {
			byName[name] = append(byName[name], archive.File{Name: rest, Data: file.Data})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		if loaded, err := Chart(byName[name]); err == nil {
			list = append(list, subchart{chartutil.ChartsDir + "/" + name, byName[name], loaded})
		}
	}
	return list
}

func (s subchart) holds(file archive.File) bool { return strings.HasPrefix(file.Name, s.folder+"/") }

// serves reports whether Helm would take s for a dependency.
func (s subchart) serves(d *chart.Dependency) bool {
	return s.Name() == d.Name && (d.Repository == "" || satisfies(s.Metadata.Version, d))
}

// contentDigest is the same for a chart's folder and its package, in which Helm has rewritten Chart.yaml and reordered the files.
func contentDigest(c *chart.Chart) string {
	head, _ := json.Marshal([]any{c.Metadata, c.Values, c.Schema}) // they were read as JSON
	var parts []string
	for _, file := range slices.Concat(c.Templates, c.Files) {
		parts = append(parts, file.Name+" "+fetch.Digest(file.Data))
	}
	for _, dependency := range c.Dependencies() {
		parts = append(parts, contentDigest(dependency))
	}
	slices.Sort(parts)
	return fetch.Digest(fmt.Append(head, parts))
}
