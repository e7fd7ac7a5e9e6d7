package explain

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/installer/internal/schedule"
)

// Warnings returns what is doubtful about a deck whose objects are applied, although it holds nothing up.
func Warnings(ctx context.Context, client *kube.Client, p *schedule.Progress) (warnings []string) {
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	var services []*schedule.Item
	podLabels := map[string][]labels.Set{}
	podsMayCome := false
	for _, n := range p.Plan.Nodes {
		it := p.Item(n)
		if it.Verdict.Doubt != "" {
			warnings = append(warnings, fmt.Sprintf("%s %s.", n.Key, it.Verdict.Doubt))
		}
		switch {
		case n.GroupKind == object.Service && it.State == schedule.Applied && !n.Phase.IsHook():
			services = append(services, it)
		case object.IsWorkload(n.GroupKind) && object.TemplateFields(n.Object) != nil:
			podLabels[n.Namespace] = append(podLabels[n.Namespace], object.Template(n.Object).Labels)
		case !object.BuiltIn(n.Group):
			podsMayCome = podsMayCome || !it.Verdict.Ready || it.Verdict.Unchecked
		}
	}
	for _, service := range services {
		if !podsMayCome && selectsNoPod(ctx, client, service.Object, podLabels[service.Namespace]) {
			warnings = append(warnings, fmt.Sprintf("%s selects no pod (%s), so nothing answers there. Check its selector against the labels of the pods.",
				service.Key, object.PodSelector(service.Object)))
		}
	}
	return warnings
}

// selectsNoPod reports whether a Service matches neither the pods that the deck's workloads will have, nor any that exists.
func selectsNoPod(ctx context.Context, client *kube.Client, service *object.Object, planned []labels.Set) bool {
	selector, err := labels.Parse(object.PodSelector(service))
	if err != nil || selector.Empty() || object.Text(service.Object, "spec", "type") == "ExternalName" {
		return false
	}
	if slices.ContainsFunc(planned, func(set labels.Set) bool { return selector.Matches(set) }) {
		return false
	}
	pods, err := client.ListMeta(ctx, kube.Query{Kind: object.Pod, Namespace: service.GetNamespace(), Labels: selector.String()})
	return err == nil && len(pods) == 0
}
