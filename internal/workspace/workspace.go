// Package workspace opens a Deckfile, and picks from it the deck and the cluster that the options name. It is the
// first step of whatever works on a Deckfile.
package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/installer"
	"github.com/getdeck/deck/internal/imageuse"
	"github.com/getdeck/deck/internal/lastrun"
	"github.com/getdeck/deck/internal/pods"
	"github.com/getdeck/deck/internal/sourcename"
	"github.com/getdeck/deck/internal/suggest"
	"github.com/getdeck/deck/provider"
	"github.com/getdeck/deck/sources"
)

// ContextProvider is the provider that makes no cluster, and uses a context of the kubeconfig.
const ContextProvider = "kubectlctx"

// Options picks a deck and a cluster. The root package's Options says what each field means.
type Options struct {
	Location, Name              string
	Vars                        map[string]string
	VarFiles                    []string
	Instance, Provider, Context string
	Only                        []string
	TTL, Timeout                time.Duration

	Recall Recall

	Offline, Trust, IgnoreLock, LeaveKubeconfig, ClearTTL bool

	// These three may not be nil.
	Info, Warn, Debug func(message string)

	ConfirmTrust func(deckfile string, requests []string) bool
	Watching
}

// Watching is for a caller that opens a Deckfile again and again. sources.Options says what each field means.
type Watching struct {
	Reading func(path string)
	Memory  *sources.Memory
}

// Workspace is a checked Deckfile with the deck and the cluster that were picked from it.
type Workspace struct {
	*sources.Project
	File     *deckfile.Deckfile
	Deck     *deckfile.Deck
	Provider *provider.Provider
	// Target is the deck as the installer knows it. Load gives it its sources.
	Target installer.Deck
	// LastRun is the get that Options.Recall has found, or nil.
	LastRun *lastrun.Run
	// Pushed holds the references that cluster.images have in a registry. It is for the caller to set before Load.
	Pushed imageuse.Pins
	// Shortened says which names had to be cut to make room for the instance.
	Shortened []string

	options Options
	// listed is the deck as its file has it. Compose leaves that, and gives Deck all that it includes.
	listed *deckfile.Deck
}

// Open reads and checks a Deckfile. It touches no cluster, so its errors are all ErrUsage. The caller closes the result.
func Open(ctx context.Context, options Options) (*Workspace, error) {
	options, err := options.checked()
	if err != nil {
		return nil, Usage(err)
	}
	project, err := sources.Open(ctx, options.Location, sources.Options{
		Offline: options.Offline, Trust: options.Trust, IgnoreLock: options.IgnoreLock, Warn: options.Warn,
		Reading: options.Reading, Memory: options.Memory,
	})
	if err != nil {
		return nil, Usage(err)
	}
	w := &Workspace{Project: project, options: options}
	if err := w.check(ctx); err != nil {
		project.Close()
		return nil, Usage(err)
	}
	w.tellOfRecalled()
	options.Debug("the Deckfile is checked")
	return w, nil
}

