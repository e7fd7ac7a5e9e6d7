package build

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/client"

	"github.com/getdeck/deck/internal/dockerapi"
	"github.com/getdeck/deck/internal/home"
	"github.com/getdeck/deck/internal/imagename"
	"github.com/getdeck/deck/internal/redact"
)

// Image is one build, with what this process knows of it. It is safe for concurrent use.
type Image struct {
	Spec
	log Log
	// life ends when the build leaves the Deckfile, or its definition changes.
	life context.Context
	end  context.CancelFunc

	mutex sync.Mutex
	// scanned is the latest snapshot, whose sums the next one reuses.
	scanned *Snapshot
	// tried is the context that the latest build began with, and latest that build's result if it has one.
	tried  *Snapshot
	latest *Result
	// abort ends the build that is under way, if there is one.
	abort context.CancelFunc
	// synced, if set, is a later context whose changes go into the containers of the latest result.
	synced *Snapshot
}

// Result is a built image.
type Result struct {
	// Ref names it in Docker, and Tag is that name's tag.
	Ref, Tag string
	// Snapshot is the context that it was built from, or nil if that changed during the build.
	Snapshot *Snapshot
	// inputs is a second name in Docker, which stands for all that went into the image.
	inputs string
	bases  string
}

// Scan reads the build's context.
func (i *Image) Scan() (*Snapshot, error) {
	snapshot, err := scan(i.Spec, i.LatestScan())
	if err != nil {
		return nil, fmt.Errorf("its context can't be read: %w", err)
	}
	i.mutex.Lock()
	defer i.mutex.Unlock()
	i.scanned = snapshot
	return snapshot, nil
}

// LatestScan returns the snapshot of the latest Scan that worked, or nil.
func (i *Image) LatestScan() *Snapshot {
	i.mutex.Lock()
	defer i.mutex.Unlock()
	return i.scanned
}

// lock keeps other builds of the image out, also those of other processes.
func (i *Image) lock(ctx context.Context) (unlock func(), err error) {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	return home.Lock(ctx, i.id(), nil)
}

// build returns the image for the context as it is now, and runs docker build only if Docker has none.
func (i *Image) build(ctx context.Context, keepSynced bool) (*Result, error) {
	engine, err := dockerapi.Engine(ctx)
	if err != nil {
		return nil, err
	}
	before, err := i.Scan()
	if err != nil {
		return nil, err
	}
	result := i.describe(ctx, engine, before, nil)
	if kept := i.syncedUpTo(before); keepSynced && kept != nil && kept.bases == result.bases && has(ctx, engine, kept.Ref) {
		return kept, nil
	}
	i.begin(before)
	source := result.inputs
	if !has(ctx, engine, source) {
		source = i.ref("building")
		result, err = i.runDocker(ctx, engine, before, source)
		if err != nil {
			return nil, err
		}
		defer engine.ImageRemove(ctx, source, image.RemoveOptions{}) //nolint:errcheck // the next build takes the tag over
	}
	if err := i.name(ctx, engine, source, result); err != nil {
		return nil, err
	}
	i.mutex.Lock()
	defer i.mutex.Unlock()
	i.latest = result
	return result, nil
}

// syncedUpTo returns the latest result if its containers are being kept at a snapshot, or else nil.
func (i *Image) syncedUpTo(now *Snapshot) *Result {
	i.mutex.Lock()
	defer i.mutex.Unlock()
	if i.synced == nil || i.synced.Digest != now.Digest {
		return nil
	}
	return i.latest
}

func (i *Image) begin(now *Snapshot) {
	i.mutex.Lock()
	defer i.mutex.Unlock()
	i.tried = now
	i.latest = nil
	i.synced = nil
}

// describe returns a result without its image. A newer base image in Docker is a reason to build, too.
// builtBases maps the name of a base to the image that it is going to stand for.
func (i *Image) describe(ctx context.Context, engine client.APIClient, snapshot *Snapshot, builtBases map[string]string) *Result {
	result := &Result{Snapshot: snapshot}
	for _, base := range i.Spec.bases(snapshot.dockerfile) {
		details, _, _ := engine.ImageInspectWithRaw(ctx, cmp.Or(builtBases[base], base)) // BuildKit keeps what it pulls to itself
		result.bases += details.ID + "\n"
	}
	result.inputs = i.ref("inputs-" + short(16, snapshot.Digest, result.bases, i.options(), os.Getenv("DOCKER_DEFAULT_PLATFORM")))
	return result
}

