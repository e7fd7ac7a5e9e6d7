// Package driver is the contract between a cluster's life cycle and the ways of running one,
// with the parts that every driver needs to fulfil it.
package driver

import (
	"context"
	"io"
	"io/fs"
	"time"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/getdeck/deck/internal/imageset"
)

const (
	// StartTimeout bounds making or starting a cluster, once its images are on this machine.
	StartTimeout = 5 * time.Minute
	// ChangeTimeout bounds stopping or deleting one.
	ChangeTimeout = 2 * time.Minute
)

// Driver is one way of running a cluster. One is made for each call, so it keeps its state with the cluster.
// The caller holds the cluster's lock around every change.
type Driver interface {
	Inspect(ctx context.Context) (Status, error)
	// Create makes and starts the cluster, and returns the host ports that it moved for an instance.
	// If it fails, the caller calls Remove.
	Create(ctx context.Context) (moved map[int]int, err error)
	Start(ctx context.Context) error
	// Stop keeps the cluster's data, and accepts a cluster that is stopped already.
	Stop(ctx context.Context) error
	// Remove deletes whatever exists of the cluster, which may be nothing.
	Remove(ctx context.Context) error
	// Kubeconfig returns a config whose current context is named PROVIDER-CLUSTER.
	Kubeconfig(ctx context.Context) (*clientcmdapi.Config, error)
	// Save stores the record for Inspect to return, also while the cluster is stopped.
	Save(ctx context.Context, r Record) error
}

// ImageLoader is a Driver whose nodes can take images from the local Docker.
type ImageLoader interface {
	// LoadImages gets the IDs of the images that it loaded last time, and returns those that the nodes have now.
	LoadImages(ctx context.Context, loaded map[string]string) (map[string]string, error)
	// LoadBuild copies an image whose tag never moves into each node that lacks it. It may call imminent shortly before its end.
	LoadBuild(ctx context.Context, ref string, imminent func()) error
	// DropImages removes from each node the images that pick returns, given the full names of all that it has.
	DropImages(ctx context.Context, pick func(names []string) ([]string, error)) error
	// LoadSet streams images into each node that lacks them, and warns of those that aren't for its platform.
	LoadSet(ctx context.Context, set imageset.Set) error
	// PinTags makes each tag stand for a digest in every node, and warns where that can't be done.
	PinTags(ctx context.Context, digests map[string]string) error
}

// MirrorUser is a Driver whose config can send its nodes to mirrors of a registry.
type MirrorUser interface {
	// Mirrors returns the URLs at which this machine may find what the nodes would pull from a repository.
	Mirrors(ctx context.Context, host, path string) []string
}

// CacheUser is a Driver whose nodes can pull through the image caches.
type CacheUser interface {
	// ResumeCaches starts the caches that an existing cluster was made with. A failure is only a warning.
	ResumeCaches(ctx context.Context)
}

// NodeRunner is a Driver whose nodes it starts itself.
type NodeRunner interface {
	// NodeStarts returns when each node was last started, by its name in Kubernetes.
	NodeStarts(ctx context.Context) (map[string]time.Time, error)
}

// Mender is a Driver whose cluster can be broken although all of its parts are running.
type Mender interface {
	// Mend repairs a cluster that was found running or mendable, and restarts nothing. It fails on what it can't repair.
	Mend(ctx context.Context) error
	// Watch runs a wait, and ends it with the reason if the cluster breaks meanwhile.
	Watch(ctx context.Context, wait func(context.Context) error) error
}

// Snapshotter is a Driver whose cluster can be copied whole, and made anew from that copy.
type Snapshotter interface {
	// CheckSnapshots says why this cluster can't be, or returns nil.
	CheckSnapshots(ctx context.Context) error
	// Export writes the cluster's state at one instant. A cluster that was running runs on, and a stopped one stays so.
	Export(ctx context.Context, create PartWriter) error
	// Restore replaces the cluster, if there is one, by what Export wrote, gives that the record, and starts it.
	// Only then does it clear the record's Starting, which is what makes the new cluster the one that stays.
	// If it fails, the cluster is as before, though it may be stopped.
	Restore(ctx context.Context, parts fs.FS, r Record) error
	// Recover clears up after an Export or a Restore that was killed. It leaves either the old cluster or the new.
	Recover(ctx context.Context) error
}

// PartWriter begins a named part of a snapshot, which ends the one before.
type PartWriter func(name string) (io.Writer, error)

// PartsAtOnce is how many parts of a snapshot are read side by side. Each takes some megabytes of buffers.
const PartsAtOnce = 4

// Scoped is a Driver whose clusters' names aren't unique on the machine.
type Scoped interface {
	// Scope tells this cluster from others of its name, so that they don't share a lock.
	Scope() string
}

// Status is what a driver finds.
type Status struct {
	Exists, Running bool
	// Mendable says that a cluster isn't running only for want of parts that a Mender can start by themselves.
	Mendable bool
	// HalfMade marks a cluster whose creation deck began and didn't finish. It takes proof: a record that is
	// missing may have been lost.
	HalfMade bool
	// Lost names what the cluster lacks and can't run without, as in "its server". Parts names what there is of it.
	Lost  string
	Parts []string
	// Record is nil for a cluster that deck has never used.
	Record        *Record
	Ports         []Port
	NoControllers bool
}

// MadeByDeck reports whether deck finished making the cluster.
func (s Status) MadeByDeck() bool { return s.Record != nil && s.Record.Made }
