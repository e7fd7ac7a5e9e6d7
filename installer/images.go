package installer

import (
	"context"
	"slices"

	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/installer/internal/plan"
	"github.com/getdeck/deck/internal/imageuse"
	"github.com/getdeck/deck/internal/worker"
)

// Images returns each place where a first install names an image, in the order of need. The references are as
// the sources have them, without builds or pins.
func (p *Plan) Images() []imageuse.Use { return imagesOf(p.order) }

func imagesOf(order *plan.Plan) (uses []imageuse.Use) {
	withSecrets := accountsWithPullSecrets(order)
	for _, n := range order.ByNeed() {
		if n.Object == nil {
			continue
		}
		for _, use := range object.ImageUses(n.Object) {
			use.Source = n.Stages[0].Name
			use.HasPullSecret = use.HasPullSecret || use.Pod != nil && withSecrets[object.Account(n.Namespace, use.Pod)]
			uses = append(uses, use)
		}
	}
	return uses
}

// AllImages is Images with those of upgrade and delete hooks.
// If a chart can't be rendered without a cluster, it returns the other images with an error.
func (p *Plan) AllImages(ctx context.Context) ([]imageuse.Use, error) {
	defer worker.Keep()()
	order, err := p.withoutCluster(ctx, false)
	if order == nil {
		return nil, err
	}
	uses := imagesOf(order)
	for i, stage := range order.Stages {
		if !stage.IsChart || stage.Skipped != "" {
			continue
		}
		upgrade, removal := p.charts[i].LaterHooks(ctx)
		for _, use := range slices.Concat(upgrade.Uses, removal.Uses) {
			use.Source = stage.Name
			use.Later = true
			uses = append(uses, use)
		}
	}
	return uses, err
}

func accountsWithPullSecrets(order *plan.Plan) map[object.Key]bool {
	accounts := map[object.Key]bool{}
	for _, n := range order.Nodes {
		if n.GroupKind == object.ServiceAccount {
			accounts[n.Key] = len(object.Maps(n.Object.Object, "imagePullSecrets")) > 0
		}
	}
	return accounts
}
