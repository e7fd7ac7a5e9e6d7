package installer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/getdeck/deck/installer/internal/inventory"
	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/installer/internal/plan"
	"github.com/getdeck/deck/internal/redact"
)

// connection is the way into a cluster on behalf of one deck.
type connection struct {
	Options
	deck     Deck
	cluster  Cluster
	client   *kube.Client
	snapshot *kube.Snapshot
	ledger   *ledger
	mask     *redact.Redactor
}

func connect(ctx context.Context, cluster Cluster, deck Deck, mask *redact.Redactor, options Options) (*connection, error) {
	s := &connection{Options: options.withDefaults(), deck: deck, cluster: cluster, mask: mask}
	var said sync.Map
	warn := s.Warn
	s.Warn = func(message string) {
		if _, repeated := said.LoadOrStore(message, true); !repeated {
			warn(mask.Text(message))
		}
	}
	var err error
	down := func() { s.Info("waiting for the API server, which doesn't answer") }
	if s.client, err = kube.Connect(ctx, cluster.Config, func(text string) { s.Warn("the API server says: " + text) }, down); err != nil {
		return nil, err
	}
	s.snapshot = s.client.Snapshot()
	return s, nil
}

// Install brings the cluster to what the plan describes, and prunes what has left the deck.
// The result is never nil. After an error the cluster is left as it is, and another Install carries on from there.
func Install(ctx context.Context, cluster Cluster, p *Plan, options Options) (*Result, error) {
	result := &Result{Sources: []SourceStatus{}}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s, err := connect(ctx, cluster, p.deck, p.mask, options)
	if err == nil {
		err = s.install(ctx, p, result)
	}
	return result, masked(p.mask, err)
}

func masked(mask *redact.Redactor, err error) error {
	if err != nil && mask.Text(err.Error()) != err.Error() {
		return errors.New(mask.Text(err.Error()))
	}
	return err
}

func (s *connection) install(ctx context.Context, p *Plan, result *Result) error {
	r, err := newRun(ctx, s, p)
	if err != nil {
		return err
	}
	made, err := s.ensureHome(ctx, r.order)
	if err != nil {
		return err
	}
	unlock, err := s.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	if err := s.survey(ctx, p, r.order); err != nil {
		return err
	}
	if other := s.otherOrigin(s.ledger.all()); other != "" && s.deck.HasPlaceholders &&
		!s.Confirm(fmt.Sprintf("Deck %q is installed here from %s. Overwrite its secrets with this report's placeholders?", s.deck.Name, other)) {
		return fmt.Errorf("nothing was installed, so that the secrets of deck %q stay as they are. Pass --instance NAME to replay the report beside it", s.deck.Name)
	}
	if made {
		s.ledger.madeNamespace(s.deck.Namespace)
	}
	if err := s.ledger.record(ctx, r.claims()); err != nil {
		return err
	}

	err = r.execute(ctx)
	result.Sources, result.Routes = r.statuses(), routes(r.order)
	if err == nil {
		result.Removal, err = s.prune(ctx, r.claims(), r.order)
	}
	// This save only speeds the next run up and forgets what is gone, so a failure loses nothing.
	saving, cancel := context.WithTimeout(context.WithoutCancel(ctx), saveTimeout(ctx))
	defer cancel()
	if saveErr := s.ledger.save(saving); saveErr != nil && err == nil {
		s.Warn(fmt.Sprintf("the inventory can't be updated: %v", saveErr))
	}
	return err
}

func saveTimeout(ctx context.Context) time.Duration {
	if ctx.Err() != nil {
		return time.Second
	}
	return 10 * time.Second
}

// survey reads the inventories and the state of every planned object.
func (s *connection) survey(ctx context.Context, p *Plan, order *plan.Plan) error {
	loaded := make(chan error, 1)
	go func() {
		var keys []object.Key
		for _, n := range order.Nodes {
			keys = append(keys, n.Key)
		}
		loaded <- s.snapshot.Preload(ctx, keys)
	}()
	var err error
	s.ledger, err = openLedger(ctx, s, p.namespaces())
	return errors.Join(err, <-loaded)
}

// liveInput completes a plan's input with what the cluster knows.
func (s *connection) liveInput(ctx context.Context, p *Plan) plan.Input {
	input := p.input
	input.Sources, input.NoPods, input.Scopes = slices.Clone(input.Sources), s.cluster.NoPods, map[schema.GroupKind]bool{}
	for _, r := range s.client.All() {
		input.Scopes[r.GroupKind()] = r.Namespaced
	}
	input.NamespaceLabels = map[string]map[string]string{}
	// This look comes before the deck is locked, so it mustn't end up in the connection's snapshot.
	early := s.client.Snapshot()
	for _, name := range p.namespaces() {
		if meta, _ := early.Lookup(ctx, object.Named(object.Namespace, "", name)); meta != nil {
			input.NamespaceLabels[name] = maps.Clone(meta.Labels)
		}
	}
	return input
}

