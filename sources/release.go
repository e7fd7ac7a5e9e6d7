package sources

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/strvals"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/internal/textfile"
	"github.com/getdeck/deck/sources/internal/archive"
	"github.com/getdeck/deck/sources/internal/fetch"
)

// Release is a chart with its values, and the helmArgs that bear on installing it.
type Release struct {
	Name string
	// Digest changes when a file of the chart or of a dependency does.
	Digest string
	Values map[string]any

	SkipCRDs, SkipTests, NoHooks, SkipSchemaValidation, TakeOwnership, Wait bool

	KubeVersion, Description string
	APIVersions              []string

	files []archive.File
}

// Chart returns a fresh copy of the chart, since rendering changes it.
func (r *Release) Chart() (*chart.Chart, error) { return loadChart(r.files) }

func loadChart(files []archive.File) (*chart.Chart, error) {
	buffered := make([]*loader.BufferedFile, len(files))
	for i, file := range files {
		if base := path.Base(file.Name); base == chartutil.ValuesfileName || base == chartutil.ChartfileName {
			if fault := textfile.Expansion(file.Data); fault != nil {
				return nil, fault.In(file.Name)
			}
		}
		buffered[i] = &loader.BufferedFile{Name: file.Name, Data: file.Data}
	}
	return loader.LoadFiles(buffered)
}

func (p *Project) gatherRelease(ctx context.Context, s deckfile.Source) (*material, error) {
	args, err := parseHelmArgs(s.HelmArgs)
	if err != nil {
		return nil, err
	}
	m := &material{}
	var folder *place
	if m.chart, folder, err = p.chartFiles(ctx, s, args); err != nil {
		return nil, err
	}
	// find looks in the chart, then beside the Deckfile.
	find := func(name string) (archive.File, error) {
		ref := strings.TrimPrefix(name, "secrets://")
		file := archive.File{Name: fetch.Display(name)}
		if i := slices.IndexFunc(m.chart, named(path.Clean(ref))); i >= 0 {
			file.Data = m.chart[i].Data
			return file, nil
		}
		var err error
		if folder != nil {
			if file.Data, err = p.readIn(ctx, *folder, ref); err == nil {
				return file, nil
			}
		}
		inChart := err
		if file.Data, err = p.readIn(ctx, p.base, ref); isAbsent(err) && inChart != nil && !isAbsent(inChart) {
			err = inChart
		}
		return file, err
	}
	for _, name := range slices.Concat(s.ValueFiles, args.values) {
		file, err := find(name)
		if name == chartutil.ValuesfileName && isAbsent(err) {
			continue // Getdeck's default, which people copied into their files
		} else if err != nil {
			return nil, fmt.Errorf("a values file is looked for in the chart, then beside the Deckfile: %w", err)
		}
		m.values = append(m.values, file)
	}
	for _, name := range args.setFiles() {
		file, err := find(name)
		if err != nil {
			return nil, fmt.Errorf("--set-file: %w", err)
		}
		m.setFiles = append(m.setFiles, file)
	}
	return m, nil
}

func (p *Project) readIn(ctx context.Context, folder place, ref string) ([]byte, error) {
	file, err := folder.join(ref)
	if err != nil {
		return nil, err
	}
	return p.read(ctx, file)
}

func named(name string) func(archive.File) bool {
	return func(file archive.File) bool { return file.Name == name }
}

