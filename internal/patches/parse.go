// Package patches applies a source's patches to its objects, with kustomize's formats and its libraries.
package patches

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"sync/atomic"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/internal/manifest"
)

// Patch is one document of an entry of patches. It is safe for concurrent use.
type Patch struct {
	entry  deckfile.Patch
	target selector
	// One of these two is set.
	operations jsonpatch.Patch
	merge      *unstructured.Unstructured

	matched atomic.Bool
}

// Parse reads an entry whose text is filled in.
func Parse(entry deckfile.Patch) ([]*Patch, error) {
	documents, err := manifest.Documents(cmp.Or(entry.Path, "patch"), entry.Text)
	if err == nil && len(documents) == 0 {
		err = errors.New("it is empty. Fill it, or remove it")
	}
	var patches []*Patch
	for _, document := range documents {
		p := &Patch{entry: entry}
		err = cmp.Or(err, p.read(document))
		patches = append(patches, p)
	}
	if err != nil {
		return nil, err
	}
	return patches, nil
}

func (p *Patch) read(document any) (err error) {
	switch document := document.(type) {
	case []any:
		err = p.readOperations(document)
	case map[string]any:
		err = p.readMerge(document)
	default:
		err = errors.New("it is plain text. Write a part of an object, or a list of operations. A file's name goes under path")
	}
	if err == nil && p.entry.Target != nil {
		p.target, err = selectorOf(*p.entry.Target)
	}
	return err
}

func (p *Patch) readOperations(list []any) error {
	if p.entry.Target == nil {
		return errors.New("a list of operations needs a target, such as {kind: Deployment, name: web}")
	}
	needs := map[string]string{"add": "value", "replace": "value", "test": "value", "move": "from", "copy": "from", "remove": "path"}
	for i, item := range list {
		operation, _ := item.(map[string]any)
		verb, _ := operation["op"].(string)
		_, hasOperand := operation[needs[verb]]
		_, hasPath := operation["path"].(string)
		switch {
		case needs[verb] == "" || !hasPath:
			return fmt.Errorf("its operation %d needs a path, and an op: add, remove, replace, move, copy or test", i+1)
		case !hasOperand:
			return fmt.Errorf("its operation %d has no %s", i+1, needs[verb])
		}
	}
	encoded, _ := json.Marshal(list) // it was decoded from JSON
	return json.Unmarshal(encoded, &p.operations)
}

func (p *Patch) readMerge(fields map[string]any) error {
	p.merge = &unstructured.Unstructured{Object: fields}
	_, isMapping := fields["metadata"].(map[string]any)
	switch {
	case fields["op"] != nil && fields["path"] != nil:
		return errors.New("the operations of a JSON patch are a list. Begin each with a dash")
	case !isMapping && fields["metadata"] != nil:
		return errors.New("its metadata must be a mapping")
	case p.entry.Target == nil && (p.merge.GetKind() == "" || p.merge.GetName() == ""):
		return errors.New("it needs the kind and metadata.name of the object that it is for, or a target")
	}
	p.target = selectorFor(p.merge)
	return nil
}

// Pos returns the place of the patch's entry.
func (p *Patch) Pos() deckfile.Position { return p.entry.Pos }

// HasMatched reports whether the patch has been applied to anything.
func (p *Patch) HasMatched() bool { return p.matched.Load() }

// Unmatched begins a message about a patch that hasn't.
func (p *Patch) Unmatched() string {
	return fmt.Sprintf("%s: this patch matches nothing: there is no object with %s", p.Pos(), p.target.description)
}
