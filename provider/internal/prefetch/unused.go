package prefetch

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/getdeck/deck/internal/imageuse"
)

// unused returns, by node, the images that it was given in vain. That shows once all of their sources are ready.
func (s *state) unused() map[string][]string {
	byNode := map[string][]string{}
	for it, given := range s.guesses {
		ran := s.pulls.ran[it.name]
		if len(ran) == 0 || slices.ContainsFunc(it.uses, func(use imageuse.Use) bool { return use.Source != "" && !s.ready[use.Source] }) {
			continue
		}
		for _, node := range given {
			if !slices.Contains(ran, node) {
				byNode[node] = append(byNode[node], it.name)
			}
		}
	}
	return byNode
}

func (r *Run) dropUnused(ctx context.Context) {
	var unused map[string][]string
	r.change(func() {
		unused = r.unused()
		clear(r.guesses)
	})
	if len(unused) == 0 {
		return
	}
	all, _, _ := r.cluster.Nodes(ctx) // what stays takes only space
	var group sync.WaitGroup
	defer group.Wait()
	for _, node := range all {
		if len(unused[node.Name()]) == 0 {
			continue
		}
		group.Go(func() {
			if err := node.Drop(ctx, unused[node.Name()]); err != nil {
				r.log.Debug(fmt.Sprintf("%s keeps images that it doesn't run: %v", node.Name(), err))
			}
		})
	}
}
