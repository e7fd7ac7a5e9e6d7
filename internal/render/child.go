package render

import (
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/engine"
	"helm.sh/helm/v3/pkg/releaseutil"

	"github.com/getdeck/deck/internal/worker"
)

const notesFile = "NOTES.txt"

// do is the child's side of Render. It takes the steps of Helm's install, in their order.
func do(in input, ask worker.Ask) (out output, err error) {
	if in.Later {
		postponeFiles(in.Files)
	}
	convert := asFloat
	if in.Integers {
		convert = asInteger
	}
	values := in.values(convert)
	loaded, err := loader.LoadFiles(in.Files)
	if err == nil {
		err = chartutil.ProcessDependenciesWithMerge(loaded, values)
	}
	if err != nil {
		return out, err
	}
	switch in.Purpose {
	case WithCRDs:
		out.CRDs, err = crdsOf(loaded)
		out.HasCRDs = true
	case Store:
		out.Processed, err = forRevision(loaded, in.Capabilities.KubeVersion.String())
	}
	if err != nil {
		return output{}, err
	}

	files, err := in.run(loaded, values, ask)
	if err != nil {
		return out, shorten(err)
	}
	if numbers := largeNumbersIn(in.Values.unpack(asWritten), ""); len(numbers) > 0 && !in.Integers {
		withIntegers, _ := in.run(loaded, in.values(asInteger), ask) // a chart may well need floats
		files = numbers.spellOut(files, withIntegers)
		out.Garbled = numbers.garbled(files, withIntegers)
	}
	return out, shorten(out.fill(loaded.Name(), files))
}

func (in input) values(convert func(json.Number) any) map[string]any {
	values, _ := in.Values.unpack(convert).(map[string]any)
	if in.Later {
		postponeValue(values)
	}
	return values
}

// run checks values against the chart's schema, and returns what its templates make of them.
func (in input) run(loaded *chart.Chart, values map[string]any, ask worker.Ask) (map[string]string, error) {
	top, err := chartutil.ToRenderValuesWithSchemaValidation(loaded, values, in.Release, in.Capabilities, in.SkipSchemaValidation)
	if err != nil {
		return nil, err
	}
	var renderer engine.Engine
	if in.HasCluster {
		renderer = engine.New(relayed(ask))
	}
	files, err := renderer.Render(loaded, top)
	if err != nil {
		return nil, err
	}
	return files, nil
}

func crdsOf(loaded *chart.Chart) (files []CRDFile, err error) {
	versions := map[string]string{}
	for charts := loaded.Dependencies(); len(charts) > 0; charts = slices.Concat(charts[1:], charts[0].Dependencies()) {
		versions[charts[0].ChartFullPath()] = charts[0].Metadata.Version
	}
	var size outputSize
	for _, crd := range loaded.CRDObjects() {
		text := string(crd.File.Data)
		if err := size.add(text); err != nil {
			return nil, err
		}
		if err := size.addAliases(strings.Split(text, "\n---")); err != nil {
			return nil, err
		}
		folder := strings.TrimSuffix(filepath.ToSlash(crd.Filename), "/"+crd.Name)
		files = append(files, CRDFile{Name: crd.Filename, Data: crd.File.Data, SubchartVersion: versions[folder]})
	}
	return files, nil
}

func forRevision(loaded *chart.Chart, kubeVersion string) ([]byte, error) {
	if wanted := loaded.Metadata.KubeVersion; wanted != "" && !chartutil.IsCompatibleRange(wanted, kubeVersion) {
		return nil, fmt.Errorf("the chart requires kubeVersion %s, and this is Kubernetes %s", wanted, kubeVersion)
	}
	encoded, err := json.Marshal(chart.Chart{Metadata: loaded.Metadata, Values: loaded.Values})
	if len(encoded) > maxOutput {
		return nil, errTooLarge
	}
	return encoded, err
}

// fill sorts rendered files into notes, hooks and a manifest. After an error the result is as it was.
func (r *Rendering) fill(chartName string, files map[string]string) error {
	var size outputSize
	for _, text := range files {
		if err := size.add(text); err != nil {
			return err
		}
	}
	notes := files[path.Join(chartName, "templates", notesFile)]
	maps.DeleteFunc(files, func(name, _ string) bool { return strings.HasSuffix(name, notesFile) })
	hooks, manifests, err := releaseutil.SortManifests(files, nil, releaseutil.InstallOrder)
	if err != nil {
		return err
	}
	var text strings.Builder
	var documents []string
	for _, m := range manifests {
		fmt.Fprintf(&text, "---\n# Source: %s\n%s\n", m.Name, m.Content)
		documents = append(documents, m.Content)
	}
	for _, hook := range hooks {
		documents = append(documents, hook.Manifest)
	}
	if err := size.addAliases(documents); err != nil {
		return err
	}
	r.Manifest = text.String()
	r.Hooks = hooks
	r.Notes = notes
	return nil
}
