package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/getdeck/deck"
	"github.com/getdeck/deck/cmd/deck/internal/environments"
	"github.com/getdeck/deck/internal/suggest"
	"github.com/getdeck/deck/internal/words"
	"github.com/getdeck/deck/internal/workspace"
	"github.com/getdeck/deck/sources"
)

func (c *invocation) remove(ctx context.Context) error {
	switch {
	case c.cluster && len(c.only) > 0:
		return workspace.Usagef("--only removes one source, and --cluster all that there is. Drop one")
	case len(c.only) > 0:
		return c.showChange(deck.RemoveSources(ctx, c.options(ctx), c.only...))
	}
	change := &deck.Change{}
	found, err := c.removeWithoutDeckfile(ctx, change)
	switch {
	case found || err != nil:
		return c.showChange(change, err)
	case len(c.namespaces.Value()) > 0:
		return workspace.Usagef("--namespace is for a removal with no Deckfile, which also needs --context and --name")
	case c.cluster:
		return c.showChange(deck.RemoveCluster(ctx, c.options(ctx)))
	}
	change, err = deck.Remove(ctx, c.options(ctx))
	if errors.Is(err, sources.ErrNoDeckfile) && len(c.args) == 0 && c.provider == workspace.ContextProvider && c.instance != "" {
		err = workspace.Usagef("this folder has no Deckfile, so name the instance's deck with --name. deck ps --context lists them")
	}
	return c.showChange(change, err)
}

// environmentName matches what ps prints: a cluster's name, or a deck's after its namespace.
var environmentName = regexp.MustCompile(`^[a-z0-9][-a-z0-9.]*(/[^/].*)?$`)

// removeWithoutDeckfile reports false if the command line names no environment, or has a Deckfile to go by.
func (c *invocation) removeWithoutDeckfile(ctx context.Context, change *deck.Change) (found bool, err error) {
	location := cmp.Or(c.args...)
	_, statErr := os.Lstat(location)
	byContext := c.provider == workspace.ContextProvider
	switch {
	case location != "" && (!errors.Is(statErr, fs.ErrNotExist) || !environmentName.MatchString(location)):
		return false, nil
	case location != "" && byContext:
		namespace, name, isDeck := strings.Cut(location, "/")
		if isFileName(location) || c.cluster {
			return false, nil
		}
		if !isDeck {
			return true, workspace.Usagef("%s is no folder here. Name a deck as NAMESPACE/DECK, as deck ps --context lists it, or with --name and --instance", location)
		}
		return true, c.removeFromContext(ctx, change, []string{namespace}, name, true)
	case location != "":
		return c.removeLocal(ctx, change, location)
	case byContext && c.name != "" && !c.cluster && (len(c.namespaces.Value()) > 0 || !c.goesByDeckfile(ctx)):
		return true, c.removeFromContext(ctx, change, c.namespaces.Value(), c.name, false)
	}
	return false, nil
}

// isFileName tells a mistyped path or a git repository from an environment's name, which has at most one slash.
func isFileName(name string) bool {
	name = strings.Replace(name, "/", "", 1)
	return slices.ContainsFunc([]string{"/", ".yaml", ".yml", ".tgz", ".git", "Deckfile"}, func(part string) bool { return strings.Contains(name, part) })
}

// goesByDeckfile reports whether the current folder has one that counts. An instance can do without one that lacks its
// variables or its deck. For any other deck that is a mistake to be told of, since only the Deckfile says which is meant.
func (c *invocation) goesByDeckfile(ctx context.Context) bool {
	options := c.workspaceOptions(ctx, workspace.RecallVariables)
	options.Info, options.Warn = c.Debug, c.Debug
	options.VarFiles = nil // one may be a pipe, which the removal itself would then find empty
	w, err := workspace.Open(ctx, options)
	if err != nil {
		c.Debug("the Deckfile can't be used: " + err.Error())
		return c.instance == "" && !errors.Is(err, sources.ErrNoDeckfile)
	}
	w.Close()
	return true
}

