package readiness

import (
	"fmt"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
)

// WebhookProblem is why a webhook doesn't answer. It is zero if it does.
type WebhookProblem struct {
	// Reason completes a sentence that begins with the webhook.
	Reason string
	// Service is set if the backend is what is missing.
	Service               object.Key
	Unregistered, LacksCA bool
}

// WebhookProblem says why one webhook of a written configuration, or any of them for "", doesn't answer.
func (f *Facts) WebhookProblem(configuration Subject, name string) WebhookProblem {
	seen := f.view.Get(kube.Query{Kind: configuration.GroupKind}, configuration.Name)
	if seen.Denied {
		return WebhookProblem{}
	}
	if !seen.Exists() || !seen.Reflects(configuration.ResourceVersion) {
		return WebhookProblem{Reason: "isn't registered yet", Unregistered: true}
	}
	for _, webhook := range object.Webhooks(seen.Object) {
		service := webhook.Service
		switch {
		case name != "" && webhook.Name != name, service.Name == "":
		case !f.hasEndpoint(service):
			return WebhookProblem{Reason: fmt.Sprintf("has no ready endpoint behind %s", service), Service: service}
		case !webhook.HasCA:
			return WebhookProblem{Reason: "has no CA yet", LacksCA: true}
		case !f.holds(WebhookListens{service, webhook.Port}):
			return WebhookProblem{Reason: fmt.Sprintf("doesn't accept connections at %s yet", service), Service: service}
		}
	}
	return WebhookProblem{}
}

// FollowWebhook asks for the watches whose changes may mean that a webhook, the deck's or another, has come up.
func (f *Facts) FollowWebhook(name string) {
	for _, kind := range []schema.GroupKind{object.MutatingWebhooks, object.ValidatingWebhooks} {
		configurations, _ := f.view.List(kube.Query{Kind: kind})
		for _, configuration := range configurations {
			for _, webhook := range object.Webhooks(configuration) {
				if webhook.Name == name && webhook.Service.Name != "" {
					f.hasEndpoint(webhook.Service)
				}
			}
		}
	}
}

func (f *Facts) hasEndpoint(service object.Key) bool {
	query := kube.Query{Kind: object.EndpointSlice, Namespace: service.Namespace, Labels: discoveryv1.LabelServiceName + "=" + service.Name}
	endpointSlices, seen := f.view.List(query)
	for _, slice := range endpointSlices {
		for _, endpoint := range object.Maps(slice.Object, "endpoints") {
			if object.Map(endpoint, "conditions")["ready"] != false {
				return true
			}
		}
	}
	live := f.view.Get(kube.Only(service), service.Name)
	return seen.Denied || live.Exists() && object.Text(live.Object.Object, "spec", "type") == "ExternalName"
}
