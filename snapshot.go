package deck

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/installer"
	"github.com/getdeck/deck/internal/lastrun"
	"github.com/getdeck/deck/internal/words"
	"github.com/getdeck/deck/internal/workspace"
	"github.com/getdeck/deck/provider"
)

// Snapshot is a stored copy of a cluster, with its objects, volumes, images and keys. As JSON, it is what deck snapshot prints.
type Snapshot struct {
	Name    string    `json:"name"`
	Cluster string    `json:"cluster"`
	Path    string    `json:"path"`
	Bytes   int64     `json:"bytes"`
	Created time.Time `json:"created"`
	// Deckfile compares the text and the variables of the Deckfile that it was saved with to those of now. It is
	// unchanged, changed, another, or unknown if Problem is set.
	Deckfile string `json:"deckfile"`
	// Problem says why it can't be restored, where that shows without reading it all.
	Problem string `json:"problem,omitempty"`
}

// SaveSnapshot copies the Deckfile's cluster, which is k3d with one server, or bare. It asks before it replaces a
// snapshot of that name. A cluster that runs is frozen meanwhile, and is as ready as before when this returns.
func SaveSnapshot(ctx context.Context, options Options, name string) (saved *Snapshot, err error) {
	err = withSnapshots(ctx, options, func(ctx context.Context, j *job) error {
		saved, err = j.saveSnapshot(ctx, name)
		return err
	})
	return saved, err
}

// RestoreSnapshot makes the Deckfile's cluster anew from a snapshot, and returns when all that was ready then is ready
// again. It asks before it replaces a cluster, and installs nothing. The environment is never nil, and has no sources.
func RestoreSnapshot(ctx context.Context, options Options, name string) (restored *Snapshot, env *Environment, err error) {
	env = newEnvironment(ctx)
	err = withSnapshots(ctx, options, func(ctx context.Context, j *job) error {
		restored, err = j.restoreSnapshot(ctx, name, env)
		return err
	})
	return restored, env, err
}

// Snapshots lists those of the Deckfile's cluster, the oldest first. They outlive the cluster.
func Snapshots(ctx context.Context, options Options) (list []Snapshot, err error) {
	err = withSnapshots(ctx, options, func(_ context.Context, j *job) error {
		stored, err := j.Provider.Snapshots()
		for _, s := range stored {
			list = append(list, *j.describeSnapshot(s))
		}
		return workspace.Usage(err)
	})
	return list, err
}

// DeleteSnapshot deletes a snapshot of the Deckfile's cluster. It asks only if another Deckfile has saved it.
func DeleteSnapshot(ctx context.Context, options Options, name string) error {
	return withSnapshots(ctx, options, func(ctx context.Context, j *job) error {
		stored, err := j.Provider.Snapshot(name)
		if err != nil {
			return workspace.Usage(err)
		}
		if stored.Problem == nil && stored.Origin != j.Origin {
			if err := j.confirm(fmt.Sprintf("Snapshot %s was saved for another Deckfile, %s. Delete it?", name, stored.Origin)); err != nil {
				return err
			}
		}
		return j.Provider.DeleteSnapshot(ctx, name)
	})
}

func withSnapshots(ctx context.Context, options Options, do func(context.Context, *job) error) (err error) {
	ctx, end := begin(ctx)
	defer end(&err)
	j, err := openInstalled(ctx, options)
	if err != nil {
		return err
	}
	defer j.Close()
	return do(ctx, j)
}

func (j *job) saveSnapshot(ctx context.Context, name string) (*Snapshot, error) {
	if err := j.Provider.CheckSnapshot(ctx, name); err != nil {
		return nil, workspace.Usage(err)
	}
	if old, err := j.Provider.Snapshot(name); err == nil {
		if err := j.confirm(fmt.Sprintf("Replace snapshot %s, of %s?", name, localTime(old.Created))); err != nil {
			return nil, err
		}
	}
	j.composeForRules(ctx)
	notes := provider.SnapshotNotes{Origin: j.Origin, Digest: j.deckfileDigest()}
	if j.LastRun != nil {
		notes.Run, _ = json.Marshal(j.LastRun) // every field is of a type that encodes
	}
	stored, err := j.Provider.SaveSnapshot(ctx, name, func(cluster *provider.Cluster) (_ provider.SnapshotNotes, err error) {
		notes.Running = cluster != nil
		if notes.Running {
			notes.Unready, err = installer.Unready(ctx, workspace.ForInstaller(cluster), j.expectation(notes))
		}
		return notes, err
	})
	if err != nil {
		return nil, err
	}
	saved := j.describeSnapshot(stored)
	if !notes.Running {
		return saved, nil
	}
	if len(notes.Unready) > 0 {
		j.options.Warn("the snapshot holds what wasn't ready, and a restore won't wait for that: " + words.Some(notes.Unready, 5) + ".")
	}
	cluster, err := j.Provider.Connect(ctx)
	if err == nil {
		_, err = installer.AwaitReady(ctx, workspace.ForInstaller(cluster), j.expectation(notes), j.installerOptions())
	}
	if err != nil {
		return saved, fmt.Errorf("snapshot %s is saved, but %w", name, err)
	}
	return saved, nil
}

