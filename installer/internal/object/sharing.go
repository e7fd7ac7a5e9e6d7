package object

import (
	"cmp"
	"slices"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// The labels on what an instance owns.
const (
	InstanceLabel = "deck.getdeck.dev/instance"
	DeckLabel     = "deck.getdeck.dev/deck"
)

// informative holds the labels that say where an object came from, and that two branches rarely agree on.
var informative = []string{"helm.sh/chart", "chart", "app.kubernetes.io/version"}

// SharingDigest is the same for two manifests of one object unless writing either would undo the other. A binding's
// subjects are merged, so only its role counts. Inventories store it, so it must never change.
func SharingDigest(o *Object) string {
	if IsBinding(KeyOf(o).GroupKind) {
		return Hash(&Object{Object: map[string]any{"role": RoleOf(o, "").String()}})
	}
	o = WithOwnMetadata(o)
	o.SetNamespace("")
	labels := o.GetLabels()
	for _, name := range informative {
		delete(labels, name)
	}
	o.SetLabels(labels)
	if len(labels) == 0 {
		unstructured.RemoveNestedField(o.Object, "metadata", "labels")
	}
	return Hash(o)
}

// SubjectNames returns the subjects of a binding in a namespace, each as KIND/NAMESPACE/NAME.
func SubjectNames(binding *Object, namespace string) (names []string) {
	for _, subject := range Maps(binding.Object, "subjects") {
		names = append(names, SubjectName(subject, namespace))
	}
	return names
}

// SubjectName names one subject of a binding in a namespace.
func SubjectName(subject map[string]any, namespace string) string {
	kind := Text(subject, "kind")
	if kind != ServiceAccount.Kind {
		return kind + "//" + Text(subject, "name")
	}
	return kind + "/" + cmp.Or(Text(subject, "namespace"), namespace) + "/" + Text(subject, "name")
}

// IsAccountIn reports whether a subject's name is that of a ServiceAccount in a namespace.
func IsAccountIn(subject, namespace string) bool {
	return strings.HasPrefix(subject, ServiceAccount.Kind+"/"+namespace+"/")
}

var (
	httpRoute = schema.GroupKind{Group: "gateway.networking.k8s.io", Kind: "HTTPRoute"}
	// hostRoutes take a whole host.
	hostRoutes = []schema.GroupKind{{Group: httpRoute.Group, Kind: "GRPCRoute"}, {Group: httpRoute.Group, Kind: "TLSRoute"}}
)

// Addresses returns what an Ingress or a route of the Gateway API answers, each as HOST/PATH. The host is empty for any.
func Addresses(o *Object) (addresses []string) {
	add := func(host, path string) {
		addresses = append(addresses, strings.ToLower(host)+"/"+strings.Trim(path, "/"))
	}
	hosts, _, _ := unstructured.NestedStringSlice(o.Object, "spec", "hostnames")
	switch kind := KeyOf(o).GroupKind; {
	case kind == Ingress:
		for _, rule := range IngressRules(As[networkingv1.Ingress](o.Object).Spec) {
			for _, path := range pathsOf(rule) {
				add(rule.Host, path)
			}
		}
	case kind == httpRoute:
		for _, host := range hosts {
			for _, path := range matchedPaths(o) {
				add(host, path)
			}
		}
	case slices.Contains(hostRoutes, kind):
		for _, host := range hosts {
			add(host, "")
		}
	}
	slices.Sort(addresses)
	return slices.Compact(addresses)
}

// IngressRules returns an Ingress's rules. One that has only a default backend counts as a rule for any host.
func IngressRules(spec networkingv1.IngressSpec) []networkingv1.IngressRule {
	if spec.DefaultBackend != nil && len(spec.Rules) == 0 {
		return []networkingv1.IngressRule{{}}
	}
	return spec.Rules
}

func pathsOf(rule networkingv1.IngressRule) (paths []string) {
	if rule.HTTP == nil {
		return []string{"/"}
	}
	for _, path := range rule.HTTP.Paths {
		paths = append(paths, path.Path)
	}
	return paths
}

// matchedPaths leaves out the matches that ask for a header too, by which previews may well share a host.
func matchedPaths(route *Object) (paths []string) {
	for _, rule := range Maps(route.Object, "spec", "rules") {
		matches := Maps(rule, "matches")
		if len(matches) == 0 {
			paths = append(paths, "/")
		}
		for _, match := range matches {
			if match["headers"] == nil && match["queryParams"] == nil {
				paths = append(paths, Text(match, "path", "value"))
			}
		}
	}
	return paths
}

// HasContentOf reports whether a live object is as a manifest has it, but for defaults, metadata and a binding's subjects.
func HasContentOf(live, manifest *Object) bool {
	for field, wanted := range manifest.Object {
		if field == "metadata" || field == "status" || field == "subjects" && IsBinding(KeyOf(live).GroupKind) {
			continue
		}
		// A list that merely begins alike would pass for a derivative.
		sameLength := len(Maps(manifest.Object, field)) == len(Maps(live.Object, field))
		if !sameLength || !equality.Semantic.DeepDerivative(wanted, live.Object[field]) {
			return false
		}
	}
	return true
}
