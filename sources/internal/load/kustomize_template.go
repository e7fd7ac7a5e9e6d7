package load

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
	helm "helm.sh/helm/v3/pkg/release"

	"github.com/getdeck/deck/internal/render"
	"github.com/getdeck/deck/sources/internal/archive"
)

// defaultReleaseName is that of helm template.
const defaultReleaseName = "release-name"

// template returns what helm template prints for a chart. The timeout is the source's, or zero.
func (c *preparedChart) template(ctx context.Context, timeout time.Duration, warn func(string)) (string, error) {
	capabilities, err := c.capabilities()
	if err != nil {
		return "", err
	}
	name, err := c.releaseName(ctx, timeout)
	if err != nil {
		return "", err
	}
	request := render.Request{Chart: c.loaded, Values: c.values, Timeout: timeout}
	request.Release = chartutil.ReleaseOptions{Name: name, Namespace: c.Namespace, Revision: 1, IsInstall: true}
	request.Capabilities = capabilities
	if c.IncludeCRDs {
		request.Purpose = render.WithCRDs
	}
	rendered, err := render.Render(ctx, request)
	if err != nil {
		return "", err
	}
	text := c.print(rendered.Rendering)
	if !slices.ContainsFunc(c.loaded.Raw, mayBeRandom) {
		return text, nil
	}
	again, err := render.Render(ctx, request)
	if err == nil && c.print(again.Rendering) != text {
		warn(fmt.Sprintf("the chart %s of a kustomization makes up something, such as a password, that each run will change. Set it in the chart's values, or use a source of type helm.", c.Name))
	}
	return text, err
}

var randomFunction = regexp.MustCompile(`\b(rand[A-Z]\w+|gen(CA|SelfSignedCert|SignedCert|PrivateKey)\w*|uuidv4|htpasswd|bcrypt)\b`)

func mayBeRandom(file *chart.File) bool {
	return strings.Contains("/"+file.Name, "/templates/") && randomFunction.Match(file.Data)
}

func (c *preparedChart) capabilities() (*chartutil.Capabilities, error) {
	capabilities := render.DefaultCapabilities()
	capabilities.APIVersions = slices.Concat(capabilities.APIVersions, c.ApiVersions)
	if c.KubeVersion != "" {
		version, err := chartutil.ParseKubeVersion(c.KubeVersion)
		if err != nil {
			return nil, fmt.Errorf("its kubeVersion %q isn't a version, such as 1.34.0", c.KubeVersion)
		}
		capabilities.KubeVersion = *version
	}
	version := capabilities.KubeVersion.String()
	if wanted := c.loaded.Metadata.KubeVersion; wanted != "" && !chartutil.IsCompatibleRange(wanted, version) {
		return nil, fmt.Errorf("it requires Kubernetes %s, and is rendered for %s. Give it a kubeVersion", wanted, version)
	}
	return capabilities, nil
}

func (c *preparedChart) releaseName(ctx context.Context, timeout time.Duration) (string, error) {
	name := cmp.Or(c.ReleaseName, defaultReleaseName)
	if c.NameTemplate != "" {
		// As a chart's notes, it runs within the limits and can't read the environment.
		holder, err := Chart([]archive.File{
			{Name: chartutil.ChartfileName, Data: []byte("{apiVersion: v2, name: nameTemplate, version: 0.0.0}")},
			{Name: "templates/NOTES.txt", Data: []byte(c.NameTemplate)},
		})
		if err != nil {
			return "", err
		}
		rendered, err := render.Render(ctx, render.Request{Chart: holder, Timeout: timeout})
		if err != nil {
			return "", err
		}
		name = rendered.Notes
	}
	if chartutil.ValidateReleaseName(name) != nil {
		return "", fmt.Errorf("%.60q can't name a Helm release. Use up to 53 lower-case letters, digits and dashes", name)
	}
	return name, nil
}

func (c *preparedChart) print(rendered render.Rendering) string {
	var documents []string
	for _, crd := range rendered.CRDs {
		documents = append(documents, string(crd.Data))
	}
	documents = append(documents, rendered.Manifest)
	for _, hook := range rendered.Hooks {
		skipped := c.SkipHooks || c.SkipTests && slices.Contains(hook.Events, helm.HookTest)
		if !skipped {
			documents = append(documents, hook.Manifest)
		}
	}
	return strings.Join(documents, "\n---\n")
}
