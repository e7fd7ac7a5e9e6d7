package redact

import (
	"io"
	"log"
	"slices"
	"sync"
)

// logFilter stands between the standard logger and its output while any run lasts.
type logFilter struct {
	out io.Writer
	// The logger holds a lock of its own while it writes, so this one is never held while the logger is called.
	mutex sync.Mutex
	masks []*Redactor
}

// installing guards the choice of the standard logger's output.
var installing sync.Mutex

// FilterLog hides the mask's secrets in what the standard logger prints, until stop is called. Helm warns there about
// a chart's values, quotes them, and can't be given another logger.
func (r *Redactor) FilterLog() (stop func()) {
	installing.Lock()
	defer installing.Unlock()
	out := log.Writer()
	if out == io.Discard {
		return func() {}
	}
	filter, installed := out.(*logFilter)
	if !installed {
		filter = &logFilter{out: out}
		log.SetOutput(filter)
	}
	filter.add(r)
	return func() {
		installing.Lock()
		defer installing.Unlock()
		left := filter.remove(r)
		// An output that the program has set meanwhile stays.
		if left == 0 && log.Writer() == io.Writer(filter) {
			log.SetOutput(filter.out)
		}
	}
}

func (f *logFilter) add(mask *Redactor) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.masks = append(f.masks, mask)
}

func (f *logFilter) remove(mask *Redactor) (left int) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if at := slices.Index(f.masks, mask); at >= 0 {
		f.masks = slices.Delete(f.masks, at, at+1)
	}
	return len(f.masks)
}

func (f *logFilter) Write(entry []byte) (int, error) {
	text := string(entry)
	f.mutex.Lock()
	for _, mask := range f.masks {
		text = mask.Text(text)
	}
	f.mutex.Unlock()
	_, err := io.WriteString(f.out, text)
	return len(entry), err
}
