package load

import (
	"context"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/getdeck/deck/sources/internal/archive"
	"github.com/getdeck/deck/sources/internal/location"
)

var (
	inDependency = regexp.MustCompile(`^(charts/[^/]+/)*`)
	// helmsOwnFolder is one that Helm itself reads, named from the top of its chart.
	helmsOwnFolder = regexp.MustCompile(`^(charts|templates|crds)(/|$)`)
	// filesUse captures as much of the name as a use of .Files spells out, which may be none.
	filesUse = regexp.MustCompile(`\.Files\b(?:\.\w+ +"([^"*?\[{]*))?`)
)

// walkChart reads a chart's folder, but not the submodules that no template can see. A chart at the top of a repository
// has all of the repository's in its folder, such as a test framework or a theme for the docs.
func walkChart(ctx context.Context, r *location.Resolver, dir location.Place, keep func(string, os.FileInfo) bool) ([]archive.File, error) {
	var wanted []string
	for {
		var passed []string
		files, err := r.Walk(ctx, dir, func(name string, info os.FileInfo) bool {
			if !keep(name, info) {
				return false
			}
			inChart := inDependency.ReplaceAllString(name, "")
			if !r.IsSubmodule(dir, name) || helmsOwnFolder.MatchString(inChart) || slices.Contains(wanted, inChart) {
				return true
			}
			passed = append(passed, inChart)
			return false
		})
		passed = slices.DeleteFunc(passed, func(folder string) bool { return !mayRead(files, folder) })
		if err != nil || len(passed) == 0 {
			return files, err
		}
		wanted = append(wanted, passed...)
	}
}

// mayRead reports whether a chart's templates, or the values that tpl may run, could ask .Files for something in a folder.
func mayRead(files []archive.File, folder string) bool {
	for _, file := range files {
		if !strings.Contains("/"+file.Name, "/templates/") && path.Base(file.Name) != chartutil.ValuesfileName {
			continue
		}
		for _, use := range filesUse.FindAllStringSubmatch(string(file.Data), -1) {
			if start := use[1]; strings.HasPrefix(folder, start) || strings.HasPrefix(start, folder+"/") {
				return true
			}
		}
	}
	return false
}
