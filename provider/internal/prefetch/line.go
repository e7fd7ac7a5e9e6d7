package prefetch

import (
	"context"
	"time"

	"github.com/getdeck/deck/provider/internal/images"
)

const (
	// fastLine is the speed in bytes a second from which copies between nodes are likely to cost more time than
	// pulling ahead saves. On two cores, a copy into two nodes runs at about 20 MB/s.
	fastLine = 8e6
	// speedInterval is the time over which the speed is taken.
	speedInterval = time.Second
)

// measureLine notes if a node's download is fast, until the function that it returns is called.
func (r *Run) measureLine(ctx context.Context, node images.Node) (stop func()) {
	bytes, at := node.Received(ctx), time.Now()
	sample := func() {
		earlier, took := bytes, max(time.Since(at), speedInterval) // a shorter one would show only a burst
		bytes, at = node.Received(ctx), time.Now()
		if earlier > 0 && float64(bytes-earlier) > fastLine*took.Seconds() {
			r.change(func() { r.isLineFast = true })
		}
	}
	stopped, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		ticker := time.NewTicker(speedInterval)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				sample()
			case <-stopped:
				sample()
				return
			}
		}
	}()
	return func() {
		close(stopped)
		<-done
	}
}

// mayCopy reports whether an image is to be pulled before its node is known, and passed on.
func (r *Run) mayCopy() bool {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.cluster.CanCopy && !r.isLineFast
}
