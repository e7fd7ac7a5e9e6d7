package load

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/getdeck/deck/internal/redact"
	"github.com/getdeck/deck/internal/textfile"
	"github.com/getdeck/deck/sources/internal/archive"
	"github.com/getdeck/deck/sources/internal/location"
)

// kustomizeReads remembers what a build has read. If it fails, kustomize may quote any of that, and there is no built
// Secret to learn from.
type kustomizeReads struct {
	files map[string][]byte
	// inOrder has those of them that people have written, under the names that they know.
	inOrder []archive.File
	// envFiles and secretFiles are those that a secretGenerator names.
	envFiles, secretFiles []string
	// secretPatches are the inline patches that may be for a Secret.
	secretPatches []string
	// mistake is the first that deck has seen in a kustomization. Unlike kustomize's error, it has a place.
	mistake error
}

// kustomization is the part of one that may hold secrets.
type kustomization struct {
	Secrets      []generator `yaml:"secretGenerator"`
	ConfigMaps   []generator `yaml:"configMapGenerator"`
	Patches      []struct{ Patch string }
	JSONPatches  []struct{ Patch string } `yaml:"patchesJson6902"`
	MergePatches []string                 `yaml:"patchesStrategicMerge"`
}

type generator struct {
	Literals    []yaml.Node
	Envs, Files []string
	Env         string
}

var touchesSecret = regexp.MustCompile(`(?i)secret|stringData|/data/|password|token`)

func (k *kustomizeReads) noteMistake(file location.Place, fault *textfile.Fault) {
	if k.mistake == nil {
		k.mistake = fault.In(file.String())
	}
}

// noteKustomization looks at a kustomization that has parsed.
func (k *kustomizeReads) noteKustomization(file location.Place, root *yaml.Node) {
	var found kustomization
	_ = root.Decode(&found) // it keeps what it can decode, and kustomize reports the rest
	dir := filepath.Dir(file.Path)
	for _, g := range found.Secrets {
		for _, name := range append(g.Envs, g.Env) {
			k.envFiles = append(k.envFiles, location.RealPath(filepath.Join(dir, name)))
		}
		for _, entry := range g.Files {
			name := entry[strings.Index(entry, "=")+1:]
			k.secretFiles = append(k.secretFiles, location.RealPath(filepath.Join(dir, name)))
		}
	}
	patches := found.MergePatches
	for _, p := range append(found.Patches, found.JSONPatches...) {
		patches = append(patches, p.Patch)
	}
	k.secretPatches = append(k.secretPatches, slices.DeleteFunc(patches, func(patch string) bool { return !touchesSecret.MatchString(patch) })...)
	for _, g := range append(found.Secrets, found.ConfigMaps...) {
		for _, literal := range g.Literals {
			if literal.Kind != yaml.AliasNode && strings.Index(literal.Value, "=") < 1 {
				k.noteMistake(file, &textfile.Fault{Line: literal.Line, Column: literal.Column, Message: "a literal is written NAME=VALUE, and this one isn't. If it holds a comma or a colon, put it in quotes."})
			}
		}
	}
}

// teach has a mask learn the secrets in all that was read.
func (k *kustomizeReads) teach(mask *redact.Redactor) {
	for name, data := range k.files {
		mask.File(name, data, redact.Manifest)
		if slices.Contains(kustomizationNames, filepath.Base(name)) {
			mask.LearnTokens(string(data))
		}
	}
	for _, patch := range k.secretPatches {
		mask.LearnEntry("patch=" + patch)
	}
	for _, name := range k.envFiles {
		for line := range strings.Lines(string(k.files[name])) {
			if entry := strings.TrimSpace(line); !strings.HasPrefix(entry, "#") {
				mask.LearnEntry(entry)
			}
		}
	}
	for _, name := range k.secretFiles {
		mask.LearnEntry(filepath.Base(name) + "=" + string(k.files[name]))
	}
}
