package health

import (
	"cmp"
	"maps"
	"path"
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
	noticeWords vocabulary = `warning warnings deprecated deprecation paused suspended drift last`
	// settingWords end the name of a condition that says how something is set, such as ScalingActive.
	settingWords vocabulary = `active enabled allowed limited supported free`
)

type condition struct {
	name, status, reason, message, changed string
	// stale says that it was set for an earlier generation, and dated that it names a generation at all.
	stale, dated bool
	// last says that it ends the list.
	last bool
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
			name: name, status: cmp.Or(scalar(fields["status"]), scalar(fields["state"]), scalar(fields["phase"])),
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
	if len(all) > 0 {
		all[len(all)-1].last = true
	}
	return all
}

func (c condition) isReady() bool   { return strings.EqualFold(c.name, "Ready") }
func (c condition) isSummary() bool { return summaryTypes.has(strings.ToLower(c.name)) }

// isTrue also reads the lists in which a condition has no status, and the last is the present state.
func (c condition) isTrue() bool {
	return strings.EqualFold(c.status, "True") || c.status == "" && c.last
}

// isUntrue reports whether a good condition is denied. Some controllers put a word such as Healthy or Degraded into its status.
func (c condition) isUntrue() bool {
	return c.status != "" && !c.isTrue() && meaningOf(wordsOf(c.status)) != good
}

func (c condition) String() string {
	state := c.name + " is " + cmp.Or(c.status, "set")
	if detail := cmp.Or(c.message, c.reason); detail != "" {
		return oneLine(detail) + " (" + state + ")"
	}
	return state
}

// meaning says what it would mean if it were true.
func (c condition) meaning() meaning {
	words := wordsOf(path.Base(c.name))
	offersNews := vocabulary("upgrade update updates").hasAny(words) && slices.Contains(words, "available")
	switch {
	case len(words) == 0, noticeWords.hasAny(words), offersNews, settingWords.has(words[len(words)-1]):
		return neutral
	case slices.Contains(words, "partially"):
		return busy
	case endsWell(words) && !negations.hasAny(words) && words[0] != "failed":
		return good // the other words name a part, as in FailureDomainsReady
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

func (all conditions) staleFinding() string {
	if all.areStale() {
		return earlierGeneration
	}
	return ""
}

const earlierGeneration = "its conditions describe an earlier generation"

func (s status) conditionFinding() string {
	finding := s.conditions.finding(s.hasGoodPhase())
	if observed, _ := number(s.fields["observedGeneration"]); observed > 0 {
		return finding // the status as a whole says which generation it describes
	}
	return cmp.Or(finding, s.conditions.staleFinding())
}

// finding returns the condition that speaks against the object, or "". goodPhase says that a phase speaks for it.
func (all conditions) finding(goodPhase bool) string {
	summary := all.summary()
	var against conditions
	for _, c := range all {
		if c.speaksAgainst(summary, goodPhase) && !all.outdates(c) {
			against = append(against, c)
		}
	}
	if len(against) > 0 {
		// Ready's message is most often the one written for people.
		return against[max(slices.IndexFunc(against, condition.isReady), 0)].String()
	}
	if slices.ContainsFunc(all, func(c condition) bool { return c.isReady() && c.stale }) {
		return earlierGeneration
	}
	return ""
}

// outdates reports whether the list is a history, in which a busy condition such as Creating stays true above a later Ready.
func (all conditions) outdates(c condition) bool {
	if c.meaning() != busy || vocabulary("reconciling progressing").has(strings.ToLower(c.name)) {
		return false
	}
	return slices.ContainsFunc(all, func(end condition) bool {
		isEnd := vocabulary("ready running succeeded complete completed").has(strings.ToLower(end.name))
		return isEnd && end.isTrue() && (end.changed > c.changed || end.changed == c.changed && end.last)
	})
}

// speaksAgainst reports whether a condition says that the object isn't ready, given the summary that says it is, if any.
func (c condition) speaksAgainst(summary *condition, goodPhase bool) bool {
	reason := wordsOf(c.reason)
	switch {
	case coreTypes.has(strings.ToLower(c.name)) && c.isUntrue():
		return !excuses(reason)
	case summary != nil && (c.stale || c.advisory):
		return false
	case strings.EqualFold(c.name, "Progressing"):
		return c.progressSpeaksAgainst(summary)
	}
	switch meaning := c.meaning(); {
	case meaning == broken:
		return c.isTrue()
	case meaning == busy:
		return c.isTrue() && meaningOf(reason) != good
	case summary != nil, noticeWords.hasAny(wordsOf(c.name)):
		return false
	case meaning == good && c.isUntrue():
		return !excuses(reason) && (!goodPhase || summaryTypes.hasAny(wordsOf(c.name)) || meaningOf(reason) == broken)
	}
	return !goodPhase && failureWords.hasAny(reason) && !negations.hasAny(reason)
}

// excuses reports whether a reason says that a good condition is false on purpose, or because the work is over.
func excuses(reason []string) bool {
	isOver := vocabulary("completed succeeded finished podcompleted jobcompleted").has(strings.Join(reason, ""))
	return isOver || idleWords.hasAny(reason) && !brokenWords.hasAny(reason)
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
