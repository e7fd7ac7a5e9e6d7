package load

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/kio"
	"sigs.k8s.io/yaml"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/internal/redact"
	"github.com/getdeck/deck/internal/words"
	"github.com/getdeck/deck/internal/worker"
	"github.com/getdeck/deck/sources/internal/archive"
	"github.com/getdeck/deck/sources/internal/location"
)

// chartGenerator is the kind by which an entry of generators asks for a chart.
const chartGenerator = "HelmChartInflationGenerator"

// kustomizeCharts is what a build knows of its charts. kustomize would run a helm program for each, and write to the
// user's folder. So deck renders them as it reads a kustomization, and lists the results among its resources.
type kustomizeCharts struct {
	source deckfile.Source
	// usesSourceNamespace says that the source's namespace has become a release's.
	usesSourceNamespace bool
	// nesting holds the kustomizations that led to the one read last, outermost first.
	nesting []openKustomization
	// renderings holds each result by its request, and served by the path at which kustomize will look for it.
	renderings, served map[string][]byte
	// values, size and spent cover all renderings so far.
	values []archive.File
	size   int
	spent  time.Duration
}

// openKustomization is one that kustomize is building.
type openKustomization struct {
	// namespace is where its objects end up, if it or an overlay of it says so.
	namespace string
	// unread holds the real paths of its bases and components that kustomize has yet to come to.
	unread []string
}

// chartRequest is a chart as one kustomization asks for it.
type chartRequest struct {
	types.HelmGlobals
	types.HelmChart
}

func newKustomizeCharts(s deckfile.Source, top location.Place) kustomizeCharts {
	return kustomizeCharts{
		source: s, nesting: []openKustomization{{unread: []string{location.RealPath(top.Path)}}},
		renderings: map[string][]byte{}, served: map[string][]byte{},
	}
}

// enter follows kustomize, which builds depth first, into a folder. It returns the namespace that the folder's objects
// will be given, and false if no kustomization lists the folder, as when a generator reads its files.
func (c *kustomizeCharts) enter(dir string, k *types.Kustomization) (namespace string, listed bool) {
	for depth := len(c.nesting) - 1; depth >= 0; depth-- {
		parent := &c.nesting[depth]
		at := slices.Index(parent.unread, dir)
		if at < 0 {
			continue
		}
		parent.unread = slices.Delete(parent.unread, at, at+1)
		open := openKustomization{namespace: cmp.Or(parent.namespace, k.Namespace)}
		for _, entry := range slices.Concat(k.Resources, k.Components) {
			open.unread = append(open.unread, location.RealPath(filepath.Join(dir, entry)))
		}
		c.nesting = append(c.nesting[:depth+1], open)
		return open.namespace, true
	}
	return "", false
}

// inflateCharts returns a kustomization with its charts replaced by what they render.
func (k *kustomizeFiles) inflateCharts(dir location.Place, text []byte) ([]byte, error) {
	var parsed types.Kustomization
	if err := parsed.Unmarshal(text); err != nil {
		return text, nil // kustomize will report it
	}
	parsed.FixKustomization()
	namespace, listed := k.charts.enter(location.RealPath(dir.Path), &parsed)
	if !listed {
		return text, nil
	}
	requests, err := k.takeCharts(dir, &parsed)
	if err != nil || len(requests) == 0 {
		return text, err
	}
	for i, request := range requests {
		rendered, err := k.rendering(dir, request, namespace)
		if err != nil {
			return nil, fmt.Errorf("the chart %q: %w", request.Name, err)
		}
		name := fmt.Sprintf(renderedChartName, i)
		k.charts.served[filepath.Join(dir.Path, name)] = rendered
		parsed.Resources = append(parsed.Resources, name)
	}
	return yaml.Marshal(parsed)
}

