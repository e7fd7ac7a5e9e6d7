package release

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"helm.sh/helm/v3/pkg/action"
	helmkube "helm.sh/helm/v3/pkg/kube"
	helm "helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/storage"
	"helm.sh/helm/v3/pkg/storage/driver"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/cli-runtime/pkg/resource"
	"k8s.io/client-go/kubernetes/scheme"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	restfake "k8s.io/client-go/rest/fake"

	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
)

// maxHistory is how many revisions of a release are kept, as helm upgrade keeps.
const maxHistory = 10

// configure returns a Helm configuration that stores releases in the cluster and leaves all else to writer.
func configure(client *kube.Client, namespace string, writer helmkube.Interface, beforeCreate func(*helm.Release) error) (*action.Configuration, error) {
	core, err := coreclient.NewForConfig(client.Retrying)
	if err != nil {
		return nil, err
	}
	var secrets driver.Driver = driver.NewSecrets(core.Secrets(namespace))
	if client.IsDryRun() {
		secrets = readOnly{secrets}
	}
	releases := storage.Init(&store{Driver: secrets, beforeCreate: beforeCreate})
	return &action.Configuration{Releases: releases, KubeClient: writer, Log: func(string, ...any) {}}, nil
}

// base is the part of Helm's client that writes nothing. It needs no kind to be served.
type base struct {
	ctx       context.Context
	client    *kube.Client
	namespace string
}

// notFound is the client of every object that Helm is shown. Helm then takes each for new, and deck checks who
// owns it, with one list where Helm would make a request for each.
func notFound() resource.RESTClient {
	return &restfake.RESTClient{
		NegotiatedSerializer: scheme.Codecs.WithoutConversion(),
		Client: restfake.CreateHTTPClient(func(*http.Request) (*http.Response, error) {
			return &http.Response{StatusCode: http.StatusNotFound, Body: io.NopCloser(strings.NewReader(""))}, nil
		}),
	}
}

func (b base) Build(reader io.Reader, _ bool) (helmkube.ResourceList, error) {
	text, err := io.ReadAll(reader)
	if err != nil {
		return nil, err
	}
	objects, err := parse("the rendered chart", string(text))
	var list helmkube.ResourceList
	for _, o := range objects {
		if o.GetNamespace() == "" {
			o.SetNamespace(b.namespace)
		}
		plural, _ := meta.UnsafeGuessKindToResource(o.GroupVersionKind())
		list = append(list, &resource.Info{
			Client: notFound(), Name: o.GetName(), Namespace: o.GetNamespace(), Object: o,
			Mapping: &meta.RESTMapping{Resource: plural, GroupVersionKind: o.GroupVersionKind(), Scope: meta.RESTScopeNamespace},
		})
	}
	return list, err
}

func objectOf(info *resource.Info) *object.Object { return info.Object.(*object.Object) }

func isHook(list helmkube.ResourceList) bool {
	return len(list) > 0 && objectOf(list[0]).GetAnnotations()[helm.HookAnnotation] != ""
}

// Create returns only once a hook has completed, and the scheduler judges readiness, so Helm has nothing to wait for.
func (base) WatchUntilReady(helmkube.ResourceList, time.Duration) error { return nil }
func (base) Wait(helmkube.ResourceList, time.Duration) error            { return nil }
func (base) WaitWithJobs(helmkube.ResourceList, time.Duration) error    { return nil }
func (base) IsReachable() error                                         { return nil }

func (base) WaitAndGetCompletedPodPhase(string, time.Duration) (corev1.PodPhase, error) {
	return corev1.PodUnknown, errors.ErrUnsupported
}
