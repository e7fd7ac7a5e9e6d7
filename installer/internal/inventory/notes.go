package inventory

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/getdeck/deck/internal/imageuse"
)

// Notes is what one run leaves for later ones about the deck as a whole.
type Notes struct {
	// Builds maps each image that the deck builds to its latest reference, which a delete hook needs.
	Builds map[string]string `json:"builds,omitempty"`
	// Pins holds those of the latest install, which a delete hook needs too.
	Pins imageuse.Pins `json:"pins,omitempty"`
	// Inputs holds, by source, a digest of what it was last installed from. An earlier release noted none.
	Inputs map[string]string `json:"inputs,omitempty"`
	// Removed names the sources that were removed by themselves, and that no run has made anew.
	Removed []string `json:"removed,omitempty"`
	// Reruns counts, by source, how often the hooks of its release have been made to run again.
	Reruns map[string]int `json:"reruns,omitempty"`
	// KnowsSharing says that the entries' AlsoIn is filled in, which an earlier release didn't do.
	KnowsSharing bool `json:"knowsSharing,omitempty"`
	// Created and Expires are noted for an instance, and for a deck that has been given a TTL.
	Created time.Time `json:"created,omitzero"`
	Expires time.Time `json:"expires,omitzero"`
	// Leaving says that a removal has got as far as what the deck shares, so that it needs none of that any more.
	Leaving bool `json:"leaving,omitempty"`
}

// Notes returns a copy of the deck's notes.
func (l *Ledger) Notes() Notes {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	notes := l.notes
	notes.Builds = maps.Clone(notes.Builds)
	notes.Pins = maps.Clone(notes.Pins)
	notes.Inputs = maps.Clone(notes.Inputs)
	notes.Removed = slices.Clone(notes.Removed)
	notes.Reruns = maps.Clone(notes.Reruns)
	return notes
}

// SetLifetime notes when the deck expires, which is never for zero, and when it was made unless that is known.
func (l *Ledger) SetLifetime(created, expires time.Time) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if !l.notes.Created.IsZero() && l.notes.Expires.Equal(expires) {
		return
	}
	l.notes.Created = cmp.Or(l.notes.Created, created)
	l.notes.Expires = expires
	l.dirty = true
	l.urgent = true
}

// SetLeaving notes whether other decks are to act as if this one had gone.
func (l *Ledger) SetLeaving(leaving bool) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.notes.Leaving != leaving {
		l.notes.Leaving = leaving
		l.dirty = true
		l.urgent = true
	}
}

// SetBuild notes the reference that stands for a built image. An empty one leaves the image as the manifests name it.
func (l *Ledger) SetBuild(image, ref string) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.notes.Builds[image] == ref {
		return
	}
	l.dirty = true
	if ref == "" {
		delete(l.notes.Builds, image)
		return
	}
	if l.notes.Builds == nil {
		l.notes.Builds = map[string]string{}
	}
	l.notes.Builds[image] = ref
}

// KeepBuilds forgets the references of all images but some.
func (l *Ledger) KeepBuilds(images []string) {
	for image := range l.Notes().Builds {
		if !slices.Contains(images, image) {
			l.SetBuild(image, "")
		}
	}
}

// SetPins replaces the pins.
func (l *Ledger) SetPins(pins imageuse.Pins) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.dirty = l.dirty || !maps.Equal(l.notes.Pins, pins)
	l.notes.Pins = pins
}

// AddPins is SetPins, but keeps the pins of other images.
func (l *Ledger) AddPins(pins imageuse.Pins) {
	all := imageuse.Pins{}
	maps.Copy(all, l.Notes().Pins)
	maps.Copy(all, pins)
	l.SetPins(all)
}

// SetInputs replaces the digests of the sources.
func (l *Ledger) SetInputs(inputs map[string]string) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.dirty = l.dirty || !maps.Equal(l.notes.Inputs, inputs)
	l.notes.Inputs = inputs
}

// SetKnowsSharing notes that each entry that several sources list has been recorded with them all.
func (l *Ledger) SetKnowsSharing() {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.dirty = l.dirty || !l.notes.KnowsSharing
	l.notes.KnowsSharing = true
}

// SetRemoved notes that a source is about to be removed, or has been made anew.
func (l *Ledger) SetRemoved(source string, removed bool) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if slices.Contains(l.notes.Removed, source) == removed {
		return
	}
	l.notes.Removed = slices.DeleteFunc(l.notes.Removed, func(name string) bool { return name == source })
	if removed {
		l.notes.Removed = append(l.notes.Removed, source)
	}
	l.dirty = true
	l.urgent = true
}

// RunAgain notes that the Jobs of a source have to run again, as do the upgrade hooks of its release.
func (l *Ledger) RunAgain(source string) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for _, entry := range l.entries {
		if entry != nil && entry.Source == source && entry.IsJob() {
			entry.Rerun = true
		}
	}
	if slices.ContainsFunc(l.releases, func(r Release) bool { return r.Source == source }) {
		if l.notes.Reruns == nil {
			l.notes.Reruns = map[string]int{}
		}
		l.notes.Reruns[source]++
	}
	l.dirty = true
	l.urgent = true
}
