package installer

import (
	"cmp"
	"context"
	"slices"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"

	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/installer/internal/plan"
)

func plannedIngresses(order *plan.Plan) (ingresses []*object.Object) {
	for _, n := range order.Nodes {
		if n.GroupKind == object.Ingress {
			ingresses = append(ingresses, n.Object)
		}
	}
	return ingresses
}

// routesOf returns the hosts of some Ingresses, each with its first path.
func routesOf(ingresses []*object.Object) (found []Route) {
	for _, o := range ingresses {
		ingress := object.As[networkingv1.Ingress](o.Object)
		for _, rule := range object.IngressRules(ingress.Spec) {
			route := Route{Host: rule.Host, Path: "/", TLS: servesTLS(ingress, rule.Host)}
			if rule.HTTP != nil && len(rule.HTTP.Paths) > 0 && rule.HTTP.Paths[0].Path != "" {
				route.Path = rule.HTTP.Paths[0].Path
			}
			if balancers := ingress.Status.LoadBalancer.Ingress; len(balancers) > 0 && rule.Host == "" {
				route.Address = cmp.Or(balancers[0].Hostname, balancers[0].IP)
			}
			if !slices.Contains(found, route) {
				found = append(found, route)
			}
		}
	}
	return found
}

// servesTLS reports whether an Ingress has a certificate for a host. An entry that names no hosts is for all of them.
func servesTLS(ingress networkingv1.Ingress, host string) bool {
	_, domain, _ := strings.Cut(host, ".")
	covers := func(tls networkingv1.IngressTLS) bool {
		return len(tls.Hosts) == 0 || slices.Contains(tls.Hosts, host) || slices.Contains(tls.Hosts, "*."+domain)
	}
	const traefik = "traefik.ingress.kubernetes.io/router."
	byAnnotation := ingress.Annotations[traefik+"tls"] == "true" || ingress.Annotations[traefik+"entrypoints"] == "websecure"
	return byAnnotation || slices.ContainsFunc(ingress.Spec.TLS, covers)
}

// addAddresses reads the routes from the live Ingresses, if one is for any host and so has no name to be reached by.
func (c *deckClient) addAddresses(ctx context.Context, order *plan.Plan, result *Result) {
	if !slices.ContainsFunc(result.Routes, func(r Route) bool { return r.Host == "" }) {
		return
	}
	ingresses := plannedIngresses(order)
	for i, planned := range ingresses {
		if live, err := c.client.Get(ctx, object.KeyOf(planned)); err == nil {
			ingresses[i] = live
		}
	}
	result.Routes = routesOf(ingresses)
}
