package compose

import (
	"github.com/getdeck/deck/deckfile"
)

// PatchFile is the type of the source that stands for a patch's file.
const PatchFile deckfile.Type = "patch"

// PatchSource returns the source by which a patch's file is fetched, pinned and bundled.
func PatchSource(patch deckfile.Patch) deckfile.Source {
	return deckfile.Source{Pos: patch.Pos, Name: "patch", Type: PatchFile, Ref: patch.Path, Patches: []deckfile.Patch{patch}}
}

// Input is a source as something to fetch. Err says why the deck that it includes couldn't be read.
type Input struct {
	deckfile.Source
	Err error
	// Opened counts the calls of Options.Open up to the one for this source, and is zero if there was none.
	Opened int
}

// Inputs lists all that a deck may read, for a lock or a bundle: its sources, their patches' files, and the same of each
// deck that it includes. What is switched off is there too, with Skip set.
func Inputs(options Options) (inputs []Input) {
	t := read(options, true)
	active := map[*deck]bool{}
	var activate func(d *deck)
	activate = func(d *deck) {
		active[d] = true
		for _, s := range d.sources {
			if s.included != nil && !s.off && !active[s.included] {
				activate(s.included)
			}
		}
	}
	activate(t.root)

	for _, d := range t.decks {
		for _, s := range d.sources {
			listed := s.Source
			listed.Skip = s.Skip || !active[d] || s.off && s.Type == deckfile.Include
			if d != t.root {
				listed.Included.Namespace = d.namespace
			}
			inputs = append(inputs, Input{listed, s.err, s.opened})
			for _, patch := range s.Patches {
				file := PatchSource(patch)
				file.Skip = listed.Skip
				if patch.Path != "" {
					inputs = append(inputs, Input{Source: file})
				}
			}
		}
	}
	return inputs
}
