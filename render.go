package deck

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/getdeck/deck/installer"
	"github.com/getdeck/deck/internal/printed"
	"github.com/getdeck/deck/internal/redact"
	"github.com/getdeck/deck/internal/unknown"
	"github.com/getdeck/deck/internal/words"
	"github.com/getdeck/deck/internal/worker"
	"github.com/getdeck/deck/sources"
)

// Render fetches a deck's sources and returns their objects, in an order in which they can be applied, with no cluster.
// Secrets read [hidden], unless Options.ShowSecrets is set. After an error it returns none, since a part of a deck could
// be taken for all of it.
func Render(ctx context.Context, options Options) (_ []installer.Rendered, err error) {
	ctx, end := begin(ctx)
	defer end(&err)
	defer worker.Keep()()
	j, err := open(ctx, options)
	if err != nil {
		return nil, err
	}
	defer j.Close()
	plan, err := j.readAndPlan(ctx)
	if err != nil {
		return nil, err
	}
	rendered, err := plan.Render(ctx)
	if err != nil {
		return nil, err
	}
	for _, warning := range plan.Describe().Warnings {
		j.options.Warn(warning)
	}
	j.warnOfUnknownFields(rendered)
	if builds := plan.Builds(); len(builds) > 0 {
		j.options.Warn(fmt.Sprintf("nothing is built, so the objects name %s as their manifests do.", strings.Join(builds, " and ")))
	}
	if !options.ShowSecrets {
		j.hideSecrets(redact.From(ctx), rendered)
	}
	return rendered, nil
}

func (j *job) hideSecrets(mask *redact.Redactor, rendered []installer.Rendered) {
	var hidden []string
	for i, r := range rendered {
		rendered[i].Object = r.Object.DeepCopy()
		printed.HideSecrets(mask, nil, rendered[i].Object)
		if !reflect.DeepEqual(r.Object, rendered[i].Object) {
			hidden = append(hidden, r.Object.GetKind()+" "+r.Object.GetName())
		}
	}
	if len(hidden) > 0 {
		j.options.Warn(fmt.Sprintf("secrets are hidden in %s. To apply the output, pass --show-secrets.", words.Some(hidden, 3)))
	}
}

// warnOfUnknownFields names the first few, with their files and lines.
func (j *job) warnOfUnknownFields(rendered []installer.Rendered) {
	const most = 20
	count := 0
	for _, r := range rendered {
		for _, field := range unknown.Fields(r.Object) {
			count++
			if count > most {
				continue
			}
			source := j.Target.Sources[slices.IndexFunc(j.Target.Sources, func(s sources.Source) bool { return s.Name == r.Source })]
			j.options.Warn(fmt.Sprintf("%s: %s %s has the field %s, which its kind doesn't.%s",
				j.Where(source, r.Object, field.Path), r.Object.GetKind(), r.Object.GetName(), field, field.Hint))
		}
	}
	if count > most {
		j.options.Warn(fmt.Sprintf("%s that their kinds don't have will show once those are mended.", words.Count(count-most, "more field")))
	}
}
