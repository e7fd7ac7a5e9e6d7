package fetch

import (
	"context"
	"slices"
)

type inheritedKey struct{}

// Inherit returns a context in which some pins apply to what the fetcher's lock lacks. They are an included deck's, and
// must not reach the sources of the deck that includes it.
func Inherit(ctx context.Context, pins []Pin) context.Context {
	return context.WithValue(ctx, inheritedKey{}, pins)
}

func inheritedPins(ctx context.Context) []Pin {
	pins, _ := ctx.Value(inheritedKey{}).([]Pin)
	return pins
}

// pinFor returns the first of some pins that is for a request, or nil.
func pinFor(request Pin, pins []Pin) *Pin {
	key := request.key()
	if i := slices.IndexFunc(pins, func(p Pin) bool { return p.key() == key }); i >= 0 {
		return &pins[i]
	}
	return nil
}

func (f *Fetcher) useInherited(pin Pin) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.inherited = append(f.inherited, pin)
}
