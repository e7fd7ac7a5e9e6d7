package deck

import (
	"context"
	"slices"
	"time"

	"github.com/getdeck/deck/internal/outcome"
	"github.com/getdeck/deck/internal/redact"
	"github.com/getdeck/deck/provider"
)

// What this machine notes of a run, for the commands that come after it.

// noteBeginning stores the variables before the cluster is touched, so that they are known however the run ends.
func (j *job) noteBeginning(ctx context.Context) {
	j.touched = true
	if j.options.Remember {
		run := j.NewRun(j.options.Wait, j.options.Timeout)
		run.Touched = true
		j.NoteRun(ctx, run)
	}
}

// noteEnd stores the failure, if there is one, for deck report. An interruption is none.
func (j *job) noteEnd(ctx context.Context, failure error) {
	if !j.options.Remember || ctx.Err() != nil {
		return
	}
	run := j.NewRun(j.options.Wait, j.options.Timeout)
	run.Touched = j.touched
	run.Ended = true
	if failure != nil {
		run.Error = redact.From(ctx).Error(failure).Error()
	}
	// One that was declined, or found Docker down, leaves the run before it as the last.
	if j.touched || outcome.IsDecksOwn(run.Error) {
		j.NoteRun(ctx, run)
	}
}

// asEnvironment describes a deck that is installed by context, for deck ps and deck gc.
func (j *job) asEnvironment(cluster *provider.Cluster) provider.Environment {
	return provider.Environment{
		Context: cluster.Context, Server: cluster.Config.Host, Deck: j.Target.Name, Namespace: j.Target.Namespace, Instance: j.Target.Instance, Origin: j.Origin,
	}
}

// beginLifetime settles the expiry of a deck that has no cluster of its own. The cluster is the record of that, and
// this machine only notes where to look.
func (j *job) beginLifetime(cluster *provider.Cluster) error {
	switch {
	case !j.ByContext():
		return nil
	case j.options.TTL > 0:
		j.expiry = new(time.Now().Add(j.options.TTL).UTC())
	case j.options.ClearTTL:
		j.expiry = &time.Time{}
	default:
		return j.rememberEnvironment(cluster, j.rememberedExpiry(cluster))
	}
	return j.rememberEnvironment(cluster, *j.expiry)
}

// rememberedExpiry returns what this machine has noted for this Deckfile, or zero.
func (j *job) rememberedExpiry(cluster *provider.Cluster) time.Time {
	if !j.ByContext() {
		return time.Time{}
	}
	own, remembered := j.asEnvironment(cluster), provider.Remembered(j.options.Debug)
	at := slices.IndexFunc(remembered, func(e provider.Environment) bool { return e.Is(own) && e.Origin == own.Origin })
	if at < 0 {
		return time.Time{}
	}
	return remembered[at].Expires
}

// rememberEnvironment notes a deck that is an instance or expires, and forgets any other.
func (j *job) rememberEnvironment(cluster *provider.Cluster, expires time.Time) error {
	if !j.ByContext() {
		return nil
	}
	environment := j.asEnvironment(cluster)
	environment.Expires = expires
	if expires.IsZero() {
		// Remember would keep an earlier time.
		if err := provider.Forget(environment); err != nil || environment.Instance == "" {
			return err
		}
	}
	return provider.Remember(environment)
}
