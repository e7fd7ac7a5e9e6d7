package installer

import (
	"testing"
)

// asIncluded returns a deck of its own whose sources all come from one that it includes.
func (w *world) asIncluded(name, archive string) *Plan {
	deck := w.plan(archive).deck
	deck.Name = name
	for i := range deck.Sources {
		deck.Sources[i].Included.Namespace = w.Namespace
	}
	p, err := NewPlan(deck)
	must(w.t, err)
	return p
}

func TestDecksThatIncludeOnePlatformRunItsJobOnceAndHearOfEachOthersChanges(t *testing.T) {
	w := parallelWorld(t)
	platform := func(size string) string {
		return inline("a", "", configMap("settings", "size: "+size), job("name: setup", "i", "ttlSecondsAfterFinished: 1000"))
	}
	install := func(name, archive string) {
		_, err := Install(t.Context(), w.cluster, w.asIncluded(name, archive), w.options)
		must(t, err)
	}
	install("shop", platform("small"))
	w.EndPodOf("setup", "Succeeded")
	w.options.Wait = true
	install("shop", platform("small"))
	w.Delete("jobs.batch/setup") // as its TTL would

	install("search", platform("small"))
	w.expect("!jobs.batch/setup")
	lacks(t, w.log(), "differently")
	install("search", platform("big"))
	contains(t, w.log(), w.expand(`deck shop in namespace NS has installed source "a" differently`))
}
