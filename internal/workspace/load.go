package workspace

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/installer"
	"github.com/getdeck/deck/sources"
)

// TrustSources returns nil if the deck's sources may be read. For a Deckfile from elsewhere that reaches into this
// machine, that takes the user's word.
func (w *Workspace) TrustSources() error { return w.obtainTrust(nil, nil) }

// TrustAll is TrustSources for the cluster block too.
func (w *Workspace) TrustAll() error { return w.TrustAllAnd(nil) }

// TrustAllAnd is TrustAll with more that the cluster block leads to.
func (w *Workspace) TrustAllAnd(requests []string) error {
	return w.obtainTrust(w.Provider.Files(), append(w.Provider.Reaches(), requests...))
}

// IsTrusted reports whether the Deckfile is the user's own, or has been given --trust.
func (w *Workspace) IsTrusted() bool { return !w.Foreign || w.options.Trust }

func (w *Workspace) obtainTrust(clusterFiles, clusterRequests []string) error {
	if w.options.Trust {
		return nil
	}
	requests := w.IncludedReaches(*w.Deck)
	if w.Foreign {
		requests[w.Name] = append(clusterRequests, w.Reaches([]deckfile.Deck{*w.Deck}, clusterFiles)...)
	}
	maps.DeleteFunc(requests, func(_ string, list []string) bool { return len(list) == 0 })
	if err := w.askForTrust(requests); err != nil {
		return err
	}
	if len(requests) > 0 {
		w.Agree()
	}
	return nil
}

// askForTrust shows what each Deckfile asks for, and fails on a no.
func (w *Workspace) askForTrust(requests map[string][]string) error {
	for _, name := range slices.Sorted(maps.Keys(requests)) {
		if w.options.ConfirmTrust == nil {
			return Usagef("%s came from elsewhere, and asks to %s. If you trust its author with all of that, pass --trust", name, strings.Join(requests[name], ", and to "))
		}
		agreed := w.options.ConfirmTrust(name, requests[name])
		if !agreed {
			return Usagef("nothing was done. If you trust its author with all of that, pass --trust")
		}
	}
	return nil
}

// HasRemoteSources reports whether any source has to be fetched.
func (w *Workspace) HasRemoteSources() bool { return slices.ContainsFunc(w.Deck.Sources, w.IsRemote) }

// CheckLocal gives Target the sources that are on this machine, and makes sure that their charts keep to the limits.
func (w *Workspace) CheckLocal(ctx context.Context) error {
	err := w.loadForRun(ctx, func(s deckfile.Source) bool { return !w.IsRemote(s) })
	// Only the whole plan knows what Only leaves out.
	if err != nil || len(w.options.Only) > 0 {
		return Usage(err)
	}
	charts := w.Target
	charts.Sources = slices.DeleteFunc(slices.Clone(charts.Sources), func(s sources.Source) bool { return s.Release == nil })
	for i := range charts.Sources {
		charts.Sources[i].DependsOn = nil
	}
	// An error that comes with a plan is a limit's. Any other may be due to the sources that are missing here.
	if p, err := installer.NewPlanContext(ctx, charts, w.options.Timeout); p != nil {
		return Usage(err)
	}
	return ctx.Err()
}

// LoadRemote gives Target the others.
func (w *Workspace) LoadRemote(ctx context.Context) error { return w.loadForRun(ctx, w.IsRemote) }

func everySource(deckfile.Source) bool { return true }

// LoadAll gives Target all of its sources. Its error is ErrUsage unless a remote one has failed.
func (w *Workspace) LoadAll(ctx context.Context) error { return w.blame(w.load(ctx, everySource)) }

// blame makes the error of a load ErrUsage, unless a remote source has failed.
func (w *Workspace) blame(err error) error {
	if slices.ContainsFunc(w.Target.Sources, func(s sources.Source) bool { return s.Err != nil && w.IsRemote(s.Source) }) {
		return err
	}
	return Usage(err)
}

// loadForRun is load, but leaves the sources that are switched off unread, so that none can fail or delay a run.
func (w *Workspace) loadForRun(ctx context.Context, pick func(deckfile.Source) bool) error {
	off := switchedOff(w.Deck.Sources)
	err := w.load(ctx, func(s deckfile.Source) bool { return pick(s) && !off[s.Name] })
	for i, s := range w.Deck.Sources {
		if !pick(s) || !off[s.Name] {
			continue
		}
		w.Target.Sources[i] = sources.Source{Source: s}
		if slices.Contains(w.Target.Only, s.Name) {
			w.options.Warn(fmt.Sprintf("--only names %q, which is switched off, so nothing is installed for it.", s.Name))
		}
	}
	return err
}

// SwitchedOff returns the sources that a run leaves unread. An included deck that is switched off isn't among them.
func (w *Workspace) SwitchedOff() []deckfile.Source {
	off := switchedOff(w.Deck.Sources)
	return slices.DeleteFunc(slices.Clone(w.Deck.Sources), func(s deckfile.Source) bool { return !off[s.Name] || s.Type == deckfile.Include })
}

// switchedOff returns the names of the sources whose when is false, and of all that depend on them.
func switchedOff(list []deckfile.Source) map[string]bool {
	off := map[string]bool{}
	isOff := func(name string) bool { return off[name] }
	for grown := true; grown; {
		grown = false
		for _, s := range list {
			if !off[s.Name] && (s.Skip || slices.ContainsFunc(s.Dependencies(), isOff)) {
				off[s.Name] = true
				grown = true
			}
		}
	}
	return off
}

func (w *Workspace) load(ctx context.Context, pick func(deckfile.Source) bool) error {
	if w.Target.Sources == nil && w.Deck.Sources != nil {
		w.Target.Sources = make([]sources.Source, len(w.Deck.Sources))
	}
	picked := slices.DeleteFunc(slices.Clone(w.Deck.Sources), func(s deckfile.Source) bool { return !pick(s) })
	loaded, err := w.Load(ctx, picked)
	w.Target.Pins = w.pins()
	names := w.SourceNames()
	for _, s := range loaded {
		w.Target.Sources[slices.Index(names, s.Name)] = s
	}
	if loaded != nil && len(w.options.Only) > 0 {
		return nil // the plan knows which of them matter
	}
	return err
}

// Plan loads the sources and plans the deck.
func (w *Workspace) Plan(ctx context.Context) (*installer.Plan, error) {
	if err := w.loadForRun(ctx, everySource); err != nil {
		return nil, w.blame(err)
	}
	p, err := installer.NewPlanContext(ctx, w.Target, w.options.Timeout)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return p, Usage(err)
}
