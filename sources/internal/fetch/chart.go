package fetch

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"gopkg.in/yaml.v3"

	"github.com/getdeck/deck/internal/suggest"
	"github.com/getdeck/deck/internal/textfile"
)

// maxIndexValues bounds the memory that reading a repository's index takes.
const maxIndexValues = 4_000_000

// chartIndex is the little of a repository's index.yaml that picking a chart needs.
type chartIndex struct {
	Entries map[string][]chartVersion `yaml:"entries"`
}

type chartVersion struct {
	Version string   `yaml:"version"`
	URLs    []string `yaml:"urls"`
}

// Chart returns a packaged chart from a chart repository or an OCI registry. The version may be a range, or empty.
func (f *Fetcher) Chart(ctx context.Context, repository, name, version string, access Access) ([]byte, error) {
	repository = strings.TrimRight(repository, "/")
	request := Pin{Repository: Display(repository), Chart: name, Requested: version}
	result, err := f.resolve(ctx, request, func(ctx context.Context, pinned *Pin) (fetched, error) {
		if pinned != nil {
			version = pinned.Version
		}
		var data []byte
		var err error
		if strings.HasPrefix(repository, "oci://") {
			request.Version, data, err = pull(ctx, strings.TrimSuffix(repository+"/"+name, "/"), version, access)
		} else {
			request.Version, data, err = f.fromRepository(ctx, repository, name, version, access)
		}
		return fetched{request, data}, err
	})
	return result.data, err
}

func (f *Fetcher) fromRepository(ctx context.Context, repository, name, version string, access Access) (string, []byte, error) {
	base, err := url.Parse(repository)
	if err != nil {
		return "", nil, fmt.Errorf("%s isn't a valid URL", Display(repository))
	}
	access, err = withHelmCredentials(base, access)
	if err != nil {
		return "", nil, err
	}
	location := base.JoinPath("index.yaml")
	index, err := f.indexes.do(repository, func() (*chartIndex, error) { return readChartIndex(ctx, location.String(), access) })
	if err != nil {
		return "", nil, err
	}
	entries := index.Entries[name]
	if len(entries) == 0 {
		return "", nil, fmt.Errorf("%s has no chart %q.%s", Display(repository), name, suggest.HintOrList(name, slices.Sorted(maps.Keys(index.Entries))))
	}
	var versions []string
	for _, entry := range entries {
		versions = append(versions, entry.Version)
	}
	if version, err = pick(versions, version); err != nil {
		return "", nil, fmt.Errorf("chart %s of %s: %w", name, Display(repository), err)
	}
	address, err := location.Parse(cmp.Or(entries[slices.Index(versions, version)].URLs...))
	if err != nil || address.Path == location.Path {
		return "", nil, fmt.Errorf("%s lists no address for %s %s", Display(repository), name, version)
	}
	if !sameOrigin(address, base) && !access.PassCredentials {
		access.Username, access.Password = "", ""
	}
	if address.Scheme == "oci" {
		_, data, err := pull(ctx, address.String(), version, access)
		return version, data, err
	}
	data, _, err := get(ctx, address.String(), access)
	return version, data, err
}

func readChartIndex(ctx context.Context, address string, access Access) (*chartIndex, error) {
	data, _, err := get(ctx, address, access)
	if err != nil {
		return nil, err
	}
	text, fault := textfile.Decode(data)
	if fault == nil {
		fault = textfile.Crowded(text, maxIndexValues)
	}
	if fault != nil {
		return nil, fault.In(Display(address))
	}
	var index chartIndex
	if err := yaml.Unmarshal(text, &index); err != nil && index.Entries == nil {
		return nil, textfile.Syntax(text, err).In(Display(address))
	}
	return &index, nil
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
