package imageuse

import "github.com/getdeck/deck/internal/imagename"

// Pins maps the full names of images to what runs for them.
type Pins map[string]Pin

// Pin is the content that a tag stands for. Inventories store it.
type Pin struct {
	Digest string `json:"digest"`
	// Carried says that a bundle has put it into the nodes, so that no registry is to be asked for it.
	Carried bool `json:"carried,omitempty"`
	// PushedAs is set for an image of the user's Docker that a registry has under this reference. Digest is then its ID.
	PushedAs string `json:"pushedAs,omitempty"`
}

// Ref returns what to write in place of a reference, which is that reference if it isn't pinned.
//
// The tag stays, for people and for operators that read a version from it. Only latest makes Kubernetes ask the
// registry at each start, so a carried image loses that tag, and any other gets it if it was implied.
func (p Pins) Ref(written string) string {
	pin, isPinned := p[imagename.Full(written)]
	if !isPinned {
		return written
	}
	if pin.PushedAs != "" {
		return pin.PushedAs
	}
	tag := imagename.Tag(written)
	if tag == "" || tag == "latest" {
		tag = "latest"
		if pin.Carried {
			return imagename.At(written, pin.Digest)
		}
	}
	return imagename.Bare(written) + ":" + tag + "@" + pin.Digest
}

// Carries reports whether a bundle has put the image into the nodes.
func (p Pins) Carries(written string) bool { return p[imagename.Full(written)].Carried }

// Locked is a pin as deck.lock stores it.
type Locked struct {
	// Image is a full name with a tag.
	Image  string `yaml:"image"`
	Digest string `yaml:"digest"`
	// SeenIn names the decks whose clusters ran it, if no Deckfile or source names it.
	SeenIn []string `yaml:"seenIn,omitempty,flow"`
	// Inherited says that it comes from the lock of an included deck.
	Inherited bool `yaml:"inherited,omitempty"`
}

// IsOwn reports whether deck lock --images has pinned it for this very Deckfile.
func (l Locked) IsOwn() bool { return !l.Inherited }
