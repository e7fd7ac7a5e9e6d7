package installer

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/installer/internal/inventory"
	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/sources"
)

// The inventory notes what each source was installed from, so that a test on any machine can tell whether it is
// looking at what its Deckfile and variables describe.

// inputDigest stands for a source's objects, chart, values and patches. Builds and pins don't count, since they depend
// on the flags of a get.
func inputDigest(s sources.Source) string {
	sum := sha256.New()
	encoder := json.NewEncoder(sum)
	add := func(value any) { _ = encoder.Encode(value) } // each was decoded from YAML or JSON
	for _, o := range s.Objects {
		if s.Type == deckfile.Kustomize {
			add(object.KeyOf(o).String()) // a chart in it may render differently each time
		} else {
			add(o.Object)
		}
	}
	if s.Release != nil {
		add(s.Release.Digest)
		add(s.Release.Values)
	}
	for _, patch := range s.Patches {
		add(patch.Text)
	}
	return fmt.Sprintf("%x", sum.Sum(nil)[:8])
}

// noteInputs stores the digests of the sources that a run has applied. One that it has left half done gets none.
func (p *Plan) noteInputs(ledger *inventory.Ledger, statuses []SourceStatus) {
	stored, inputs := ledger.Notes().Inputs, map[string]string{}
	states := map[string]State{}
	for _, s := range statuses {
		states[s.Name] = s.State
	}
	for i, s := range p.deck.Sources {
		switch states[s.Name] {
		case Applied, Ready:
			inputs[s.Name] = p.inputs[i]
		case Pending, Skipped, "":
			if stored[s.Name] != "" {
				inputs[s.Name] = stored[s.Name]
			}
		}
	}
	ledger.SetInputs(inputs)
}

// differing names the sources that are known to have been installed from something else than the plan has.
func (p *Plan) differing(ledger *inventory.Ledger) (names []string) {
	stored := ledger.Notes().Inputs
	for i, s := range p.order.Stages {
		if s.Skipped == "" && stored[s.Name] != "" && stored[s.Name] != p.inputs[i] {
			names = append(names, s.Name)
		}
	}
	return names
}
