package installer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/distribution/reference"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/installer/internal/plan"
)

// imagesAnnotation holds the IDs of a pod's locally built images, so that a new build changes the template.
const imagesAnnotation = "deck.getdeck.dev/images"

// task is one write. It holds all that a worker needs, and nothing that the scheduler changes.
type task struct {
	node     *plan.Node
	chart    chart
	previous *object.Object
	dryRun   bool
}

// outcome is what became of a task.
type outcome struct {
	err             error
	resourceVersion string
	// changed says that the server's state changed.
	changed bool
	// finished says that the object is a Job that has run and been cleaned up.
	finished bool
}

func (s *connection) write(ctx context.Context, t task) outcome {
	n := t.node
	if n.Phase == plan.Ensure {
		meta, err := s.ensureNamespace(ctx, n.Object)
		if meta != nil {
			s.ledger.wrote(n.Key, "", meta)
		}
		return outcome{err: err, changed: meta != nil}
	}
	key, o := s.client.Resolve(n.Key), s.prepare(n.Object, t)
	live, err := s.snapshot.Lookup(ctx, key)
	if err != nil && !errors.Is(err, kube.ErrUnknown) {
		return outcome{err: err}
	}
	write := kube.Write{Object: o, Manager: kube.DeckManager, DryRun: t.dryRun}
	if t.dryRun {
		_, err := s.client.Apply(ctx, write)
		return outcome{err: err}
	}

	hash, entry := object.Hash(o), s.ledger.get(n.Key)
	if entry.Hash == hash && entry.ResourceVersion != "" && !n.Shared && !n.Phase.IsHook() && err == nil {
		if live == nil && hasTTL(o) {
			return outcome{finished: true}
		}
		if live != nil && live.ResourceVersion == entry.ResourceVersion && !object.RunsToCompletion(key.GroupKind) {
			return outcome{resourceVersion: live.ResourceVersion}
		}
	}
	send := func() (*kube.Meta, error) {
		if n.Phase == plan.Plain {
			return s.client.Apply(ctx, write)
		}
		write.Manager = kube.HelmManager
		return s.client.Merge(ctx, write, t.previous, live != nil)
	}
	if object.RunsToCompletion(key.GroupKind) && live != nil {
		if err := s.clearStale(ctx, key, o, n.Phase.IsHook()); err != nil {
			return outcome{err: err}
		}
	}
	meta, err := send()
	if len(kube.ImmutableFields(err)) > 0 && key.GroupKind == object.Job && !entry.Found {
		if err = s.client.DeleteAndWait(ctx, key); err == nil {
			s.Info(fmt.Sprintf("%s has changed, so it runs again", key))
			meta, err = send()
		}
	}
	if err == nil && meta.DeletionTimestamp != nil {
		err = kube.BeingDeleted(key)
	}
	if err != nil {
		return outcome{err: err}
	}
	s.ledger.wrote(n.Key, hash, meta)
	return outcome{resourceVersion: meta.ResourceVersion, changed: live == nil || live.ResourceVersion != meta.ResourceVersion}
}

func hasTTL(o *object.Object) bool {
	return object.KeyOf(o).GroupKind == object.Job && object.Map(o.Object, "spec")["ttlSecondsAfterFinished"] != nil
}

// clearStale deletes a Job or Pod that has to run again: a hook's, one that failed, or one with an older image.
func (s *connection) clearStale(ctx context.Context, key object.Key, wanted *object.Object, hook bool) error {
	live, err := s.client.Get(ctx, key)
	if apierrors.IsNotFound(err) || err == nil && s.ledger.get(key).Found {
		return nil
	} else if err != nil {
		return err
	}
	if hook || object.StatusOf(live, false).Failed || live.GetAnnotations()[imagesAnnotation] != wanted.GetAnnotations()[imagesAnnotation] {
		return s.client.DeleteAndWait(ctx, key)
	}
	return nil
}

// prepare returns an object as it is sent.
func (s *connection) prepare(o *object.Object, t task) *object.Object {
	if key := object.KeyOf(o); s.client.Resolve(key) != key {
		o = object.WithOwnMetadata(o)
		o.SetNamespace("")
	}
	if t.node.Phase == plan.Main {
		o = t.chart.Mark(o)
	}
	return s.withImageIDs(withoutPlaceholderCA(o))
}

// withoutPlaceholderCA keeps a stand-in for a caBundle from being refused, or from overwriting the real one.
func withoutPlaceholderCA(o *object.Object) *object.Object {
	isPlaceholder := func(client map[string]any) bool {
		_, present := client["caBundle"]
		return present && !object.IsCA(object.Text(client, "caBundle"))
	}
	if !slices.ContainsFunc(object.ClientConfigs(o), isPlaceholder) {
		return o
	}
	o = o.DeepCopy()
	for _, client := range object.ClientConfigs(o) {
		if isPlaceholder(client) {
			delete(client, "caBundle")
		}
	}
	return o
}

func (s *connection) withImageIDs(o *object.Object) *object.Object {
	if len(s.cluster.Images) == 0 || object.TemplateFields(o) == nil {
		return o
	}
	o = o.DeepCopy()
	template, ids := object.TemplateFields(o), map[string]bool{}
	for _, container := range slices.Concat(object.Maps(template, "spec", "initContainers"), object.Maps(template, "spec", "containers")) {
		name, err := reference.ParseDockerRef(object.Text(container, "image"))
		if err != nil || s.cluster.Images[name.String()] == "" {
			continue
		}
		ids[s.cluster.Images[name.String()]] = true
		if container["imagePullPolicy"] != "Never" {
			container["imagePullPolicy"] = "IfNotPresent" // Always, the default for :latest, would go to a registry
		}
	}
	if len(ids) > 0 {
		if object.Map(template, "metadata", "annotations") == nil {
			unstructured.RemoveNestedField(template, "metadata", "annotations")
		}
		// This fails only if metadata is no mapping, which the server will refuse.
		_ = unstructured.SetNestedField(template, strings.Join(slices.Sorted(maps.Keys(ids)), ","), "metadata", "annotations", imagesAnnotation)
	}
	return o
}
