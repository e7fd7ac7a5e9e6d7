package installer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/installer/internal/plan"
	"github.com/getdeck/deck/internal/worker"
)

// Rendered is an object as a first install would write it, before deck and Helm put their marks on it.
type Rendered struct {
	Source string                     `json:"source"`
	Object *unstructured.Unstructured `json:"object"`
}

// Render returns the deck's objects, with their secrets, in an order in which they can be applied one by one. If a
// chart can't be rendered without a cluster, it returns the other objects with an error.
func (p *Plan) Render(ctx context.Context) (objects []Rendered, err error) {
	order, err := p.withoutCluster(ctx, false)
	if order == nil {
		return nil, err
	}
	for _, n := range firstInstall(order) {
		objects = append(objects, Rendered{n.Stages[0].Name, object.WithPins(n.Object, p.deck.Pins)})
	}
	return objects, err
}

// withoutCluster plans again, with each chart told of the kinds that the deck defines before it. The plan is nil only
// if that fails as a whole.
func (p *Plan) withoutCluster(ctx context.Context, noPods bool) (*plan.Plan, error) {
	defer worker.Keep()()
	input := p.input
	input.Sources = slices.Clone(input.Sources)
	input.NoPods = noPods
	var problems []error
	for i, stage := range p.order.Stages {
		if !stage.IsChart || stage.Skipped != "" {
			continue
		}
		problem := p.charts[i].PreviewError
		if served := stage.KindsServedBefore(); len(served) > 0 {
			preview, err := p.charts[i].Knowing(served).Preview(ctx)
			problem = cmp.Or(err, preview.Problem)
			input.Sources[i].Entries = p.prepareEntries(i, preview.Entries)
		}
		if problem != nil {
			problems = append(problems, fmt.Errorf("%s: source %q can't be rendered without a cluster: %w", stage.Pos, stage.Name, problem))
		}
	}
	order, err := plan.New(input)
	if err = cmp.Or(ctx.Err(), err); err != nil {
		return nil, masked(p.mask, err)
	}
	return order, masked(p.mask, errors.Join(problems...))
}

// firstInstall returns the nodes that write something into a new cluster, in order. A namespace comes once, at its first need.
func firstInstall(order *plan.Plan) (nodes []*plan.Node) {
	declared := map[object.Key]*plan.Node{}
	for _, n := range order.Nodes {
		if n.GroupKind == object.Namespace && n.IsObject() {
			declared[n.Key] = n
		}
	}
	// A hook may be listed before and after its release.
	listed := map[string]bool{}
	for _, n := range order.Sequence() {
		if n.GroupKind == object.Namespace {
			n = cmp.Or(declared[n.Key], n)
		}
		if n.Object == nil || n.Skipped != "" || n.Phase == plan.Ensure && isAlwaysThere(n.Name) {
			continue
		}
		if hash := object.Hash(n.Object); !listed[hash] {
			listed[hash] = true
			nodes = append(nodes, n)
		}
	}
	return nodes
}

func isAlwaysThere(namespace string) bool {
	return slices.Contains([]string{"default", "kube-system", "kube-public", "kube-node-lease"}, namespace)
}
