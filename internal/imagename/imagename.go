// Package imagename compares the names of container images, which have several spellings.
package imagename

import (
	"cmp"
	_ "crypto/sha256" // a digest parses only if its algorithm is linked in
	"strings"

	"github.com/distribution/reference"
)

// Of returns the shortest spelling of a reference's name, without its tag or digest: docker.io/library/shop:1 gives shop.
// It returns "" for text that is no reference.
func Of(ref string) string {
	named, err := reference.ParseNormalizedNamed(ref)
	if err != nil {
		return ""
	}
	return reference.FamiliarName(named)
}

// Full returns a reference as a node knows it: shop gives docker.io/library/shop:latest. It returns "" for text that is none.
func Full(ref string) string {
	named, err := reference.ParseDockerRef(ref)
	if err != nil {
		return ""
	}
	return named.String()
}

// Tag returns a reference's tag, or "".
func Tag(ref string) string {
	parsed, _ := reference.Parse(ref)
	if tagged, ok := parsed.(reference.Tagged); ok {
		return tagged.Tag()
	}
	return ""
}

// Digest returns a reference's digest, or "".
func Digest(ref string) string {
	parsed, _ := reference.Parse(ref)
	if digested, ok := parsed.(reference.Digested); ok {
		return digested.Digest().String()
	}
	return ""
}

// Bare returns a reference as it is spelt, without its tag and digest.
func Bare(ref string) string {
	name, _, _ := strings.Cut(ref, "@")
	if tag := Tag(name); tag != "" {
		return strings.TrimSuffix(name, ":"+tag)
	}
	return name
}

// At returns a reference with a digest in place of its tag or its own digest.
func At(ref, digest string) string { return Bare(ref) + "@" + digest }

// Short returns the shortest spelling of a reference, with only the start of a digest, for messages.
func Short(ref string) string {
	short := Of(ref)
	if tag := Tag(ref); tag != "" {
		return short + ":" + tag
	}
	if digest := Digest(ref); digest != "" {
		return short + "@" + digest[:len("sha256:")+12]
	}
	return cmp.Or(short, ref)
}

// Path returns a name without its registry: ghcr.io/acme/shop gives acme/shop, and shop stays as it is.
func Path(name string) string {
	named, err := reference.ParseNormalizedNamed(name)
	if err != nil || reference.Domain(named) == "docker.io" {
		return Of(name)
	}
	return reference.Path(named)
}

// IsPrefix reports whether text can stand before the name of an image, as registry.example.com/team can.
func IsPrefix(text string) bool {
	named, err := reference.ParseNormalizedNamed(text + "/image")
	// Without a host, it would mean Docker Hub, to which nobody should push by mistake.
	return err == nil && strings.HasPrefix(text+"/", reference.Domain(named)+"/")
}

// BuildPrefix begins the tag of each image that deck builds.
const BuildPrefix = "deck-"

// IsBuild reports whether a reference is that of an image that deck has built.
func IsBuild(ref string) bool { return strings.HasPrefix(Tag(ref), BuildPrefix) }
