package sources

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/sources/internal/load"
	"github.com/getdeck/deck/sources/internal/location"
)

// Reaches lists what a Foreign Deckfile asks of this machine through these decks and the files that its cluster
// block names. Until Agree is called, or with links and other things that aren't listed, that is refused.
func (p *Project) Reaches(decks []deckfile.Deck, clusterFiles []string) []string {
	return p.reaches(p.resolver, decks, clusterFiles)
}

// IsForeignAt reports whether a place is in a Deckfile from elsewhere, which may be one that this one includes.
func (p *Project) IsForeignAt(at deckfile.Position) bool { return p.resolverAt(at).Foreign }

// IncludedReaches is Reaches for each Deckfile from elsewhere that a composed deck has sources or builds of, by its name.
func (p *Project) IncludedReaches(deck deckfile.Deck) map[string][]string {
	requests := map[string][]string{}
	for _, file := range p.included {
		if file.resolver == p.resolver {
			continue // a bundle is asked about as a whole
		}
		if list := p.reaches(file.resolver, []deckfile.Deck{deck}, nil); len(list) > 0 {
			requests[file.Name] = list
		}
	}
	return requests
}

// reaches looks at what the Deckfile of one resolver has in some decks.
func (p *Project) reaches(r *location.Resolver, decks []deckfile.Deck, files []string) []string {
	if !r.Foreign || r.Trust {
		return nil
	}
	var list []string
	refs := slices.Clone(files)
	for _, deck := range decks {
		for _, build := range deck.Builds {
			if p.bundle == nil && p.resolverAt(build.Pos) == r {
				list = append(list, describeBuild(build))
				refs = append(refs, build.Context, dockerfileOf(build))
			}
		}
		for _, s := range deck.Sources {
			if s.Skip {
				continue
			}
			for _, patch := range s.Patches {
				if patch.Path != "" && p.resolverAt(patch.Pos) == r {
					refs = append(refs, patch.Path)
				}
			}
			if p.resolverAt(s.Pos) != r {
				continue
			}
			if len(s.HelmPlugins) > 0 {
				list = append(list, fmt.Sprintf("decrypt the files of source %q with your SOPS keys", s.Name))
			}
			refs = append(refs, pathsOf(s)...)
		}
	}
	for _, ref := range refs {
		// A bundle carries a copy of each file that its Deckfile names, and asks for no other.
		if file, err := r.Base.Join(ref); err == nil && p.bundle == nil && file.Escapes() {
			p.listed[r] = append(p.listed[r], location.RealPath(file.Path))
			list = append(list, "read "+location.RealPath(file.Path))
		}
	}
	slices.Sort(list)
	return slices.Compact(list)
}

// pathsOf returns those of a source's refs that may be on this machine.
func pathsOf(s deckfile.Source) (refs []string) {
	if repository, ok := location.LocalRepository(s.Ref); ok {
		refs = append(refs, repository)
	} else if s.Ref != "" && !location.IsRemote(s.Ref) {
		refs = append(refs, filepath.Join(s.Ref, s.Path))
	}
	return slices.Concat(refs, s.ValueFiles, load.HelmInputsOf(s).Files)
}

// Agree allows what Reaches and IncludedReaches have listed.
func (p *Project) Agree() {
	for r, paths := range p.listed {
		r.Agreed = paths
	}
	p.lastLoad.set(nil) // it may hold refusals that no longer apply
}
