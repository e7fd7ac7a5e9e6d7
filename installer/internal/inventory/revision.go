package inventory

import (
	"context"
	"crypto/sha256"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
)

// revision is what a run knows of an inventory's first Secret. It makes each write conditional on that.
type revision struct {
	// version is empty if there is no Secret.
	version string
	// digests are of the content that was last read or stored, and of any sent since with no answer.
	digests []digest
}

type digest [sha256.Size]byte

func digestOf(head *corev1.Secret) digest {
	return sha256.Sum256(slices.Concat(head.Data["data"], head.Data["parts"]))
}

var errOvertaken = lostBecause("something else has changed or deleted the deck's inventory")

func (r *revision) replace(ctx context.Context, secrets coreclient.SecretInterface, head *corev1.Secret) error {
	sent := digestOf(head)
	r.digests = append(r.digests, sent)
	err := r.conditionally(ctx, secrets, head.Name, func() (err error) {
		var stored *corev1.Secret
		head.ResourceVersion = r.version
		if r.version == "" {
			stored, err = secrets.Create(ctx, head, metav1.CreateOptions{})
		} else {
			stored, err = secrets.Update(ctx, head, metav1.UpdateOptions{})
		}
		if err == nil {
			*r = revision{stored.ResourceVersion, []digest{sent}}
		}
		return err
	})
	if apierrors.IsNotFound(err) && r.version != "" {
		return errOvertaken
	}
	return err
}

func (r *revision) delete(ctx context.Context, secrets coreclient.SecretInterface, name string) error {
	if r.version == "" {
		return nil
	}
	err := r.conditionally(ctx, secrets, name, func() error {
		return secrets.Delete(ctx, name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{ResourceVersion: &r.version}})
	})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// conditionally repeats a write that conflicts only with this run's own, or with a change of the Secret's metadata.
func (r *revision) conditionally(ctx context.Context, secrets coreclient.SecretInterface, name string, write func() error) error {
	err := write()
	if !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) {
		return err
	}
	stored, err := secrets.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	// Without its label it is no inventory, and no run has read it.
	if stored.Labels[Label] == name && !slices.Contains(r.digests, digestOf(stored)) {
		return errOvertaken
	}
	r.version = stored.ResourceVersion
	return write()
}
