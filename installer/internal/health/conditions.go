package health

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/getdeck/deck/installer/internal/object"
)

const (
	// summaryTypes speak for the whole object. Where one is true, the good conditions of its parts needn't be.
	summaryTypes vocabulary = `ready available healthy succeeded`
	// coreTypes must be true wherever they appear.
	coreTypes vocabulary = summaryTypes + ` synced reconciled accepted programmed resolvedrefs valid established`
	// noticeWords mark conditions that are news, whatever their other words, such as UpgradeAvailable.
	noticeWords vocabulary = `warning warnings deprecated deprecation paused suspended drift`
)

type condition struct {
	name, status, reason, message, changed string
	// stale says that it was set for an earlier generation, and dated that it names a generation at all.
	stale, dated bool
	// advisory says that its controller gave it a low severity.
	advisory bool
}

type conditions []condition

// readConditions reads a list of conditions, or a mapping of them by type. Of several of one type, the last counts.
func readConditions(holder map[string]any, generation int64) conditions {
	var all conditions
	places := map[string]int{}
	add := func(name string, fields map[string]any) {
		observed, _ := number(fields["observedGeneration"])
		c := condition{
			name: name, status: cmp.Or(scalar(fields["status"]), scalar(fields["state"])),
			reason: scalar(fields["reason"]), message: scalar(fields["message"]), changed: scalar(fields["lastTransitionTime"]),
			stale: isBehind(fields, generation), dated: observed > 0,
			advisory: strings.EqualFold(scalar(fields["severity"]), "Info"),
		}
		if at, seen := places[name]; seen {
			all[at] = c
		} else if name != "" {
			places[name] = len(all)
			all = append(all, c)
		}
	}
	for _, fields := range object.Maps(holder, "conditions") {
		add(scalar(fields["type"]), fields)
	}
	byType := object.Map(holder, "conditions")
	for _, name := range slices.Sorted(maps.Keys(byType)) {
		if fields := object.Map(byType, name); fields != nil {
			add(cmp.Or(scalar(fields["type"]), name), fields)
		}
	}
	return all
}

func (c condition) isReady() bool   { return strings.EqualFold(c.name, "Ready") }
func (c condition) isTrue() bool    { return strings.EqualFold(c.status, "True") }
func (c condition) isSummary() bool { return summaryTypes.has(strings.ToLower(c.name)) }

func (c condition) String() string {
	return c.name + " is " + cmp.Or(c.status, "unset") + prefixed(": ", cmp.Or(c.message, c.reason))
}

// meaning says what it would mean if it were true.
func (c condition) meaning() meaning {
	words := wordsOf(c.name[strings.LastIndex(c.name, "/")+1:])
	offersNews := vocabulary("upgrade update updates").hasAny(words) && slices.Contains(words, "available")
	switch {
	case noticeWords.hasAny(words), offersNews:
		return neutral
	case slices.Contains(words, "partially"):
		return busy
	}
	return meaningOf(words)
}

// summary returns the true and current condition that speaks for the whole object, Ready if it can, or nil.
func (all conditions) summary() *condition {
	var found *condition
	for i, c := range all {
		if c.isSummary() && c.isTrue() && !c.stale && (found == nil || c.isReady()) {
			found = &all[i]
		}
	}
	return found
}

// areStale reports whether none that names a generation names the current one. Many controllers update only those that change.
func (all conditions) areStale() bool {
	return slices.ContainsFunc(all, func(c condition) bool { return c.stale }) &&
		!slices.ContainsFunc(all, func(c condition) bool { return c.dated && !c.stale })
}

func (all conditions) finding() string {
	summary := all.summary()
	var against conditions
	for _, c := range all {
		if c.speaksAgainst(summary) {
			against = append(against, c)
		}
	}
	if len(against) > 0 {
		// Ready's message is most often the one written for people.
		return against[max(slices.IndexFunc(against, condition.isReady), 0)].String()
	}
	if all.areStale() || slices.ContainsFunc(all, func(c condition) bool { return c.isReady() && c.stale }) {
		return "its conditions describe an earlier generation"
	}
	return ""
}

// speaksAgainst reports whether a condition says that the object isn't ready, given the summary that says it is, if any.
func (c condition) speaksAgainst(summary *condition) bool {
	reason := wordsOf(c.reason)
	switch {
	case coreTypes.has(strings.ToLower(c.name)) && !c.isTrue():
		return !idleWords.hasAny(reason) || brokenWords.hasAny(reason)
	case summary != nil && (c.stale || c.advisory):
		return false
	case strings.EqualFold(c.name, "Progressing"):
		return c.progressSpeaksAgainst(summary)
	}
	switch c.meaning() {
	case broken:
		return c.isTrue()
	case busy:
		// Some controllers keep a history, in which Creating stays true above a later Ready.
		isHistory := summary != nil && summary.changed >= c.changed && summary.isReady() && !strings.EqualFold(c.name, "Reconciling")
		return c.isTrue() && !isHistory && meaningOf(reason) != good
	case good:
		if c.isTrue() {
			return summary == nil && reportsFailure(reason)
		}
		return summary == nil && c.status != "" && !idleWords.hasAny(reason)
	}
	return summary == nil && !noticeWords.hasAny(wordsOf(c.name)) && reportsFailure(reason)
}

func reportsFailure(reason []string) bool {
	return vocabulary("failed failure error errored").hasAny(reason) && !negations.hasAny(reason)
}

// progressSpeaksAgainst reads Progressing, which a Deployment and its imitators leave true when they are done.
func (c condition) progressSpeaksAgainst(summary *condition) bool {
	reason := meaningOf(wordsOf(c.reason))
	switch {
	case !c.isTrue():
		return reason == broken
	case summary != nil && (summary.isReady() || c.reason == ""):
		return reason == busy || reason == broken
	}
	return reason != good
}

// parentFinding reads the conditions that routes and policies have for each of their parents.
func (s status) parentFinding() string {
	parents := slices.Concat(object.Maps(s.fields, "parents"), object.Maps(s.fields, "ancestors"))
	// A controller may leave the entry of a parent that the object no longer names.
	caughtUp := map[string]bool{}
	for _, parent := range parents {
		if !readConditions(parent, s.object.GetGeneration()).areStale() {
			caughtUp[scalar(parent["controllerName"])] = true
		}
	}
	for _, parent := range parents {
		all := readConditions(parent, s.object.GetGeneration())
		name := cmp.Or(object.Text(parent, "parentRef", "name"), object.Text(parent, "ancestorRef", "name"), "a parent")
		_, isReport := parent["controllerName"]
		switch finding := all.finding(); {
		case all.areStale() && caughtUp[scalar(parent["controllerName"])]:
		case len(all) == 0 && isReport:
			return "there is no condition for " + name + " yet"
		case finding != "":
			return "for " + name + ", " + finding
		}
	}
	for _, listener := range object.Maps(s.fields, "listeners") {
		if finding := readConditions(listener, s.object.GetGeneration()).finding(); finding != "" {
			return "for listener " + scalar(listener["name"]) + ", " + finding
		}
	}
	return ""
}
