// Package object takes one Kubernetes object and says what it is, what it refers to, and whether it is ready.
// Every function is pure.
package object

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
)

// Object is any Kubernetes object.
type Object = unstructured.Unstructured

// Key identifies an object across versions.
type Key struct {
	schema.GroupKind
	Namespace, Name string
}

// KeyOf returns an object's key.
func KeyOf(o *Object) Key {
	return Key{o.GroupVersionKind().GroupKind(), o.GetNamespace(), o.GetName()}
}

// Named returns the key of an object of this kind.
func Named(kind schema.GroupKind, namespace, name string) Key { return Key{kind, namespace, name} }

func (k Key) String() string {
	if k.Namespace == "" {
		return k.Kind + " " + k.Name
	}
	return k.Kind + " " + k.Namespace + "/" + k.Name
}

const rbac, admission = "rbac.authorization.k8s.io", "admissionregistration.k8s.io"

// The kinds that deck's rules name.
var (
	Namespace          = schema.GroupKind{Kind: "Namespace"}
	Pod                = schema.GroupKind{Kind: "Pod"}
	Node               = schema.GroupKind{Kind: "Node"}
	Event              = schema.GroupKind{Kind: "Event"}
	Secret             = schema.GroupKind{Kind: "Secret"}
	ConfigMap          = schema.GroupKind{Kind: "ConfigMap"}
	Service            = schema.GroupKind{Kind: "Service"}
	ServiceAccount     = schema.GroupKind{Kind: "ServiceAccount"}
	Claim              = schema.GroupKind{Kind: "PersistentVolumeClaim"}
	Volume             = schema.GroupKind{Kind: "PersistentVolume"}
	Job                = schema.GroupKind{Group: "batch", Kind: "Job"}
	CronJob            = schema.GroupKind{Group: "batch", Kind: "CronJob"}
	Deployment         = schema.GroupKind{Group: "apps", Kind: "Deployment"}
	ReplicaSet         = schema.GroupKind{Group: "apps", Kind: "ReplicaSet"}
	DaemonSet          = schema.GroupKind{Group: "apps", Kind: "DaemonSet"}
	StatefulSet        = schema.GroupKind{Group: "apps", Kind: "StatefulSet"}
	Ingress            = schema.GroupKind{Group: "networking.k8s.io", Kind: "Ingress"}
	EndpointSlice      = schema.GroupKind{Group: "discovery.k8s.io", Kind: "EndpointSlice"}
	StorageClass       = schema.GroupKind{Group: "storage.k8s.io", Kind: "StorageClass"}
	PriorityClass      = schema.GroupKind{Group: "scheduling.k8s.io", Kind: "PriorityClass"}
	RuntimeClass       = schema.GroupKind{Group: "node.k8s.io", Kind: "RuntimeClass"}
	Role               = schema.GroupKind{Group: rbac, Kind: "Role"}
	ClusterRole        = schema.GroupKind{Group: rbac, Kind: "ClusterRole"}
	RoleBinding        = schema.GroupKind{Group: rbac, Kind: "RoleBinding"}
	ClusterRoleBinding = schema.GroupKind{Group: rbac, Kind: "ClusterRoleBinding"}
	MutatingWebhooks   = schema.GroupKind{Group: admission, Kind: "MutatingWebhookConfiguration"}
	ValidatingWebhooks = schema.GroupKind{Group: admission, Kind: "ValidatingWebhookConfiguration"}
	CRD                = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
	APIService         = schema.GroupKind{Group: "apiregistration.k8s.io", Kind: "APIService"}
)

// The annotations by which Helm knows an object for a release's.
const (
	ReleaseNameAnnotation      = "meta.helm.sh/release-name"
	ReleaseNamespaceAnnotation = "meta.helm.sh/release-namespace"
)

// The annotations that deck keeps for itself.
const (
	// StampAnnotation says when deck last changed the data of a ConfigMap or Secret.
	StampAnnotation = "deck.getdeck.dev/changed"
	// ConfigAnnotation holds the stamps of what a workload reads, so that a new one changes its template.
	ConfigAnnotation = "deck.getdeck.dev/config"
	// ImagesAnnotation does the same with the IDs of locally built images.
	ImagesAnnotation = "deck.getdeck.dev/images"
	// HomeAnnotation names the inventory for which a namespace was made, since that can only be written afterwards.
	HomeAnnotation = "deck.getdeck.dev/made-for"
	// MadeAnnotation gives deck a field to own in an object that has none.
	MadeAnnotation = "deck.getdeck.dev/made"
)

// NewNamespace returns a Namespace that has only its name.
func NewNamespace(name string) *Object {
	return &Object{Object: map[string]any{"apiVersion": "v1", "kind": "Namespace", "metadata": map[string]any{"name": name}}}
}

// BuiltIn reports whether Kubernetes itself serves a group, or once did.
func BuiltIn(group string) bool { return builtInGroups[group] }

var builtInGroups = func() map[string]bool {
	groups := map[string]bool{CRD.Group: true, APIService.Group: true}
	for _, version := range scheme.Scheme.PrioritizedVersionsAllGroups() {
		groups[version.Group] = true
	}
	return groups
}()