func (p *Project) decodeRelease(ctx context.Context, s *Source, m *material) error {
	args, err := parseHelmArgs(s.HelmArgs)
	if err != nil {
		return err
	}
	open := func(file archive.File) ([]byte, error) {
		if !isEncrypted(file.Data) {
			return file.Data, nil
		} else if len(s.HelmPlugins) == 0 {
			return nil, fmt.Errorf("%s is encrypted with SOPS. Add helmPlugins: [secrets] to the source", file.Name)
		}
		return decrypt(ctx, file)
	}
	release := args.release
	release.Values = map[string]any{}
	var sums strings.Builder
	for _, file := range m.chart {
		fmt.Fprintln(&sums, file.Name, fetch.Digest(file.Data))
		if strings.Contains("/"+file.Name, "/templates/") {
			if file.Data, err = open(file); err != nil {
				return err
			}
		}
		release.files = append(release.files, file)
	}
	release.Digest = fetch.Digest([]byte(sums.String()))
	loaded, err := release.Chart()
	if err != nil {
		return fmt.Errorf("the chart can't be loaded: %w", err)
	}
	if loaded.Metadata.Type == "library" {
		return fmt.Errorf("%s is a library chart, which can't be installed", loaded.Name())
	}
	release.Name = cmp.Or(s.ReleaseName, loaded.Name())
	if chartutil.ValidateReleaseName(release.Name) != nil {
		return fmt.Errorf("%q can't name a Helm release. Add a releaseName of lower-case letters, digits and dashes", release.Name)
	}

	for _, file := range append(slices.Clone(m.values), archive.File{Name: "values", Data: s.Values}) {
		data, err := open(file)
		if err != nil {
			return err
		}
		values, err := readValues(file.Name, data)
		if err != nil {
			return err
		}
		mergeValues(release.Values, values)
	}
	s.Release = &release
	s.Namespace, s.Timeout = cmp.Or(s.Namespace, args.namespace), cmp.Or(s.Timeout, args.timeout)
	return applySets(release.Values, s.Parameters, args, m)
}

func readValues(name string, data []byte) (map[string]any, error) {
	text, fault := textfile.Decode(data)
	if fault == nil {
		fault = textfile.Expansion(text)
	}
	if fault != nil {
		return nil, fault.In(name)
	}
	values, err := chartutil.ReadValues(text)
	if err != nil {
		return nil, textfile.Syntax(text, err).In(name)
	}
	keepWholeNumbers(map[string]any(values))
	return values, nil
}

// keepWholeNumbers undoes Helm's reading of 1000000 as a float, which a template would print as 1e+06.
func keepWholeNumbers(value any) any {
	switch v := value.(type) {
	case float64:
		if size := math.Abs(v); v == math.Trunc(v) && size >= 1e6 && size <= 1<<53 {
			return int64(v)
		}
	case map[string]any:
		for key, inner := range v {
			v[key] = keepWholeNumbers(inner)
		}
	case []any:
		for i, inner := range v {
			v[i] = keepWholeNumbers(inner)
		}
	}
	return value
}

// mergeValues lays more over values. A null is kept, since it tells Helm to drop the chart's default.
func mergeValues(values, more map[string]any) {
	for key, value := range more {
		lower, wasMap := values[key].(map[string]any)
		if upper, isMap := value.(map[string]any); isMap && wasMap {
			mergeValues(lower, upper)
		} else {
			values[key] = value
		}
	}
}

// applySets applies the parameters, and then the --set flags in Helm's order.
func applySets(values map[string]any, parameters []deckfile.Parameter, args *helmArgs, m *material) error {
	for _, parameter := range parameters {
		line, parse := parameter.Name+"="+parameter.Value, strvals.ParseInto
		if _, err := strvals.Parse(line); parameter.Literal || err != nil {
			// A comma that begins no second assignment can only be part of the value.
			parse = strvals.ParseLiteralInto
		}
		if parse(line, values) != nil {
			return fmt.Errorf("the parameter %q can't be set. Check its name, and that no other value makes it a list, a mapping or a scalar", parameter.Name)
		}
	}
	fromFile := func(line string, values map[string]any) error {
		return strvals.ParseIntoFile(line, values, func(name []rune) (any, error) {
			if i := slices.IndexFunc(m.setFiles, named(fetch.Display(string(name)))); i >= 0 {
				return string(m.setFiles[i].Data), nil
			}
			return nil, fmt.Errorf("%s wasn't read", string(name))
		})
	}
	for _, set := range []struct {
		flag  string
		lines []string
		parse func(string, map[string]any) error
	}{
		{"--set-json", args.setJSON, strvals.ParseJSON},
		{"--set", args.set, strvals.ParseInto},
		{"--set-string", args.setString, strvals.ParseIntoString},
		{"--set-file", args.setFile, fromFile},
		{"--set-literal", args.setLiteral, strvals.ParseLiteralInto},
	} {
		for _, line := range set.lines {
			// Helm's own message would repeat the value.
			if name, _, _ := strings.Cut(line, "="); set.parse(line, values) != nil {
				return fmt.Errorf("helmArgs: %s %s isn't a valid NAME=VALUE. Escape a comma in the value as \\,", set.flag, name)
			}
		}
	}
	return nil
}
