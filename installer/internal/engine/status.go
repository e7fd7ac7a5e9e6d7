package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/getdeck/deck/installer/internal/apply"
	"github.com/getdeck/deck/installer/internal/explain"
	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/installer/internal/plan"
	"github.com/getdeck/deck/installer/internal/schedule"
)

// surveyTime bounds the wait for the watches and probes of a status. What hasn't answered by then is reported as such.
const surveyTime = 5 * time.Second

// Status says how far each source is now, and why it isn't ready. It changes nothing.
func Status(ctx context.Context, deck *Deck, options Options) ([]explain.Summary, error) {
	problems, err := deck.useStoredReleases(ctx, options.Client)
	if err != nil {
		return nil, err
	}
	presence, err := lookUp(ctx, deck.Order, options)
	if err != nil {
		return nil, err
	}
	survey := schedule.NewSurvey(deck.Order, options.forScheduler(), presence, time.Now())
	if err := judge(ctx, survey, options); err != nil {
		return nil, err
	}
	if err := dryRun(ctx, survey, deck, options); err != nil {
		return nil, err
	}

	deck.warnAbout(ctx, options.Client, &survey.Progress)

	var summaries []explain.Summary
	for i, source := range survey.Sources {
		source.Helm.Problem = problems[i]
		summary, trails := explain.Surveyed(&survey.Progress, source)
		summary.Detail = deck.Mask.Text(summary.Detail)
		summary.Diagnosis = explain.Follow(ctx, options.Client, deck.Mask, trails)
		summary.Skipped = explain.SkippedParts(source)
		summaries = append(summaries, summary)
	}
	return summaries, nil
}

// useStoredReleases puts each chart's latest revision in the place of its preview. It returns what is wrong with
// each source's release, if anything.
func (d *Deck) useStoredReleases(ctx context.Context, client *kube.Client) (problems []string, err error) {
	problems = make([]string, len(d.Charts))
	for i, stage := range d.Order.Stages {
		if !stage.IsChart || stage.Skipped != "" {
			continue
		}
		chart := d.Charts[i]
		var entries []plan.Entry
		if chart.TemplateOnly {
			entries, err = chart.Template(ctx, client)
		} else {
			entries, problems[i], err = chart.Stored(client)
		}
		// The server may quote what it refuses of a revision that failed.
		if problems[i] != "" {
			chart.LearnLookups(ctx, client)
		}
		switch {
		case err != nil:
			problems[i] = err.Error()
		case entries == nil && !chart.TemplateOnly:
			problems[i] = cmp.Or(chart.PreviewError, fmt.Errorf("the Helm release %s isn't installed", chart.Name)).Error()
			d.Input.Sources[i].Entries = slices.DeleteFunc(slices.Clone(stage.Entries), func(e plan.Entry) bool { return e.Phase.IsHook() })
		default:
			d.Input.Sources[i].Entries = d.PrepareEntries(i, entries)
		}
	}
	return problems, d.Replan()
}

// lookUp finds out which of the planned objects are there.
func lookUp(ctx context.Context, order *plan.Plan, options Options) (map[plan.ID]schedule.Presence, error) {
	if err := options.Existing.Preload(ctx, order.Keys()); err != nil {
		return nil, err
	}
	presence := map[plan.ID]schedule.Presence{}
	for _, n := range order.Nodes {
		if !n.IsObject() {
			continue
		}
		// What can't be read counts as absent, and its dry run says why.
		live, _ := options.Existing.Lookup(ctx, n.Key)
		if options.Ledger.Get(n.Key).Rerun {
			presence[n.ID] = schedule.Outdated
		} else if live != nil {
			presence[n.ID] = schedule.Present
		} else if object.HasTTL(n.Object) && options.HasSucceeded(ctx, n.Key) {
			presence[n.ID] = schedule.Expired
		}
	}
	return presence, nil
}

// judge steps a survey until its watches and probes have answered.
func judge(ctx context.Context, survey *schedule.Survey, options Options) error {
	watching, stop := context.WithTimeout(ctx, surveyTime)
	defer stop()
	in := newInbox(watching, options.Client, options.HostPorts)
	for {
		decisions := survey.Step(in.take()...)
		if decisions.Done {
			return nil
		}
		in.observe(decisions)
		select {
		case event := <-in.events:
			in.add(event)
		case <-watching.Done():
			return ctx.Err()
		}
	}
}

// dryRun asks the server what it would say to each object that is absent for no known reason.
func dryRun(ctx context.Context, survey *schedule.Survey, deck *Deck, options Options) error {
	items := survey.Unexplained()
	refusals := make([]error, len(items))
	var group errgroup.Group
	group.SetLimit(kube.Workers)
	for i, it := range items {
		group.Go(func() error {
			refusals[i] = options.DryRun(ctx, apply.Task{Node: it.Node, Chart: deck.chartOf(it.Node)})
			return ctx.Err()
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for i, it := range items {
		survey.Refuse(it, refusals[i])
	}
	return nil
}
