package object

import (
	"bytes"
	"encoding/base64"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Webhook is one entry of a webhook configuration.
type Webhook struct {
	Name string
	// Service has no name if the webhook is reached by URL.
	Service     Key
	Port        int32
	Path        string
	HasCA       bool
	FailsClosed bool
	// PicksObjects says that objects must opt in, or may opt out, by a label.
	PicksObjects bool

	rules               []admissionv1.RuleWithOperations
	namespaces, objects labels.Selector
}

// IsWebhookConfiguration reports whether objects of a kind register admission webhooks.
func IsWebhookConfiguration(kind schema.GroupKind) bool {
	return kind == MutatingWebhooks || kind == ValidatingWebhooks
}

// Webhooks reads a webhook configuration of either kind.
func Webhooks(configuration *Object) []Webhook {
	var webhooks []Webhook
	for _, fields := range Maps(configuration.Object, "webhooks") {
		// A placeholder in caBundle may not be base64, which would end the conversion early.
		rest := map[string]any{"rules": fields["rules"], "namespaceSelector": fields["namespaceSelector"], "objectSelector": fields["objectSelector"]}
		typed, client := As[admissionv1.ValidatingWebhook](rest), Map(fields, "clientConfig")
		service := As[admissionv1.ServiceReference](Map(client, "service"))
		w := Webhook{
			Name: Text(fields, "name"), Service: Key{Service, service.Namespace, service.Name}, Port: 443, Path: Text(client, "service", "path"),
			HasCA: IsCA(Text(client, "caBundle")), FailsClosed: Text(fields, "failurePolicy") != "Ignore",
			rules: typed.Rules, namespaces: selector(typed.NamespaceSelector), objects: selector(typed.ObjectSelector),
		}
		w.PicksObjects = !w.objects.Empty()
		if service.Port != nil {
			w.Port = *service.Port
		}
		webhooks = append(webhooks, w)
	}
	return webhooks
}

func selector(s *metav1.LabelSelector) labels.Selector {
	if converted, err := metav1.LabelSelectorAsSelector(s); err == nil && s != nil {
		return converted
	}
	return labels.Everything()
}

// IsCA tells a real caBundle from an empty one or a placeholder.
func IsCA(bundle string) bool {
	decoded, err := base64.StdEncoding.DecodeString(bundle)
	return err == nil && bytes.Contains(decoded, []byte("-----BEGIN CERTIFICATE-----"))
}

// Write is the creation or update of an object, as a webhook's rules see it.
type Write struct {
	Resource   schema.GroupResource
	Namespaced bool
	Labels     labels.Set
	// NamespaceLabels is nil for a cluster-scoped object other than a Namespace.
	NamespaceLabels labels.Set
}

// Match says how a webhook's rules cover a write.
type Match int

// The ways to match, from weakest to strongest.
const (
	NoMatch Match = iota
	// ByWildcard is a match by a rule for every group, or for every built-in resource of one.
	ByWildcard
	ByName
)

// Matches reports whether the webhook would see a write. Versions and matchConditions are assumed to match.
func (w Webhook) Matches(write Write) Match {
	best := NoMatch
	for _, rule := range w.rules {
		writes := slices.ContainsFunc(rule.Operations, func(op admissionv1.OperationType) bool {
			return op == admissionv1.OperationAll || op == admissionv1.Create || op == admissionv1.Update && write.Resource.Resource != "pods"
		})
		wrongScope := rule.Scope != nil && *rule.Scope != admissionv1.AllScopes && (*rule.Scope == admissionv1.NamespacedScope) != write.Namespaced
		namesGroup := slices.Contains(rule.APIGroups, write.Resource.Group)
		if !writes || wrongScope || !namesGroup && !slices.Contains(rule.APIGroups, "*") {
			continue
		}
		for _, resource := range rule.Resources {
			resource = strings.TrimSuffix(resource, "/*")
			switch {
			case resource == write.Resource.Resource, resource == "*" && namesGroup && !BuiltIn(write.Resource.Group):
				best = ByName
			case resource == "*":
				best = max(best, ByWildcard)
			}
		}
	}
	if best == NoMatch || !w.objects.Matches(write.Labels) || write.NamespaceLabels != nil && !w.namespaces.Matches(write.NamespaceLabels) {
		return NoMatch
	}
	return best
}

// NamesGroup reports whether a rule of the webhook names an API group outright.
func (w Webhook) NamesGroup(group string) bool {
	return slices.ContainsFunc(w.rules, func(rule admissionv1.RuleWithOperations) bool { return slices.Contains(rule.APIGroups, group) })
}

// ClientConfigs returns, without copying, the parts of an object that hold a caBundle and a service or URL.
func ClientConfigs(o *Object) []map[string]any {
	var configs []map[string]any
	switch kind := KeyOf(o).GroupKind; {
	case kind == APIService:
		configs = append(configs, Map(o.Object, "spec"))
	case kind == CRD:
		configs = append(configs, Map(o.Object, "spec", "conversion", "webhook", "clientConfig"))
	case IsWebhookConfiguration(kind):
		for _, webhook := range Maps(o.Object, "webhooks") {
			configs = append(configs, Map(webhook, "clientConfig"))
		}
	}
	return slices.DeleteFunc(configs, func(config map[string]any) bool { return config == nil })
}

// Services returns the Services that the API server calls on an object's behalf.
func Services(o *Object) []Key {
	var keys []Key
	for _, config := range ClientConfigs(o) {
		key := Key{Service, Text(config, "service", "namespace"), Text(config, "service", "name")}
		if key.Name != "" && !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	return keys
}
