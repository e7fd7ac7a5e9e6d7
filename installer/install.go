package installer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/installer/internal/apply"
	"github.com/getdeck/deck/installer/internal/engine"
	"github.com/getdeck/deck/installer/internal/inventory"
	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/installer/internal/plan"
	"github.com/getdeck/deck/installer/internal/prune"
	"github.com/getdeck/deck/internal/redact"
	"github.com/getdeck/deck/internal/worker"
)

// Install brings the cluster to what the plan describes, and prunes what has left the deck.
// The result is never nil. After an error the cluster is left as it is, and another Install carries on from there.
func Install(ctx context.Context, cluster Cluster, p *Plan, options Options) (*Result, error) {
	defer worker.Keep()()
	ctx = redact.With(ctx, p.mask)
	var result *Result
	err := underLease(ctx, cluster, p.deck, func(ctx context.Context, cluster Cluster, lease *inventory.Lease) (err error) {
		result, err = install(ctx, cluster, lease, p, options)
		return err
	})
	return cmp.Or(result, emptyResult()), masked(p.mask, err)
}

func install(ctx context.Context, cluster Cluster, lease *inventory.Lease, p *Plan, options Options) (*Result, error) {
	c, err := connect(ctx, cluster, p.deck, p.mask, options)
	if err != nil {
		return nil, err
	}
	deck, err := c.planLive(ctx, p)
	if err != nil {
		return nil, err
	}
	if err := c.checkConflicts(ctx, p, deck); err != nil {
		return nil, err
	}
	if err := c.ensureHome(ctx, deck.Order); err != nil {
		return nil, err
	}
	unlock, err := c.lock(ctx, lease)
	if err != nil {
		return nil, err
	}
	defer unlock()

	ledger, existing, err := c.readCluster(ctx, p, deck.Order)
	if err == nil {
		err = c.confirmPlaceholders(ledger)
	}
	if err == nil {
		c.noteLifetime(ledger)
		err = c.recordPlan(ctx, deck, ledger, existing)
	}
	if err != nil {
		return nil, err
	}

	summaries, err := engine.Install(ctx, deck, c.engineOptions(ledger, existing))
	result := newResult(summaries, deck.Order)
	result.Expires = ledger.Notes().Expires
	p.noteInputs(ledger, result.Sources)
	c.addAddresses(ctx, deck.Order, result)
	if err == nil && c.prunes() {
		var pruned prune.Result
		pruned, err = c.pruner(ledger, lease).Prune(ctx, c.wanted(deck))
		result.Removal = newRemoval(pruned)
	}
	if err == nil && len(c.deck.Only) == 0 {
		// Only now, since a pruned chart's hook may have needed another.
		ledger.KeepBuilds(c.deck.Builds)
		ledger.SetPins(c.deck.Pins)
	}
	if err == nil {
		err = lease.Check(ctx) // what this run saw is void if another has been at work since
	}
	// A failure loses nothing: the next run finds out again what was written, and what is gone.
	if flushErr := ledger.Flush(ctx); errors.Is(flushErr, inventory.ErrLost) {
		err = cmp.Or(err, flushErr)
	} else if flushErr != nil && err == nil {
		c.Warn(fmt.Sprintf("the inventory can't be updated: %v", flushErr))
	}
	return result, err
}

// recordPlan notes in the ledger what the run is about to write, and what has to run again.
func (c *deckClient) recordPlan(ctx context.Context, deck *engine.Deck, ledger *inventory.Ledger, existing *kube.Existing) error {
	if !ledger.Installed || len(c.deck.Only) == 0 {
		ledger.SetKnowsSharing()
	}
	for _, stage := range deck.Order.Stages {
		if stage.Type == deckfile.Include {
			ledger.SwitchedOff = append(ledger.SwitchedOff, stage.Patterns()...)
		}
	}
	ledger.AddPins(c.deck.Pins)
	stored := ledger.All()
	c.warnOfSwitchedOff(deck.Order, stored)
	noteSourcesMadeAnew(ctx, deck.Order, ledger, stored, existing)
	ledger.SetLeaving(false)
	return deck.Record(ctx, c.writer(ledger, existing))
}

