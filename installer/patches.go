package installer

import (
	"context"
	"fmt"
	"slices"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/internal/patches"
)

// parsePatches returns each source's patches. Sources that have one from an included deck's source share it, and it
// has to match in only one of them.
func (d Deck) parsePatches() (lists []patches.List, problems []error) {
	type identity struct {
		at   deckfile.Position
		text string
	}
	parsed := map[identity][]*patches.Patch{}
	for _, s := range d.Sources {
		list := patches.List{Namespace: d.namespaceOf(s.Source), Renamed: map[string]string{d.Namespace: d.Replaces}}
		for _, entry := range s.Patches {
			id := identity{entry.Pos, fmt.Sprint(entry.Target, string(entry.Text))}
			isUnread := entry.Path != "" && entry.Text == nil
			if _, known := parsed[id]; !known && !isUnread {
				var err error
				parsed[id], err = patches.Parse(entry)
				if err != nil {
					problems = append(problems, fmt.Errorf("%s: this patch can't be used: %w", entry.Pos, err))
				}
			}
			list.Patches = append(list.Patches, parsed[id]...)
		}
		lists = append(lists, list)
	}
	return lists, problems
}

// checkPatches returns an error for each patch that matches nothing. failed holds each source's own problem.
func (p *Plan) checkPatches(ctx context.Context, lists []patches.List, failed []error) (problems []error) {
	checked := map[*patches.Patch]bool{}
	for i, list := range lists {
		for _, patch := range list.Patches {
			if p.order.Stages[i].Skipped == "" && !checked[patch] {
				checked[patch] = true
				problems = append(problems, p.checkPatch(ctx, patch, failed))
			}
		}
	}
	return problems
}

func (p *Plan) checkPatch(ctx context.Context, patch *patches.Patch, failed []error) error {
	var switchedOff, unrendered []int
	advice := "Correct its target, or remove it. deck render without it lists what there is"
	for i, stage := range p.order.Stages {
		chart := p.charts[i]
		switch {
		case patch.HasMatched() || !slices.ContainsFunc(stage.Patches, func(entry deckfile.Patch) bool { return entry.Pos == patch.Pos() }):
		case stage.Skip:
			switchedOff = append(switchedOff, i)
		case failed[i] != nil || p.deck.Sources[i].Err != nil:
			return nil
		case chart.PreviewError != nil:
			unrendered = append(unrendered, i)
		case chart.Release != nil:
			chart.Knowing(stage.KindsServedBefore()).TryPatches(ctx)
			advice += ". If the chart has that object only where some API is served, add --api-versions to helmArgs"
		}
	}
	switch {
	case patch.HasMatched() || len(unrendered) > 1:
	case len(unrendered) == 1:
		p.charts[unrendered[0]].MustMatch = append(p.charts[unrendered[0]].MustMatch, patch)
	case len(switchedOff) > 0:
		p.warn(fmt.Sprintf("%s, unless it is in source %q, which is switched off.", patch.Unmatched(), p.order.Stages[switchedOff[0]].Name))
	default:
		return fmt.Errorf("%s. %s", patch.Unmatched(), advice)
	}
	return nil
}

// warn adds a warning to this plan and to those that are made from it.
func (p *Plan) warn(message string) {
	p.input.Warnings = append(p.input.Warnings, message)
	p.order.Warnings = append(p.order.Warnings, message)
}
