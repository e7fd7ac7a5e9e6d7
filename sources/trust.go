package sources

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/getdeck/deck/deckfile"
)

func within(root, path string) bool {
	inner, err := filepath.Rel(root, path)
	return err == nil && filepath.IsLocal(inner)
}

func (p place) escapes() bool {
	return p.url == nil && p.root != "" && !within(p.root, realPath(p.path))
}

// permit refuses a place that leaves its tree, by its name or by a link, unless the user has allowed that.
func (p *Project) permit(file place) error {
	if p.options.Trust || !file.escapes() {
		return nil
	}
	target := realPath(file.path)
	if slices.ContainsFunc(p.agreed, func(allowed string) bool { return within(allowed, target) }) {
		return nil
	}
	if name := file.String(); name != target {
		target = name + " leads to " + target + ", which"
	}
	return fmt.Errorf("%s is outside the files that were fetched. If you trust their author, pass --trust", target)
}

// Reaches lists what a Foreign Deckfile asks of this machine through these decks and the files that its cluster
// block names. Until Agree is called, or with links and other things that aren't listed, that is refused.
func (p *Project) Reaches(decks []deckfile.Deck, clusterFiles []string) []string {
	if !p.Foreign || p.options.Trust {
		return nil
	}
	var list []string
	refs := slices.Clone(clusterFiles)
	for _, deck := range decks {
		for _, s := range deck.Sources {
			if s.Skip {
				continue
			}
			if len(s.HelmPlugins) > 0 {
				list = append(list, fmt.Sprintf("decrypt the files of source %q with your SOPS keys", s.Name))
			}
			if repository, _, _ := splitGit(s.Ref); isGit(s.Ref) && isLocalGit(repository) {
				refs = append(refs, repository)
			} else if s.Ref != "" && !isGit(s.Ref) && !isOCI(s.Ref) && !isHTTP(s.Ref) {
				refs = append(refs, filepath.Join(s.Ref, s.Path))
			}
			args, _ := parseHelmArgs(s.HelmArgs) // Check reports a mistake in them
			refs = slices.Concat(refs, s.ValueFiles, args.files())
		}
	}
	for _, ref := range refs {
		// A bundle carries a copy of each file that its Deckfile names, and reads no other.
		if file, err := p.base.join(ref); err == nil && p.bundle == nil && file.escapes() {
			p.listed = append(p.listed, realPath(file.path))
			list = append(list, "read "+realPath(file.path))
		}
	}
	slices.Sort(list)
	return slices.Compact(list)
}

// Agree allows what Reaches has listed.
func (p *Project) Agree() { p.agreed = p.listed }
