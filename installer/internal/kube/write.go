package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"github.com/getdeck/deck/installer/internal/object"
)

// The names under which deck's writes own their fields. A release's are Helm's, so that helm upgrade can take over.
const (
	DeckManager = "deck"
	HelmManager = "helm"
)

// Write is one object to send.
type Write struct {
	Object  *object.Object
	Manager string
	DryRun  bool
}

func (c *Client) send(ctx context.Context, w Write, request *rest.Request, body []byte) (*Meta, error) {
	request = request.Param("fieldManager", w.Manager).SetHeader("Accept", acceptMeta).Timeout(requestTimeout).Body(body)
	if w.DryRun {
		request.Param("dryRun", metav1.DryRunAll)
	}
	return decode[Meta](send(ctx, request))
}

func (c *Client) prepare(w Write) (Resource, []byte, error) {
	r, served := c.Exact(w.Object.GroupVersionKind())
	if !served {
		return r, nil, NotServedError{w.Object.GroupVersionKind().GroupKind()}
	}
	body, err := json.Marshal(w.Object.Object)
	return r, body, err
}

// Apply writes an object by server-side apply, or by Merge where the server can't take it that way.
func (c *Client) Apply(ctx context.Context, w Write) (*Meta, error) {
	r, body, err := c.prepare(w)
	if err != nil {
		return nil, err
	}
	request := r.at(c.direct.Patch(types.ApplyPatchType), w.Object.GetNamespace(), w.Object.GetName()).Param("force", "true")
	meta, err := c.send(ctx, w, request, body)
	if err != nil && (strings.Contains(err.Error(), "duplicate entries for key") || apierrors.IsUnsupportedMediaType(err) || !r.Can("patch")) {
		return c.Merge(ctx, w, nil, true)
	}
	return meta, err
}

// Create makes an object that doesn't exist.
func (c *Client) Create(ctx context.Context, w Write) (*Meta, error) {
	r, body, err := c.prepare(w)
	if err != nil {
		return nil, err
	}
	return c.send(ctx, w, r.at(c.direct.Post(), w.Object.GetNamespace()).SetHeader("Content-Type", "application/json"), body)
}

// Merge writes an object as Helm does: it makes it, or patches the live one so that what previous had and this
// one lacks is removed. Expecting it to exist, or not to, only saves a request.
func (c *Client) Merge(ctx context.Context, w Write, previous *object.Object, expected bool) (*Meta, error) {
	r, body, err := c.prepare(w)
	if err != nil {
		return nil, err
	}
	if !expected {
		// A Service that exists is refused for its node port, before its name is looked at.
		if meta, err := c.Create(ctx, w); !apierrors.IsAlreadyExists(err) && !apierrors.IsInvalid(err) {
			return meta, err
		}
	}
	namespace, name := w.Object.GetNamespace(), w.Object.GetName()
	live, err := send(ctx, r.at(c.direct.Get(), namespace, name).Timeout(requestTimeout))
	if apierrors.IsNotFound(err) {
		return c.Create(ctx, w)
	} else if err != nil {
		return nil, err
	}
	kind, patch, err := threeWay(r, previous, body, live)
	if err != nil {
		return nil, apierrors.NewBadRequest("the change can't be expressed as a patch: " + err.Error())
	}
	if string(patch) == "{}" {
		return decode[Meta](live, nil)
	}
	return c.send(ctx, w, r.at(c.direct.Patch(kind), namespace, name), patch)
}

func threeWay(r Resource, previous *object.Object, target, live []byte) (types.PatchType, []byte, error) {
	original := []byte("{}")
	if previous != nil && previous.GroupVersionKind() == r.GroupVersionKind {
		original, _ = json.Marshal(previous.Object) // it was decoded from JSON
	}
	if typed, err := scheme.Scheme.New(r.GroupVersionKind); err == nil {
		lookup, err := strategicpatch.NewPatchMetaFromStruct(typed)
		if err != nil {
			return "", nil, err
		}
		// Duplicate list keys can defeat a strategic patch too, and then whole lists are replaced.
		if patch, err := strategicpatch.CreateThreeWayMergePatch(original, target, live, lookup, true); err == nil {
			return types.StrategicMergePatchType, patch, nil
		}
	}
	patch, err := jsonmergepatch.CreateThreeWayJSONMergePatch(original, target, live)
	return types.MergePatchType, patch, err
}

// Delete asks for an object to be deleted, and leaves its dependents to the garbage collector. If uid is set,
// a later object of the same name is left alone. An object that is already gone is no error.
func (c *Client) Delete(ctx context.Context, key object.Key, uid types.UID) error {
	r, err := c.Require(key.GroupKind)
	if err != nil {
		return nil //nolint:nilerr // no object of a kind that isn't served exists
	}
	options := metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}
	if uid != "" {
		options.Preconditions = &metav1.Preconditions{UID: &uid}
	}
	body, _ := json.Marshal(options)
	_, err = send(ctx, r.at(c.patient.Delete(), key.Namespace, key.Name).SetHeader("Content-Type", "application/json").Body(body))
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return nil
	}
	return err
}

// DeleteAndWait deletes an object and returns once it is gone.
func (c *Client) DeleteAndWait(ctx context.Context, key object.Key) error {
	key = c.Resolve(key)
	live, err := c.Get(ctx, key)
	if _, unserved := errors.AsType[NotServedError](err); unserved || apierrors.IsNotFound(err) {
		return nil
	} else if err == nil {
		err = c.Delete(ctx, key, live.GetUID())
	}
	if err == nil {
		err = c.Await(ctx, func(w *Watches) bool {
			seen := w.Get(Query{Kind: key.GroupKind, Namespace: key.Namespace, Name: key.Name}, key.Name)
			return !seen.Loading && (seen.Object == nil || seen.Gone || seen.Object.GetUID() != live.GetUID())
		})
	}
	if err != nil {
		return fmt.Errorf("can't delete %s: %w", key, err)
	}
	return nil
}
