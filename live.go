package deck

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/getdeck/deck/installer"
	"github.com/getdeck/deck/internal/pods"
	"github.com/getdeck/deck/internal/workspace"
	"github.com/getdeck/deck/provider"
)

// liveDeck is a deck's pods, as they come and go.
type liveDeck struct {
	cluster *pods.Cluster
	tracker *pods.Tracker
	// first gets the outcome of the first reading of the inventory.
	first chan error
}

// inventoryRetry is the pause after an inventory couldn't be read, as while its cluster is stopped.
const inventoryRetry = 5 * time.Second

// track follows the deck's inventory and its pods in the background, until ctx ends.
func (j *job) track(ctx context.Context, background *sync.WaitGroup, cluster *provider.Cluster) (*liveDeck, error) {
	connected, err := pods.Connect(cluster.Config)
	if err != nil {
		return nil, err
	}
	live := &liveDeck{cluster: connected, tracker: connected.NewTracker(j.options.Warn), first: make(chan error, 1)}
	var once sync.Once
	take := func(objects []installer.Installed) {
		live.tracker.SetObjects(workspace.ForTracker(objects))
		once.Do(func() {
			if len(objects) == 0 {
				live.first <- installer.ErrNotInstalled
			}
			close(live.first)
		})
	}
	target := j.Target
	background.Go(func() { live.tracker.Run(ctx) })
	background.Go(func() {
		wait.UntilWithContext(ctx, func(ctx context.Context) {
			err := installer.Watch(ctx, workspace.ForInstaller(cluster), target, take)
			once.Do(func() { live.first <- err })
		}, inventoryRetry)
	})
	return live, nil
}

func (j *job) awaitInventory(ctx context.Context, live *liveDeck) error {
	select {
	case err := <-live.first:
		if errors.Is(err, installer.ErrNotInstalled) {
			return fmt.Errorf("deck %q isn't installed in namespace %s. deck get installs it", j.Deck.Name, j.Target.Namespace)
		}
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}
