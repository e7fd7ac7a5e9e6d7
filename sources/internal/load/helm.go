package load

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/internal/redact"
	"github.com/getdeck/deck/sources/internal/archive"
	"github.com/getdeck/deck/sources/internal/fetch"
	"github.com/getdeck/deck/sources/internal/location"
)

func init() {
	register(deckfile.Helm, loader{check: checkHelm, gather: gatherHelm, decode: decodeHelm})
}

// Release is a chart with its values, and the helmArgs that bear on installing it.
type Release struct {
	Name string
	// Digest changes when a file of the chart or of a dependency does.
	Digest string
	Values map[string]any

	SkipCRDs, SkipTests, NoHooks, SkipSchemaValidation, TakeOwnership, Wait bool

	KubeVersion, Description string
	APIVersions              []string

	// Files is the chart with its dependencies, and with its templates decrypted.
	Files []archive.File
}

func checkHelm(s deckfile.Source) error {
	if err := cmp.Or(checkAddress(s), checkScheme(s)); err != nil {
		return err
	}
	if isChartRepository(s.Ref) && s.Chart == "" {
		return errors.New("the ref is a chart repository, so chart must name one of its charts")
	}
	args, err := parseHelmArgs(s.HelmArgs)
	if err != nil {
		return err
	}
	var placeholders []archive.File
	for _, name := range args.files() {
		placeholders = append(placeholders, archive.File{Name: name})
	}
	return applySets(map[string]any{}, s.Parameters, args, placeholders)
}

func gatherHelm(ctx context.Context, r *location.Resolver, s deckfile.Source) (SourceFiles, error) {
	args, err := parseHelmArgs(s.HelmArgs)
	if err != nil {
		return SourceFiles{}, err
	}
	inChart, folder, err := chartFiles(ctx, r, s, args)
	if err != nil {
		return SourceFiles{}, err
	}
	files := SourceFiles{Chart: inChart}
	finder := fileFinder{r: r, source: s.Name, inChart: inChart, folder: folder}
	for i, name := range slices.Concat(s.ValueFiles, args.values) {
		find := finder.flagFile
		if i < len(s.ValueFiles) {
			find = finder.valueFile
		}
		data, err := find(ctx, name)
		if name == chartutil.ValuesfileName && location.IsAbsent(err) {
			continue // Getdeck's default, which people copied into their files
		} else if err != nil {
			return SourceFiles{}, fmt.Errorf("a values file is looked for beside the Deckfile and in the chart: %w", err)
		}
		files.Values = append(files.Values, archive.File{Name: fetch.Display(name), Data: data})
	}
	for _, name := range args.setFiles() {
		data, err := finder.flagFile(ctx, name)
		if err != nil {
			return SourceFiles{}, fmt.Errorf("--set-file: %w", err)
		}
		files.SetFiles = append(files.SetFiles, archive.File{Name: fetch.Display(name), Data: data})
	}
	return files, nil
}

func decodeHelm(ctx context.Context, _ *location.Resolver, s *Source, files SourceFiles) error {
	args, err := parseHelmArgs(s.HelmArgs)
	if err != nil {
		return err
	}
	mask := redact.From(ctx)
	release := args.release
	release.Values = map[string]any{}
	var sums strings.Builder
	for _, file := range files.Chart {
		fmt.Fprintln(&sums, file.Name, fetch.Digest(file.Data))
		if strings.Contains("/"+file.Name, "/templates/") {
			file.Data, err = clearText(ctx, s.Source, file)
			if err != nil {
				return err
			}
		}
		release.Files = append(release.Files, file)
	}
	release.Digest = fetch.Digest([]byte(sums.String()))
	loaded, err := Chart(release.Files)
	if err != nil {
		learnValuesFiles(mask, release.Files)
		return fmt.Errorf("the chart can't be loaded: %w", err)
	}
	if loaded.Metadata.Type == "library" {
		return fmt.Errorf("%s is a library chart, which can't be installed", loaded.Name())
	}
	release.Name = cmp.Or(s.ReleaseName, loaded.Name())
	if chartutil.ValidateReleaseName(release.Name) != nil {
		return fmt.Errorf("%q can't name a Helm release. Add a releaseName of lower-case letters, digits and dashes", release.Name)
	}

	for _, file := range append(slices.Clone(files.Values), archive.File{Name: "values", Data: s.Values}) {
		data, err := clearText(ctx, s.Source, file)
		if err != nil {
			return err
		}
		values, err := readValues(file.Name, data)
		if err != nil {
			mask.File(file.Name, data, redact.Values)
			return err
		}
		mergeValues(release.Values, values)
	}
	s.Release = &release
	s.Namespace = cmp.Or(s.Namespace, args.namespace)
	s.Timeout = cmp.Or(s.Timeout, args.timeout)
	err = applySets(release.Values, s.Parameters, args, files.SetFiles)
	mask.LearnValues(release.Values)
	learnChart(mask, loaded, release.Values)
	return err
}

// clearText returns a file's content, decrypted if the source asks for that.
func clearText(ctx context.Context, s deckfile.Source, file archive.File) ([]byte, error) {
	if !IsEncrypted(file.Data) {
		return file.Data, nil
	}
	if len(s.HelmPlugins) == 0 {
		return nil, fmt.Errorf("%s is encrypted with SOPS. Add helmPlugins: [secrets] to the source", file.Name)
	}
	return decrypt(ctx, file)
}
