package plan

import (
	"slices"

	"github.com/getdeck/deck/installer/internal/object"
)

// buildNeeds puts an object after the builds of the images that it names. A chart whose later hooks name one waits
// as a whole, since a new build is then a reason for a new revision.
func (p *planner) buildNeeds() {
	if len(p.input.Builds) == 0 {
		return
	}
	for _, n := range p.Nodes {
		var named []string
		switch {
		case n.Skipped != "":
		case n.Phase == Render:
			named = n.Stages[0].HookImages
		default:
			named = object.ImageNames(n.Object)
		}
		for _, image := range p.input.Builds {
			if slices.Contains(named, image) {
				n.Builds = append(n.Builds, image)
				n.Needs = append(n.Needs, Need{Kind: Built, Image: image, Hard: true, What: "the build of " + image})
			}
		}
	}
}

// Builds returns the images that some node waits to be built.
func (p *Plan) Builds() (images []string) {
	for _, n := range p.Nodes {
		images = append(images, n.Builds...)
	}
	slices.Sort(images)
	return slices.Compact(images)
}

// Dependents returns the sources that wait for one through dependsOn, at any distance.
func (p *Plan) Dependents(source *Stage) []*Stage {
	return slices.DeleteFunc(slices.Clone(p.Stages), func(s *Stage) bool { return !s.dependsOn(source) })
}
