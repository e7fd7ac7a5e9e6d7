package kube

import (
	"context"
	"encoding/json"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"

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
	// Lenient has a create or a patch drop unknown fields without the server's warning.
	Lenient bool
}

func (w Write) validation() string {
	if w.Lenient {
		return metav1.FieldValidationIgnore
	}
	return ""
}

func (c *Client) dryRunOption(w Write) []string {
	if w.DryRun || c.IsDryRun() {
		return []string{metav1.DryRunAll}
	}
	return nil
}

// resourceOf returns the resource in the very version that a write has.
func (c *Client) resourceOf(w Write) (Resource, error) {
	kind := w.Object.GroupVersionKind()
	r, served := c.Kinds().Exact(kind)
	if !served {
		return r, NotServedError{kind.GroupKind()}
	}
	return r, nil
}

// Apply writes an object by server-side apply. NeedsPatch says whether a refusal is only of that method.
func (c *Client) Apply(ctx context.Context, w Write) (*Meta, error) {
	body, err := json.Marshal(w.Object.Object)
	if err != nil {
		return nil, err
	}
	return c.Patch(ctx, w, types.ApplyPatchType, body)
}

// Live reads the object of a write, in the version that the write has.
func (c *Client) Live(ctx context.Context, w Write) (*object.Object, error) {
	r, err := c.resourceOf(w)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return c.direct.objectsOf(r, w.Object.GetNamespace()).Get(ctx, w.Object.GetName(), metav1.GetOptions{})
}

// Merge writes an object as Helm does: it makes it, or patches the live one so that what previous had and this
// one lacks is removed. Expecting it to exist, or not to, only saves a request.
func (c *Client) Merge(ctx context.Context, w Write, previous *object.Object, expected bool) (*Meta, error) {
	r, err := c.resourceOf(w)
	if err != nil {
		return nil, err
	}
	if !expected {
		// A Service that exists is refused for its node port, before its name is looked at.
		if meta, err := c.Create(ctx, w); !apierrors.IsAlreadyExists(err) && !apierrors.IsInvalid(err) {
			return meta, err
		}
	}
	live, err := c.Live(ctx, w)
	if apierrors.IsNotFound(err) {
		return c.Create(ctx, w)
	} else if err != nil {
		return nil, err
	}
	kind, patch, err := threeWay(r, previous, w.Object, live)
	if err != nil {
		return nil, apierrors.NewBadRequest("the change can't be expressed as a patch: " + err.Error())
	}
	if string(patch) == "{}" {
		return MetaOf(live), nil
	}
	return c.Patch(ctx, w, kind, patch)
}

// Create makes an object.
func (c *Client) Create(ctx context.Context, w Write) (*Meta, error) {
	r, err := c.resourceOf(w)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	options := metav1.CreateOptions{FieldManager: w.Manager, DryRun: c.dryRunOption(w), FieldValidation: w.validation()}
	if c.IsDryRun() {
		return c.dry.keep(c.direct.objectsOf(r, w.Object.GetNamespace()).Create(ctx, w.Object, options))
	}
	created, err := c.direct.creator.Resource(r.address()).Namespace(r.scope(w.Object.GetNamespace())).Create(ctx, w.Object, options)
	if err != nil {
		return nil, err
	}
	return MetaOf(created), nil
}

// Patch sends a patch for the object of a write.
func (c *Client) Patch(ctx context.Context, w Write, kind types.PatchType, patch []byte) (*Meta, error) {
	r, err := c.resourceOf(w)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	options := metav1.PatchOptions{FieldManager: w.Manager, DryRun: c.dryRunOption(w), FieldValidation: w.validation()}
	if kind == types.ApplyPatchType {
		options.Force = new(true)
	}
	if c.IsDryRun() {
		return c.dry.keep(c.direct.objectsOf(r, w.Object.GetNamespace()).Patch(ctx, w.Object.GetName(), kind, patch, options))
	}
	meta, err := c.direct.metadataOf(r, w.Object.GetNamespace()).Patch(ctx, w.Object.GetName(), kind, patch, options)
	return meta, withoutEcho(err)
}

// MetaOf returns an object without its content.
func MetaOf(o *object.Object) *Meta { return new(object.As[Meta](o.Object)) }

func threeWay(r Resource, previous, wanted, live *object.Object) (types.PatchType, []byte, error) {
	// All three were decoded from JSON.
	target, _ := json.Marshal(wanted.Object)
	current, _ := json.Marshal(live.Object)
	original := []byte("{}")
	if previous != nil && previous.GroupVersionKind() == r.GroupVersionKind {
		original, _ = json.Marshal(previous.Object)
	}
	if typed, err := scheme.Scheme.New(r.GroupVersionKind); err == nil {
		lookup, err := strategicpatch.NewPatchMetaFromStruct(typed)
		if err != nil {
			return "", nil, err
		}
		// Duplicate list keys can defeat a strategic patch too, and then whole lists are replaced.
		if patch, err := strategicpatch.CreateThreeWayMergePatch(original, target, current, lookup, true); err == nil {
			return types.StrategicMergePatchType, patch, nil
		}
	}
	patch, err := jsonmergepatch.CreateThreeWayJSONMergePatch(original, target, current)
	return types.MergePatchType, patch, err
}
