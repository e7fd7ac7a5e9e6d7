// Package scaffold writes a first Deckfile for what a folder holds.
package scaffold

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/getdeck/deck/cmd/deck/internal/helmfile"
	"github.com/getdeck/deck/internal/manifest"
	"github.com/getdeck/deck/internal/words"
)

var (
	//go:embed templates/deck.yaml
	deckfileTemplate string
	//go:embed templates/page.yaml
	pageSource string
	//go:embed templates/deployment.yaml
	deploymentSource string
	//go:embed templates/service.yaml
	serviceObject string
	//go:embed templates/ingress.yaml
	ingressObject string
)

// Result is a Deckfile that was written.
type Result struct {
	Path string
	// Installs says what it installs, and Builds names each image with its context.
	Installs string
	Builds   []string
	// Warnings says what a helmfile has that the Deckfile lacks.
	Warnings []string
}

// Write makes deck.yaml in a folder that has none.
func Write(ctx context.Context, dir string) (Result, error) {
	absolute, err := filepath.Abs(dir)
	if err != nil {
		return Result{}, err
	}
	name := cmp.Or(nameFrom(filepath.Base(absolute)), "app")
	if original := helmfile.Find(dir); original != "" {
		return convert(ctx, dir, original, name)
	}
	result := Result{Path: filepath.Join(dir, "deck.yaml")}
	builds := findBuilds(dir, name)
	for _, b := range builds {
		result.Builds = append(result.Builds, b.image+" from "+path.Join(b.folder, "Dockerfile"))
	}
	var entries string
	entries, result.Installs = findSources(dir)
	switch {
	case entries != "":
	case len(builds) > 0:
		entries, result.Installs = sourcesFor(builds), "a Deployment for each build"
	default:
		entries = pageSource + strings.NewReplacer("NAME", "page", "PORT", "8080").Replace(serviceObject+ingressObject)
		result.Installs = "a small web page"
	}
	return result, create(result.Path, fill(name, "", buildsBlock(builds), entries))
}

// convert adds no build, so that the deck installs just what the helmfile does.
func convert(ctx context.Context, dir, original, name string) (Result, error) {
	converted, err := helmfile.Convert(ctx, dir, original)
	if err != nil {
		return Result{}, err
	}
	result := Result{Path: filepath.Join(dir, "deck.yaml"), Installs: words.Count(converted.Releases, "release") + " of " + original, Warnings: converted.Warnings}
	head := "# This was converted from " + original + ".\n" + converted.Head + "\n"
	return result, create(result.Path, fill(name, head, "", indent(converted.Sources)))
}

func fill(name, head, builds, sources string) string {
	return strings.NewReplacer("NAME", strconv.Quote(name), "HEAD\n", head, "BUILDS\n", builds, "SOURCES\n", sources).Replace(deckfileTemplate)
}

// indent moves a list under sources.
func indent(list string) string {
	var text strings.Builder
	for line := range strings.Lines(list) {
		if line != "\n" {
			text.WriteString("      ")
		}
		text.WriteString(line)
	}
	return text.String()
}

// nameFrom returns what can name a cluster and an object, or "".
func nameFrom(folder string) string {
	const longestName = 24
	name := words.Slug(folder)
	return strings.Trim(name[:min(len(name), longestName)], "-")
}

func create(target, text string) error {
	file, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	if err = errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, os.Remove(target))
	}
	return nil
}

func isManifestName(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(path.Ext(name))) && !strings.HasPrefix(path.Base(name), ".")
}

// findSources returns the sources for what a folder holds, or else for what its usual subfolders do.
func findSources(dir string) (entries, what string) {
	entries, what = sourcesIn(dir, ".")
	if entries != "" {
		return entries, what
	}
	var found []string
	for _, parent := range []string{"chart", "charts", "helm", "k8s", "kubernetes", "deploy", "manifests"} {
		folders := []string{parent}
		if own, _ := sourcesIn(dir, parent); own == "" && (parent == "charts" || parent == "helm") {
			children, _ := os.ReadDir(filepath.Join(dir, parent))
			for _, child := range children {
				folders = append(folders, path.Join(parent, child.Name()))
			}
		}
		for _, folder := range folders {
			if more, what := sourcesIn(dir, folder); more != "" {
				entries += more
				found = append(found, what)
			}
		}
	}
	return entries, strings.Join(found, " and ")
}

func sourcesIn(dir, folder string) (entries, what string) {
	entry := func(kind, ref string) string {
		return fmt.Sprintf("      - type: %s\n        ref: %s\n", kind, strconv.Quote(strings.TrimSuffix("./"+ref, "/.")))
	}
	files, _ := os.ReadDir(filepath.Join(dir, folder))
	has := func(names ...string) bool {
		return slices.ContainsFunc(files, func(file os.DirEntry) bool { return slices.Contains(names, file.Name()) })
	}
	where := " in " + strings.Replace(folder, ".", "this folder", 1)
	if has("Chart.yaml") {
		return entry("helm", folder), "the chart" + where
	} else if has("kustomization.yaml", "kustomization.yml", "Kustomization") {
		return entry("kustomize", folder), "the kustomization" + where
	}
	others := false
	for _, file := range files {
		if !isManifestName(file.Name()) {
			continue
		}
		data, _ := os.ReadFile(filepath.Join(dir, folder, file.Name()))
		if objects, err := manifest.Parse(file.Name(), data, nil); err == nil && len(objects) > 0 {
			entries += entry("file", path.Join(folder, file.Name()))
		} else {
			others = true
		}
	}
	if entries != "" && !others {
		entries = entry("directory", folder)
	}
	return entries, "the manifests" + where
}
