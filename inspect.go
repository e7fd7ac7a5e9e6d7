package deck

import (
	"context"
	"errors"

	"github.com/getdeck/deck/installer"
	"github.com/getdeck/deck/internal/redact"
	"github.com/getdeck/deck/internal/workspace"
)

// PlannedDeck is what waits for what in a deck, and why. As JSON, it is what deck plan prints.
type PlannedDeck struct {
	Deck    string                    `json:"deck"`
	Sources []installer.PlannedSource `json:"sources"`
}

// Plan fetches a deck's sources and works out their order, with no cluster. If a chart can't be rendered without one,
// it returns both the plan and an error. After any other error the plan is nil.
func Plan(ctx context.Context, options Options) (_ *PlannedDeck, err error) {
	ctx, end := begin(ctx)
	defer end(&err)
	j, err := open(ctx, options)
	if err != nil {
		return nil, err
	}
	defer j.Close()
	plan, err := j.readAndPlan(ctx)
	if err != nil {
		return nil, err
	}
	collisions := &collisions{job: j, relevant: j.Provider.HasAddOns()}
	collisions.warn(plan)
	described := plan.Describe()
	for _, warning := range described.Warnings {
		j.options.Warn(warning)
	}
	rendered, _ := plan.Render(ctx) // the plan says which charts fail
	j.warnOfUnknownFields(rendered)
	var problems []error
	for i, source := range described.Sources {
		described.Sources[i] = hidePlanned(redact.From(ctx), source)
		if source.Error != "" {
			problems = append(problems, errors.New(source.Error))
		}
	}
	return &PlannedDeck{Deck: j.Deck.Name, Sources: described.Sources}, errors.Join(problems...)
}

// readAndPlan reads all of a deck, and plans it with no cluster.
func (j *job) readAndPlan(ctx context.Context) (*installer.Plan, error) {
	if err := j.Compose(ctx); err != nil {
		return nil, err
	}
	if err := j.TrustSources(); err != nil {
		return nil, err
	}
	if err := j.nameLocalImages(ctx); err != nil {
		return nil, err
	}
	return j.Plan(ctx)
}

// Status returns each source's state now, and why it isn't ready. It changes nothing, and a source that isn't ready is
// no error. The environment is never nil.
func Status(ctx context.Context, options Options) (_ *Environment, err error) {
	ctx, end := begin(ctx)
	defer end(&err)
	env := newEnvironment(ctx)
	j, err := openInstalled(ctx, options)
	if err != nil {
		return env, err
	}
	defer j.Close()
	if err := j.compose(ctx, env); err != nil {
		return env, err
	}
	if err := j.TrustSources(); err != nil {
		return env, err
	}
	cluster, err := j.Provider.Connect(ctx)
	if err != nil {
		return env, err
	}
	env.setCluster(cluster)
	plan, err := j.Plan(ctx)
	if err != nil {
		return env, err
	}
	result, err := installer.Status(ctx, workspace.ForInstaller(cluster), plan, j.installerOptions())
	env.setResult(result, j.ByContext())
	return env, err
}
