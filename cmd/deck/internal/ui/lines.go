package ui

import (
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/getdeck/deck/installer"
)

// lastingWait is how long a source must wait for the same thing before a log gets a line about it.
const lastingWait = 700 * time.Millisecond

// lines is the progress as a log: a line when a source starts or ends, and one for each wait that lasts.
type lines struct {
	write   func(line string)
	mutex   sync.Mutex
	printed map[string]string
	// held holds each source's line that is still too new to print.
	held map[string]*time.Timer
	// terse leaves out each start, and the good end of a source that had no line.
	terse bool
}

func newLines(write func(string)) *lines {
	return &lines{write: write, printed: map[string]string{}, held: map[string]*time.Timer{}}
}

func (l *lines) take(s installer.SourceStatus) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if held := l.held[s.Name]; held != nil {
		held.Stop()
	}
	delete(l.held, s.Name)
	line := strings.TrimSuffix(fmt.Sprintf("%s: %s, %s", s.Name, s.State, s.Detail), ", ")
	switch {
	case l.terse && (s.State == installer.Ready || s.State == installer.Skipped):
		if l.printed[s.Name] != "" {
			l.show(s.Name, line)
		}
		delete(l.printed, s.Name)
		return
	case l.terse && s.State != installer.Failed:
	case s.State == installer.Applying && !strings.HasPrefix(l.printed[s.Name], s.Name+": applying"):
		l.show(s.Name, s.Name+": applying")
	case s.State != installer.Pending && s.State != installer.Applying && s.State != installer.Waiting:
		l.show(s.Name, line)
		return
	}
	if s.Detail == "" {
		return
	}
	var timer *time.Timer
	timer = time.AfterFunc(lastingWait, func() {
		l.mutex.Lock()
		defer l.mutex.Unlock()
		if l.held[s.Name] == timer {
			l.show(s.Name, line)
		}
	})
	l.held[s.Name] = timer
}

func (l *lines) show(name, line string) {
	if l.printed[name] != line {
		l.printed[name] = line
		l.write(line)
	}
}

// beTerse is for the rounds after the first, in which most sources have nothing to do.
func (l *lines) beTerse() {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.terse = true
	clear(l.printed)
}

func (l *lines) end() {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	clear(l.held)
}
