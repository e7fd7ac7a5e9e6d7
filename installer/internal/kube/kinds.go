package kube

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/getdeck/deck/installer/internal/object"
)

// Resource is a kind as the server serves it.
type Resource struct {
	schema.GroupVersionKind
	Plural     string
	Namespaced bool

	aliases, verbs []string
}

// Can reports whether the resource takes a verb.
func (r Resource) Can(verb string) bool { return r.verbs == nil || slices.Contains(r.verbs, verb) }

// Kinds knows what the cluster serves. It is safe for concurrent use.
type Kinds struct {
	discovery *discovery.DiscoveryClient
	direct    *rest.RESTClient

	mutex sync.RWMutex
	// served holds each kind's versions, the most stable first.
	served map[schema.GroupKind][]Resource
	// down holds the groups whose aggregated API didn't answer.
	down map[string]bool
}

// NotServedError says that the cluster doesn't serve a kind.
type NotServedError struct{ Kind schema.GroupKind }

func (e NotServedError) Error() string { return fmt.Sprintf("the cluster doesn't serve %s", e.Kind) }

// Refresh reads everything that the cluster serves. An aggregated API that is down is left out.
func (k *Kinds) Refresh(ctx context.Context) error {
	_, lists, err := k.discovery.ServerGroupsAndResourcesWithContext(ctx)
	failed, partly := discovery.GroupDiscoveryFailedErrorGroups(err)
	if err != nil && (!partly || len(lists) == 0) {
		return fmt.Errorf("can't ask the cluster what it serves: %w", err)
	}
	for _, list := range lists {
		k.addList(list)
	}
	k.mutex.Lock()
	defer k.mutex.Unlock()
	k.down = map[string]bool{}
	for version := range failed {
		k.down[version.Group] = true
	}
	return ctx.Err()
}

// Down reports whether a group is registered but didn't answer, so that nothing is known of its objects.
func (k *Kinds) Down(group string) bool {
	k.mutex.RLock()
	defer k.mutex.RUnlock()
	return k.down[group]
}

// RefreshVersion reads what the cluster serves in one group and version.
func (k *Kinds) RefreshVersion(ctx context.Context, version schema.GroupVersion) error {
	request := Resource{GroupVersionKind: version.WithKind("")}.at(k.direct.Get(), "").Timeout(requestTimeout).MaxRetries(0)
	list, err := decode[metav1.APIResourceList](send(ctx, request))
	if err == nil {
		k.addList(list)
	}
	return err
}

func (k *Kinds) addList(list *metav1.APIResourceList) {
	version, _ := schema.ParseGroupVersion(list.GroupVersion)
	for _, r := range list.APIResources {
		if !strings.Contains(r.Name, "/") {
			k.add(Resource{version.WithKind(r.Kind), r.Name, r.Namespaced, append(slices.Clone(r.ShortNames), r.SingularName), r.Verbs})
		}
	}
}

// Learn adds the kind of an established CRD, which discovery shows only a moment later.
func (k *Kinds) Learn(d object.Definition) {
	for _, name := range d.Versions {
		k.add(Resource{d.Kind.WithVersion(name), d.Plural, d.Namespaced, append(slices.Clone(d.ShortNames), d.Singular), nil})
	}
}

func (k *Kinds) add(r Resource) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	if k.served == nil {
		k.served = map[schema.GroupKind][]Resource{}
	}
	versions := slices.DeleteFunc(slices.Clone(k.served[r.GroupKind()]), func(old Resource) bool { return old.Version == r.Version })
	versions = append(versions, r)
	slices.SortFunc(versions, func(a, b Resource) int { return version.CompareKubeAwareVersionStrings(b.Version, a.Version) })
	k.served[r.GroupKind()] = versions
}

// Versions returns the versions in which a kind is served, the most stable first.
func (k *Kinds) Versions(kind schema.GroupKind) []Resource {
	k.mutex.RLock()
	defer k.mutex.RUnlock()
	return k.served[kind]
}

// Exact returns the resource of a kind in one version.
func (k *Kinds) Exact(kind schema.GroupVersionKind) (Resource, bool) {
	for _, r := range k.Versions(kind.GroupKind()) {
		if r.Version == kind.Version {
			return r, true
		}
	}
	return Resource{}, false
}

// Require returns the resource of a kind in its most stable version, or a NotServedError.
func (k *Kinds) Require(kind schema.GroupKind) (Resource, error) {
	if versions := k.Versions(kind); len(versions) > 0 {
		return versions[0], nil
	}
	return Resource{}, NotServedError{kind}
}

// All returns every kind in its most stable version, the built-in ones first.
func (k *Kinds) All() []Resource {
	k.mutex.RLock()
	defer k.mutex.RUnlock()
	var all []Resource
	for versions := range maps.Values(k.served) {
		all = append(all, versions[0])
	}
	rank := func(r Resource) string { return fmt.Sprint(!object.BuiltIn(r.Group), r.Group) }
	slices.SortFunc(all, func(a, b Resource) int {
		return cmp.Or(strings.Compare(rank(a), rank(b)), strings.Compare(a.Kind, b.Kind))
	})
	return all
}

// Resolve drops the namespace from a key whose kind turns out to have none.
func (k *Kinds) Resolve(key object.Key) object.Key {
	if versions := k.Versions(key.GroupKind); len(versions) > 0 && !versions[0].Namespaced {
		key.Namespace = ""
	}
	return key
}

// Find returns the resource that a type means, as kubectl reads it: sts, deployments.apps, cluster.v1.example.com.
func (k *Kinds) Find(text string) (Resource, bool) {
	name, group, _ := strings.Cut(strings.ToLower(text), ".")
	_, afterVersion, _ := strings.Cut(group, ".")
	all := k.All()
	for _, inGroup := range []func(Resource) bool{
		func(r Resource) bool { return group == "" || r.Group == group },
		func(r Resource) bool { return r.Group == afterVersion && strings.HasPrefix(group, "v") },
		func(r Resource) bool { return strings.HasPrefix(r.Group, group+".") },
	} {
		for _, r := range all {
			if inGroup(r) && (name == r.Plural || name == strings.ToLower(r.Kind) || slices.Contains(r.aliases, name)) {
				return r, true
			}
		}
	}
	return Resource{}, false
}

// ServerVersion returns the cluster's version of Kubernetes.
func (k *Kinds) ServerVersion(ctx context.Context) (*version.Info, error) {
	return k.discovery.ServerVersionWithContext(ctx)
}
