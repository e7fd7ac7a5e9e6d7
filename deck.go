// Package deck does from Go what the deck command does: it takes a Deckfile and gives a running Kubernetes
// environment. [Get] brings one up, [Plan], [Render], [Diff] and [Status] look without changing anything, and
// [Remove], [RemoveSources], [RemoveCluster] and [Stop] take it down. [Dev] keeps one up to date with its files, [Logs]
// and [Forward] reach its pods, and [Test] runs its checks. [SaveSnapshot] and [RestoreSnapshot] take it back to an
// earlier state. Package decktest gives a test an environment of its own.
//
// The package prints nothing and never prompts: events and questions go to the callbacks in [Options]. Only Helm
// warns of a chart's deprecated files, to the standard logger.
//
// Charts and kustomizations are rendered in child processes of the calling program, which an init function of deck's
// takes over. The program's main function doesn't run in them, but its other init functions may.
//
// The secrets that a call has met read [hidden] in its error, its callbacks and each source's status. While it lasts,
// they are also hidden in what the standard logger prints.
//
// Its functions may be called from several goroutines at once.
package deck

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/go-logr/logr"

	"github.com/getdeck/deck/installer"
	"github.com/getdeck/deck/internal/build"
	"github.com/getdeck/deck/internal/imagename"
	"github.com/getdeck/deck/internal/redact"
	"github.com/getdeck/deck/internal/workspace"
	"github.com/getdeck/deck/provider"
)

// ErrUsage matches, by [errors.Is], an error that came before any cluster was touched: a mistake in the options, the
// Deckfile or a local source, or a no to a question about trust or about which cluster to change. For a Deckfile's
// mistakes, [errors.As] also finds a deckfile.Errors with their places.
var ErrUsage = workspace.ErrUsage

// Options says which deck to work on, where, and how. Its zero value means the Deckfile in the current folder.
// Most fields are the command's flags of the same name, which is how errors refer to them.
type Options struct {
	// Location is a Deckfile, its folder, an http(s) URL, a git repository or a bundle.
	Location string
	// Name picks one of several decks.
	Name string
	// Vars sets the Deckfile's variables, and wins over DECK_VAR_ in the environment.
	Vars map[string]string
	// VarFiles names YAML files that map variables to values. A later one wins, and DECK_VAR_ wins over them all.
	VarFiles []string
	// Instance names a separate environment from the same Deckfile, with a cluster and ports of its own.
	// In a cluster that deck only connects to, it has a namespace of its own.
	Instance string
	// Provider overrides the Deckfile's: k3d, kind, bare, or kubectlctx for the current context.
	Provider string
	// Context uses that context of the kubeconfig, in place of the Deckfile's cluster.
	Context string
	// Only limits Get, Dev, Plan, Diff and Render to these sources and all that they need, and Logs to these alone.
	// An included deck is named as a whole, or by its sources, as in platform/cert-manager.
	Only []string
	// Registry, as HOST/PREFIX, is where the deck's builds are pushed to. Without it, they are loaded into the nodes.
	Registry string
	// Offline takes remote sources from the cache alone.
	Offline bool
	// Trust lets a Deckfile from elsewhere read this machine's files and environment, and mount its paths.
	Trust bool

	// Wait makes Get return only when every source is ready.
	Wait bool
	// Timeout bounds each source that has none of its own, and each step of a removal. Zero means 5 minutes.
	Timeout time.Duration
	// TTL, if not zero, is how long from now the environment may live before deck gc removes it.
	TTL time.Duration
	// ClearTTL takes an earlier TTL back, as --ttl never does.
	ClearTTL bool
	// Recreate makes Get delete the cluster, if Confirm agrees, and make it anew.
	Recreate bool
	// LeaveKubeconfig keeps a cluster's context out of the user's kubeconfig. Otherwise Get adds and selects it.
	LeaveKubeconfig bool
	// Remember has Get and Dev note their variables and their failure in deck's home, as the commands do. It lets the
	// variables of a function that works on what is installed default to those.
	Remember bool
	// DeleteClaims lets the removal of a deck delete its claims and volumes without asking.
	DeleteClaims bool
	// NoHooks skips the delete hooks of the charts that Remove uninstalls, or that Get prunes.
	NoHooks bool
	// ShowSecrets makes Render leave the secrets in its objects.
	ShowSecrets bool
	// Follow makes Logs go on until its context ends, and Since, if not zero, leaves out the lines that are older.
	Follow bool
	Since  time.Duration

	// Progress is told each change of a source, from one goroutine. It first hears of them all, in order, as pending,
	// and so it does in each of Dev's rounds. It must not block.
	Progress func(installer.SourceStatus)
	// Info is told of things done, Warn of things doubtful, and Debug of details. They may be called from several
	// goroutines at once.
	Info, Warn, Debug func(message string)
	// Confirm is asked before anything is deleted that might be missed, and before the cluster of the current context
	// is changed. If it is nil, the answer is no.
	Confirm func(question string) bool
	// ConfirmTrust is shown what a Deckfile from elsewhere asks of this machine, unless Trust is set. If it is nil,
	// the answer is no.
	ConfirmTrust func(deckfile string, requests []string) bool

	// Log is told each line, and Crash each crash, by Dev and Logs. They may be called from several goroutines at once.
	Log   func(LogLine)
	Crash func(Crash)
	// Checked is told each result of Test as it comes.
	Checked func(CheckResult)
	// Forwarding is told all the ports that Dev or Forward holds, whenever they may have changed.
	Forwarding func([]ForwardedPort)
	// Converged is told how each of Dev's rounds has ended, as Get would return it, unless a later change cut it short.
	Converged func(*Environment, error)
}

