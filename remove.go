package deck

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/installer"
	"github.com/getdeck/deck/internal/workspace"
	"github.com/getdeck/deck/provider"
)

// Change is what Remove, RemoveSources, RemoveCluster or Stop has done. As JSON, it is what their commands print.
type Change struct {
	Cluster string `json:"cluster"`
	// Changed is false if there was nothing to do.
	Changed bool `json:"changed"`
	// Summary says so in a sentence. It is empty after an error.
	Summary string `json:"-"`
	installer.Removal
}

// Remove takes a deck out of its cluster. It goes by the inventory there, and reads none of the deck's sources.
// It keeps what isn't the deck's alone, and claims and volumes unless DeleteClaims or Confirm allows. The change is never nil.
func Remove(ctx context.Context, options Options) (*Change, error) {
	return change(ctx, options, (*job).remove)
}

// RemoveSources is Remove for some of a deck's sources, by name. Objects that another source has too stay, as do
// namespaces. When Get makes a source anew, the Jobs of those that depend on it run again.
func RemoveSources(ctx context.Context, options Options, sources ...string) (*Change, error) {
	options.Only = sources
	return change(ctx, options, (*job).removeSources)
}

// RemoveCluster deletes the Deckfile's cluster, with all that it holds. It asks only if deck didn't make that cluster
// for this Deckfile, or another Deckfile has used it. The change is never nil.
func RemoveCluster(ctx context.Context, options Options) (*Change, error) {
	return change(ctx, options, (*job).removeCluster)
}

// Stop stops the Deckfile's cluster, which keeps its data. Get starts it again. The change is never nil.
func Stop(ctx context.Context, options Options) (*Change, error) {
	return change(ctx, options, (*job).stop)
}

// change opens the Deckfile and looks its cluster up.
func change(ctx context.Context, options Options, do func(*job, context.Context, provider.State, *Change) error) (_ *Change, err error) {
	ctx, end := begin(ctx)
	defer end(&err)
	result := &Change{}
	j, err := openInstalled(ctx, options)
	if err != nil {
		return result, err
	}
	defer j.Close()
	result.Cluster = j.Provider.Name
	state, err := j.Provider.State(ctx)
	if err != nil {
		return result, err
	}
	return result, do(j, ctx, state, result)
}

func (j *job) nothingTo(verb string) string {
	return fmt.Sprintf("There is no %s cluster %s, so there is nothing to %s.", j.Provider.Kind, j.Provider.Name, verb)
}

func (j *job) remove(ctx context.Context, state provider.State, result *Change) error {
	if !state.Exists {
		result.Summary = j.nothingTo("remove")
		return nil
	}
	if err := j.confirmContext(fmt.Sprintf("Remove deck %q from", j.Deck.Name)); err != nil {
		return err
	}
	cluster, err := j.Provider.Connect(ctx)
	if err != nil {
		return err
	}
	result.Cluster = cluster.Name
	own := j.Target.Namespace
	elsewhere, err := j.otherNamespaces(ctx, cluster)
	if err != nil {
		return err
	}
	for _, namespace := range append(elsewhere, own) {
		j.Target.Namespace = namespace
		removal, err := j.removeDeck(ctx, cluster)
		result.Add(removal)
		if err != nil && !errors.Is(err, installer.ErrNotInstalled) {
			return err
		}
		result.Changed = result.Changed || err == nil
	}
	result.Summary = fmt.Sprintf("Deck %q isn't installed in namespace %s of %s, so there is nothing to remove.", j.Deck.Name, own, cluster.Context)
	if result.Changed {
		result.Summary = fmt.Sprintf("Removed deck %q.", j.Deck.Name)
	}
	return nil
}

// otherNamespaces returns where an instance is installed although the Deckfile no longer says so. Any other deck may
// well be installed twice on purpose, so that is only told of.
func (j *job) otherNamespaces(ctx context.Context, cluster *provider.Cluster) (namespaces []string, err error) {
	own := j.asEnvironment(cluster)
	hints := workspace.LikelyNamespaces(cluster, own.Deck, own.Instance)
	all, complete, err := installer.Installations(ctx, workspace.ForInstaller(cluster), append(hints, own.Namespace), installer.Options{Timeout: j.options.Timeout})
	if err != nil {
		return nil, err
	}
	all = slices.DeleteFunc(all, func(i installer.Installation) bool {
		return !strings.EqualFold(i.Name, own.Deck) || i.Instance != own.Instance
	})
	if len(all) == 0 && !complete && own.Instance != "" {
		j.options.Warn(fmt.Sprintf("you may not look into every namespace. If the instance is in another than %s, run deck remove --context %s NAMESPACE/%s.", own.Namespace, cluster.Context, own.Deck))
	}
	// Another project may have a deck and an instance of the same names.
	origins := []string{j.Origin}
	if at := slices.IndexFunc(all, func(i installer.Installation) bool { return i.Namespace == own.Namespace }); at >= 0 {
		origins = append(origins, all[at].Origin)
	}
	for _, i := range all {
		switch {
		case i.Namespace == own.Namespace:
		case own.Instance != "" && (slices.Contains(origins, i.Origin) || len(all) == 1):
			namespaces = append(namespaces, i.Namespace)
		case own.Instance != "" || i.Origin == j.Origin:
			j.options.Warn(fmt.Sprintf("deck %q is also in namespace %s, from %s. To remove that: deck remove --context %s %[2]s/%[1]s", i.Name, i.Namespace, i.Origin, cluster.Context))
		}
	}
	return namespaces, nil
}

