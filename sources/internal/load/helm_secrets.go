package load

import (
	"path"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/getdeck/deck/internal/redact"
	"github.com/getdeck/deck/sources/internal/archive"
)

// learnValuesFiles is learnChart for a chart that can't be loaded.
func learnValuesFiles(mask *redact.Redactor, files []archive.File) {
	for _, file := range files {
		if path.Base(file.Name) == chartutil.ValuesfileName {
			mask.File(file.Name, file.Data, redact.Values)
		}
	}
}

// learnChart has a mask learn the secrets of a chart, its dependencies and their values, before any template can quote one.
func learnChart(mask *redact.Redactor, c *chart.Chart, values map[string]any) {
	mask.LearnValues(c.Values)
	for _, template := range c.Templates {
		mask.LearnTemplate(string(template.Data), values, c.Values)
	}
	for _, dependency := range c.Dependencies() {
		own, _ := values[dependency.Name()].(map[string]any)
		learnChart(mask, dependency, own)
	}
}
