// Package wake tells a goroutine that it has something to look at.
package wake

// Signal has a value if it has been sent one since the last was taken. Many sends count as one.
type Signal chan struct{}

// New returns a signal with no value.
func New() Signal { return make(Signal, 1) }

// Send never blocks.
func (s Signal) Send() {
	select {
	case s <- struct{}{}:
	default:
	}
}
