package installer

import (
	"context"
	"time"

	"github.com/getdeck/deck/installer/internal/diagnose"
	"github.com/getdeck/deck/installer/internal/inventory"
	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
)

// Evidence is what a bug report needs from the cluster.
type Evidence struct {
	KubernetesVersion string
	// Files holds the events of the deck's namespaces and the logs of their failing pods, by file name.
	Files map[string]string
}

// Gather collects evidence. It hides the values of the Secrets in those namespaces, there and in the plan's later results.
func Gather(ctx context.Context, cluster Cluster, p *Plan) (Evidence, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	c, err := connect(ctx, cluster, p.deck, p.mask, Options{})
	if err != nil {
		return Evidence{}, err
	}
	version, err := c.client.ServerVersion(ctx)
	if err != nil {
		return Evidence{}, err
	}
	evidence := Evidence{KubernetesVersion: version.GitVersion, Files: diagnose.Evidence(ctx, c.client, p.namespaces())}
	for _, namespace := range p.namespaces() {
		secrets, _ := c.client.List(ctx, kube.Query{Kind: object.Secret, Namespace: namespace, Labels: "owner!=helm,!" + inventory.Label})
		for _, secret := range secrets {
			p.mask.LearnSecret(secret)
		}
	}
	for name, text := range evidence.Files {
		evidence.Files[name] = p.mask.Text(text)
	}
	return evidence, nil
}
