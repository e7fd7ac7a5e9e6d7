package kube

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"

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

func (r Resource) address() schema.GroupVersionResource {
	return r.GroupVersion().WithResource(r.Plural)
}

func (r Resource) scope(namespace string) string {
	if !r.Namespaced {
		return ""
	}
	return namespace
}

// NotServedError says that the cluster doesn't serve a kind.
type NotServedError struct{ Kind schema.GroupKind }

func (e NotServedError) Error() string { return fmt.Sprintf("the cluster doesn't serve %s", e.Kind) }

// IsNotServed reports whether an error is a NotServedError.
func IsNotServed(err error) bool {
	_, is := errors.AsType[NotServedError](err)
	return is
}

// Kinds is what a cluster was known to serve at one moment. It never changes. client-go's REST mapper would do,
// but can't be told of a CRD before discovery shows it.
type Kinds struct {
	// served holds each kind's versions, the most stable first.
	served map[schema.GroupKind][]Resource
	all    []Resource
	// down holds the groups whose aggregated API didn't answer.
	down map[string]bool
}

// With returns the kinds with some more.
func (k *Kinds) With(resources ...Resource) *Kinds {
	next := &Kinds{served: map[schema.GroupKind][]Resource{}, down: k.down}
	maps.Copy(next.served, k.served)
	for _, r := range resources {
		versions := slices.DeleteFunc(slices.Clone(next.served[r.GroupKind()]), func(old Resource) bool { return old.Version == r.Version })
		versions = append(versions, r)
		slices.SortFunc(versions, func(a, b Resource) int { return version.CompareKubeAwareVersionStrings(b.Version, a.Version) })
		next.served[r.GroupKind()] = versions
	}
	for _, versions := range next.served {
		next.all = append(next.all, versions[0])
	}
	rank := func(r Resource) int {
		if object.BuiltIn(r.Group) {
			return 0
		}
		return 1
	}
	slices.SortFunc(next.all, func(a, b Resource) int {
		return cmp.Or(rank(a)-rank(b), strings.Compare(a.Group, b.Group), strings.Compare(a.Kind, b.Kind))
	})
	return next
}

// Down reports whether a group is registered but didn't answer, so that nothing is known of its objects.
func (k *Kinds) Down(group string) bool { return k.down[group] }

// All returns every kind in its most stable version, the built-in ones first. Nobody may change the list.
func (k *Kinds) All() []Resource { return k.all }

// Versions returns the versions in which a kind is served, the most stable first.
func (k *Kinds) Versions(kind schema.GroupKind) []Resource { return k.served[kind] }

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
	for _, inGroup := range []func(Resource) bool{
		func(r Resource) bool { return group == "" || r.Group == group },
		func(r Resource) bool { return r.Group == afterVersion && strings.HasPrefix(group, "v") },
		func(r Resource) bool { return strings.HasPrefix(r.Group, group+".") },
	} {
		for _, r := range k.all {
			if inGroup(r) && (name == r.Plural || name == strings.ToLower(r.Kind) || slices.Contains(r.aliases, name)) {
				return r, true
			}
		}
	}
	return Resource{}, false
}
