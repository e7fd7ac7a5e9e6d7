package worker

import (
	"context"
	"time"
)

const (
	// maxProcesses of one task bound the memory that a deck of many bad sources can take.
	maxProcesses = 4
	// patience is how long a call waits for a busy process before it starts another. A start takes about as long.
	patience = 100 * time.Millisecond
)

// pool holds the processes of one task.
type pool struct {
	idle chan *process
	// first and others hold a token for each process that exists.
	first, others chan struct{}
}

func (pl *pool) open() {
	pl.idle = make(chan *process, maxProcesses)
	pl.first = make(chan struct{}, 1)
	pl.others = make(chan struct{}, maxProcesses-1)
	keepers.pools = append(keepers.pools, pl)
}

// take returns a process that the caller must put back or discard.
func (pl *pool) take(ctx context.Context, task string) (*process, error) {
	impatient := time.After(patience)
	var others chan struct{}
	for ctx.Err() == nil {
		select {
		case p := <-pl.idle:
			return p, nil
		case pl.first <- struct{}{}:
			return pl.start(ctx, task, pl.first)
		case others <- struct{}{}:
			return pl.start(ctx, task, others)
		case <-impatient:
			others = pl.others
		case <-ctx.Done():
		}
	}
	return nil, context.Cause(ctx)
}

func (pl *pool) start(ctx context.Context, task string, tokens chan struct{}) (*process, error) {
	p, err := start(ctx, task)
	if err != nil {
		<-tokens
		return nil, err
	}
	p.tokens = tokens
	return p, nil
}

func (pl *pool) put(p *process) { pl.idle <- p }

func (pl *pool) discard(p *process) {
	p.end()
	<-p.tokens
}

// drain ends the idle processes. No call may be under way.
func (pl *pool) drain() {
	for range len(pl.idle) {
		pl.discard(<-pl.idle)
	}
}