// checkConflicts refuses an instance that would break another, before even its namespace is made.
func (c *deckClient) checkConflicts(ctx context.Context, p *Plan, deck *engine.Deck) error {
	if c.deck.Instance == "" {
		return nil
	}
	ledger, err := c.openLedger(ctx, p.namespaces())
	if err != nil {
		return err
	}
	return engine.CheckConflicts(ctx, deck, c.writer(ledger, c.client.Existing()))
}

// prunes is false for a Deckfile that has lost its sources key, which is more likely cut short than meant to be empty.
func (c *deckClient) prunes() bool { return c.deck.Sources != nil }

func (c *deckClient) wanted(deck *engine.Deck) prune.Wanted {
	return prune.Wanted{Records: deck.Records(), Stages: deck.Order.Stages, Partial: len(c.deck.Only) > 0, BeforePrune: c.BeforePrune}
}

// ensureHome makes the deck's namespace if it is missing, since the inventory is kept there.
func (c *deckClient) ensureHome(ctx context.Context, order *plan.Plan) error {
	namespace := object.NewNamespace(c.deck.Namespace)
	key := object.KeyOf(namespace)
	for _, n := range order.Nodes {
		if n.Key == key && n.Phase == plan.Plain {
			namespace = n.Object // a policy may insist on its labels
		}
	}
	namespace = inventory.AsHome(namespace, c.deck.Name, c.deck.Instance)
	err := c.client.Persist(ctx, func(ctx context.Context) error {
		_, err := apply.EnsureNamespace(ctx, c.client, namespace)
		return err
	})
	if err != nil {
		return fmt.Errorf("can't make the deck's namespace %s: %w", c.deck.Namespace, err)
	}
	return nil
}

// readCluster reads the inventories and the state of every planned object, side by side.
func (c *deckClient) readCluster(ctx context.Context, p *Plan, order *plan.Plan) (*inventory.Ledger, *kube.Existing, error) {
	existing := c.client.Existing()
	if c.deck.Instance != "" {
		// In this order, an object that another instance has just made is in that one's inventory.
		if err := existing.Preload(ctx, order.Keys()); err != nil {
			return nil, nil, err
		}
	}
	loaded := make(chan error, 1)
	go func() { loaded <- existing.Preload(ctx, order.Keys()) }()
	ledger, err := c.openLedger(ctx, p.namespaces())
	return ledger, existing, errors.Join(err, <-loaded)
}

// confirmPlaceholders asks before a report's placeholders overwrite the real secrets of the deck that it was made from.
func (c *deckClient) confirmPlaceholders(ledger *inventory.Ledger) error {
	if !c.deck.HasPlaceholders {
		return nil
	}
	other := ledger.OtherOrigin(ledger.All().Entries)
	if other == "" {
		return nil
	}
	agreed := c.Confirm(fmt.Sprintf("Deck %q is installed here from %s. Overwrite its secrets with this report's placeholders?", c.deck.Name, other))
	if !agreed {
		return fmt.Errorf("nothing was installed, so that the secrets of deck %q stay as they are. Pass --instance NAME to replay the report beside it, or -y to agree", c.deck.Name)
	}
	return nil
}

// noteLifetime stores when the deck expires. Only an instance keeps the time that another Deckfile has given it.
func (c *deckClient) noteLifetime(ledger *inventory.Ledger) {
	notes := ledger.Notes()
	expires := notes.Expires
	switch {
	case c.Expires != nil:
		expires = *c.Expires
	case notes.Created.IsZero():
		expires = c.KnownExpiry
	case c.deck.Instance == "" && ledger.FormerOrigin != c.deck.Origin:
		expires = time.Time{}
	}
	if c.deck.Instance != "" || c.Expires != nil || !expires.IsZero() || !notes.Created.IsZero() {
		ledger.SetLifetime(time.Now().UTC().Truncate(time.Second), expires)
	}
}
