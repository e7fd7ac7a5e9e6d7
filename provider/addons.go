package provider

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// podSpecPaths says where each kind of workload has its pods' spec.
var podSpecPaths = map[string][]string{
	"Pod":         {"spec"},
	"Deployment":  {"spec", "template", "spec"},
	"DaemonSet":   {"spec", "template", "spec"},
	"StatefulSet": {"spec", "template", "spec"},
	"ReplicaSet":  {"spec", "template", "spec"},
}

// HasAddOns reports whether the cluster comes with anything that [Provider.Collisions] could warn of.
func (p *Provider) HasAddOns() bool { return len(p.config.AddOns) > 0 }

// Collisions returns a warning for each way in which a deck's objects collide with what the cluster comes with, such
// as k3s's Traefik. Each says how to disable that. It goes by the cluster block alone.
func (p *Provider) Collisions(objects []*unstructured.Unstructured) (warnings []string) {
	for _, addOn := range p.config.AddOns {
		if addOn.HasGatewayAPI && slices.ContainsFunc(objects, isGatewayCRD) {
			warnings = append(warnings, fmt.Sprintf("the deck brings the Gateway API's CRDs, and so does %s. To disable that, %s", addOn.Name, addOn.Advice))
		}
		if at := slices.IndexFunc(objects, needsWebPort); addOn.HasWebPorts && at >= 0 {
			warnings = append(warnings, fmt.Sprintf("%s %s needs port 80 or 443 of the nodes, and %s has both. To disable that, %s",
				objects[at].GetKind(), objects[at].GetName(), addOn.Name, addOn.Advice))
		}
	}
	return warnings
}

func isGatewayCRD(o *unstructured.Unstructured) bool {
	group, _, _ := unstructured.NestedString(o.Object, "spec", "group")
	return o.GetKind() == "CustomResourceDefinition" && group == "gateway.networking.k8s.io"
}

// needsWebPort reports whether a Service or a workload takes TCP port 80 or 443 of a node.
func needsWebPort(o *unstructured.Unstructured) bool {
	if o.GetAPIVersion() == "v1" && o.GetKind() == "Service" {
		spec := mapAt(o.Object, "spec")
		// One with a class is left to another load balancer.
		return spec["type"] == "LoadBalancer" && spec["loadBalancerClass"] == nil && hasWebPort(spec, "port")
	}
	path, isWorkload := podSpecPaths[o.GetKind()]
	if !isWorkload {
		return false
	}
	pod := mapAt(o.Object, path...)
	return slices.ContainsFunc(mapsAt(pod, "containers"), func(container map[string]any) bool {
		return hasWebPort(container, "hostPort") || pod["hostNetwork"] == true && hasWebPort(container, "containerPort")
	})
}

func hasWebPort(holder map[string]any, key string) bool {
	return slices.ContainsFunc(mapsAt(holder, "ports"), func(port map[string]any) bool {
		number := fmt.Sprint(port[key])
		return (number == "80" || number == "443") && (port["protocol"] == nil || port["protocol"] == "TCP")
	})
}

func mapAt(fields map[string]any, path ...string) map[string]any {
	for _, key := range path {
		fields, _ = fields[key].(map[string]any)
	}
	return fields
}

func mapsAt(fields map[string]any, key string) (found []map[string]any) {
	list, _ := fields[key].([]any)
	for _, item := range list {
		if inner, ok := item.(map[string]any); ok {
			found = append(found, inner)
		}
	}
	return found
}
