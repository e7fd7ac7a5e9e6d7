package build

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/docker/docker/client"

	"github.com/getdeck/deck/internal/dockerapi"
	"github.com/getdeck/deck/internal/home"
	"github.com/getdeck/deck/internal/imagename"
	"github.com/getdeck/deck/internal/imageuse"
)

// LocalPins returns the reference that each of some images in the user's Docker gets in a registry. Its tag stands
// for the content, so that no two branches overwrite each other's.
func LocalPins(ctx context.Context, refs []string, registry string) (imageuse.Pins, error) {
	engine, err := dockerapi.Engine(ctx)
	if err != nil {
		return nil, fmt.Errorf("cluster.images can't be pushed: %w", err)
	}
	pins := imageuse.Pins{}
	for _, ref := range refs {
		details, _, err := engine.ImageInspectWithRaw(ctx, ref)
		if client.IsErrNotFound(err) {
			return nil, fmt.Errorf("cluster.images names %s, which your Docker doesn't have. Build or pull it first", ref)
		} else if err != nil {
			return nil, err
		}
		tag := "local-" + strings.TrimPrefix(details.ID, "sha256:")[:12]
		pins[imagename.Full(ref)] = imageuse.Pin{Digest: details.ID, PushedAs: registry + "/" + imagename.Path(imagename.Of(ref)) + ":" + tag}
	}
	return pins, nil
}

// PushLocal pushes an image of LocalPins.
func (l Log) PushLocal(ctx context.Context, pin imageuse.Pin) error {
	subject := "pushing " + pin.PushedAs
	// Another preview on this machine may be using the same tag.
	unlock, err := home.Lock(ctx, "push-"+strings.TrimPrefix(pin.Digest, "sha256:"), nil)
	if err != nil {
		return err
	}
	defer unlock()
	l.Info(subject)
	if err := l.docker(ctx, subject, "", "tag", pin.Digest, pin.PushedAs); err != nil {
		return err
	}
	// The tag would keep the image in Docker after its user has built the next.
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
		defer cancel()
		_ = l.docker(ctx, subject, "", "rmi", "--no-prune", pin.PushedAs)
	}()
	return l.docker(ctx, subject, "", "push", pin.PushedAs)
}
