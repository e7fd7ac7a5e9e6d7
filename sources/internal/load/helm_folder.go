package load

import (
	"bytes"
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

	"github.com/getdeck/deck/sources/internal/archive"
	"github.com/getdeck/deck/sources/internal/fetch"
	"github.com/getdeck/deck/sources/internal/location"
)

// chartFolder reads a chart's folder, and adds in memory the dependencies that its charts/ lacks.
func chartFolder(ctx context.Context, r *location.Resolver, dir location.Place, budget *archive.Budget, depth int) ([]archive.File, error) {
	if _, err := r.ReadIn(ctx, dir, chartutil.ChartfileName); location.IsAbsent(err) {
		return nil, fmt.Errorf("%s isn't a chart: it holds no %s. Check ref and path", dir, chartutil.ChartfileName)
	}
	rules := ignore.Empty()
	if text, err := r.ReadIn(ctx, dir, ignore.HelmIgnore); err == nil {
		if rules, err = ignore.Parse(bytes.NewReader(text)); err != nil {
			return nil, fmt.Errorf("%s/%s: %w", dir, ignore.HelmIgnore, err)
		}
	}
	rules.AddDefaults()
	// A chart beside its Deckfile shouldn't get a new revision whenever deck writes a file there.
	files, err := r.Walk(ctx, dir, func(name string, info os.FileInfo) bool {
		return name != ".git" && !location.IsOwnFile(name) && !rules.Ignore(name, info)
	})
	if err == nil {
		files, err = flatten(files, budget, depth)
	}
	if err != nil {
		return nil, err
	}
	loaded, err := Chart(files)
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
		inner, err := dependencyFiles(ctx, r, dir, dependency, version, budget, depth+1)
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

func dependencyFiles(ctx context.Context, r *location.Resolver, dir location.Place, d *chart.Dependency, version string, budget *archive.Budget, depth int) ([]archive.File, error) {
	repository := d.Repository
	if alias := strings.TrimPrefix(strings.TrimPrefix(repository, "@"), "alias:"); alias != repository {
		repository = fetch.RepositoryNamed(alias)
		if repository == "" {
			return nil, fmt.Errorf("Helm knows no repository named %q. Add it with helm repo add", alias)
		}
	}
	switch {
	case strings.HasPrefix(repository, "file://"):
		folder, err := dir.Join(repository)
		if err != nil {
			return nil, err
		}
		return chartFolder(ctx, r, folder, budget, depth)
	case !location.IsHTTP(repository) && !location.IsOCI(repository):
		return nil, errors.New("it isn't in charts/, and has no repository that deck can fetch from")
	}
	data, err := r.Fetcher.Chart(ctx, repository, d.Name, version, fetch.Access{})
	if err != nil {
		return nil, err
	}
	return unpackChart(d.Name, data, budget, depth)
}