var instanceName = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]{0,38}[a-z0-9])?$`)

func (o Options) checked() (Options, error) {
	if o.Instance != "" && !instanceName.MatchString(o.Instance) {
		return o, fmt.Errorf("%q can't name an instance. Use up to 40 lower-case letters, digits and dashes, as in pr-123", o.Instance)
	}
	if o.Context == "" {
		return o, nil
	}
	if o.Provider != "" && !strings.EqualFold(o.Provider, ContextProvider) {
		return o, fmt.Errorf("the provider %s makes a cluster, and the context %s names one that exists. Drop one", o.Provider, o.Context)
	}
	o.Provider = ContextProvider
	return o, nil
}

func (w *Workspace) check(ctx context.Context) error {
	if err := w.recall(ctx); err != nil {
		return err
	}
	o := w.options
	parsing, err := w.parseOptions(ctx)
	if err == nil {
		err = w.parse(parsing)
	}
	if err != nil {
		return err
	}
	ownName, ownNamespace := w.usesInstance(parsing)
	w.Provider, err = provider.New(w.clusterWithoutCarried(), provider.Options{
		Provider: o.Provider, Context: o.Context, DefaultName: w.File.Decks[0].Name, Instance: o.Instance, KeepName: ownName,
		Origin: w.Origin, Dir: w.Dir, TTL: o.TTL, ClearTTL: o.ClearTTL, LeaveKubeconfig: o.LeaveKubeconfig,
		ReadFile: w.ReadFile, Progress: o.Info, Warn: o.Warn, Debug: o.Debug,
	})
	mistakes, _ := errors.AsType[deckfile.Errors](err)
	mistakes = append(mistakes, sources.Check(w.File)...)
	if len(mistakes) > 0 {
		return mistakes
	} else if err != nil {
		return err
	}

	w.noteShortened("cluster", w.Provider.ShortFor, w.Provider.Name)
	w.Target = installer.Deck{Name: w.Deck.Name, Namespace: w.Deck.Namespace, Origin: w.Origin, Only: o.Only, HasPlaceholders: w.IsReport}
	w.Project.Namespace = w.Deck.Namespace
	w.Project.Instance = o.Instance
	if w.ByContext() {
		w.Target.Instance = o.Instance
	}
	if w.Target.Instance != "" && !ownNamespace {
		const longestName = 63
		suffix := "-" + o.Instance
		w.Target.Replaces = w.Deck.Namespace
		w.Target.Namespace = w.Deck.Namespace[:min(len(w.Deck.Namespace), longestName-len(suffix))] + suffix
		w.noteShortened("namespace", w.Deck.Namespace+suffix, w.Target.Namespace)
		parsing.Namespace = w.Target.Namespace
		if err := w.parse(parsing); err != nil {
			return err
		}
	}
	w.setDeck(w.Deck, w.File.Readiness)
	return w.checkOnly()
}

func (w *Workspace) noteShortened(what, full, short string) {
	if full != "" && full != short {
		w.Shortened = append(w.Shortened, fmt.Sprintf("%s is too long to name a %s, so that is called %s.", full, what, short))
	}
}

func (w *Workspace) hasSource(name string) bool {
	return slices.Contains(w.SourceNames(), name) || sourcename.Matches(w.includes(), name)
}

func (w *Workspace) checkOnly() error {
	includes := w.includes()
	for _, name := range w.options.Only {
		if w.hasSource(name) {
			continue
		}
		hint := suggest.HintOrList(name, w.SourceNames())
		if len(includes) > 0 {
			hint += sourcename.Hint(includes[0])
		}
		return fmt.Errorf("--only names %q, which isn't a source of deck %q.%s", name, w.Deck.Name, hint)
	}
	return nil
}

func (w *Workspace) parse(options deckfile.Options) (err error) {
	w.File, err = deckfile.Parse(w.Name, w.Text, options)
	if err != nil {
		return err
	}
	w.Deck, err = w.File.Deck(cmp.Or(w.options.Name, w.Project.Deck))
	w.listed = w.Deck
	return err
}

// usesInstance reports whether the Deckfile itself puts the instance into the cluster's name, and into the deck's
// namespace. It finds out by reading the Deckfile with another instance.
func (w *Workspace) usesInstance(options deckfile.Options) (name, namespace bool) {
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
	at := slices.IndexFunc(w.File.Decks, func(deck deckfile.Deck) bool { return deck.Name == w.Deck.Name })
	return other.Cluster != nil && other.Cluster.Name != w.File.Cluster.Name, other.Decks[at].Namespace != w.Deck.Namespace
}

// WithDeck returns the workspace of another deck of the same file, which shares this one's project.
func (w *Workspace) WithDeck(deck *deckfile.Deck) *Workspace {
	if deck.Name == w.Deck.Name {
		return w
	}
	other := *w
	other.listed = deck
	other.Target = installer.Deck{Name: deck.Name, Namespace: deck.Namespace, Origin: w.Origin}
	other.setDeck(deck, w.File.Readiness)
	return &other
}

// ByContext reports whether the cluster is one that deck only connects to.
func (w *Workspace) ByContext() bool { return w.Provider.Kind == ContextProvider }

// Instance returns the instance that was asked for, or "".
func (w *Workspace) Instance() string { return w.options.Instance }

// SourceNames returns the names of the deck's sources, in order.
func (w *Workspace) SourceNames() (names []string) {
	for _, s := range w.Deck.Sources {
		names = append(names, s.Name)
	}
	return names
}

// ForInstaller returns what the installer needs to know of a cluster.
func ForInstaller(cluster *provider.Cluster) installer.Cluster {
	return installer.Cluster{
		Config: cluster.Config, NoPods: cluster.NoPods, NoControllers: cluster.NoControllers,
		Images: cluster.Images, HostPorts: cluster.HostPorts, NodeStarts: cluster.NodeStarts,
	}
}

// ForTracker returns the source of each installed object.
func ForTracker(objects []installer.Installed) map[pods.Key]string {
	sources := map[pods.Key]string{}
	for _, o := range objects {
		sources[pods.Key{Group: o.Group, Kind: o.Kind, Namespace: o.Namespace, Name: o.Name}] = o.Source
	}
	return sources
}
