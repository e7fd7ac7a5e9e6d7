package fetch

import "sync"

// Memory holds what requests have resolved to, for fetchers that are to agree. The cache's index can't, since every run
// on the machine writes to it. Its zero value is empty, a nil one keeps nothing, and it is safe for concurrent use.
type Memory struct{ pins sync.Map }

func (m *Memory) keep(request, resolved Pin) {
	if m != nil {
		m.pins.Store(request.key(), resolved)
	}
}

// recall returns what a request has resolved to, if the cache still has that.
func (m *Memory) recall(request Pin) (fetched, bool) {
	if m == nil {
		return fetched{}, false
	}
	kept, found := m.pins.Load(request.key())
	if !found {
		return fetched{}, false
	}
	pin := kept.(Pin)
	data, cached := readPinned(pin)
	return fetched{pin, data}, cached
}
