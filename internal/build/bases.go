package build

import (
	"cmp"
	"context"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/getdeck/deck/internal/dockerapi"
	"github.com/getdeck/deck/internal/home"
	"github.com/getdeck/deck/internal/imagename"
)

var (
	baseImage  = regexp.MustCompile(`(?im)^\s*FROM\s+(?:--\S+\s+)*(\S+)|^\s*COPY\s+(?:--\S+\s+)*?--from=(\S+)|--mount=\S*?\bfrom=([^,\s]+)`)
	stageName  = regexp.MustCompile(`(?im)^\s*FROM\s.*\sAS\s+(\S+)`)
	argDefault = regexp.MustCompile(`(?im)^\s*ARG\s+(\w+)=["']?([^\s"']*)`)
)

// bases returns the images that a Dockerfile starts from or copies from, as far as a glance at it shows.
func (s Spec) bases(dockerfile []byte) (refs []string) {
	args := map[string]string{}
	for _, m := range argDefault.FindAllStringSubmatch(string(dockerfile), -1) {
		args[m[1]] = m[2]
	}
	maps.Copy(args, s.Args)
	for _, m := range baseImage.FindAllStringSubmatchIndex(string(dockerfile), -1) {
		written := string(baseImage.Expand(nil, []byte("$1$2$3"), dockerfile, m))
		ref := os.Expand(written, func(expression string) string {
			name, fallback, _ := strings.Cut(expression, ":-")
			return cmp.Or(args[name], fallback)
		})
		isStage := func(stage []string) bool { return strings.EqualFold(stage[1], ref) }
		earlierStages := stageName.FindAllStringSubmatch(string(dockerfile[:m[0]]), -1)
		if imagename.Of(ref) != "" && ref != "scratch" && !slices.ContainsFunc(earlierStages, isStage) && !slices.Contains(refs, ref) {
			refs = append(refs, ref)
		}
	}
	return refs
}

// imageList is a deck's builds, of which some may start from others.
type imageList []*Image

func (l imageList) find(name string) *Image {
	if at := slices.IndexFunc(l, func(i *Image) bool { return i.Image == name }); at >= 0 {
		return l[at]
	}
	return nil
}

// basesOf returns the other builds that an image's Dockerfile starts from, by the references that it uses.
func (l imageList) basesOf(i *Image) map[string]*Image {
	dockerfile, _ := os.ReadFile(i.DockerfilePath) // its build reports a failure
	bases := map[string]*Image{}
	for _, ref := range i.bases(dockerfile) {
		// A build called nginx may well start from the public one.
		if base := l.find(imagename.Of(ref)); base != nil && base != i && !strings.Contains(ref, "@") {
			bases[ref] = base
		}
	}
	return bases
}

// cycle returns a chain of builds that leads from an image to one that came before, or nil.
func (l imageList) cycle(i *Image, before []string) []string {
	chain := append(slices.Clone(before), i.Image)
	if slices.Contains(before, i.Image) {
		return chain
	}
	for _, base := range l.basesOf(i) {
		if found := l.cycle(base, chain); found != nil {
			return found
		}
	}
	return nil
}

// IsBase reports whether another build starts from an image.
func (b *Builder) IsBase(image *Image) bool {
	all := imageList(b.Images())
	return slices.ContainsFunc(all, func(other *Image) bool {
		return slices.Contains(slices.Collect(maps.Values(all.basesOf(other))), image)
	})
}

// holdName gives a built image the name under which another's Dockerfile looks for it in Docker. Until release is
// called, no other run moves that name, as one of another instance would.
func holdName(ctx context.Context, base *Result, ref string) (release func(), err error) {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	engine, err := dockerapi.Engine(ctx)
	if err != nil {
		return nil, err
	}
	wanted, _, err := engine.ImageInspectWithRaw(ctx, base.Ref)
	lock := "base-" + short(12, imagename.Full(ref))
	for err == nil {
		release, err = home.LockShared(ctx, lock)
		if err != nil {
			return nil, err
		}
		if named, _, _ := engine.ImageInspectWithRaw(ctx, ref); named.ID == wanted.ID {
			return release, nil
		}
		release()
		release, err = home.Lock(ctx, lock, nil)
		if err != nil {
			return nil, err
		}
		err = engine.ImageTag(ctx, wanted.ID, ref)
		release()
	}
	return nil, err
}
