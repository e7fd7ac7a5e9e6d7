package patches

import (
	"cmp"
	"errors"
	"fmt"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/kustomize/api/filters/patchstrategicmerge"
	kyaml "sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/getdeck/deck/internal/manifest"
)

// maxObject is well above what an API server accepts. Each copy operation can double an object.
const maxObject = 8 << 20

// List is the patches of one source, in order.
type List struct {
	Patches []*Patch
	// Namespace is for the objects that name none.
	Namespace string
	// Renamed maps an instance's namespace to the one that the Deckfile names, by which a patch knows it too.
	Renamed map[string]string
}

// Apply returns the patched object, the very same if no patch matches it, or nil if one deletes it.
func (l List) Apply(o *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	for _, p := range l.Patches {
		namespace := cmp.Or(o.GetNamespace(), l.Namespace)
		if !p.target.matches(o, []string{namespace, cmp.Or(l.Renamed[namespace], namespace)}) {
			continue
		}
		p.matched.Store(true)
		patched, err := p.apply(o)
		if err != nil {
			return nil, &Error{fmt.Errorf("the patch at %s can't be applied to %s %s: %w", p.Pos(), o.GetKind(), o.GetName(), err)}
		}
		if patched == nil {
			return nil, nil
		}
		o = patched
	}
	return o, nil
}

// ApplyToAll is Apply for each of some objects, without those that are deleted.
func (l List) ApplyToAll(objects []*unstructured.Unstructured) (patched []*unstructured.Unstructured, err error) {
	for _, o := range objects {
		o, err = l.Apply(o)
		if err != nil {
			return nil, err
		}
		if o != nil {
			patched = append(patched, o)
		}
	}
	return patched, nil
}

// Error says that a patch doesn't fit an object that it matches.
type Error struct{ error }

func (p *Patch) apply(o *unstructured.Unstructured) (_ *unstructured.Unstructured, err error) {
	// Both libraries panic on some shapes that they don't expect.
	defer func() {
		if recover() != nil {
			err = errors.New("its shape doesn't fit that of the object")
		}
	}()
	change := p.applyOperations
	if p.merge != nil {
		change = p.applyMerge
	}
	encoded, err := change(o)
	if err != nil || encoded == nil {
		return nil, err
	}
	objects, err := manifest.Parse("the result", encoded, nil)
	if err != nil {
		return nil, err
	}
	if len(objects) != 1 {
		return nil, errors.New("the result isn't one object. To delete one, write $patch: delete")
	}
	return objects[0], nil
}

func (p *Patch) applyOperations(o *unstructured.Unstructured) ([]byte, error) {
	encoded, err := o.MarshalJSON()
	if err != nil {
		return nil, err
	}
	for i, operation := range p.operations {
		encoded, err = jsonpatch.Patch{operation}.Apply(encoded)
		switch {
		case errors.Is(err, jsonpatch.ErrMissing), errors.Is(err, jsonpatch.ErrInvalidIndex):
			path, _ := operation.Path() // Parse has seen that it is there
			return nil, fmt.Errorf("operation %d, %s %s, needs a field or an item that isn't there. deck render shows the object without the patch", i+1, operation.Kind(), path)
		case err != nil:
			return nil, fmt.Errorf("operation %d: %w", i+1, err)
		case len(encoded) > maxObject:
			return nil, fmt.Errorf("operation %d takes it over the limit of %d MiB", i+1, maxObject>>20)
		}
	}
	return encoded, nil
}

// applyMerge returns nil if the patch deletes the object.
func (p *Patch) applyMerge(o *unstructured.Unstructured) ([]byte, error) {
	// What names the target only picks it.
	patch := p.merge.DeepCopy()
	patch.SetAPIVersion(o.GetAPIVersion())
	patch.SetNamespace(o.GetNamespace())
	if !p.entry.AllowKindChange || patch.GetKind() == "" {
		patch.SetKind(o.GetKind())
	}
	if !p.entry.AllowNameChange || patch.GetName() == "" {
		patch.SetName(o.GetName())
	}
	changes, err := kyaml.FromMap(patch.Object)
	if err != nil {
		return nil, err
	}
	node, err := kyaml.FromMap(o.Object)
	if err != nil {
		return nil, err
	}
	merged, err := patchstrategicmerge.Filter{Patch: changes}.Filter([]*kyaml.RNode{node})
	if err != nil || len(merged) == 0 || merged[0].IsNilOrEmpty() {
		return nil, err
	}
	return merged[0].MarshalJSON()
}
