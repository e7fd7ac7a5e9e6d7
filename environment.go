package deck

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"k8s.io/client-go/rest"

	"github.com/getdeck/deck/installer"
	"github.com/getdeck/deck/internal/redact"
	"github.com/getdeck/deck/provider"
)

// Environment is a deck in its cluster. As JSON, it is what deck get and deck status print.
type Environment struct {
	// Config reaches the cluster. It is nil if the call failed before the cluster answered.
	Config  *rest.Config      `json:"-"`
	Cluster *provider.Cluster `json:"cluster"`
	// Deck and Namespace are as in the Deckfile, with the instance applied.
	Deck      string                   `json:"deck"`
	Namespace string                   `json:"namespace"`
	Sources   []installer.SourceStatus `json:"sources"`
	// URLs holds the Ingress addresses that can be reached from this machine.
	URLs  []string `json:"urls"`
	Notes string   `json:"notes,omitempty"`
	// Instance is that of the options, by which a later call finds this environment.
	Instance string `json:"-"`
	// Hosts holds the names that the deck expects to lead to this machine.
	Hosts []string `json:"-"`
	// Origin identifies the Deckfile. It is empty if that couldn't be read.
	Origin string `json:"-"`
	// Replay is set by Get if the location is a report, and either its install or this one has failed.
	Replay *Replay `json:"replay,omitempty"`
	// Removal is what Get has pruned, and what left the deck but stays.
	installer.Removal

	// undo is set by Get.
	undo func(context.Context) error
	// mask is that of the call that returned it.
	mask *redact.Redactor
}

// Delete deletes the cluster if Get made it and no other Deckfile has used it. Otherwise it removes the deck as [Remove]
// does, with all that earlier runs installed of it, unless Get failed before it began to install. It needs no Deckfile,
// and may be repeated.
//
// It needs a context that hasn't ended: after a Get that may have been cancelled, pass [context.WithoutCancel].
func (e *Environment) Delete(ctx context.Context) (err error) {
	if e.undo == nil {
		return errors.New("only an environment that Get has returned can delete itself. Use Remove or RemoveCluster")
	}
	if err := ctx.Err(); err != nil {
		return fmt.Errorf("nothing was deleted: %w", err)
	}
	ctx, end := begin(redact.With(ctx, e.mask))
	defer end(&err)
	if err := e.undo(ctx); err != nil {
		return err
	}
	e.undo = nothingToUndo // whatever has that name from now on is someone else's
	return nil
}

func nothingToUndo(context.Context) error { return nil }

// newEnvironment has empty lists, so that they encode as such.
func newEnvironment(ctx context.Context) *Environment {
	return &Environment{mask: redact.From(ctx), Cluster: &provider.Cluster{Ports: []provider.Port{}}, Sources: []installer.SourceStatus{}, URLs: []string{}}
}

// compose reads the decks that the job's includes, and describes the deck in an environment, even if that fails.
func (j *job) compose(ctx context.Context, env *Environment) error {
	err := j.Compose(ctx)
	env.setDeck(j)
	return err
}

// setDeck fills in what is known before any cluster is.
func (e *Environment) setDeck(j *job) {
	e.Deck = j.Deck.Name
	e.Namespace = j.Target.Namespace
	e.Notes = j.Deck.Notes
	e.Instance = j.Instance()
	e.Hosts = j.Deck.Hosts
	e.Origin = j.Origin
	e.Cluster.Context, _ = j.Provider.Context() // connecting will say what is wrong with it
	e.Cluster.Name = cmp.Or(j.Provider.Name, e.Cluster.Context)
	e.Cluster.Provider = j.Provider.Kind
	for _, name := range j.SourceNames() {
		e.Sources = append(e.Sources, installer.SourceStatus{Name: name, State: installer.Pending})
	}
}

func (e *Environment) setCluster(cluster *provider.Cluster) {
	e.Cluster = cluster
	e.Config = cluster.Config
}

func (e *Environment) setResult(result *installer.Result, byContext bool) {
	e.Removal = result.Removal
	if byContext {
		e.Cluster.Expires = result.Expires
	}
	if len(result.Sources) > 0 {
		e.Sources = result.Sources
	}
	for i, status := range e.Sources {
		e.Sources[i] = hideStatus(e.mask, status)
	}
	e.URLs = append(e.URLs, urls(result.Routes, e.Cluster.Ports, byContext)...)
}