var clusterScoped = strings.Fields(`APIService CertificateSigningRequest ClusterRole ClusterRoleBinding ClusterTrustBundle CSIDriver CSINode
	CustomResourceDefinition DeviceClass DeviceTaintRule FlowSchema IngressClass IPAddress MutatingAdmissionPolicy MutatingAdmissionPolicyBinding
	MutatingWebhookConfiguration Namespace Node PersistentVolume PodSecurityPolicy PriorityClass PriorityLevelConfiguration ResourceSlice
	RuntimeClass ServiceCIDR StorageClass ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration
	VolumeAttachment VolumeAttributesClass`)

// ClusterScoped reports whether a kind is built in and has no namespace.
func ClusterScoped(kind schema.GroupKind) bool {
	return BuiltIn(kind.Group) && slices.Contains(clusterScoped, kind.Kind)
}

// IsBinding reports whether a kind grants a role.
func IsBinding(kind schema.GroupKind) bool { return kind == RoleBinding || kind == ClusterRoleBinding }

// HoldsData reports whether deleting an object of this kind can take data with it.
func HoldsData(kind schema.GroupKind) bool {
	return kind == Claim || kind == Volume || kind == Namespace || kind == CRD
}

// Text returns a string field, or "".
func Text(fields map[string]any, path ...string) string {
	value, _, _ := unstructured.NestedFieldNoCopy(fields, path...)
	text, _ := value.(string)
	return text
}

// Number returns a whole number field, or 0.
func Number(fields map[string]any, path ...string) int64 {
	number, _, _ := unstructured.NestedInt64(fields, path...)
	return number
}

// Time returns a timestamp field, or the zero time.
func Time(fields map[string]any, path ...string) time.Time {
	moment, _ := time.Parse(time.RFC3339, Text(fields, path...))
	return moment
}

// Map returns a mapping field without copying it, or nil.
func Map(fields map[string]any, path ...string) map[string]any {
	value, _, _ := unstructured.NestedFieldNoCopy(fields, path...)
	mapping, _ := value.(map[string]any)
	return mapping
}

// Maps returns the mappings in a list field without copying them.
func Maps(fields map[string]any, path ...string) []map[string]any {
	value, _, _ := unstructured.NestedFieldNoCopy(fields, path...)
	list, _ := value.([]any)
	var mappings []map[string]any
	for _, item := range list {
		if mapping, ok := item.(map[string]any); ok {
			mappings = append(mappings, mapping)
		}
	}
	return mappings
}

// As converts fields to a typed struct. What is malformed is left zero: the API server will say what is wrong with it.
func As[T any](fields map[string]any) T {
	var typed T
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &typed)
	return typed
}

// WithOwnMetadata returns a copy whose top-level and metadata fields can be set without touching the original.
func WithOwnMetadata(o *Object) *Object {
	fields := maps.Clone(o.Object)
	if metadata := Map(fields, "metadata"); metadata != nil {
		fields["metadata"] = maps.Clone(metadata)
	}
	return &Object{Object: fields}
}

// Hash returns a short digest of an object's content. A null label counts as an empty one, as it does in stored hashes.
func Hash(o *Object) string {
	if slices.Contains(slices.Collect(maps.Values(o.GetLabels())), "") {
		o = WithOwnMetadata(o)
		o.SetLabels(o.GetLabels())
	}
	encoded, _ := json.Marshal(o.Object) // it was decoded from JSON
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:8])
}

// WithNames gives each object that has only generateName a name made from its content, so that installing it twice
// makes one object, and changing it replaces that one.
func WithNames(objects []*Object) []*Object {
	named, seen := slices.Clone(objects), map[string]int{}
	for i, o := range objects {
		if o.GetName() != "" {
			continue
		}
		hash := Hash(o)
		seen[hash]++
		sum := sha256.Sum256([]byte(hash + strings.Repeat("+", seen[hash])))
		prefix := o.GetGenerateName()
		named[i] = WithOwnMetadata(o)
		named[i].SetName(prefix[:min(len(prefix), 55)] + hex.EncodeToString(sum[:4]))
	}
	return named
}

// Definition is what a CRD says of its kind.
type Definition struct {
	Kind             schema.GroupKind
	Plural, Singular string
	ShortNames       []string
	Versions         []string
	Namespaced       bool
	// HasStatus holds the versions that have a status subresource, and PrintsReady those for which kubectl get shows
	// a Ready condition. Either suggests that a controller reports, and promises nothing.
	HasStatus, PrintsReady []string
}

var readyColumn = regexp.MustCompile(`conditions\[.*type *== *\\?["']Ready\\?["']`)

func showsReady(column map[string]any) bool { return readyColumn.MatchString(Text(column, "jsonPath")) }

// Defines reads a CRD.
func Defines(crd *Object) Definition {
	spec := Map(crd.Object, "spec")
	d := Definition{
		Kind:   schema.GroupKind{Group: Text(spec, "group"), Kind: Text(spec, "names", "kind")},
		Plural: Text(spec, "names", "plural"), Singular: Text(spec, "names", "singular"), Namespaced: Text(spec, "scope") != "Cluster",
	}
	d.ShortNames, _, _ = unstructured.NestedStringSlice(spec, "names", "shortNames")
	for _, version := range Maps(spec, "versions") {
		name := Text(version, "name")
		if version["served"] == true {
			d.Versions = append(d.Versions, name)
		}
		if Map(version, "subresources", "status") != nil {
			d.HasStatus = append(d.HasStatus, name)
		}
		if slices.ContainsFunc(Maps(version, "additionalPrinterColumns"), showsReady) {
			d.PrintsReady = append(d.PrintsReady, name)
		}
	}
	return d
}
