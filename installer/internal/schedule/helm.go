package schedule

import (
	"slices"

	"github.com/getdeck/deck/installer/internal/plan"
)

// Helm is how far Helm is with a source's chart. It offers one step at a time: each hook, and the manifest.
type Helm struct {
	// Step holds those items of the present step that aren't through yet.
	Step []*Item
	// Problem is what a survey found wrong with the stored release, or what holds Helm up before it offers a step.
	Problem string

	started, offeredManifest, returned bool
	// blocked says that Helm waits to be resumed.
	blocked bool
}

// AtWork reports whether Helm is rendering, storing, or running a hook.
func (h Helm) AtWork() bool { return h.started && !h.returned }

// RenderItem returns the item that is applied once a source's chart can be rendered.
func (source *Source) RenderItem() *Item {
	return source.Items[slices.IndexFunc(source.Items, func(it *Item) bool { return it.Phase == plan.Render })]
}

// chartIsParked reports whether a chart's objects wait behind something that may take long: a hook, a build, or a need
// of its rendering that isn't even applied. They then count as parked, since what they wait for may be listed below.
func (s *State) chartIsParked(source *Source) bool {
	if render := source.RenderItem(); render.State != Applied {
		return !s.WaitsForCluster(render) || render.Need().Kind == plan.Built
	}
	return len(source.Helm.Step) > 0
}

// advanceHelm starts Helm once the chart can be rendered, and resumes it once its step is through.
func (s *State) advanceHelm(source *Source) {
	helm := &source.Helm
	if !helm.started && source.RenderItem().State == Applied {
		helm.started = true
		s.out.StartHelm = append(s.out.StartHelm, source)
	}
	for len(helm.Step) > 0 && helm.Step[0].State == Applied && !helm.Step[0].IsRunningHook() {
		if helm.Step[0].Phase.IsHook() {
			s.lookAgain()
		}
		helm.Step = helm.Step[1:]
	}
	if helm.blocked && len(helm.Step) == 0 {
		helm.blocked = false
		s.out.ResumeHelm = append(s.out.ResumeHelm, source)
	}
}

func (s *State) helmOffered(e HelmOffered) {
	source := s.Sources[e.Source]
	source.Helm.blocked = true
	if e.Phase == plan.Main {
		source.Helm.offeredManifest = true
	}
	for _, n := range source.Rendered()[e.From:e.To] {
		source.Helm.Step = append(source.Helm.Step, s.Item(n))
		s.offer(s.Item(n))
	}
}

func (s *State) helmReturned(e HelmReturned) {
	source := s.Sources[e.Source]
	if e.Err != nil {
		s.fail(Failure{Source: source, Err: e.Err})
		return
	}
	source.Helm.returned = true
}
