package deck

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/getdeck/deck/installer"
	"github.com/getdeck/deck/internal/imagename"
	"github.com/getdeck/deck/internal/imageuse"
	"github.com/getdeck/deck/internal/words"
	"github.com/getdeck/deck/internal/workspace"
	"github.com/getdeck/deck/provider"
)

// imagesOf returns the images that a plan takes from registries, in the order of need. Nothing says when the deck's
// listed ones are needed, so they come last.
func (j *job) imagesOf(plan *installer.Plan) []imageuse.Use {
	uses := plan.Images()
	for _, ref := range j.Deck.Images {
		uses = append(uses, imageuse.Use{Ref: ref, Place: imageuse.Listed, Later: len(j.options.Only) > 0})
	}
	return slices.DeleteFunc(uses, func(use imageuse.Use) bool {
		return j.IsBuilt(use.Ref) || j.IsLocal(use.Ref) || use.NeverPulled || j.Target.Pins.Carries(use.Ref)
	})
}

// tagsToPin returns the digests of the pinned images that pods will know only by their tags.
func (j *job) tagsToPin(uses []imageuse.Use) map[string]string {
	var names []string
	for _, use := range uses {
		if !use.Place.TakesDigest() && !use.Later && imagename.Digest(use.Ref) == "" {
			names = append(names, use.Name())
		}
	}
	for _, locked := range j.LockedImages() {
		if slices.Contains(locked.SeenIn, j.Deck.Name) && len(j.options.Only) == 0 {
			names = append(names, locked.Image)
		}
	}
	digests := map[string]string{}
	for _, name := range names {
		if pin, isPinned := j.Target.Pins[name]; isPinned && !pin.Carried {
			digests[name] = pin.Digest
		}
	}
	return digests
}

// pullAhead gives the prefetch its images. Those that are pinned by their tags come first, since the install waits for them.
func (j *job) pullAhead(plan *installer.Plan) {
	uses := j.imagesOf(plan)
	tags := j.tagsToPin(uses)
	var queue []imageuse.Use
	for _, name := range slices.Sorted(maps.Keys(tags)) {
		queue = append(queue, imageuse.Use{Ref: j.Target.Pins.Ref(name), OnEveryNode: true})
	}
	for _, use := range uses {
		use.Ref = j.Target.Pins.Ref(use.Ref)
		queue = append(queue, use)
	}
	j.prefetch.SetImages(queue)
}

// tellPrefetch passes each source that is ready on to the prefetch too.
func (j *job) tellPrefetch(progress func(installer.SourceStatus)) func(installer.SourceStatus) {
	return func(status installer.SourceStatus) {
		if status.State == installer.Ready {
			j.prefetch.SourceIsReady(status.Name)
		}
		progress(status)
	}
}

// supplyImages gives the nodes what they must have before any pod starts: a bundle's images, and the pinned tags.
func (j *job) supplyImages(ctx context.Context, cluster *provider.Cluster, plan *installer.Plan) error {
	// Most decks have neither, and deck dev comes here at each edit of a source.
	hasNeither := len(j.LockedImages()) == 0 && len(j.Carried().Images) == 0
	if cluster.NoPods || hasNeither {
		return nil
	}
	uses := j.imagesOf(plan)
	j.warnOfUnpinned(uses)
	tags := j.tagsToPin(uses)
	if !j.Provider.LoadsImages() {
		return j.doWithoutNodes(cluster, plan, tags)
	}
	if carried := j.Carried(); len(carried.Images) > 0 {
		if err := j.Provider.LoadImages(ctx, carried); err != nil {
			return err
		}
	}
	if len(tags) == 0 {
		return nil
	}
	return j.Provider.PinTags(ctx, tags)
}

// doWithoutNodes says what is lost in a cluster that deck only connects to.
func (j *job) doWithoutNodes(cluster *provider.Cluster, plan *installer.Plan, tags map[string]string) error {
	built := slices.DeleteFunc(plan.Builds(), func(image string) bool { return j.CarriedBuild(image) == "" })
	if len(built) > 0 {
		return workspace.Usagef("the bundle carries the build of %s, and deck can't load images into the cluster of context %s. Replay it with --provider k3d",
			strings.Join(built, " and "), cluster.Context)
	}
	if len(j.Carried().Images) > 0 {
		j.options.Warn(fmt.Sprintf("deck can't load the bundle's images into the cluster of context %s, so that pulls them. --provider k3d makes one that needn't.", cluster.Context))
	}
	if len(tags) > 0 {
		j.options.Warn(fmt.Sprintf("the pins of %s don't hold in the cluster of context %s, since no object has room for their digests.",
			someImages(slices.Sorted(maps.Keys(tags))), cluster.Context))
	}
	return nil
}

// warnOfUnpinned names what a lock with images lacks.
func (j *job) warnOfUnpinned(uses []imageuse.Use) {
	if !slices.ContainsFunc(j.LockedImages(), imageuse.Locked.IsOwn) {
		return
	}
	var names []string
	for _, use := range uses {
		_, isPinned := j.Target.Pins[use.Name()]
		if !isPinned && !use.Place.IsGuess() && imagename.Digest(use.Ref) == "" && !slices.Contains(names, use.Name()) {
			names = append(names, use.Name())
		}
	}
	advice := " Run deck lock to add it."
	if j.Foreign {
		advice = ""
	}
	if len(names) > 0 {
		j.options.Warn(fmt.Sprintf("deck.lock doesn't pin the image %s.%s", someImages(names), advice))
	}
}

func someImages(names []string) string {
	var short []string
	for _, name := range names {
		short = append(short, imagename.Short(name))
	}
	return words.Some(short, 3)
}
