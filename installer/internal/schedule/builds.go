package schedule

import (
	"maps"
	"slices"
)

// askForBuilds asks for each image of the plan at once, so that a broken build shows before its source's turn.
func (s *State) askForBuilds() {
	for _, image := range s.Plan.Builds() {
		if _, asked := s.builds[image]; !asked {
			s.builds[image] = false
			s.out.Builds = append(s.out.Builds, image)
		}
	}
}

func (s *State) built(e Built) {
	if e.Err == nil {
		s.builds[e.Image] = true
		return
	}
	for _, source := range s.Sources {
		if slices.ContainsFunc(source.Items, func(it *Item) bool { return slices.Contains(it.Builds, e.Image) }) {
			s.fail(Failure{Source: source, Err: e.Err})
		}
	}
	// If no source failed, only a chart's preview named the image.
	delete(s.builds, e.Image)
}

// isBuilding reports whether a build is under way.
func (s *State) isBuilding() bool {
	return slices.Contains(slices.Collect(maps.Values(s.builds)), false)
}