// takeCharts removes the charts from a kustomization, in all the ways that it can name them.
func (k *kustomizeFiles) takeCharts(dir location.Place, parsed *types.Kustomization) (requests []chartRequest, err error) {
	globals := cmp.Or(parsed.HelmGlobals, &types.HelmGlobals{})
	for _, chart := range parsed.HelmCharts {
		requests = append(requests, chartRequest{*globals, chart})
	}
	var generators []string
	for _, entry := range parsed.Generators {
		charts, others, err := k.splitGenerators(dir, entry)
		if err != nil {
			return nil, err
		}
		requests = append(requests, charts...)
		generators = append(generators, others...)
	}
	parsed.HelmGlobals = nil
	parsed.HelmCharts = nil
	parsed.Generators = generators
	return requests, nil
}

// splitGenerators parts an entry of generators, which is a path or the text itself, into charts and other entries.
func (k *kustomizeFiles) splitGenerators(dir location.Place, entry string) (charts []chartRequest, others []string, err error) {
	text := []byte(entry)
	if !strings.Contains(entry, "\n") && dir.Has(entry) {
		file, _ := dir.Join(entry)
		text, _ = k.readGuarded(k.placeOf(file.Path)) // kustomize will read it too, and knows what to do with a folder
	}
	documents, _ := kio.FromBytes(text) // and it will report a mistake
	for _, document := range documents {
		config, err := document.String()
		if err != nil {
			return nil, nil, err
		}
		if document.GetApiVersion() != konfig.BuiltinPluginApiVersion || document.GetKind() != chartGenerator {
			others = append(others, config)
			continue
		}
		var request chartRequest
		if err := yaml.Unmarshal([]byte(config), &request); err != nil {
			return nil, nil, fmt.Errorf("the %s %s: %w", chartGenerator, document.GetName(), err)
		}
		charts = append(charts, request)
	}
	if len(charts) == 0 {
		return nil, []string{entry}, nil
	}
	return charts, others, nil
}

// rendering returns an encoded renderedChart. A base that is built many times has each chart rendered once.
func (k *kustomizeFiles) rendering(dir location.Place, request chartRequest, overlayNamespace string) ([]byte, error) {
	c := &k.charts
	redact.From(k.ctx).LearnValues(request.ValuesInline)
	result := renderedChart{Namespace: cmp.Or(request.Namespace, overlayNamespace, c.source.Namespace), Inherited: request.Namespace == ""}
	c.usesSourceNamespace = c.usesSourceNamespace || result.Inherited && overlayNamespace == ""
	asked, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	key := strings.Join([]string{dir.Path, result.Namespace, string(asked)}, "\x00")
	if earlier, found := c.renderings[key]; found {
		return earlier, nil
	}

	request.Namespace = result.Namespace
	chart, err := prepareChart(k.ctx, k.resolver, dir, request)
	if err != nil {
		return nil, err
	}
	values, err := yaml.Marshal(chart.values)
	if err != nil {
		return nil, err
	}
	c.values = append(c.values, archive.File{Name: "the values of chart " + request.Name, Data: values})
	began := time.Now()
	result.Manifest, err = chart.template(k.ctx, c.source.Timeout, k.resolver.Warn)
	if err != nil {
		return nil, err
	}
	if err := c.spend(len(result.Manifest), time.Since(began)); err != nil {
		return nil, err
	}
	k.reads.files[fmt.Sprintf(renderedChartName, len(c.renderings))] = []byte(result.Manifest)
	c.renderings[key], err = json.Marshal(result)
	return c.renderings[key], err
}

// spend holds all of a build's charts together to its limits, since its clock stands still while they are rendered.
func (c *kustomizeCharts) spend(size int, took time.Duration) error {
	c.size += size
	c.spent += took
	limit := min(cmp.Or(c.source.Timeout, kustomizeTask.Time), kustomizeTask.Time)
	const tooMuch = "with the charts before it, it %w. Spread them over several sources"
	switch {
	case c.size > maxKustomizeOutput:
		return fmt.Errorf(tooMuch, errTooMuchOutput)
	case c.spent > limit && limit == c.source.Timeout:
		return fmt.Errorf(tooMuch, worker.LimitError("takes longer than the source's timeout of "+words.Duration(limit)))
	case c.spent > limit:
		return fmt.Errorf(tooMuch, worker.LimitError("takes longer than the limit of "+words.Duration(limit)))
	}
	return nil
}
