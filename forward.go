package deck

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/internal/pods"
	"github.com/getdeck/deck/internal/workspace"
)

// ForwardedPort is a port on this machine's loopback that leads into the cluster.
type ForwardedPort struct {
	Local int `json:"local"`
	// Resource is such as service/db.
	Resource string `json:"resource"`
	Port     int    `json:"port"`
}

// Forward holds the deck's forwards until ctx ends, and then returns nil. It tells Options.Forwarding once they all
// listen. They outlive any pod, since each connection finds a ready one for itself.
func Forward(ctx context.Context, options Options) (err error) {
	ctx, end := begin(ctx)
	defer end(&err)
	j, err := openInstalled(ctx, options)
	if err != nil {
		return err
	}
	defer j.Close()
	if len(j.Deck.Forwards) == 0 {
		return workspace.Usagef("deck %q has no forwards. Add some to it, as in forwards: [{resource: service/db, port: 5432}]", j.Deck.Name)
	}
	cluster, err := j.connectToPods(ctx)
	if err != nil {
		return err
	}
	connected, err := pods.Connect(cluster.Config)
	if err != nil {
		return err
	}
	held := &forwards{cluster: connected}
	defer held.close()
	if err := errors.Join(held.update(ctx, j)...); err != nil {
		return err
	}
	held.check(ctx, j)
	j.options.Forwarding(held.ports)
	<-ctx.Done()
	return nil
}

// forwards is the ports that are held.
type forwards struct {
	cluster *pods.Cluster
	// byDefinition holds each under what the Deckfile says of it, and ports describes them in its order.
	byDefinition map[deckfile.Forward]*pods.Forwarder
	ports        []ForwardedPort
}

// placed returns a forward as it applies to the job's instance, without its position.
func (j *job) placed(forward deckfile.Forward) deckfile.Forward {
	forward.Pos = deckfile.Position{}
	if forward.Namespace == j.Target.Replaces {
		forward.Namespace = ""
	}
	forward.Namespace = cmp.Or(forward.Namespace, j.Target.Namespace)
	return forward
}

// update holds a job's forwards until ctx ends. One that is unchanged keeps its connections.
func (f *forwards) update(ctx context.Context, j *job) (problems []error) {
	kept := map[deckfile.Forward]*pods.Forwarder{}
	for _, defined := range j.Deck.Forwards {
		kept[j.placed(defined)] = f.byDefinition[j.placed(defined)]
		delete(f.byDefinition, j.placed(defined))
	}
	f.close() // first, since a new forward may take the port of one that has gone
	f.byDefinition = map[deckfile.Forward]*pods.Forwarder{}
	f.ports = []ForwardedPort{}
	for _, defined := range j.Deck.Forwards {
		forward, forwarder := j.placed(defined), kept[j.placed(defined)]
		if forwarder == nil {
			var err error
			forwarder, err = f.listen(ctx, j, forward)
			if err != nil {
				problems = append(problems, fmt.Errorf("%s: %s/%s isn't forwarded: %w", defined.Pos, forward.Resource, forward.Name, err))
				continue
			}
		}
		f.byDefinition[forward] = forwarder
		f.ports = append(f.ports, ForwardedPort{forwarder.Local, forward.Resource + "/" + forward.Name, forward.Port})
	}
	return problems
}

func (f *forwards) listen(ctx context.Context, j *job, forward deckfile.Forward) (*pods.Forwarder, error) {
	if j.Instance() != "" {
		forward.Local = 0 // instances run side by side
	}
	return f.cluster.Forward(ctx, forward, j.options.Info)
}

// check warns of each forward that leads nowhere for now. It is held all the same, since its object may yet come.
func (f *forwards) check(ctx context.Context, j *job) {
	for _, defined := range j.Deck.Forwards {
		if err := f.cluster.Check(ctx, j.placed(defined)); err != nil && ctx.Err() == nil {
			j.options.Warn(fmt.Sprintf("%s: the forward to %s/%s in namespace %s leads nowhere: %v.", defined.Pos, defined.Resource, defined.Name, j.placed(defined).Namespace, err))
		}
	}
}

func (f *forwards) close() {
	for _, forwarder := range f.byDefinition {
		forwarder.Close()
	}
}
