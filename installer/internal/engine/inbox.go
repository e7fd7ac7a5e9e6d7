package engine

import (
	"context"

	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/installer/internal/readiness"
	"github.com/getdeck/deck/installer/internal/schedule"
)

// inbox gathers the events for the next step, and runs the watches and probes that most of them come from.
type inbox struct {
	// ctx is the run's. When it ends, so do the watches and probes, and nothing more is taken in.
	ctx       context.Context
	client    *kube.Client
	hostPorts readiness.HostPorts
	events    chan schedule.Event
	// batch belongs to the goroutine that receives from events.
	batch []schedule.Event
}

func newInbox(ctx context.Context, client *kube.Client, hostPorts readiness.HostPorts) *inbox {
	return &inbox{ctx: ctx, client: client, hostPorts: hostPorts, events: make(chan schedule.Event, 4*kube.Workers)}
}

// send is for other goroutines, and add for the one that steps.
func (in *inbox) send(event schedule.Event) {
	select {
	case in.events <- event:
	case <-in.ctx.Done():
	}
}

func (in *inbox) add(event schedule.Event) { in.batch = append(in.batch, event) }

// take returns all that has arrived, after the kinds as they are known by then.
func (in *inbox) take() []schedule.Event {
	for range len(in.events) {
		in.add(<-in.events)
	}
	events := append([]schedule.Event{schedule.Discovered{Kinds: in.client.Kinds()}}, in.batch...)
	in.batch = nil
	return events
}

// observe starts the watches and probes that were decided on.
func (in *inbox) observe(decisions schedule.Decisions) {
	for _, query := range decisions.Watches {
		go in.client.Watch(in.ctx, query, in.observed)
	}
	for _, probe := range decisions.Probes {
		go func() {
			err := in.probe(probe)
			in.send(schedule.Answered{Probe: probe, Err: err})
		}()
	}
}

func (in *inbox) observed(update kube.Update) {
	if update.Query.Kind == object.CRD && !update.Gone {
		in.client.Learn(update.Objects)
	}
	in.send(schedule.Observed{Update: update})
}
