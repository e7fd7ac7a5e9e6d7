package sources

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/ignore"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/internal/textfile"
	"github.com/getdeck/deck/sources/internal/archive"
	"github.com/getdeck/deck/sources/internal/fetch"
)

// maxChartDepth ends charts that depend on each other.
const maxChartDepth = 10

func isPackaged(ref string) bool {
	ref, _, _ = strings.Cut(ref, "?")
	return strings.HasSuffix(ref, ".tgz") || strings.HasSuffix(ref, ".tar.gz")
}

// chartFiles returns the files of a source's chart with its dependencies, and its folder if it has one.
func (p *Project) chartFiles(ctx context.Context, s deckfile.Source, args *helmArgs) ([]archive.File, *place, error) {
	budget := archive.InMemory()
	if isOCI(s.Ref) || isHTTP(s.Ref) && !isGit(s.Ref) && !isPackaged(s.Ref) {
		data, err := p.fromRepository(ctx, s, args)
		if err != nil {
			return nil, nil, err
		}
		files, err := unpackChart(fetch.Display(s.Ref), data, budget, 0)
		return files, nil, err
	}
	at, err := p.locate(ctx, p.base, s.Ref, s.Path, s.TargetRevision)
	if err != nil {
		return nil, nil, err
	}
	if at.url != nil && !isPackaged(at.url.Path) {
		return nil, nil, fmt.Errorf("%s is a URL, and a chart's folder can't be listed over HTTP. Use a .tgz or a git ref", at)
	}
	if !at.isDir() {
		data, err := p.read(ctx, at)
		if err != nil {
			return nil, nil, err
		}
		files, err := unpackChart(at.String(), data, budget, 0)
		return files, nil, err
	}
	// A ref may be the chart, or a folder of charts.
	if _, err := p.readIn(ctx, at, chartutil.ChartfileName); isAbsent(err) && s.Chart != "" {
		if inner, _ := at.join(s.Chart); inner.isDir() {
			at = inner
		}
	}
	files, err := p.chartFolder(ctx, at, budget, 0)
	return files, &at, err
}

func (p *Project) fromRepository(ctx context.Context, s deckfile.Source, args *helmArgs) ([]byte, error) {
	version := cmp.Or(s.Version, args.version)
	if s.TargetRevision != "HEAD" {
		version = cmp.Or(version, s.TargetRevision)
	}
	if args.devel {
		version = cmp.Or(version, ">0.0.0-0")
	}
	access := fetch.Access{
		Username: args.username, Password: args.password,
		PassCredentials: args.passCredentials, Insecure: args.insecure, PlainHTTP: args.plainHTTP,
	}
	for into, name := range map[*[]byte]string{&access.CA: args.caFile, &access.Cert: args.certFile, &access.Key: args.keyFile} {
		if name == "" {
			continue
		}
		var err error
		if *into, err = p.readIn(ctx, p.base, name); err != nil {
			return nil, err
		}
	}
	name := s.Chart
	if last, _, _ := strings.Cut(path.Base(s.Ref), ":"); isOCI(s.Ref) && last == name && strings.Count(strings.TrimRight(s.Ref, "/"), "/") > 2 {
		// The ref may already end in the chart's name, or in a project that is named like it.
		if data, err := p.fetcher.Chart(ctx, s.Ref, "", version, access); err == nil {
			return data, nil
		}
	}
	return p.fetcher.Chart(ctx, s.Ref, name, version, access)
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
	for i := range files {
		_, files[i].Name, _ = strings.Cut(files[i].Name, "/")
	}
	files = slices.DeleteFunc(files, named(""))
	if !slices.ContainsFunc(files, named(chartutil.ChartfileName)) {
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
		if !packaged || path.Base(path.Dir(folder)) != chartutil.ChartsDir {
			file.Data = bytes.TrimPrefix(file.Data, []byte("\ufeff"))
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

func under(folder string, files []archive.File) []archive.File {
	for i := range files {
		files[i].Name = folder + "/" + files[i].Name
	}
	return files
}

// chartFolder reads a chart's folder, and adds in memory the dependencies that its charts/ lacks.
func (p *Project) chartFolder(ctx context.Context, dir place, budget *archive.Budget, depth int) ([]archive.File, error) {
	if _, err := p.readIn(ctx, dir, chartutil.ChartfileName); isAbsent(err) {
		return nil, fmt.Errorf("%s isn't a chart: it holds no %s. Check ref and path", dir, chartutil.ChartfileName)
	}
	rules := ignore.Empty()
	if text, err := p.readIn(ctx, dir, ignore.HelmIgnore); err == nil {
		if rules, err = ignore.Parse(bytes.NewReader(text)); err != nil {
			return nil, fmt.Errorf("%s/%s: %w", dir, ignore.HelmIgnore, err)
		}
	}
	rules.AddDefaults()
	// A chart beside its Deckfile shouldn't get a new revision whenever deck writes a file there.
	files, err := p.walk(ctx, dir, func(name string, info os.FileInfo) bool {
		own := slices.Contains([]string{".git", lockName, DefaultBundleName, DefaultReportName}, name) || slices.Contains(deckfileNames, name)
		return !own && !rules.Ignore(name, info)
	})
	if err == nil {
		files, err = flatten(files, budget, depth)
	}
	if err != nil {
		return nil, err
	}
	loaded, err := loadChart(files)
	if err != nil {
		return nil, fmt.Errorf("the chart in %s can't be loaded: %w", dir, err)
	}
	fetched := map[string]bool{}
	for i, dependency := range loaded.Metadata.Dependencies {
		present := slices.ContainsFunc(loaded.Dependencies(), func(c *chart.Chart) bool {
			return c.Name() == dependency.Name && (dependency.Repository == "" || satisfies(c.Metadata.Version, dependency))
		})
		version := lockedVersion(loaded, dependency)
		if present || fetched[dependency.Name+" "+version] {
			continue
		}
		fetched[dependency.Name+" "+version] = true
		inner, err := p.dependency(ctx, dir, dependency, version, budget, depth+1)
		if err != nil {
			return nil, fmt.Errorf("the dependency %s of chart %s: %w", dependency.Name, loaded.Name(), err)
		}
		files = append(files, under(fmt.Sprintf("%s/%s-%d", chartutil.ChartsDir, path.Base(dependency.Name), i), inner)...)
	}
	return files, nil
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

func (p *Project) dependency(ctx context.Context, dir place, d *chart.Dependency, version string, budget *archive.Budget, depth int) ([]archive.File, error) {
	repository := d.Repository
	if alias := strings.TrimPrefix(strings.TrimPrefix(repository, "@"), "alias:"); alias != repository {
		if repository = fetch.RepositoryNamed(alias); repository == "" {
			return nil, fmt.Errorf("Helm knows no repository named %q. Add it with helm repo add", alias)
		}
	}
	switch {
	case strings.HasPrefix(repository, "file://"):
		folder, err := dir.join(repository)
		if err != nil {
			return nil, err
		}
		return p.chartFolder(ctx, folder, budget, depth)
	case !isHTTP(repository) && !isOCI(repository):
		return nil, errors.New("it isn't in charts/, and has no repository that deck can fetch from")
	}
	data, err := p.fetcher.Chart(ctx, repository, d.Name, version, fetch.Access{})
	if err != nil {
		return nil, err
	}
	return unpackChart(d.Name, data, budget, depth)
}
