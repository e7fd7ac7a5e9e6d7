package compose

import (
	"slices"

	"github.com/getdeck/deck/deckfile"
)

// inherits returns what all the ways to a deck wait for. What only one does may need the deck itself: a team that depends
// on another doesn't hold up the platform that both include.
func (d *deck) inherits() []string {
	if d.inherited != nil {
		return d.inherited
	}
	d.inherited = []string{}
	for i, s := range d.includers {
		awaited := union(namesOfLeaves(s.needs), s.in.inherits())
		if i == 0 {
			d.inherited = append(d.inherited, awaited...)
		}
		d.inherited = slices.DeleteFunc(d.inherited, func(name string) bool { return !slices.Contains(awaited, name) })
	}
	return d.inherited
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// addDirectNeeds has a shared deck also wait for the dependsOn of each source that names it, unless that would close a cycle.
func (t *tree) addDirectNeeds(flat []deckfile.Source) {
	byName := map[string]*deckfile.Source{}
	for i := range flat {
		byName[flat[i].Name] = &flat[i]
	}
	for _, s := range t.includers {
		if len(s.included.includers) == 1 || len(s.needs) == 0 {
			continue
		}
		// waits says, of each source that has been looked at, whether it is in the deck or waits for it.
		waits := map[string]bool{}
		s.included.walk(func(_ string, inner *source) { waits[inner.Name] = true })
		var isWaiting func(name string) bool
		isWaiting = func(name string) bool {
			if _, known := waits[name]; !known {
				waits[name] = false
				waits[name] = slices.ContainsFunc(byName[name].Dependencies(), isWaiting)
			}
			return waits[name]
		}
		needs := slices.DeleteFunc(slices.Clone(s.needs), func(need *source) bool { return slices.ContainsFunc(namesOfLeaves([]*source{need}), isWaiting) })
		names := namesOfLeaves(needs)
		s.included.walk(func(_ string, inner *source) {
			if member := byName[inner.Name]; member != nil {
				member.Included.DependsOn = union(member.Included.DependsOn, names)
			}
		})
	}
}
