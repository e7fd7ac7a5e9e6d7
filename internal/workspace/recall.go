package workspace

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/getdeck/deck/internal/lastrun"
	"github.com/getdeck/deck/internal/outcome"
	"github.com/getdeck/deck/internal/redact"
	"github.com/getdeck/deck/internal/words"
)

// Recall says what a workspace takes from the last get, where its options are silent.
type Recall int

const (
	// RecallNothing is for a get itself.
	RecallNothing Recall = iota
	// RecallVariables is for a command that works on what is installed.
	RecallVariables
	// RecallRun also takes the deck and the cluster, and goes by a get that failed before it touched anything too.
	RecallRun
)

func (w *Workspace) runs() lastrun.Store {
	return lastrun.Store{Origin: w.Origin, Instance: w.Instance()}
}

// recall fills the options in from a report, which replays with its author's flags, and from the last get.
func (w *Workspace) recall(ctx context.Context) (err error) {
	o := &w.options
	if reported := w.Reported(); reported != nil {
		o.Instance = cmp.Or(o.Instance, reported.Flags.Instance)
		if o.Context == "" && !strings.EqualFold(reported.Flags.Provider, ContextProvider) {
			o.Provider = cmp.Or(o.Provider, reported.Flags.Provider)
		}
	}
	var run lastrun.Run
	var found bool
	switch o.Recall {
	case RecallVariables:
		// Without a flag, the command goes to the Deckfile's own cluster.
		run, found = w.runs().Installed(o.Name, func(r lastrun.Run) bool { return o.allows(r) && (o.Provider != "" || !r.ContextGiven) })
	case RecallRun:
		run, found = w.runs().Latest(o.Name, o.allows)
	}
	if found {
		w.LastRun = &run
	}
	for name, value := range run.Vars {
		redact.From(ctx).Variable(name, value)
	}
	if found && o.Recall == RecallRun {
		if !run.IsDefault {
			o.Name = run.Deck
		}
		if o.Provider == "" {
			o.Provider, o.Context = run.Flags.Provider, run.Context
		}
	}
	w.options, err = o.checked()
	return err
}

// allows reports whether the options may mean the cluster of a run.
func (o Options) allows(run lastrun.Run) bool {
	if o.Context != "" {
		return run.Context == o.Context
	}
	return o.Provider == "" || strings.EqualFold(o.Provider, ContextProvider) == (run.Context != "")
}

// context is empty unless the cluster is one that deck only connects to.
func (w *Workspace) context() string {
	if !w.ByContext() {
		return ""
	}
	name, _ := w.Provider.Context() // connecting says what is wrong with it
	return name
}

// tellOfRecalled names the variables that have their values from the last get alone.
func (w *Workspace) tellOfRecalled() {
	if w.LastRun == nil {
		return
	}
	names := slices.DeleteFunc(slices.Clone(w.File.Given), func(name string) bool {
		value, recalled := w.LastRun.Vars[name]
		_, isGiven := w.options.Vars[name]
		return !recalled || isGiven || value != w.File.Vars[name]
	})
	if len(names) > 0 {
		w.options.Info(fmt.Sprintf("using the last get's value of %s", words.Some(names, 5)))
	}
}

// LastRunFits reports whether there is a last get that was of this very deck and cluster, with these very variables.
func (w *Workspace) LastRunFits() bool { return w.LastRun != nil && w.fits(*w.LastRun) }

func (w *Workspace) fits(run lastrun.Run) bool {
	return strings.EqualFold(run.Deck, w.Deck.Name) && run.Context == w.context() && run.VarsDigest == lastrun.Digest(w.File.Vars)
}

// LatestRun returns the last get of this very deck with these very variables, even one that failed before it touched
// anything. It returns nil if there is none, or if that didn't come to its end.
func (w *Workspace) LatestRun() *lastrun.Run {
	run, found := w.runs().Latest(w.Deck.Name, func(r lastrun.Run) bool { return r.Context == w.context() })
	if !found || !run.Ended || !w.fits(run) {
		return nil
	}
	return &run
}

// UseReportedOnly limits a replay to the sources that its report's run was limited to, as far as the deck still has them.
func (w *Workspace) UseReportedOnly() {
	if reported := w.Reported(); reported != nil && len(w.options.Only) == 0 {
		isGone := func(name string) bool { return !w.hasSource(name) }
		w.options.Only = slices.DeleteFunc(slices.Clone(reported.Flags.Only), isGone)
		w.Target.Only = w.options.Only
	}
}

// NewRun describes a get of this workspace.
func (w *Workspace) NewRun(wait bool, timeout time.Duration) lastrun.Run {
	o := w.options
	byDefault, _ := w.File.Deck("") // there is at least one
	run := lastrun.Run{
		Deck: w.Deck.Name, IsDefault: w.Deck.Name == cmp.Or(w.Project.Deck, byDefault.Name), Time: time.Now().UTC().Truncate(time.Second),
		Vars: map[string]string{}, VarsDigest: lastrun.Digest(w.File.Vars),
		Flags: outcome.Flags{Wait: wait, Timeout: timeout, Only: o.Only, Instance: o.Instance, Provider: o.Provider},
	}
	if w.ByContext() {
		run.Context = w.context()
		run.ContextGiven = o.Provider != ""
		run.Flags.Provider = ""
	}
	for _, name := range w.File.Given {
		// A bundle's own values may be edited.
		if own, isBundles := w.Vars[name]; !isBundles || own != w.File.Vars[name] {
			run.Vars[name] = w.File.Vars[name]
		}
	}
	return run
}

// NoteRun stores a get for later commands. Those can do without, so a failure is only a detail.
func (w *Workspace) NoteRun(ctx context.Context, run lastrun.Run) {
	if err := w.runs().Note(ctx, run); err != nil {
		w.options.Debug(fmt.Sprintf("this run can't be remembered: %v", err))
	}
}

// ForgetInstance forgets the runs of an instance that has been removed.
func (w *Workspace) ForgetInstance(ctx context.Context) {
	if err := w.runs().ForgetInstance(ctx, w.Deck.Name, w.context()); err != nil {
		w.options.Warn(fmt.Sprintf("the instance's variables stay in deck's home: %v", err))
	}
}