func (i *Image) runDocker(ctx context.Context, engine client.APIClient, before *Snapshot, ref string) (*Result, error) {
	began, subject := time.Now(), "building "+i.Image
	i.log.Info(subject)
	i.learnSecrets(redact.From(ctx))
	args := append([]string{"build", "--force-rm", "--file=" + i.DockerfilePath, "--tag=" + ref}, i.options()...)
	if err := i.log.docker(ctx, subject, i.Folder, append(args, ".")...); err != nil {
		return nil, err
	}
	i.log.Info(fmt.Sprintf("built %s in %.1fs", i.Image, time.Since(began).Seconds()))
	if after, err := i.Scan(); err != nil || after.WasSavedSince(before) {
		return &Result{}, nil // nothing says which of the two Docker has seen
	}
	return i.describe(ctx, engine, before, nil), nil // the build may have pulled a base
}

// unbuiltTag stands for the tag of a build that hasn't been run.
const unbuiltTag = "to-be-built"

func (i *Image) unbuilt() *Result { return &Result{Ref: i.Image + ":" + unbuiltTag, Tag: unbuiltTag} }

// lookUp is build without docker build, and changes nothing.
func (i *Image) lookUp(ctx context.Context, builtBases map[string]string) (*Result, error) {
	engine, err := dockerapi.Engine(ctx)
	if err != nil {
		return nil, fmt.Errorf("can't tell whether the image %s has to be built: %w", i.Image, err)
	}
	now, err := i.Scan()
	if err != nil {
		return nil, fmt.Errorf("the build of %s: %w", i.Image, err)
	}
	result := i.describe(ctx, engine, now, builtBases)
	if !has(ctx, engine, result.inputs) {
		return i.unbuilt(), nil
	}
	return result, i.identify(ctx, engine, result.inputs, result)
}

// identify gives a result the reference that stands for an image's content.
func (i *Image) identify(ctx context.Context, engine client.APIClient, source string, result *Result) error {
	details, _, err := engine.ImageInspectWithRaw(ctx, source)
	if client.IsErrNotFound(err) {
		return errors.New("docker build has left no image in Docker. Use a builder that loads what it builds, such as the default one")
	} else if err != nil {
		return err
	}
	// Its ID would also change with the time of a build that has made the same files.
	config := *details.Config
	config.Image, config.Hostname = "", ""
	encoded, _ := json.Marshal(config) // it was decoded from JSON
	salt, _ := os.ReadFile(i.file("salt"))
	result.Ref = i.ref(short(12, details.RootFS.Layers, encoded, details.Architecture, salt))
	result.Tag = imagename.Tag(result.Ref)
	return nil
}

// name gives an image its tags.
func (i *Image) name(ctx context.Context, engine client.APIClient, source string, result *Result) error {
	if err := i.identify(ctx, engine, source, result); err != nil {
		return err
	}
	for _, ref := range []string{result.Ref, result.inputs} {
		if ref == "" || ref == source {
			continue
		}
		if err := engine.ImageTag(ctx, source, ref); err != nil {
			return err
		}
	}
	return home.WriteFile(i.file("latest"), []byte(result.Tag), 0o600)
}

func has(ctx context.Context, engine client.APIClient, ref string) bool {
	_, _, err := engine.ImageInspectWithRaw(ctx, ref)
	return err == nil
}

// file returns the path of something that all runs on this machine know of the build.
func (i *Image) file(name string) string {
	return home.Path("builds", i.Environment.id(), i.id()+"."+name)
}

// RetireTag makes sure that no later build gets the present tag, even of the same files. It must be called before a
// container's files are changed, so that the next run replaces that container.
func (i *Image) RetireTag() error { return home.WriteFile(i.file("salt"), []byte(rand.Text()), 0o600) }
