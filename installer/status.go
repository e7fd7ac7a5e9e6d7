package installer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/getdeck/deck/installer/internal/diagnose"
	"github.com/getdeck/deck/installer/internal/inventory"
	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/installer/internal/plan"
)

// Status returns each source's state now, and why it isn't ready. It changes nothing.
func Status(ctx context.Context, cluster Cluster, p *Plan, options Options) (*Result, error) {
	result := &Result{Sources: []SourceStatus{}}
	ctx, cancel := context.WithTimeout(ctx, options.withDefaults().Timeout)
	defer cancel()
	s, err := connect(ctx, cluster, p.deck, p.mask, options)
	if err == nil {
		err = s.observe(ctx, p, result)
	}
	return result, masked(p.mask, err)
}

func (s *connection) observe(ctx context.Context, p *Plan, result *Result) error {
	s.Wait, s.Progress = true, func(SourceStatus) {}
	r, err := newRun(ctx, s, p)
	if err != nil {
		return err
	}
	r.observing = true
	if err := r.useStoredReleases(ctx); err != nil {
		return err
	}
	if err := s.survey(ctx, p, r.order); err != nil {
		return err
	}
	if err := r.execute(ctx); err != nil {
		return err
	}
	result.Sources, result.Routes = r.statuses(), routes(r.order)
	for i, src := range r.sources {
		status := &result.Sources[i]
		blockers := r.blockers(src)
		switch untouched := status.Applied == 0 && (status.Objects > 0 || len(blockers) > 0); {
		case status.State == Skipped, status.State == Ready && src.helm.problem == "" && !untouched:
			continue
		case untouched && len(blockers) > 0:
			status.State, status.Detail = Pending, r.startDetail(src)
			continue
		case src.helm.problem != "" && status.State == Ready:
			status.State, status.Detail = Failed, src.helm.problem
		case slices.ContainsFunc(src.items, hasFailed):
			status.State = Failed
		case untouched:
			status.State = Pending
		}
		status.Diagnosis = r.follow(ctx, r.trails(src))
	}
	return nil
}

func hasFailed(it *item) bool {
	return it.status.Failed || it.refusal != nil && it.refusal.key.own != nil && !errors.Is(it.refusal.err, errAbsent)
}

// useStoredReleases puts each chart's latest revision in the place of its preview.
func (r *run) useStoredReleases(ctx context.Context) error {
	for i, s := range r.sources {
		if !s.IsChart || s.Skipped != "" {
			continue
		}
		var entries []plan.Entry
		var err error
		if s.TemplateOnly {
			entries, err = s.chart.Template(ctx, r.client)
		} else {
			entries, s.helm.problem, err = s.chart.Stored(r.client)
		}
		if err != nil {
			s.helm.problem = err.Error()
		} else if entries == nil && !s.TemplateOnly {
			s.helm.problem = fmt.Sprint(cmp.Or(s.chart.previewError, fmt.Errorf("the Helm release %s isn't installed", s.chart.Name)))
			r.input.Sources[i].Entries = slices.DeleteFunc(slices.Clone(s.Entries), func(e plan.Entry) bool { return e.Phase.IsHook() })
		} else {
			r.input.Sources[i].Entries = r.plan.adopt(i, entries)
		}
	}
	return r.replan()
}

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
	s, err := connect(ctx, cluster, p.deck, p.mask, Options{})
	if err != nil {
		return Evidence{}, err
	}
	version, err := s.client.ServerVersion(ctx)
	if err != nil {
		return Evidence{}, err
	}
	evidence := Evidence{KubernetesVersion: version.GitVersion, Files: diagnose.Evidence(ctx, s.client, p.namespaces())}
	for _, namespace := range p.namespaces() {
		secrets, _ := s.client.List(ctx, kube.Query{Kind: object.Secret, Namespace: namespace, Labels: "owner!=helm,!" + inventory.Label})
		for _, secret := range secrets {
			p.mask.LearnSecret(secret)
		}
	}
	for name, text := range evidence.Files {
		evidence.Files[name] = p.mask.Text(text)
	}
	return evidence, nil
}
