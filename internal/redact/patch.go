package redact

import (
	"path"
	"strings"

	"gopkg.in/yaml.v3"
)

// PatchKind returns the kind of file that a patch is, given the kind of object that its target names.
func PatchKind(target string) Kind {
	switch {
	case strings.Contains(target, "Secret"):
		return SecretPatch
	case target == "" || strings.ContainsAny(target, ".*+"):
		return AnyPatch
	}
	return Values
}

// takesForSecretPatch errs towards hiding in a report. A mask learns from the patched Secret itself.
func (r *Redactor) takesForSecretPatch(kind Kind) bool {
	return kind == SecretPatch || kind == AnyPatch && !r.isMask()
}

// patch redacts one that a Deckfile holds, as text or as YAML.
func (w *walker) patch(n *yaml.Node, target string) {
	kind := PatchKind(target)
	if n.Kind == yaml.ScalarNode {
		w.set(n, w.documents(w.where, n.Value, kind))
		return
	}
	w.patchesSecret = w.takesForSecretPatch(kind)
	w.walk(n, "", kind)
	w.patchesSecret = false
}

// operation redacts the value of a JSON patch's operation, which its path names.
func (w *walker) operation(value *yaml.Node, pointer string) {
	section, _, _ := strings.Cut(strings.TrimPrefix(pointer, "/"), "/")
	if section == "stringData" || section == "data" && w.patchesSecret {
		w.secretValues(value, "a patch of a Secret", path.Base(pointer), section == "data")
		return
	}
	w.walk(value, path.Base(pointer), Values)
}
