package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/installer/internal/apply"
	"github.com/getdeck/deck/installer/internal/inventory"
	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/installer/internal/plan"
)

// demand is something that a deck is about to write, and that a neighbour may have otherwise.
type demand struct {
	// entry and task are set for an object, and release for a release.
	entry   inventory.Entry
	task    apply.Task
	release inventory.Release
	source  *plan.Stage
}

// conflict is what is wrong with a demand, and what to do about it.
type conflict struct{ symptom, advice string }

func (d demand) conflict(symptom, advice string) conflict {
	return conflict{fmt.Sprintf("%s: source %q: %s.", d.source.Pos, d.source.Name, symptom), advice}
}

// demands lists those of the sources for which pick is true.
func (d *Deck) demands(ledger *inventory.Ledger, pick func(*plan.Stage) bool) (demands []demand) {
	if !ledger.AmongInstances() {
		return nil
	}
	for i, stage := range d.Order.Stages {
		if stage.Skipped != "" || stage.Omitted || !pick(stage) {
			continue
		}
		chart := d.Charts[i]
		if stage.IsChart && !chart.TemplateOnly {
			record := inventory.Release{Name: chart.Name, Namespace: stage.Namespace, Digest: d.releaseDigest(i)}
			demands = append(demands, demand{release: record, source: stage})
		}
		for _, n := range stage.Nodes {
			if n.Object != nil && n.Phase != plan.Ensure && n.Skipped == "" && !isMergedByShape(n) {
				demands = append(demands, demand{entry: d.entryFor(n), task: apply.Task{Node: n, Chart: d.chartOf(n)}, source: stage})
			}
		}
	}
	return demands
}

// CheckConflicts fails if an instance would break a neighbour, as far as that shows before anything is written.
func CheckConflicts(ctx context.Context, deck *Deck, writer *apply.Writer) error {
	routes, err := routesOfOthers(ctx, deck, writer)
	if err != nil {
		return err
	}
	check := func(pick func(*plan.Stage) bool) []conflict {
		return findConflicts(deck.demands(writer.Ledger, pick), writer, routes)
	}
	// A chart has only been rendered without the cluster so far, and may come out otherwise with it.
	trial := *deck
	trial.Input.Sources = slices.Clone(deck.Input.Sources)
	var doubted bool
	for i, stage := range deck.Order.Stages {
		if !stage.IsChart || len(check(func(other *plan.Stage) bool { return other == stage })) == 0 {
			continue
		}
		entries, err := deck.Charts[i].Template(ctx, writer.Client)
		if err != nil {
			entries = nil // it may need an earlier source, and is checked when its turn comes
		}
		trial.Input.Sources[i].Entries = deck.PrepareEntries(i, entries)
		doubted = true
	}
	if doubted {
		if err := trial.Replan(); err != nil {
			return err
		}
	}
	demands := trial.demands(writer.Ledger, func(*plan.Stage) bool { return true })
	return conflictError(deck.Instance, slices.Concat(findConflicts(demands, writer, routes), findUnseen(ctx, demands, writer)))
}

// findUnseen goes by the live objects, for a user who can't read what the other instances have.
func findUnseen(ctx context.Context, demands []demand, writer *apply.Writer) (conflicts []conflict) {
	for _, d := range demands {
		key := writer.Client.Resolve(d.entry.Key())
		madeIt := writer.Ledger.Has(key) && !writer.Ledger.Get(key).Found
		if d.task.Node == nil || madeIt || !writer.Ledger.MayShareUnseen(key) {
			continue
		}
		if live, err := writer.Client.Get(ctx, key); err == nil && !object.HasContentOf(live, d.task.Node.Object) {
			conflicts = append(conflicts, d.conflict(fmt.Sprintf("%s exists with other content, and you may not read whose it is", key), renameAdvice(key, d.source)))
		}
	}
	return conflicts
}

// routesOfOthers maps each address to an Ingress that answers it now. Not all of those are in an inventory.
func routesOfOthers(ctx context.Context, deck *Deck, writer *apply.Writer) (map[string]object.Key, error) {
	if !slices.ContainsFunc(deck.Order.Nodes, func(n *plan.Node) bool { return deck.intentOf(n).Addresses != "" }) {
		return nil, nil
	}
	// A user who may not list them goes by the inventories alone.
	ingresses, _ := writer.Client.List(ctx, kube.Query{Kind: object.Ingress})
	routes := map[string]object.Key{}
	for _, ingress := range ingresses {
		key := object.KeyOf(ingress)
		isPlanned := slices.ContainsFunc(deck.Order.Nodes, func(n *plan.Node) bool { return n.Key == key })
		if isPlanned || ingress.GetDeletionTimestamp() != nil || !writer.Ledger.IsOthers(key) {
			continue
		}
		for _, address := range object.Addresses(ingress) {
			routes[address] = key
		}
	}
	return routes, ctx.Err()
}

