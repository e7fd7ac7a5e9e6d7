package provider

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/getdeck/deck/provider/internal/driver"
	"github.com/getdeck/deck/provider/internal/snapshot"
)

// snapshotTimeout bounds the copying of a cluster, whose size has no limit.
const snapshotTimeout = 2 * time.Hour

// Snapshot describes a stored copy of a cluster.
type Snapshot struct {
	Name, Path string
	Bytes      int64
	Created    time.Time
	SnapshotNotes
	// Problem says why it can't be restored, as far as its header shows. SnapshotNotes is then empty.
	Problem error
}

// SnapshotNotes is what the maker of a snapshot leaves for whoever restores it.
type SnapshotNotes struct {
	// Origin identifies the Deckfile, and Digest its content.
	Origin, Digest string
	// Running says that the cluster was, and Unready then names what wasn't ready in it.
	Running bool
	Unready []string
	// Run is the maker's record of the install that the cluster has, if it had one.
	Run json.RawMessage
}

func (p *Provider) snapshots() snapshot.Store {
	return snapshot.Store{Provider: p.Kind, Cluster: p.Name}
}

// snapshotter fails for a provider that has no snapshots.
func (p *Provider) snapshotter() (driver.Snapshotter, error) {
	if err := p.description.unavailable; err != nil {
		return nil, err
	}
	if !p.hasDriver() {
		return nil, errors.New("a snapshot is a copy of a whole cluster that deck runs, and this one is only connected to. Snapshots are for k3d and bare")
	}
	snapshotter, ok := p.driver().(driver.Snapshotter)
	if !ok {
		return nil, fmt.Errorf("a %s cluster has no snapshots. They are for k3d with one server, and for bare. Pass --provider k3d to use that", p.Kind)
	}
	return snapshotter, nil
}

// CheckSnapshot says why the cluster can't have a snapshot of some name, or returns nil.
func (p *Provider) CheckSnapshot(ctx context.Context, name string) error {
	snapshotter, err := p.snapshotter()
	if err != nil {
		return err
	}
	if err := snapshot.CheckName(name); err != nil {
		return err
	}
	return snapshotter.CheckSnapshots(ctx)
}

// Snapshots lists the cluster's snapshots, the oldest first. It needs no Docker.
func (p *Provider) Snapshots() ([]Snapshot, error) {
	if _, err := p.snapshotter(); err != nil {
		return nil, err
	}
	names, err := p.snapshots().Names()
	var list []Snapshot
	for _, name := range names {
		list = append(list, p.describeSnapshot(name))
	}
	slices.SortStableFunc(list, func(a, b Snapshot) int { return a.Created.Compare(b.Created) })
	return list, err
}

// Snapshot describes one snapshot, and fails if there is none of that name.
func (p *Provider) Snapshot(name string) (Snapshot, error) {
	if _, err := p.snapshotter(); err != nil {
		return Snapshot{}, err
	}
	if err := p.snapshots().Require(name); err != nil {
		return Snapshot{}, err
	}
	return p.describeSnapshot(name), nil
}

func (p *Provider) describeSnapshot(name string) Snapshot {
	s := Snapshot{Name: name, Path: p.snapshots().Path(name)}
	if info, err := os.Stat(s.Path); err == nil {
		s.Bytes, s.Created = info.Size(), info.ModTime().UTC()
	}
	file, err := p.snapshots().Open(name)
	if err != nil {
		s.Problem = fmt.Errorf("snapshot %s %w", name, err)
		return s
	}
	defer file.Close()
	s.Created, s.SnapshotNotes = file.Created, SnapshotNotes(file.Notes)
	return s
}

