package testenv

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/util/jsonpath"

	"github.com/getdeck/deck/internal/manifest"
)

// Absent is what Get returns for an object that doesn't exist.
const Absent = "<absent>"

// Kube looks at a cluster with client-go alone, so that it shares no mistake with deck. A ref is type/name, or
// a type for all of its objects.
type Kube struct {
	t         testing.TB
	Namespace string
	client    *dynamic.DynamicClient
	mapper    *restmapper.DeferredDiscoveryRESTMapper
}

// NewKube returns a client for one namespace.
func NewKube(t testing.TB, config *rest.Config, namespace string) *Kube {
	config = rest.CopyConfig(config)
	config.QPS = -1
	config.WarningHandler = rest.NoWarnings{}
	kinds := memory.NewMemCacheClient(discovery.NewDiscoveryClientForConfigOrDie(config))
	return &Kube{t, namespace, dynamic.NewForConfigOrDie(config), restmapper.NewDeferredDiscoveryRESTMapper(kinds)}
}

// In returns the client for another namespace.
func (k Kube) In(namespace string) *Kube {
	k.Namespace = namespace
	return &k
}

func (k *Kube) resource(ref string) (client dynamic.ResourceInterface, name string, err error) {
	kind, name, _ := strings.Cut(ref, "/")
	for range 2 {
		var found schema.GroupVersionKind
		var mapping *meta.RESTMapping
		if found, err = k.mapper.KindFor(schema.ParseGroupResource(kind).WithVersion("")); err == nil {
			mapping, err = k.mapper.RESTMapping(found.GroupKind(), found.Version)
		}
		if err == nil && mapping.Scope == meta.RESTScopeRoot {
			return k.client.Resource(mapping.Resource), name, nil
		} else if err == nil {
			return k.client.Resource(mapping.Resource).Namespace(k.Namespace), name, nil
		}
		k.mapper.Reset()
	}
	return nil, "", err
}

// Get returns what a JSONPath yields.
func (k *Kube) Get(ref, path string) string {
	k.t.Helper()
	client, name, err := k.resource(ref)
	var content interface{ UnstructuredContent() map[string]any }
	if err == nil && name == "" {
		content, err = client.List(context.Background(), metav1.ListOptions{})
	} else if err == nil {
		content, err = client.Get(context.Background(), name, metav1.GetOptions{})
	}
	if apierrors.IsNotFound(err) || meta.IsNoMatchError(err) {
		return Absent
	}
	Must(k.t, err)
	var text strings.Builder
	parsed := jsonpath.New("").AllowMissingKeys(true)
	Must(k.t, parsed.Parse(path))
	Must(k.t, parsed.Execute(&text, content.UnstructuredContent()))
	return text.String()
}

// Has reports whether an object exists.
func (k *Kube) Has(ref string) bool {
	k.t.Helper()
	return k.Get(ref, "{.kind}") != Absent
}

// Await waits until an object exists.
func (k *Kube) Await(ref string) {
	k.t.Helper()
	Eventually(k.t, ref+" exists", func() bool { return k.Has(ref) })
}

// Create makes the objects of a manifest, as someone other than deck.
func (k *Kube) Create(text string) {
	k.t.Helper()
	k.CreateAs("someone", text)
}

// CreateAs is Create under the name of a field manager.
func (k *Kube) CreateAs(manager, text string) {
	k.t.Helper()
	objects, err := manifest.Parse("manifest", []byte(text), nil)
	Must(k.t, err)
	for _, o := range objects {
		kind := strings.ToLower(o.GetKind()) + "." + o.GroupVersionKind().Group
		var client dynamic.ResourceInterface
		Eventually(k.t, kind+" is served", func() bool {
			client, _, err = k.resource(kind)
			return err == nil
		})
		_, err = client.Create(context.Background(), o, metav1.CreateOptions{FieldManager: manager})
		Must(k.t, err)
	}
}

// Patch merges JSON into an object, or into a subresource of it.
func (k *Kube) Patch(ref, patch string, subresource ...string) {
	k.t.Helper()
	k.PatchAs("someone", ref, patch, subresource...)
}

// PatchAs is Patch under the name of a field manager.
func (k *Kube) PatchAs(manager, ref, patch string, subresource ...string) {
	k.t.Helper()
	client, name, err := k.resource(ref)
	Must(k.t, err)
	_, err = client.Patch(context.Background(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{FieldManager: manager}, subresource...)
	Must(k.t, err)
}

// Delete asks for an object to be deleted.
func (k *Kube) Delete(ref string) {
	k.t.Helper()
	client, name, err := k.resource(ref)
	Must(k.t, err)
	Must(k.t, client.Delete(context.Background(), name, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}))
}

// EndPodOf does the kubelet's part for a Job: it ends the Job's pod in the phase given.
func (k *Kube) EndPodOf(job, phase string) {
	k.t.Helper()
	var pod string
	Eventually(k.t, "Job "+job+" has a pod", func() bool {
		uid := k.Get("job/"+job, "{.metadata.uid}")
		pod = k.Get("pods", fmt.Sprintf(`{.items[?(@.metadata.labels.controller-uid==%q)].metadata.name}`, uid))
		return pod != "" && k.Get("pod/"+pod, "{.status.phase}") == "Pending"
	})
	k.Patch("pod/"+pod, fmt.Sprintf(`{"status": {"phase": %q}}`, phase), "status")
}

// Eventually waits for something, and ends the test if it doesn't come about.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	err := wait.PollUntilContextTimeout(context.Background(), 25*time.Millisecond, 90*time.Second, true, func(context.Context) (bool, error) { return holds(), nil })
	if err != nil {
		t.Fatalf("never true: %s", what)
	}
}