// Record stores what the sources that aren't charts are about to write. It fails if that would break a neighbour.
func (d *Deck) Record(ctx context.Context, writer *apply.Writer) error {
	return recordUncontested(ctx, writer, d.Records(), d.demands(writer.Ledger, func(stage *plan.Stage) bool { return !stage.IsChart }))
}

// recordUncontested looks at the neighbours after it has stored its own records. So of two instances that start at
// once, at least one sees the other. A deck that is no instance goes ahead, since no preview may hold it up.
func recordUncontested(ctx context.Context, writer *apply.Writer, records inventory.Records, demands []demand) error {
	ledger := writer.Ledger
	if ledger.Deck.Instance == "" {
		for _, conflict := range findConflicts(demands, writer, nil) {
			writer.Warn(conflict.symptom + " This run overwrites that.")
		}
		return ledger.Record(ctx, records, writer.Existing)
	}
	before := ledger.All()
	if err := ledger.Record(ctx, records, writer.Existing); err != nil {
		return err
	}
	if err := ledger.RereadOthers(ctx); err != nil {
		return err
	}
	refusal := conflictError(ledger.Deck.Instance, findConflicts(demands, writer, nil))
	if refusal == nil {
		return nil
	}
	ledger.Withdraw(records, before)
	return errors.Join(refusal, ledger.Commit(ctx))
}

func findConflicts(demands []demand, writer *apply.Writer, routes map[string]object.Key) (conflicts []conflict) {
	add := func(d demand, symptom, advice string) {
		if found := d.conflict(symptom, advice); !slices.Contains(conflicts, found) {
			conflicts = append(conflicts, found)
		}
	}
	ledger := writer.Ledger
	for _, d := range demands {
		if d.task.Node == nil {
			if other, found := ledger.ReleaseOpponent(d.release); found {
				add(d, fmt.Sprintf("%s has the Helm release %s too, with another chart or other values", other.Described(), d.release.ID()),
					fmt.Sprintf("Give each instance its own, with namespace: \"%s-${{ instance }}\"", d.release.Namespace))
			}
			continue
		}
		key := writer.Client.Resolve(d.entry.Key())
		if other, found := ledger.Opponent(d.entry, func() string { return writer.ManifestHash(d.task) }); found {
			add(d, fmt.Sprintf("%s has %s too, with other content", other.Described(), key), renameAdvice(key, d.source))
		}
		for address := range strings.FieldsSeq(d.entry.Addresses) {
			if other, found := ledger.AddressOpponent(key, address); found {
				add(d, fmt.Sprintf("%s answers %s already, which %s would take too", other.Described(), describeAddress(address), key), hostAdvice(address, d.source))
			} else if ingress, found := routes[address]; found {
				add(d, fmt.Sprintf("%s answers %s already, which %s would take too", ingress, describeAddress(address), key), hostAdvice(address, d.source))
			}
		}
	}
	return conflicts
}

func describeAddress(address string) string {
	if strings.HasPrefix(address, "/") {
		return address + " on every host"
	}
	return address
}

func renameAdvice(key object.Key, source *plan.Stage) string {
	if key.GroupKind == object.CRD {
		return "${{ instance }} can't be in the name of a CRD. Make the two the same, or give this instance a cluster of its own"
	}
	return fmt.Sprintf("Give each instance its own, with name: \"%s-${{ instance }}\"%s", key.Name, whereToWrite(source))
}

func hostAdvice(address string, source *plan.Stage) string {
	host, _, _ := strings.Cut(address, "/")
	host = strings.TrimPrefix(cmp.Or(host, "localhost"), "*.")
	return fmt.Sprintf("Give each instance its own, with host: \"${{ instance }}.%s\"%s", host, whereToWrite(source))
}

// whereToWrite helps with the sources whose files ${{ }} isn't replaced in.
func whereToWrite(source *plan.Stage) string {
	switch source.Type {
	case deckfile.Inline:
		return ""
	case deckfile.Helm:
		return ", by the source's values, releaseName or patches"
	}
	return ", by the source's patches"
}

func conflictError(instance string, conflicts []conflict) error {
	const mostTold = 5
	if len(conflicts) == 0 {
		return nil
	}
	var told string
	for _, c := range conflicts[:min(len(conflicts), mostTold)] {
		told += "\n" + c.symptom + "\n  " + c.advice
	}
	if len(conflicts) > mostTold {
		told += fmt.Sprintf("\n(and %d more)", len(conflicts)-mostTold)
	}
	return fmt.Errorf("instance %s would break another deck in this cluster, so none of this was written:%s", instance, told)
}