func (j *job) restoreSnapshot(ctx context.Context, name string, env *Environment) (*Snapshot, error) {
	env.setDeck(j)
	env.Sources = []installer.SourceStatus{}
	if err := j.Provider.CheckSnapshot(ctx, name); err != nil {
		return nil, workspace.Usage(err)
	}
	stored, err := j.Provider.Snapshot(name)
	if err != nil {
		return nil, workspace.Usage(err)
	}
	j.composeForRules(ctx)
	cluster, err := j.Provider.RestoreSnapshot(ctx, name, func(checked provider.Snapshot, state provider.State) error {
		stored = checked
		return j.confirmRestore(checked, state)
	})
	if err != nil {
		return nil, err
	}
	env.setCluster(cluster)
	j.noteRestoredRun(ctx, stored.SnapshotNotes)
	restored := j.describeSnapshot(stored)
	j.options.Info("waiting for the deck to be ready")
	routes, err := installer.AwaitReady(ctx, workspace.ForInstaller(cluster), j.expectation(stored.SnapshotNotes), j.installerOptions())
	if err != nil {
		return restored, fmt.Errorf("snapshot %s is restored, but %w", name, err)
	}
	env.URLs = append(env.URLs, urls(routes, cluster.Ports, false)...)
	return restored, awaitURLs(ctx, env.URLs, j.options)
}

// noteRestoredRun makes the get that came before the save the last one again, since the cluster has its variables.
func (j *job) noteRestoredRun(ctx context.Context, notes provider.SnapshotNotes) {
	var run lastrun.Run
	if err := json.Unmarshal(notes.Run, &run); err == nil && notes.Origin == j.Origin {
		j.NoteRun(ctx, run)
	}
}

func (j *job) confirmRestore(s provider.Snapshot, state provider.State) error {
	var doubts string
	switch {
	case !state.Exists:
	case !state.MadeByDeck:
		doubts = fmt.Sprintf("deck didn't make cluster %s, or has lost its record of that. ", j.Provider.Name)
	case state.Objection != "":
		doubts = fmt.Sprintf("Cluster %s isn't this Deckfile's alone: %s. ", j.Provider.Name, state.Objection)
	}
	if s.Origin != j.Origin {
		doubts += fmt.Sprintf("Snapshot %s was saved for another Deckfile, %s. ", s.Name, s.Origin)
	}
	switch {
	case state.Exists:
		return j.confirm(fmt.Sprintf("%sReplace cluster %s, and all the data in it, by snapshot %s of %s?", doubts, j.Provider.Name, s.Name, localTime(s.Created)))
	case doubts != "":
		return j.confirm(doubts + "Restore it?")
	}
	return nil
}

// composeForRules reads the included decks, whose readiness rules and waitFor count too.
func (j *job) composeForRules(ctx context.Context) {
	if err := j.Compose(ctx); err != nil && ctx.Err() == nil {
		j.options.Warn(fmt.Sprintf("the readiness rules of an included deck are left out: %v", err))
	}
}

// expectation says what has to be ready for the cluster to be as it was at a snapshot. Where nobody knows what wasn't
// ready then, or the Deckfile has changed, it keeps to what the inventories have.
func (j *job) expectation(notes provider.SnapshotNotes) installer.Expectation {
	expected := installer.Expectation{Rules: j.Target.Readiness, AllWorkloads: notes.Running, Except: notes.Unready}
	if !notes.Running || notes.Digest != j.deckfileDigest() {
		return expected
	}
	for _, source := range j.Deck.Sources {
		isOfObject := func(w deckfile.WaitFor) bool { return w.Resource != "" || source.Skip }
		expected.Addresses = append(expected.Addresses, slices.DeleteFunc(slices.Clone(source.WaitFor), isOfObject)...)
	}
	return expected
}

// deckfileDigest stands for the Deckfile's text and variables. Snapshots hold it, so it must never change.
func (j *job) deckfileDigest() string {
	variables, _ := json.Marshal(j.File.Vars) // a map of strings always encodes, in the order of its keys
	return fmt.Sprintf("%x", sha256.Sum256(slices.Concat(variables, j.Text)))
}

func (j *job) describeSnapshot(s provider.Snapshot) *Snapshot {
	described := &Snapshot{Name: s.Name, Cluster: j.Provider.Name, Path: s.Path, Bytes: s.Bytes, Created: s.Created, Deckfile: "unchanged"}
	switch {
	case s.Problem != nil:
		described.Deckfile = "unknown"
		described.Problem = s.Problem.Error()
	case s.Origin != j.Origin:
		described.Deckfile = "another"
	case s.Digest != j.deckfileDigest():
		described.Deckfile = "changed"
	}
	return described
}

func localTime(t time.Time) string { return t.Local().Format("2006-01-02 15:04") }
