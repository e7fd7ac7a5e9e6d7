package load

import (
	"encoding/json"
	"path/filepath"
	"regexp"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/provider"
	"sigs.k8s.io/kustomize/api/resource"
	kyaml "sigs.k8s.io/kustomize/kyaml/yaml"
)

// renderedChartName is the file under which kustomize finds a rendered chart. Its errors show that name.
const renderedChartName = "helmCharts[%d]"

var renderedChartFile = regexp.MustCompile(`^helmCharts\[\d+\]$`)

func isRenderedChart(path string) bool { return renderedChartFile.MatchString(filepath.Base(path)) }

// renderedChart is what the parent sends for such a file.
type renderedChart struct {
	Manifest string
	// Namespace is the release's. It is Inherited if the chart's entry names none.
	Namespace string
	Inherited bool
}

// chartResources turns an encoded renderedChart into a file of resources. It runs in the child, within its limits.
func chartResources(encoded []byte) ([]byte, error) {
	var chart renderedChart
	if err := json.Unmarshal(encoded, &chart); err != nil {
		return nil, err
	}
	objects, err := provider.NewDefaultDepProvider().GetResourceFactory().SliceFromBytes([]byte(chart.Manifest))
	if err != nil {
		return nil, err
	}
	var documents []string
	for _, object := range objects {
		dropRepeatedKeys(object.YNode())
		if err := chart.place(object); err != nil {
			return nil, err
		}
		text, err := object.RNode.String()
		if err != nil {
			return nil, err
		}
		documents = append(documents, text)
	}
	return []byte(strings.Join(documents, "---\n")), nil
}

// dropRepeatedKeys keeps the last of each key in a mapping, as Helm does. Many charts repeat one, which kustomize refuses.
func dropRepeatedKeys(n *kyaml.Node) {
	if n.Kind == kyaml.MappingNode {
		last := map[string]int{}
		for i := 0; i < len(n.Content); i += 2 {
			last[n.Content[i].Value] = i
		}
		var kept []*kyaml.Node
		for i := 0; i < len(n.Content); i += 2 {
			if last[n.Content[i].Value] == i {
				kept = append(kept, n.Content[i], n.Content[i+1])
			}
		}
		n.Content = kept
	}
	for _, inner := range n.Content {
		dropRepeatedKeys(inner)
	}
}

// place readies an object for a kustomization's namespace, which moves the release but nothing outside it.
func (c renderedChart) place(object *resource.Resource) error {
	switch namespace := object.GetNamespace(); {
	case namespace != "" && namespace != c.Namespace:
		return object.PipeE(kyaml.SetAnnotation(konfig.HelmGeneratedAnnotation, "true"))
	case namespace != "" && c.Inherited:
		// It gets that namespace back later. Until then, patches and references find it with or without one.
		object.StorePreviousId()
		return object.SetNamespace("")
	}
	return nil
}
