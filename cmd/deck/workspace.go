package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/installer"
	"github.com/getdeck/deck/internal/suggest"
	"github.com/getdeck/deck/provider"
	"github.com/getdeck/deck/sources"
)

// workspace is a checked Deckfile with the deck and the cluster that the flags pick from it.
type workspace struct {
	*sources.Project
	file     *deckfile.Deckfile
	deck     *deckfile.Deck
	provider *provider.Provider
	// target is the deck as the installer knows it, without its sources.
	target installer.Deck
}

// with opens the Deckfile at the last argument, and runs do on it.
func (c *invocation) with(ctx context.Context, do func(*workspace) error) error {
	project, err := sources.Open(ctx, cmp.Or(c.args...), sources.Options{Offline: c.offline, Trust: c.trust, IgnoreLock: c.update, Warn: c.warn})
	if err != nil {
		return usage(err)
	}
	defer project.Close()
	w := &workspace{Project: project}
	if err := c.check(w); err != nil {
		return usage(err)
	}
	c.debug("the Deckfile is checked")
	return do(w)
}

func (c *invocation) check(w *workspace) (err error) {
	options := deckfile.Options{Vars: map[string]string{}, LookupEnv: os.LookupEnv, Instance: c.instance}
	if w.Vars != nil {
		// A bundle replays with its own values, whatever the environment has.
		options.LookupEnv = nil
		maps.Copy(options.Vars, w.Vars)
	}
	maps.Copy(options.Vars, c.vars)
	if w.file, err = deckfile.Parse(w.Name, w.Text, options); err != nil {
		return err
	}
	if w.deck, err = w.file.Deck(cmp.Or(c.name, w.Deck)); err != nil {
		return err
	}
	ownName, ownNamespace := w.usesInstance(options)
	w.provider, err = provider.New(w.file.Cluster, provider.Options{
		Provider: c.provider, Context: c.context, DefaultName: w.file.Decks[0].Name, Instance: c.instance, KeepName: ownName,
		Origin: w.Origin, Dir: w.Dir, TTL: c.ttl, ReadFile: w.ReadFile, Progress: c.progress, Warn: c.warn, Debug: c.debug,
	})
	mistakes, _ := errors.AsType[deckfile.Errors](err)
	if mistakes = append(mistakes, sources.Check(w.file)...); len(mistakes) > 0 {
		return mistakes
	} else if err != nil {
		return err
	}

	w.target = installer.Deck{Name: w.deck.Name, Namespace: w.deck.Namespace, Origin: w.Origin, Only: c.only, HasPlaceholders: w.IsReport}
	if w.byContext() {
		w.target.Instance = c.instance
	}
	if w.target.Instance != "" && !ownNamespace {
		base := w.deck.Namespace[:min(len(w.deck.Namespace), 62-len(c.instance))]
		w.target.Replaces, w.target.Namespace = w.deck.Namespace, base+"-"+c.instance
	}
	for _, name := range c.only {
		if !slices.Contains(w.sourceNames(), name) {
			return fmt.Errorf("--only names %q, which isn't a source of deck %q.%s", name, w.deck.Name, suggest.HintOrList(name, w.sourceNames()))
		}
	}
	return nil
}

// usesInstance reports whether the Deckfile itself puts the instance into the cluster's name, and into the deck's namespace.
func (w *workspace) usesInstance(options deckfile.Options) (name, namespace bool) {
	if options.Instance == "" {
		return false, false
	}
	first := "a"
	if options.Instance[0] == 'a' {
		first = "b"
	}
	options.Instance = first + options.Instance[1:]
	other, err := deckfile.Parse(w.Name, w.Text, options)
	if err != nil {
		return false, false
	}
	at := slices.IndexFunc(w.file.Decks, func(deck deckfile.Deck) bool { return deck.Name == w.deck.Name })
	return other.Cluster != nil && other.Cluster.Name != w.file.Cluster.Name, other.Decks[at].Namespace != w.deck.Namespace
}

func (w *workspace) byContext() bool { return w.provider.Kind == "kubectlctx" }

func (w *workspace) sourceNames() (names []string) {
	for _, s := range w.deck.Sources {
		names = append(names, s.Name)
	}
	return names
}

// obtainTrust shows what a Deckfile from elsewhere asks of this machine, and goes on only if the user agrees.
func (c *invocation) obtainTrust(ctx context.Context, w *workspace, withCluster bool) error {
	if !w.Foreign || c.trust {
		return nil
	}
	var files, wishes []string
	if withCluster {
		files, wishes = w.provider.Files(), w.provider.Reaches()
	}
	if wishes = append(wishes, w.Reaches([]deckfile.Deck{*w.deck}, files)...); len(wishes) == 0 {
		return nil
	}
	c.say(fmt.Sprintf("%s came from elsewhere, and asks to:", w.Name))
	for _, wish := range wishes {
		c.say("  " + strings.Join(strings.Fields(wish), " "))
	}
	if c.yes || !c.ask(ctx, "Allow this?") {
		return usagef("nothing was done. If you trust its author with all of that, pass --trust")
	}
	w.Agree()
	return nil
}

// confirmContext names the cluster that the Deckfile doesn't, and asks before changing it.
func (c *invocation) confirmContext(ctx context.Context, w *workspace, action string) error {
	if !w.byContext() {
		return nil
	}
	name, err := w.provider.Context()
	if err != nil {
		return usage(err)
	}
	if c.context == "" && !c.confirm(ctx, fmt.Sprintf("%s the cluster of your current context, %s?", action, name)) {
		return usagef("nothing was done. Pass -y or --context %s to agree", name)
	}
	c.progress("using context " + name)
	return nil
}

// load loads the sources for which pick is true into their places.
func (c *invocation) load(ctx context.Context, w *workspace, pick func(deckfile.Source) bool) error {
	if w.target.Sources == nil && w.deck.Sources != nil {
		w.target.Sources = make([]sources.Source, len(w.deck.Sources))
	}
	loaded, err := w.Load(ctx, slices.DeleteFunc(slices.Clone(w.deck.Sources), func(s deckfile.Source) bool { return !pick(s) }))
	for _, s := range loaded {
		w.target.Sources[slices.Index(w.sourceNames(), s.Name)] = s
	}
	if loaded != nil && len(c.only) > 0 {
		return nil // the plan knows which of them matter
	}
	return err
}

// makePlan loads every source and plans the deck.
func (c *invocation) makePlan(ctx context.Context, w *workspace) (*installer.Plan, error) {
	if err := c.load(ctx, w, func(deckfile.Source) bool { return true }); err != nil {
		if !slices.ContainsFunc(w.target.Sources, func(s sources.Source) bool { return s.Err != nil && w.IsRemote(s.Source) }) {
			err = usage(err)
		}
		return nil, err
	}
	p, err := installer.NewPlan(w.target)
	return p, usage(err)
}

func forInstaller(cluster *provider.Cluster) installer.Cluster {
	return installer.Cluster{
		Config: cluster.Config, NoPods: cluster.NoPods, NoControllers: cluster.NoControllers, Images: cluster.Images, HostPorts: cluster.HostPorts,
	}
}

func (c *invocation) installerOptions(ctx context.Context) installer.Options {
	return installer.Options{
		Wait: c.wait, Timeout: c.timeout, Info: c.progress, Warn: c.warn,
		Confirm: func(question string) bool { return c.confirm(ctx, question) },
	}
}
