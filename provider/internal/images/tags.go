package images

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/getdeck/deck/internal/imagename"
)

// PinTags makes each tag stand for a digest in every node. A pod that is given only the tag then runs that.
func (l Loader) PinTags(ctx context.Context, digests map[string]string) error {
	ctx, cancel := context.WithTimeout(ctx, transferTimeout)
	defer cancel()
	nodes, platform, err := l.Nodes(ctx)
	if err != nil {
		return err
	}
	lacking := map[string][]Node{}
	for _, n := range nodes {
		images, err := n.Images(ctx)
		if err != nil {
			return fmt.Errorf("%s: %w", n.Name(), err)
		}
		for name, digest := range digests {
			if images[name] != digest {
				lacking[name] = append(lacking[name], n)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(lacking)) {
		err := l.pinTag(ctx, lacking[name], platform, name, imagename.At(name, digests[name]))
		if ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			l.spec.Warn(fmt.Sprintf("the pin of %s doesn't hold, since the nodes can't pull its digest: %s. If that is gone, run deck lock --update.", imagename.Short(name), rootCause(err)))
		}
	}
	return nil
}

// pinTag has the first node pull the image, and the others too only if that can't pass it on.
func (l Loader) pinTag(ctx context.Context, nodes []Node, platform oci.Platform, name, pinned string) error {
	began := time.Now()
	l.spec.Progress(fmt.Sprintf("getting %s into the nodes, as it is pinned", imagename.Short(name)))
	for i, n := range nodes {
		images, err := n.Images(ctx)
		if err != nil {
			return err
		}
		isThere := images[pinned] != ""
		if !isThere && i > 0 {
			isThere = nodes[0].CopyTo(ctx, n, pinned, platform) == nil
		}
		if !isThere {
			err = n.Pull(ctx, pinned, nil)
		}
		if err == nil {
			_, err = n.ctr(ctx, nil, "images", "tag", "--force", pinned, name)
		}
		if err != nil {
			return err
		}
	}
	l.spec.Progress(fmt.Sprintf("got %s in %.1fs", imagename.Short(name), time.Since(began).Seconds()))
	return nil
}

// rootCause returns the last link of crictl's chain of messages.
func rootCause(err error) string {
	text := strings.TrimSuffix(err.Error(), `"`)
	return strings.TrimSpace(text[strings.LastIndex(text, ": ")+1:])
}
