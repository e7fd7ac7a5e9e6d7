package diff

import (
	"path"

	"github.com/aymanbagabas/go-udiff"

	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/internal/printed"
	"github.com/getdeck/deck/internal/redact"
)

// Unified returns the change as a unified diff of YAML, without secrets. It is empty if the content stays the same.
func (e *Effect) Unified(mask *redact.Redactor) string {
	before, after := e.contents()
	printed.HideSecrets(mask, before, after)
	label := func(side string, o *object.Object) string {
		if o == nil {
			return "/dev/null"
		}
		return path.Join(side, e.Key.Kind, e.Key.Namespace, e.Key.Name)
	}
	from, to := printed.YAML(before), printed.YAML(after)
	// The edits come from these very texts.
	unified, _ := udiff.ToUnified(label("live", before), label("deck", after), from, udiff.Lines(from, to), udiff.DefaultContextLines)
	return unified
}