func (c *invocation) removeLocal(ctx context.Context, change *deck.Change, name string) (found bool, err error) {
	if isFileName(name) {
		return false, nil
	}
	named := slices.DeleteFunc(environments.Finder{Warn: c.Debug}.Local(ctx), func(e environments.Environment) bool {
		return e.Name != name || e.Gone() || c.provider != "" && e.Provider != c.provider || c.instance != "" && e.Instance != c.instance
	})
	switch {
	case len(named) == 0:
		return false, nil
	case len(named) > 1:
		return true, workspace.Usagef("%s names %d environments. Pick one with --provider or --context", name, len(named))
	case named[0].Deck != "" && c.cluster:
		return true, workspace.Usagef("%s is a deck in a cluster that deck only connects to. Drop --cluster", name)
	case named[0].Deck != "":
		c.context = named[0].Context
		return true, c.removeFromContext(ctx, change, []string{named[0].Namespace}, named[0].Deck, true)
	case named[0].Instance == "" && !c.cluster:
		return true, workspace.Usagef("%s is no folder here, but a whole cluster. To delete that: deck remove --cluster %[1]s", name)
	}
	change.Cluster = name
	if err := c.remover(ctx).RemoveCluster(ctx, named[0]); err != nil {
		return true, err
	}
	change.Changed = true
	change.Summary = fmt.Sprintf("Deleted cluster %s.", name)
	return true, nil
}

// removeFromContext removes a deck by its name. With anyInstance, the namespace is enough to tell which is meant.
func (c *invocation) removeFromContext(ctx context.Context, change *deck.Change, namespaces []string, name string, anyInstance bool) error {
	search, err := environments.Finder{Namespaces: namespaces, Warn: c.Warn}.InContext(ctx, c.context, name, c.instance)
	if err != nil {
		return err
	}
	change.Cluster = search.Context()
	var otherDecks []string
	for _, e := range search.Found {
		if !strings.EqualFold(e.Deck, name) {
			otherDecks = append(otherDecks, e.Deck)
		}
	}
	named := slices.DeleteFunc(search.Found, func(e environments.Environment) bool {
		return !strings.EqualFold(e.Deck, name) || e.Instance != c.instance && (c.instance != "" || !anyInstance)
	})
	what := fmt.Sprintf("deck %q", name)
	if c.instance != "" {
		what = fmt.Sprintf("instance %s of %s", c.instance, what)
	}
	if len(named) == 0 && search.Partial {
		return fmt.Errorf("%s wasn't found, but you may not list the namespaces. Name its own with --namespace", what)
	}
	if len(named) == 0 {
		change.Summary = fmt.Sprintf("The cluster of context %s has no %s, so there is nothing to remove.%s", change.Cluster, what, suggest.Hint(name, otherDecks))
		return nil
	}
	if err := c.confirmRemoval(ctx, named); err != nil {
		return err
	}
	var names []string
	for _, e := range named {
		removed, removal, err := c.remover(ctx).RemoveDeck(ctx, e)
		change.Add(removal)
		change.Changed = change.Changed || removed
		if err != nil {
			return err
		}
		names = append(names, e.Name)
	}
	change.Summary = fmt.Sprintf("Removed %s.", strings.Join(names, " and "))
	return nil
}

// confirmRemoval asks unless the command line leaves no doubt: it names the context, and one Deckfile's instance.
func (c *invocation) confirmRemoval(ctx context.Context, named []environments.Environment) error {
	var described, names []string
	isClear := c.context != ""
	for _, e := range named {
		names = append(names, e.Name)
		described = append(described, fmt.Sprintf("%s, from %s,", e.Name, e.Origin))
		isClear = isClear && e.Instance != "" && e.Origin == named[0].Origin
	}
	// A deck that is no instance may be installed many times on purpose, by many people.
	if len(named) > 1 && c.instance == "" {
		return workspace.Usagef("that may mean %s. Name one, as in deck remove --context %s %s", words.Some(names, 5), named[0].Context, names[0])
	}
	if isClear || c.yes {
		return nil
	}
	agreed := c.Ask(ctx, fmt.Sprintf("Remove %s from the cluster of context %s?", strings.Join(described, " and "), named[0].Context))
	if !agreed {
		return workspace.ErrDeclined
	}
	return nil
}

func (c *invocation) stop(ctx context.Context) error {
	return c.showChange(deck.Stop(ctx, c.options(ctx)))
}

func (c *invocation) showChange(change *deck.Change, err error) error {
	c.result = change
	c.PrintRemoval("Deleted", change.Removal)
	if err == nil {
		c.Print("%s", change.Summary)
	}
	return err
}
