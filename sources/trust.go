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
	if !p.Foreign || p.resolver.Trust {
		return nil
	}
	var list []string
	refs := slices.Clone(clusterFiles)
	for _, deck := range decks {
		for _, build := range deck.Builds {
			if p.bundle == nil {
				list = append(list, describeBuild(build))
				refs = append(refs, build.Context, dockerfileOf(build))
			}
		}
		for _, s := range deck.Sources {
			if s.Skip {
				continue
			}
			if len(s.HelmPlugins) > 0 {
				list = append(list, fmt.Sprintf("decrypt the files of source %q with your SOPS keys", s.Name))
			}
			if repository, ok := location.LocalRepository(s.Ref); ok {
				refs = append(refs, repository)
			} else if s.Ref != "" && !location.IsRemote(s.Ref) {
				refs = append(refs, filepath.Join(s.Ref, s.Path))
			}
			refs = slices.Concat(refs, s.ValueFiles, load.HelmInputsOf(s).Files)
		}
	}
	for _, ref := range refs {
		// A bundle carries a copy of each file that its Deckfile names, and reads no other.
		if file, err := p.resolver.Base.Join(ref); err == nil && p.bundle == nil && file.Escapes() {
			p.listed = append(p.listed, location.RealPath(file.Path))
			list = append(list, "read "+location.RealPath(file.Path))
		}
	}
	slices.Sort(list)
	return slices.Compact(list)
}

// Agree allows what Reaches has listed.
func (p *Project) Agree() {
	p.resolver.Agreed = p.listed
	p.lastLoad.set(nil) // it may hold refusals that no longer apply
}
