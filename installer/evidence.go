package installer

import (
	"context"
	"time"

	"github.com/getdeck/deck/installer/internal/diagnose"
	"github.com/getdeck/deck/internal/redact"
)

// Evidence is what a bug report needs from the cluster.
type Evidence struct {
	KubernetesVersion string
	// Files holds the events of the deck's namespaces and the logs of their pods, by file name.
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
	evidence := Evidence{KubernetesVersion: version.GitVersion, Files: diagnose.Evidence(redact.With(ctx, p.mask), c.client, p.namespaces())}
	for name, text := range evidence.Files {
		evidence.Files[name] = p.mask.Text(text)
	}
	return evidence, nil
}