// ensureHome makes the deck's namespace if it is missing, since the inventory is kept there. It reports whether it did.
func (s *connection) ensureHome(ctx context.Context, order *plan.Plan) (made bool, err error) {
	namespace := newNamespace(s.deck.Namespace)
	for _, n := range order.Nodes {
		if n.Key == object.KeyOf(namespace) && n.Phase == plan.Plain {
			namespace = n.Object // a policy may insist on its labels
		}
	}
	err = s.persist(ctx, func(ctx context.Context) (err error) {
		meta, err := s.ensureNamespace(ctx, namespace)
		made = meta != nil
		return err
	})
	if err != nil {
		return false, fmt.Errorf("can't make the deck's namespace %s: %w", s.deck.Namespace, err)
	}
	return made, nil
}

func newNamespace(name string) *object.Object {
	return &object.Object{Object: map[string]any{"apiVersion": "v1", "kind": "Namespace", "metadata": map[string]any{"name": name}}}
}

// ensureNamespace makes a namespace if it is missing, and returns nil if it wasn't.
func (s *connection) ensureNamespace(ctx context.Context, namespace *object.Object) (*kube.Meta, error) {
	live, err := s.client.Get(ctx, object.KeyOf(namespace))
	if err == nil && live.GetDeletionTimestamp() != nil {
		return nil, kube.BeingDeleted(object.KeyOf(namespace))
	} else if err == nil {
		return nil, nil
	}
	unreadable := apierrors.IsForbidden(err)
	meta, err := s.client.Apply(ctx, kube.Write{Object: namespace, Manager: kube.DeckManager})
	if apierrors.IsForbidden(err) && unreadable {
		return nil, nil // if it is missing, the first object in it will say so
	}
	return meta, err
}

// persist repeats a write outside the scheduler for as long as its refusal can pass.
func (s *connection) persist(ctx context.Context, write func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	for pause, tries := (kube.Backoff{}), 1; ; tries++ {
		err := write(ctx)
		if err == nil {
			return nil
		}
		if cause := kube.Classify(err).Cause; cause == kube.Permanent || cause == kube.Denied {
			return err
		} else if tries == 5 {
			s.Info(fmt.Sprintf("waiting for the cluster: %v", err))
		}
		select {
		case <-time.After(pause.Next()):
		case <-ctx.Done():
			return errors.Join(err, context.Cause(ctx))
		}
	}
}

func (s *connection) lock(ctx context.Context) (unlock func(), err error) {
	unlock, err = inventory.Lock(ctx, s.client.Patient, s.deck.Namespace, inventory.Name(s.deck.Name, s.deck.Instance), s.Timeout, func(holder string) {
		s.Info(fmt.Sprintf("waiting for %s, which is working on this deck", holder))
	})
	if err == nil || errors.Is(err, inventory.ErrBusy) || ctx.Err() != nil {
		return unlock, err
	}
	// Before 1.23 a namespace's admin may not hold a lease, and a broken webhook may be what this run is to fix.
	if !apierrors.IsNotFound(err) {
		s.Warn(fmt.Sprintf("the deck can't be locked, so don't run it twice at once: %v", err))
	}
	return func() {}, nil
}

// routes returns the hosts and paths of the deck's Ingresses.
func routes(order *plan.Plan) (found []Route) {
	for _, n := range order.Nodes {
		if n.GroupKind != object.Ingress {
			continue
		}
		spec := object.As[networkingv1.Ingress](n.Object.Object).Spec
		if spec.DefaultBackend != nil && len(spec.Rules) == 0 {
			spec.Rules = []networkingv1.IngressRule{{}}
		}
		for _, rule := range spec.Rules {
			route := Route{Host: rule.Host, Path: "/"}
			route.TLS = slices.ContainsFunc(spec.TLS, func(tls networkingv1.IngressTLS) bool { return slices.Contains(tls.Hosts, rule.Host) })
			if rule.HTTP != nil && len(rule.HTTP.Paths) > 0 && rule.HTTP.Paths[0].Path != "" {
				route.Path = rule.HTTP.Paths[0].Path
			}
			if !slices.Contains(found, route) {
				found = append(found, route)
			}
		}
	}
	return found
}
