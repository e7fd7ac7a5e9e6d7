package sources

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/internal/home"
	"github.com/getdeck/deck/sources/internal/location"
)

// ErrNoContext says that a project is a bundle, which holds no build's context.
var ErrNoContext = errors.New("a bundle holds no build's context")

// LocateBuild returns the absolute paths of a build's context and Dockerfile. They last until the project is closed.
func (p *Project) LocateBuild(ctx context.Context, build deckfile.Build) (folder, dockerfile string, err error) {
	if p.bundle != nil {
		return "", "", ErrNoContext
	}
	folder, dockerfile, err = locateBuild(ctx, p.resolverAt(build.Pos), build)
	if err != nil {
		return "", "", fmt.Errorf("%s: the build of %s: %w", build.Pos, build.Image, err)
	}
	return folder, dockerfile, nil
}

func locateBuild(ctx context.Context, r *location.Resolver, build deckfile.Build) (folder, dockerfile string, err error) {
	at, err := r.Base.Join(build.Context)
	if err == nil {
		err = r.Enter(ctx, at)
	}
	switch {
	case err != nil:
		return "", "", err
	case at.URL != nil:
		return "", "", errors.New("its context can't be fetched from beside a URL. Give deck the git repository instead")
	case !at.IsDir():
		r.Note(at)
		return "", "", fmt.Errorf("its context %s isn't a folder. The path counts from the Deckfile", at)
	}
	if at.Repository != "" {
		// Walking the folders of a checkout fetches the submodules among them.
		if _, err := r.Walk(ctx, at, isPlainFolder); err != nil {
			return "", "", err
		}
	}
	file, err := at.Join(build.Dockerfile)
	if err != nil {
		return "", "", err
	}
	if file.URL != nil {
		return "", "", errors.New("its dockerfile must be a file, and not a URL")
	}
	if _, err := r.Read(ctx, file); err != nil {
		return "", "", fmt.Errorf("%w. The path of dockerfile counts from the context", err)
	}
	return location.RealPath(at.Path), location.RealPath(file.Path), nil
}

func isPlainFolder(name string, info os.FileInfo) bool {
	return info.IsDir() && path.Base(name) != ".git"
}

// dockerfileOf returns the path of a build's Dockerfile as seen from the Deckfile.
func dockerfileOf(build deckfile.Build) string {
	if filepath.IsAbs(home.Expand(build.Dockerfile)) {
		return build.Dockerfile
	}
	return filepath.Join(build.Context, build.Dockerfile)
}

// describeBuild completes "asks to".
func describeBuild(build deckfile.Build) string {
	request := fmt.Sprintf("build the image %s from %s with your Docker", build.Image, build.Context)
	if len(build.Secrets) > 0 {
		request += ", and give that build your secrets " + strings.Join(build.Secrets, " and ")
	}
	return request
}
