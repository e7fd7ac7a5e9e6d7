package load

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	dockerconfig "github.com/docker/cli/cli/config"
	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/yaml"

	"github.com/getdeck/deck/internal/redact"
	"github.com/getdeck/deck/sources/internal/archive"
	"github.com/getdeck/deck/sources/internal/fetch"
	"github.com/getdeck/deck/sources/internal/location"
)

// The ways to combine valuesInline with valuesFile.
const (
	inlineWins  = "override"
	fileWins    = "merge"
	inlineAlone = "replace"
)

// preparedChart is a chart of a kustomization, with all that it reads.
type preparedChart struct {
	types.HelmChart
	loaded *chart.Chart
	values map[string]any
}

// prepareChart finds and reads a chart and its values, as the kustomization in dir asks for them.
func prepareChart(ctx context.Context, r *location.Resolver, dir location.Place, request chartRequest) (*preparedChart, error) {
	if err := request.check(); err != nil {
		return nil, err
	}
	files, err := request.files(ctx, r, dir)
	if err != nil {
		return nil, err
	}
	if at := slices.IndexFunc(files, isRenderedEncrypted); at >= 0 {
		return nil, encryptedError(files[at])
	}
	mask := redact.From(ctx)
	loaded, err := Chart(files)
	if err != nil {
		learnValuesFiles(mask, files)
		return nil, fmt.Errorf("it can't be loaded: %w", err)
	}
	if loaded.Metadata.Type == "library" {
		return nil, errors.New("it is a library chart, which can't be installed")
	}
	values, err := request.values(ctx, r, dir, files)
	if err != nil {
		return nil, err
	}
	mask.LearnValues(values)
	learnChart(mask, loaded, values)
	return &preparedChart{request.HelmChart, loaded, values}, nil
}

// isRenderedEncrypted reports whether a file of a chart would put SOPS's ciphertext into its objects.
func isRenderedEncrypted(file archive.File) bool {
	isRendered := strings.Contains("/"+file.Name, "/templates/") || inDependency.ReplaceAllString(file.Name, "") == chartutil.ValuesfileName
	return isRendered && IsEncrypted(file.Data)
}

func encryptedError(file archive.File) error {
	return fmt.Errorf("%s is encrypted with SOPS, and a kustomization's chart isn't decrypted. Make the chart a source of type helm, with helmPlugins: [secrets]", file.Name)
}

func (c chartRequest) check() error {
	switch {
	case c.Name == "":
		return errors.New("it has no name. Give it that of its folder, or its name in the repo")
	case c.ReleaseName != "" && c.NameTemplate != "":
		return errors.New("it has both a releaseName and a nameTemplate. Keep one")
	case !slices.Contains([]string{"", inlineWins, fileWins, inlineAlone}, c.ValuesMerge):
		return fmt.Errorf("valuesMerge is %s, %s or %s, not %q", inlineWins, fileWins, inlineAlone, c.ValuesMerge)
	}
	return nil
}

// files returns the chart from its folder under chartHome if that exists, and else from its repo.
func (c chartRequest) files(ctx context.Context, r *location.Resolver, dir location.Place) ([]archive.File, error) {
	home := cmp.Or(c.ChartHome, types.HelmDefaultHome)
	if c.Repo != "" && c.Version != "" {
		home = path.Join(home, c.Name+"-"+c.Version)
	}
	folder, err := dir.Join(path.Join(home, c.Name))
	if err != nil {
		return nil, err
	}
	if err := r.Reach(ctx, folder); err != nil && (c.Repo == "" || !location.IsAbsent(err)) {
		return nil, err
	} else if err == nil && folder.IsDir() {
		return chartFolder(ctx, r, folder, archive.InMemory(), 0)
	}
	if c.Repo == "" {
		return nil, fmt.Errorf("%w. Put the chart there, or give it a repo", location.MissingError{File: folder})
	}
	if !location.IsHTTP(c.Repo) && !location.IsOCI(c.Repo) {
		return nil, fmt.Errorf("its repo %s is neither an http(s) nor an oci:// address", fetch.Display(c.Repo))
	}
	version := c.Version
	if c.Devel {
		version = cmp.Or(version, ">0.0.0-0")
	}
	data, err := r.Fetcher.Chart(ctx, c.Repo, c.Name, version, c.access(ctx, r, dir))
	if err != nil {
		return nil, err
	}
	return unpackChart(c.Name, data, archive.InMemory(), 0)
}

// access returns the login that configHome holds for the chart's registry. Without one, the user's own applies.
func (c chartRequest) access(ctx context.Context, r *location.Resolver, dir location.Place) fetch.Access {
	if c.ConfigHome == "" || !location.IsOCI(c.Repo) {
		return fetch.Access{}
	}
	text, _ := r.ReadIn(ctx, dir, path.Join(c.ConfigHome, "registry", "config.json")) // the folder is often only Helm's scratch space
	config, err := dockerconfig.LoadFromReader(bytes.NewReader(text))
	if err != nil {
		return fetch.Access{}
	}
	host, _, _ := strings.Cut(strings.TrimPrefix(c.Repo, "oci://"), "/")
	return fetch.Access{Username: config.AuthConfigs[host].Username, Password: config.AuthConfigs[host].Password}
}

// values combines valuesFile, which defaults to the chart's own, with valuesInline, and lays additionalValuesFiles over that.
func (c chartRequest) values(ctx context.Context, r *location.Resolver, dir location.Place, inChart []archive.File) (map[string]any, error) {
	read := func(field, ref string) (archive.File, error) {
		data, err := r.ReadIn(ctx, dir, ref)
		if err != nil {
			return archive.File{}, fmt.Errorf("%s: %w", field, err)
		}
		return archive.File{Name: fetch.Display(ref), Data: data}, nil
	}
	// As text, they get the types that Helm gives a file's values.
	inline, err := yaml.Marshal(c.ValuesInline)
	if err != nil {
		return nil, err
	}
	var base archive.File
	switch at := slices.IndexFunc(inChart, archive.Named(chartutil.ValuesfileName)); {
	case c.ValuesMerge == inlineAlone && len(c.ValuesInline) > 0:
	case c.ValuesFile != "":
		base, err = read("valuesFile", c.ValuesFile)
	case at >= 0 && (c.ValuesMerge == fileWins || len(c.ValuesInline) == 0):
		// Otherwise it is enough that Helm starts from them.
		base = inChart[at]
	}
	if err != nil {
		return nil, err
	}
	layers := []archive.File{base, {Name: "valuesInline", Data: inline}}
	if c.ValuesMerge == fileWins {
		slices.Reverse(layers)
	}
	for _, ref := range c.AdditionalValuesFiles {
		file, err := read("additionalValuesFiles", ref)
		if err != nil {
			return nil, err
		}
		layers = append(layers, file)
	}
	return layeredValues(redact.From(ctx), layers)
}

// layeredValues lays each file's values over those before it.
func layeredValues(mask *redact.Redactor, layers []archive.File) (map[string]any, error) {
	values := map[string]any{}
	for _, file := range layers {
		if IsEncrypted(file.Data) {
			return nil, encryptedError(file)
		}
		more, err := readValues(file.Name, file.Data)
		if err != nil {
			mask.File(file.Name, file.Data, redact.Values)
			return nil, err
		}
		mergeValues(values, more)
	}
	return values, nil
}