func (j *job) removeSources(ctx context.Context, state provider.State, result *Change) error {
	sources := j.options.Only
	if len(sources) == 0 {
		return workspace.Usagef("name a source to remove")
	}
	if !state.Exists {
		result.Summary = j.nothingTo("remove")
		return nil
	}
	names := "source " + strings.Join(sources, ", ")
	if err := j.confirmContext(fmt.Sprintf("Remove %s of deck %q from", names, j.Deck.Name)); err != nil {
		return err
	}
	cluster, err := j.Provider.Connect(ctx)
	if err != nil {
		return err
	}
	result.Cluster = cluster.Name
	result.Removal, err = installer.RemoveSources(ctx, workspace.ForInstaller(cluster), j.Target, j.OnlyPatterns(), j.installerOptions())
	if errors.Is(err, installer.ErrNotInstalled) {
		result.Summary = fmt.Sprintf("Nothing of %s is installed, so there is nothing to remove.", names)
		return nil
	} else if err != nil {
		return err
	}
	result.Changed = true
	result.Summary = fmt.Sprintf("Removed %s.", names)
	isRemoved := func(name string) bool { return slices.Contains(sources, name) }
	if slices.ContainsFunc(j.Deck.Sources, func(s deckfile.Source) bool { return !s.Skip && slices.ContainsFunc(s.DependsOn, isRemoved) }) {
		result.Summary += " When deck get makes it anew without its data, the Jobs that depend on it run again."
	}
	return nil
}

// removeDeck also makes deck ps forget the deck, whether it has gone now or had before.
func (j *job) removeDeck(ctx context.Context, cluster *provider.Cluster) (installer.Removal, error) {
	removal, err := installer.Remove(ctx, workspace.ForInstaller(cluster), j.Target, j.installerOptions())
	if err != nil && !errors.Is(err, installer.ErrNotInstalled) {
		return removal, err
	}
	if j.ByContext() {
		j.forgetBuilds(ctx)
		j.ForgetInstance(ctx)
	}
	if err := provider.Forget(j.asEnvironment(cluster)); err != nil {
		return removal, err
	}
	return removal, err
}

func (j *job) removeCluster(ctx context.Context, state provider.State, result *Change) (err error) {
	switch {
	case j.ByContext():
		err = workspace.Usagef("deck doesn't delete a cluster that it only connects to. Without --cluster, it takes the deck out of it")
	case state.Objection != "":
		err = j.confirmAndDeleteCluster(ctx, state)
	default:
		// Even with no cluster, an interrupted run may have left a network or a context.
		err = j.Provider.DeleteDespite(ctx, "")
	}
	if err != nil {
		return err
	}
	j.forgetBuilds(ctx)
	j.ForgetInstance(ctx)
	result.Changed = state.Exists
	result.Summary = j.nothingTo("remove")
	if state.Exists {
		result.Summary = fmt.Sprintf("Deleted cluster %s.", j.Provider.Name)
	}
	return nil
}

func (j *job) confirmAndDeleteCluster(ctx context.Context, state provider.State) error {
	question := fmt.Sprintf("Delete cluster %s, and all the data in it?", j.Provider.Name)
	if !state.MadeByDeck {
		question = fmt.Sprintf("deck didn't make cluster %s, or has lost its record of that. Delete it, and all the data in it?", j.Provider.Name)
	} else if state.Objection != "" {
		question = fmt.Sprintf("Cluster %s isn't this Deckfile's alone: %s. Delete it, and all the data in it?", j.Provider.Name, state.Objection)
	}
	if err := j.confirm(question); err != nil {
		return err
	}
	return j.Provider.DeleteDespite(ctx, state.Objection)
}

func (j *job) stop(ctx context.Context, state provider.State, result *Change) error {
	switch {
	case j.ByContext():
		result.Summary = "deck only connects to this cluster, so it leaves it running."
	case !state.Exists:
		result.Summary = j.nothingTo("stop")
	default:
		if err := j.Provider.Stop(ctx); err != nil {
			return err
		}
		result.Changed = state.Running
		result.Summary = fmt.Sprintf("Stopped cluster %s. deck get starts it again.", j.Provider.Name)
		if state.Incomplete {
			result.Summary = fmt.Sprintf("Stopped what is left of cluster %s, which can't run again. deck get --recreate makes it anew.", j.Provider.Name)
		}
	}
	return nil
}
