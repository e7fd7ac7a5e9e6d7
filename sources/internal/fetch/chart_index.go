package fetch

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"gopkg.in/yaml.v3"
	"helm.sh/helm/v3/pkg/chart"

	"github.com/getdeck/deck/internal/textfile"
)

// maxIndexValues bounds the memory that reading a repository's index takes.
const maxIndexValues = 4_000_000

// chartIndex is the little of a repository's index.yaml that picking a chart needs.
// Helm's own reader takes only a file, has no limits, and refuses a whole index for one field that it doesn't know.
type chartIndex struct {
	Entries map[string][]chartVersion
}

type chartVersion struct {
	Name, Version, Type string
	URLs                []string
	Dependencies        []*listedDependency
	Maintainers         []*struct{}
}

type listedDependency struct{ Alias string }

func parseChartIndex(name string, data []byte) (*chartIndex, error) {
	// Not all JSON is YAML: it has escapes of its own, and may repeat a key.
	if json.Valid(data) && textfile.Crowded(data, maxIndexValues) == nil {
		var index chartIndex
		if err := json.Unmarshal(data, &index); err == nil {
			return &index, nil
		}
	}
	text, fault := textfile.Decode(data)
	if fault == nil {
		fault = textfile.Crowded(text, maxIndexValues)
	}
	if fault != nil {
		return nil, fault.In(name)
	}
	var document yaml.Node
	var index chartIndex
	err := yaml.Unmarshal(text, &document)
	if err == nil {
		lowerFieldNames(&document, false)
		err = document.Decode(&index)
	}
	if err != nil && index.Entries == nil {
		return nil, textfile.Syntax(text, err).In(name)
	}
	return &index, nil
}

// lowerFieldNames makes the names of fields match in any case, as they do in Helm. Those of charts stay.
func lowerFieldNames(n *yaml.Node, holdsCharts bool) {
	for i, inner := range n.Content {
		isMapping := n.Kind == yaml.MappingNode && !holdsCharts
		if isMapping && i%2 == 0 {
			inner.Value = strings.ToLower(inner.Value)
		}
		lowerFieldNames(inner, isMapping && i%2 == 1 && n.Content[i-1].Value == "entries")
	}
}

// usable reports whether Helm would consider the entry. Like Helm, it lets dependencies share a name, since some servers drop their aliases.
func (v chartVersion) usable() bool {
	metadata := chart.Metadata{APIVersion: chart.APIVersionV1, Name: v.Name, Version: v.Version, Type: v.Type}
	badDependency := func(d *listedDependency) bool {
		return d == nil || (&chart.Dependency{Alias: d.Alias}).Validate() != nil
	}
	return len(v.URLs) > 0 && metadata.Validate() == nil && !slices.ContainsFunc(v.Dependencies, badDependency) && !slices.Contains(v.Maintainers, nil)
}

// pickEntry returns the entry that Helm would pick. Where it would find none, one that it passes over will do.
func pickEntry(entries []chartVersion, want string) (entry chartVersion, err error) {
	usable := slices.DeleteFunc(slices.Clone(entries), func(v chartVersion) bool { return !v.usable() })
	for _, among := range [][]chartVersion{usable, entries} {
		var versions []string
		for _, v := range among {
			versions = append(versions, v.Version)
		}
		var version string
		version, err = pick(versions, want)
		if err == nil {
			return among[slices.Index(versions, version)], nil
		}
	}
	return chartVersion{}, err
}

// pick returns the version that is named, or the highest in the range. With neither, it is the highest release.
func pick(versions []string, want string) (string, error) {
	if want != "" && slices.Contains(versions, want) {
		return want, nil
	}
	constraint, err := semver.NewConstraint(cmp.Or(want, "*"))
	if err != nil {
		return "", fmt.Errorf("%q isn't a version or a range of them", want)
	}
	var parsed []*semver.Version
	for _, version := range versions {
		if v, err := semver.NewVersion(version); err == nil {
			parsed = append(parsed, v)
		}
	}
	slices.SortFunc(parsed, func(a, b *semver.Version) int { return b.Compare(a) })
	var newest []string
	for _, v := range parsed {
		if constraint.Check(v) {
			return v.Original(), nil
		}
		newest = append(newest, v.Original())
	}
	return "", fmt.Errorf("no version matches %q. The newest are: %s", cmp.Or(want, "*"), strings.Join(newest[:min(len(newest), 5)], ", "))
}
