package deck

import (
	"context"
	"regexp"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/installer"
	"github.com/getdeck/deck/sources"
)

// headStart is how long a new cluster waits for remote sources that don't look like colliding with its add-ons.
// It is enough for those that are cached.
const headStart = 500 * time.Millisecond

// likelyToCollide matches the names and addresses of the Gateway API and of the usual ingress controllers.
var likelyToCollide = regexp.MustCompile(`(?i)ingress|gateway|traefik|istio|envoy|contour|kong|haproxy|emissary|apisix`)

// collisions warns, once each, of what a deck and its cluster's add-ons both bring. They are no error, since many such
// decks work well enough.
type collisions struct {
	job *job
	// relevant is false if the cluster has no add-ons, or wasn't made from the Deckfile, which then says nothing of them.
	relevant bool
	// early is set if the cluster is yet to be made, so that a warning can still save making it twice.
	early bool

	mutex sync.Mutex
	said  []string
}

// warn looks at the sources that a plan installs.
func (c *collisions) warn(plan *installer.Plan) {
	p := c.job.Provider
	if !c.relevant || len(p.Collisions(plan.Objects())) == 0 {
		return
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for _, warning := range p.Collisions(installedObjects(plan)) {
		if !slices.Contains(c.said, warning) {
			c.said = append(c.said, warning)
			c.job.options.Warn(warning)
		}
	}
}

// installedObjects leaves out those of sources that are skipped.
func installedObjects(plan *installer.Plan) []*unstructured.Unstructured {
	type identity struct{ kind, name string }
	installed := map[identity]bool{}
	for _, source := range plan.Describe().Sources {
		for _, o := range source.Objects {
			if source.Skipped == "" {
				installed[identity{o.Kind, o.Name}] = true
			}
		}
	}
	return slices.DeleteFunc(plan.Objects(), func(o *unstructured.Unstructured) bool { return !installed[identity{o.GetKind(), o.GetName()}] })
}

// holdCluster returns a wait that lets the warnings come before a new cluster, while the remote sources are fetched and
// planned. It waits for all of that only if one of them is likely to collide. Otherwise their warnings may come later.
func (c *collisions) holdCluster(planned <-chan struct{}) (wait func(context.Context) error) {
	j := c.job
	if !c.relevant || !c.early {
		return func(context.Context) error { return nil }
	}
	likely := slices.ContainsFunc(j.Deck.Sources, func(s deckfile.Source) bool {
		return j.IsRemote(s) && !s.Skip && slices.ContainsFunc([]string{s.Name, s.Ref, s.Path, s.Chart}, likelyToCollide.MatchString)
	})
	local := j.localPart() // before the fetch adds to it
	return func(ctx context.Context) error {
		var limit <-chan time.Time
		if !likely {
			limit = time.After(headStart)
			// Whatever fails here fails in the whole plan too, or is due to the sources that are missing.
			if plan, err := installer.NewPlanContext(ctx, local, j.options.Timeout); err == nil {
				c.warn(plan)
			}
		}
		select {
		case <-planned:
		case <-limit:
		case <-ctx.Done():
		}
		return ctx.Err()
	}
}

// localPart returns the deck with its remote sources left empty.
func (j *job) localPart() installer.Deck {
	local := j.Target
	local.Sources = slices.Clone(local.Sources)
	for i, s := range j.Deck.Sources {
		if j.IsRemote(s) {
			local.Sources[i] = sources.Source{Source: s}
		}
	}
	return local
}