func (o Options) withDefaults() Options {
	for _, report := range []*func(string){&o.Info, &o.Warn, &o.Debug} {
		if *report == nil {
			*report = func(string) {}
		}
	}
	if o.Progress == nil {
		o.Progress = func(installer.SourceStatus) {}
	}
	if o.Log == nil {
		o.Log = func(LogLine) {}
	}
	if o.Crash == nil {
		o.Crash = func(Crash) {}
	}
	if o.Checked == nil {
		o.Checked = func(CheckResult) {}
	}
	if o.Forwarding == nil {
		o.Forwarding = func([]ForwardedPort) {}
	}
	if o.Converged == nil {
		o.Converged = func(*Environment, error) {}
	}
	if o.Confirm == nil {
		o.Confirm = func(string) bool { return false }
	}
	return o
}

// job is an open Deckfile with the options of one call.
type job struct {
	*workspace.Workspace
	options Options
	// specs holds the builds that locateBuilds has found, and missingBuilds why it hasn't found the others.
	specs         []build.Spec
	missingBuilds map[string]error
	// prefetch is nil unless this job has brought the cluster up.
	prefetch *provider.Prefetch
	// touched says that a get has got as far as the cluster.
	touched bool
	// expiry is what an install by context is to store: nil for no change, and zero for never.
	expiry *time.Time
}

// Close ends the prefetch, and removes the job's temporary files.
func (j *job) Close() {
	if j.prefetch != nil {
		j.prefetch.Close()
	}
	j.Workspace.Close()
}

func open(ctx context.Context, options Options) (*job, error) {
	return openWith(ctx, options, workspace.RecallNothing, workspace.Watching{})
}

// openInstalled is open for a function that works on what Get has installed.
func openInstalled(ctx context.Context, options Options) (*job, error) {
	if !options.Remember {
		return open(ctx, options)
	}
	return openWith(ctx, options, workspace.RecallVariables, workspace.Watching{})
}

func openWith(ctx context.Context, options Options, recall workspace.Recall, watching workspace.Watching) (*job, error) {
	if options.Timeout < 0 || options.TTL < 0 {
		return nil, workspace.Usagef("Timeout and TTL can't be negative. Leave them zero for their defaults")
	}
	options.Registry = strings.TrimSuffix(options.Registry, "/")
	if options.Registry != "" && !imagename.IsPrefix(options.Registry) {
		return nil, workspace.Usagef("--registry takes a registry's host and perhaps a path, with no scheme and no tag, as in registry.example.com/team")
	}
	o := options.withDefaults().behind(redact.From(ctx))
	w, err := workspace.Open(ctx, workspace.Options{
		Location: o.Location, Name: o.Name, Vars: o.Vars, VarFiles: o.VarFiles, Instance: o.Instance, Provider: o.Provider, Context: o.Context,
		Only: o.Only, TTL: o.TTL, Timeout: o.Timeout, Offline: o.Offline, Trust: o.Trust, LeaveKubeconfig: o.LeaveKubeconfig,
		Info: o.Info, Warn: o.Warn, Debug: o.Debug, ConfirmTrust: o.ConfirmTrust, ClearTTL: o.ClearTTL, Recall: recall, Watching: watching,
	})
	if err != nil {
		return nil, err
	}
	o.Instance = w.Instance()
	return &job{Workspace: w, options: o}, nil
}

// quiet keeps client-go from printing what deck reports in its own words, unless the caller's context has a logger for that.
func quiet(ctx context.Context) context.Context {
	if _, err := logr.FromContext(ctx); err == nil {
		return ctx
	}
	return logr.NewContext(ctx, logr.Discard())
}

func (j *job) installerOptions() installer.Options {
	o := j.options
	return installer.Options{
		Wait: o.Wait, Timeout: o.Timeout, DeleteClaims: o.DeleteClaims, NoHooks: o.NoHooks, BuildsInNodes: o.Registry == "",
		Progress: o.Progress, Info: o.Info, Warn: o.Warn, Confirm: o.Confirm,
	}
}

// confirmContext names the cluster that the Deckfile doesn't, and asks before changing it.
func (j *job) confirmContext(action string) error {
	if !j.ByContext() {
		return nil
	}
	name, err := j.Provider.Context()
	if err != nil {
		return workspace.Usage(err)
	}
	if j.options.Context == "" {
		agreed := j.options.Confirm(fmt.Sprintf("%s the cluster of your current context, %s?", action, name))
		if !agreed {
			return workspace.Usagef("nothing was done. Pass -y or --context %s to agree", name)
		}
	}
	j.options.Info("using context " + name)
	return nil
}

// confirm asks a question, and fails on a no.
func (j *job) confirm(question string) error {
	agreed := j.options.Confirm(question)
	if !agreed {
		return workspace.ErrDeclined
	}
	return nil
}
