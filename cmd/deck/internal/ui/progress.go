package ui

import (
	"io"
	"os"
	"time"

	"github.com/getdeck/deck/installer"
)

const frameTime = 100 * time.Millisecond

// Progress shows a change of a source: in a live table on a terminal, and else as lines.
func (c *Console) Progress(status installer.SourceStatus) {
	status.Detail = c.safe(status.Detail) // the table writes by itself
	lines := c.update(func(t *table) { t.update(status) })
	if lines != nil {
		lines.take(status)
	}
}

// update changes the table, which its next frame shows. If there is no table, it returns the lines to use instead.
func (c *Console) update(change func(*table)) *lines {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.table == nil && c.lines == nil {
		if descriptor, obeys := obeysEscapes(c.Err); obeys {
			c.table = newTable(c.Err, descriptor)
		} else {
			c.lines = newLines(c.Info)
		}
	}
	if c.table == nil {
		return c.lines
	}
	change(c.table)
	if c.table.stop == nil {
		c.table.stop = make(chan struct{})
		go c.animate(c.table.stop)
	}
	return nil
}

// obeysEscapes returns a stream's descriptor, and whether it is a terminal that knows escape sequences.
func obeysEscapes(stream io.Writer) (int, bool) {
	descriptor, isTerminal := terminal(stream)
	return descriptor, isTerminal && os.Getenv("TERM") != "dumb" && enableEscapes(descriptor)
}

func (c *Console) animate(stop chan struct{}) {
	frames := time.NewTicker(frameTime)
	defer frames.Stop()
	for {
		select {
		case <-stop:
			return
		case <-frames.C:
		}
		c.mutex.Lock()
		if c.table.stop == stop {
			c.drawFrame()
		}
		c.mutex.Unlock()
	}
}

// drawFrame must be called with the mutex held.
func (c *Console) drawFrame() {
	if c.heldLogs.Len() > 0 {
		c.table.erase()
		c.flushLogs()
	}
	if c.dev != nil {
		c.table.frame = c.dev.frame(c.table.rows)
	}
	c.table.draw()
}

// EndProgress leaves the table on the screen as it last stood. More progress begins another below it.
func (c *Console) EndProgress() {
	c.mutex.Lock()
	lines := c.lines
	if c.table != nil && c.table.stop != nil {
		close(c.table.stop)
		c.table.stop = nil
		c.drawFrame()
		c.table.shown = nil
	}
	c.mutex.Unlock()
	if lines != nil {
		lines.end()
	}
}
