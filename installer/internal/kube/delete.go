package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"

	"github.com/getdeck/deck/installer/internal/object"
)

// Delete asks for an object to be deleted, and leaves its dependents to the garbage collector. If uid is set,
// a later object of the same name is left alone. An object that is already gone is no error.
func (c *Client) Delete(ctx context.Context, key object.Key, uid types.UID) error {
	return c.delete(ctx, key, uid, metav1.DeletePropagationBackground)
}

// Orphan is Delete, but the object's dependents stay.
func (c *Client) Orphan(ctx context.Context, key object.Key, uid types.UID) error {
	return c.delete(ctx, key, uid, metav1.DeletePropagationOrphan)
}

func (c *Client) delete(ctx context.Context, key object.Key, uid types.UID, propagation metav1.DeletionPropagation) error {
	versions := c.Kinds().Versions(key.GroupKind)
	if len(versions) == 0 {
		return nil // no object of a kind that isn't served exists
	}
	if c.IsDryRun() {
		c.dry.delete(key)
		return nil
	}
	options := metav1.DeleteOptions{PropagationPolicy: &propagation}
	if uid != "" {
		options.Preconditions = &metav1.Preconditions{UID: &uid}
	}
	err := c.retrying.objectsOf(versions[0], key.Namespace).Delete(ctx, key.Name, options)
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return nil
	}
	return err
}

// AwaitGone returns once an object that is being deleted has gone.
func (c *Client) AwaitGone(ctx context.Context, live *object.Object) error {
	if c.IsDryRun() {
		return nil
	}
	key := object.KeyOf(live)
	err := c.Await(ctx, func(view *View) bool {
		seen := view.Get(Only(key), key.Name)
		return !seen.Loading && (!seen.Exists() || seen.Object.GetUID() != live.GetUID())
	})
	if err != nil {
		return fmt.Errorf("can't delete %s: %w", key, err)
	}
	return nil
}

// RemoveOwners takes an object's references to some owners off it, and reports whether it had any.
func (c *Client) RemoveOwners(ctx context.Context, key object.Key, owners []metav1.Object) (had bool, err error) {
	r, err := c.Kinds().Require(key.GroupKind)
	if err != nil || c.IsDryRun() {
		return false, err
	}
	objects := c.retrying.metadataOf(r, key.Namespace)
	isListed := func(reference metav1.OwnerReference) bool {
		return slices.ContainsFunc(owners, func(owner metav1.Object) bool { return owner.GetUID() == reference.UID })
	}
	err = retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		live, err := objects.Get(ctx, key.Name, metav1.GetOptions{})
		if err != nil || !slices.ContainsFunc(live.OwnerReferences, isListed) {
			return err
		}
		had = true
		rest, _ := json.Marshal(slices.DeleteFunc(live.OwnerReferences, isListed)) // they were decoded from JSON
		patch := fmt.Appendf(nil, `{"metadata": {"resourceVersion": %q, "ownerReferences": %s}}`, live.ResourceVersion, rest)
		_, err = objects.Patch(ctx, key.Name, types.MergePatchType, patch, metav1.PatchOptions{})
		return err
	})
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	return had, err
}
