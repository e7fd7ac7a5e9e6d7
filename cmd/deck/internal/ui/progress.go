package ui

import (
	"os"
	"time"

	"github.com/getdeck/deck/installer"
)

const frameTime = 100 * time.Millisecond

// Progress shows a change of a source: in a live table on a terminal, and else as lines.
func (c *Console) Progress(status installer.SourceStatus) {
	status.Detail = c.safe(status.Detail) // the table writes by itself
	if lines := c.updateTable(status); lines != nil {
		lines.take(status)
	}
}

// updateTable returns the lines to use instead, if there is no table.
func (c *Console) updateTable(status installer.SourceStatus) *lines {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.table == nil && c.lines == nil {
		descriptor, isTerminal := terminal(c.Err)
		if isTerminal && os.Getenv("TERM") != "dumb" && enableEscapes(descriptor) {
			c.table = newTable(c.Err, descriptor)
		} else {
			c.lines = newLines(c.Info)
		}
	}
	if c.table == nil {
		return c.lines
	}
	c.table.update(status)
	if c.table.stop == nil {
		c.table.stop = make(chan struct{})
		go c.animate(c.table.stop)
	}
	return nil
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
			c.table.draw()
		}
		c.mutex.Unlock()
	}
}

// EndProgress leaves the table on the screen as it last stood. More progress begins another below it.
func (c *Console) EndProgress() {
	c.mutex.Lock()
	lines := c.lines
	if c.table != nil && c.table.stop != nil {
		close(c.table.stop)
		c.table.stop = nil
		c.table.draw()
		c.table.height = 0
	}
	c.mutex.Unlock()
	if lines != nil {
		lines.end()
	}
}