// SaveSnapshot stores a copy of the cluster, in the place of any of that name. Once no other run can change the
// cluster, it calls notes, with the cluster if that is running and with nil if not.
func (p *Provider) SaveSnapshot(ctx context.Context, name string, notes func(*Cluster) (SnapshotNotes, error)) (Snapshot, error) {
	snapshotter, unlock, err := p.lockForSnapshot(ctx, name)
	if err != nil {
		return Snapshot{}, err
	}
	defer unlock()
	s, err := p.driver().Inspect(ctx)
	if err != nil {
		return Snapshot{}, err
	}
	var cluster *Cluster
	isStopped := s.Exists && !s.HalfMade && s.Lost == "" && !s.Running
	if !isStopped {
		cluster, err = p.connect(ctx, false)
		if err != nil {
			return Snapshot{}, err
		}
	}
	noted, err := notes(cluster)
	if err != nil {
		return Snapshot{}, err
	}
	header := snapshot.Header{Created: time.Now().UTC(), Record: driver.Record{FormatVersion: driver.Format}, Notes: snapshot.Notes(noted)}
	if s.Record != nil {
		header.Record = *s.Record
	}

	p.options.Progress(fmt.Sprintf("copying %s cluster %s", p.Kind, p.Name))
	ctx, cancel := context.WithTimeout(ctx, snapshotTimeout)
	defer cancel()
	err = p.snapshots().Write(name, header, func(create driver.PartWriter) error { return snapshotter.Export(ctx, create) })
	if err != nil {
		return Snapshot{}, fmt.Errorf("snapshot %s wasn't saved: %w", name, err)
	}
	return p.describeSnapshot(name), nil
}

// RestoreSnapshot replaces the cluster, if there is one, by a snapshot, starts it, and selects its context. It first
// reads the whole snapshot, and then calls agree, whose error ends it. If it fails, the cluster is as it was.
func (p *Provider) RestoreSnapshot(ctx context.Context, name string, agree func(Snapshot, State) error) (*Cluster, error) {
	if err := p.snapshots().Require(name); err != nil {
		return nil, err
	}
	snapshotter, unlock, err := p.lockForSnapshot(ctx, name)
	if err != nil {
		return nil, err
	}
	defer unlock()
	p.snapshots().RemovePartial()
	file, err := p.openSnapshot(ctx, name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	found, err := p.driver().Inspect(ctx)
	if err != nil {
		return nil, err
	}
	if err := agree(p.describeSnapshot(name), p.stateOf(found)); err != nil {
		return nil, err
	}

	r := file.Record
	// The time that it had then may be over, and deck gc would take the cluster at once.
	r.Expires = time.Time{}
	if found.Record != nil && found.Record.Origin == r.Origin {
		r.Expires = found.Record.Expires
	}
	r.Starting = true
	p.options.Progress(fmt.Sprintf("restoring %s cluster %s", p.Kind, p.Name))
	restoring, cancel := context.WithTimeout(ctx, snapshotTimeout)
	defer cancel()
	if err := snapshotter.Restore(restoring, file, r); err != nil {
		return nil, errors.Join(fmt.Errorf("snapshot %s wasn't restored: %w", name, err), p.startAgain(ctx, found))
	}
	return p.connect(ctx, !p.options.LeaveKubeconfig && !p.config.KeepKubeconfig)
}

func (p *Provider) openSnapshot(ctx context.Context, name string) (*snapshot.File, error) {
	file, err := p.snapshots().Open(name)
	if err == nil {
		p.options.Progress("checking snapshot " + name)
		err = file.Check(ctx)
		if err == nil {
			return file, nil
		}
		_ = file.Close()
	}
	if errors.Is(err, snapshot.ErrDamaged) {
		return nil, fmt.Errorf("snapshot %s %w. The cluster is untouched. Restore another, and delete this one", name, err)
	}
	return nil, fmt.Errorf("snapshot %s %w", name, err)
}

// startAgain is for a cluster that a failed restore has stopped.
func (p *Provider) startAgain(ctx context.Context, before driver.Status) error {
	if !before.Running || before.Lost != "" || ctx.Err() != nil {
		return nil
	}
	now, err := p.driver().Inspect(ctx)
	if err != nil || now.Running || !now.Exists {
		return err
	}
	_, err = p.resume(ctx, now)
	return err
}

// DeleteSnapshot deletes a snapshot. It needs no Docker.
func (p *Provider) DeleteSnapshot(ctx context.Context, name string) error {
	if _, err := p.Snapshot(name); err != nil {
		return err
	}
	unlock, err := p.lockOnly(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	return p.snapshots().Delete(name)
}

func (p *Provider) lockForSnapshot(ctx context.Context, name string) (_ driver.Snapshotter, unlock func(), err error) {
	if err := p.CheckSnapshot(ctx, name); err != nil {
		return nil, nil, err
	}
	unlock, err = p.lock(ctx)
	return p.driver().(driver.Snapshotter), unlock, err
}
