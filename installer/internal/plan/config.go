package plan

import (
	"slices"

	"github.com/getdeck/deck/installer/internal/object"
)

// configReaders pairs each of the deck's ConfigMaps and Secrets with the workloads that restart when it changes.
func (p *planner) configReaders() {
	configs := map[object.Key]bool{}
	for id := range p.byID {
		if id.GroupKind == object.ConfigMap || id.GroupKind == object.Secret {
			configs[id.Key] = true
		}
	}
	for _, s := range p.Stages {
		for _, n := range s.ByEntry {
			if s.NoRestartOnChange || !canRestart(n) || n.Reads != nil {
				continue
			}
			for _, key := range object.Config(n.Namespace, &object.Template(n.Object).Spec) {
				if configs[key] {
					n.Reads = append(n.Reads, key)
				}
				if copies := p.byKey[key]; len(copies) > 0 {
					last := copies[len(copies)-1]
					last.ReadBy = append(last.ReadBy, n.Key)
					p.beforeReader(last, n)
				}
			}
		}
	}
}

// canRestart leaves out a hook, which runs with each revision anyway, a CronJob, whose next run reads anew, and what
// doesn't replace its pods.
func canRestart(n *Node) bool {
	restarts := object.RollsOut(n.GroupKind) || object.RunsToCompletion(n.GroupKind)
	return restarts && !n.Phase.IsHook() && object.TemplateFields(n.Object) != nil
}

// beforeReader puts optional config before a reader in the same source, which would otherwise start twice.
func (p *planner) beforeReader(config, reader *Node) {
	together := len(reader.Stages) > 0 && config.Stages[0] == reader.Stages[0]
	if together && !config.Phase.IsHook() && !slices.Contains(object.References(reader.Object, &object.Template(reader.Object).Spec), config.Key) {
		p.graph.need(reader, applied(config), Need{Kind: Applied, On: config, OrderOnly: true, What: config.Key.String(), Why: "which it reads if it exists"})
	}
}
