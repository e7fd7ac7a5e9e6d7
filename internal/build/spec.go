// Package build turns a Deckfile's builds into images with the user's docker build. It builds only what has changed,
// and gives each image a tag that stands for its content, so that an unchanged one restarts nothing.
package build

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/internal/imagename"
)

// Spec is a build with its place on disk.
type Spec struct {
	deckfile.Build
	// Folder and DockerfilePath are absolute.
	Folder, DockerfilePath string
	// Environment and Deck say whose it is. Two decks may build the same name, and neither removes the other's images.
	Environment Environment
	Deck        string
	// Platform is empty for Docker's own.
	Platform string
}

// Environment is a cluster, or an instance in one.
type Environment struct{ Context, Instance string }

// id begins each tag that deck gives an image for the environment.
func (e Environment) id() string { return imagename.BuildPrefix + short(5, e.Context, e.Instance) }

// short returns the start of the digest of some values.
func short(length int, values ...any) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", values)))[:length]
}

// id begins each tag that deck gives an image of this build.
func (s Spec) id() string { return s.Environment.id() + short(5, s.Deck, s.Image) }

func (s Spec) ref(suffix string) string { return s.Image + ":" + s.id() + "-" + suffix }

// Made reports whether a reference, in any repository, is that of an image of this build.
func (s Spec) Made(ref string) bool { return strings.HasPrefix(imagename.Tag(ref), s.id()+"-") }

// options returns the flags of docker build that bear on its result.
func (s Spec) options() (flags []string) {
	if s.Target != "" {
		flags = append(flags, "--target="+s.Target)
	}
	if s.Platform != "" {
		flags = append(flags, "--platform="+s.Platform)
	}
	for _, name := range slices.Sorted(maps.Keys(s.Args)) {
		flags = append(flags, "--build-arg="+name+"="+s.Args[name])
	}
	for _, secret := range s.Secrets {
		flags = append(flags, "--secret="+secret)
	}
	return flags
}
