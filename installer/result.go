package installer

import (
	"slices"
	"time"

	networkingv1 "k8s.io/api/networking/v1"

	"github.com/getdeck/deck/installer/internal/explain"
	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/installer/internal/plan"
	"github.com/getdeck/deck/installer/internal/prune"
	"github.com/getdeck/deck/internal/redact"
)

func newResult(summaries []explain.Summary, order *plan.Plan) *Result {
	result := emptyResult()
	for _, summary := range summaries {
		result.Sources = append(result.Sources, newSourceStatus(summary))
	}
	result.Routes = routes(order)
	return result
}

// emptyResult has a list of sources, so that it encodes as one.
func emptyResult() *Result { return &Result{Sources: []SourceStatus{}} }

func newSourceStatus(s explain.Summary) SourceStatus {
	return SourceStatus{
		Name: s.Name, State: State(s.State), Seconds: float64(s.Elapsed.Round(time.Millisecond).Milliseconds()) / 1000,
		Objects: s.Objects, Applied: s.Applied, Detail: s.Detail, Diagnosis: s.Diagnosis, Skipped: s.Skipped,
	}
}

func newRemoval(result prune.Result) Removal {
	removal := Removal{Deleted: result.Deleted}
	for _, kept := range result.Kept {
		removal.Kept = append(removal.Kept, Kept(kept))
	}
	return removal
}

// masked returns an error without the values of secrets.
func masked(mask *redact.Redactor, err error) error { return mask.Error(err) }

// routes returns the hosts and paths of the deck's Ingresses.
func routes(order *plan.Plan) []Route {
	var ingresses []*object.Object
	for _, n := range order.Nodes {
		if n.GroupKind == object.Ingress {
			ingresses = append(ingresses, n.Object)
		}
	}
	return routesOf(ingresses)
}

func routesOf(ingresses []*object.Object) (found []Route) {
	for _, ingress := range ingresses {
		spec := object.As[networkingv1.Ingress](ingress.Object).Spec
		if spec.DefaultBackend != nil && len(spec.Rules) == 0 {
			spec.Rules = []networkingv1.IngressRule{{}}
		}
		for _, rule := range spec.Rules {
			route := Route{Host: rule.Host, Path: "/"}
			route.TLS = slices.ContainsFunc(spec.TLS, func(tls networkingv1.IngressTLS) bool { return slices.Contains(tls.Hosts, rule.Host) })
			if rule.HTTP != nil && len(rule.HTTP.Paths) > 0 && rule.HTTP.Paths[0].Path != "" {
				route.Path = rule.HTTP.Paths[0].Path
			}
			if !slices.Contains(found, route) {
				found = append(found, route)
			}
		}
	}
	return found
}
