package build

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/docker/docker/api/types/image"

	"github.com/getdeck/deck/internal/dockerapi"
	"github.com/getdeck/deck/internal/home"
	"github.com/getdeck/deck/internal/imagename"
)

// DropSuperseded removes the earlier builds of this round's images from Docker. It first gives elsewhere a test for
// the references of those, so that it can remove them from the nodes.
func (r *Round) DropSuperseded(ctx context.Context, elsewhere func(isSuperseded func(ref string) bool) error) error {
	var tests []func(string) bool
	for _, i := range r.images {
		unlock, _ := home.TryLock(i.id())
		if unlock == nil {
			continue // the next build is under way, and cleans up in its turn
		}
		defer unlock()
		if test := i.supersededTest(); test != nil {
			tests = append(tests, test)
		}
	}
	if len(tests) == 0 {
		return nil
	}
	isSuperseded := func(ref string) bool {
		return slices.ContainsFunc(tests, func(test func(string) bool) bool { return test(ref) })
	}
	err := elsewhere(isSuperseded)
	return errors.Join(err, dropFromDocker(ctx, isSuperseded))
}

// supersededTest returns nil unless this process has made the latest build. Another's may be about to be installed.
func (i *Image) supersededTest() func(ref string) bool {
	i.mutex.Lock()
	kept := i.latest
	i.mutex.Unlock()
	latest, _ := os.ReadFile(i.file("latest"))
	if kept == nil || string(latest) != kept.Tag {
		return nil
	}
	return func(ref string) bool { return i.Made(ref) && imagename.Tag(ref) != kept.Tag && ref != kept.inputs }
}

// Forget removes from Docker what was built for an instance that has gone. Other builds stay for the next cluster of
// their name. It asks Docker only if there was a build.
func (e Environment) Forget(ctx context.Context) error {
	folder := home.Path("builds", e.id())
	if _, err := os.Stat(folder); err != nil || e.Instance == "" {
		return nil
	}
	if err := dropFromDocker(ctx, func(ref string) bool { return strings.HasPrefix(imagename.Tag(ref), e.id()) }); err != nil {
		return err
	}
	return os.RemoveAll(folder)
}

// dropFromDocker removes tags, and the images that had no other. BuildKit's cache stays.
func dropFromDocker(ctx context.Context, pick func(ref string) bool) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	engine, err := dockerapi.Engine(ctx)
	if err != nil {
		return err
	}
	all, err := engine.ImageList(ctx, image.ListOptions{})
	for _, summary := range all {
		for _, ref := range summary.RepoTags {
			if pick(ref) {
				// Docker refuses one that a container uses, which is then the user's to keep.
				_, _ = engine.ImageRemove(ctx, ref, image.RemoveOptions{PruneChildren: true})
			}
		}
	}
	return err
}
