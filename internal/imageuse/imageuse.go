// Package imageuse says where a deck names an image, and what it runs in place of a tag. The installer finds the
// uses, and locks, bundles and the prefetch go by them.
package imageuse

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/getdeck/deck/internal/imagename"
)

// Use is one place where a deck names an image.
type Use struct {
	// Ref is a valid reference, as it is written.
	Ref string
	// Source and Object are empty for an entry of the deck's images.
	Source, Object string
	Place          Place
	// Later says that an install doesn't run it, as for a CronJob or a delete hook.
	Later bool
	// Pod is that of a workload, and nil for any other use. OnEveryNode says that it is a DaemonSet's.
	Pod         *corev1.PodSpec
	OnEveryNode bool
	// HasPullSecret says that its pod may pull with credentials that the node lacks.
	HasPullSecret bool
	// NeverPulled says that its pull policy is Never.
	NeverPulled bool
}

// Name returns the image's full name, which is the same for all of its spellings.
func (u Use) Name() string { return imagename.Full(u.Ref) }

// Place is how an image is named.
type Place int

// The places.
const (
	// InWorkload is a container or an image volume of a workload or a hook.
	InWorkload Place = iota
	// InField is one field of a custom object. Only the field's name suggests that it holds an image.
	InField
	// InParts is a custom object that has a name and a tag in fields of their own, or a mere word such as ubuntu.
	InParts
	// Listed is an entry of the deck's images.
	Listed
	// Learnt is a pod that an operator has made.
	Learnt
)

// IsGuess reports whether what stands there may be no container image at all.
func (p Place) IsGuess() bool { return p == InField || p == InParts }

// TakesDigest reports whether deck can write a digest there. Elsewhere, a pin holds only through the tag in the nodes.
func (p Place) TakesDigest() bool { return p == InWorkload || p == InField }
