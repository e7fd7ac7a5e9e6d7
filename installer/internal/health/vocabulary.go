package health

import (
	"slices"
	"strings"
	"unicode"
)

// meaning is what the name of a condition, a reason or a phase says. From busy on, it speaks against an object.
type meaning int

const (
	neutral meaning = iota
	good
	busy
	broken
)

// vocabulary is a list of words in lower case, with white space between them.
type vocabulary string

func (v vocabulary) has(word string) bool {
	for known := range strings.FieldsSeq(string(v)) {
		if known == word {
			return true
		}
	}
	return false
}

func (v vocabulary) hasAny(words []string) bool { return slices.ContainsFunc(words, v.has) }

const (
	goodWords vocabulary = `ready available healthy synced synchronized reconciled accepted admitted programmed resolved valid validated
		succeeded success successful successfully complete completed done finished established installed deployed provisioned initialized
		initialised configured applied created bound connected online ok green uptodate issued registered published reachable released
		bootstrapped verified approved operational`
	// steadyWords are good as a phase. As a condition they are false on much that is well, such as a finished job.
	steadyWords vocabulary = `running active serving listening watching monitoring streaming replicating working passing operating
		existing polling consuming forwarding mirroring leading following enforcing observing idling up live started stable`
	busyWords vocabulary = `pending progressing reconciling inprogress creating provisioning initializing initialising installing deploying
		starting updating upgrading restarting scaling resizing migrating restoring recovering issuing waiting deleting terminating
		building applying configuring bootstrapping syncing rolling unpacking retrying queued`
	// earlyWords are busy only as a phase.
	earlyWords vocabulary = `new init initial initialization submitted requested unknown wait progress yellow outofsync
		down cancelled canceled inconclusive`
	brokenWords vocabulary = `failed failure failures failing fail error errors errored err degraded stalled stuck unhealthy unavailable
		unready invalid missing denied rejected refused forbidden unauthorized conflict conflicted aborted timeout timedout exceeded
		blocked broken crash crashed backoff fatal terminal unrecoverable unreachable unschedulable unresolved unsuccessful disconnected
		offline lost expired misconfigured fallback faulted critical insufficient exception red`
	// failureWords are the broken words that are sure to mean that in any reason.
	failureWords vocabulary = `failed failure error errored invalid`
	// idleWords say that something is off on purpose.
	idleWords vocabulary = `disabled skipped paused suspended hibernated hibernating hibernation sleeping stopped
		notrequired notneeded notapplicable notenabled notrequested notconfigured unused`
	negations vocabulary = `no not non without cannot unable`
)

// phrases are read as one word.
var phrases = strings.NewReplacer(
	" in progress ", " inprogress ", " up to date ", " uptodate ", " timed out ", " timedout ", " out of sync ", " outofsync ",
	" back off ", " backoff ", " not found ", " missing ", " not required ", " notrequired ", " not needed ", " notneeded ",
	" not applicable ", " notapplicable ", " not enabled ", " notenabled ", " not requested ", " notrequested ",
	" not configured ", " notconfigured ", " fail over ", " failover ", " scaled down ", " stopped ", " shut down ", " stopped ",
	" scaled to zero ", " stopped ", " notready ", " not ready ",
)

// wordsOf splits CamelCase, SNAKE_CASE and prose into words in lower case.
func wordsOf(text string) []string {
	var spaced strings.Builder
	characters := []rune(" " + text + " ")
	for i, r := range characters {
		if !unicode.IsLetter(r) {
			spaced.WriteByte(' ')
			continue
		}
		if unicode.IsUpper(r) && (unicode.IsLower(characters[i-1]) || unicode.IsLower(characters[i+1])) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(unicode.ToLower(r))
	}
	return strings.Fields(phrases.Replace(" " + strings.Join(strings.Fields(spaced.String()), " ") + " "))
}

// meaningOf reads words by the worst of them, so that InstallFailed is broken and WaitingForReady is busy.
func meaningOf(words []string) meaning {
	negated := negations.hasAny(words)
	switch {
	case negated && (brokenWords.hasAny(words) || busyWords.hasAny(words)):
		return neutral // NoErrors, NotProgressing
	case brokenWords.hasAny(words), negated && (goodWords.hasAny(words) || steadyWords.hasAny(words)):
		return broken
	case busyWords.hasAny(words) && !endsWell(words):
		return busy
	case goodWords.hasAny(words):
		return good
	}
	return neutral
}

// endsWell tells ProvisioningSucceeded, in which the busy word is the subject, from WaitingForPodsReady.
func endsWell(words []string) bool {
	return len(words) > 0 && goodWords.has(words[len(words)-1]) && !vocabulary("waiting pending").hasAny(words)
}

// phaseMeaning reads a phase, where any word in -ing that isn't known to be steady is work under way.
func phaseMeaning(phase string) meaning {
	words := wordsOf(phase)
	known := meaningOf(words)
	switch {
	case known == broken:
		return broken
	case idleWords.hasAny(words):
		return neutral
	case vocabulary("not partial partially").hasAny(words) && !brokenWords.hasAny(words):
		return busy
	case known != neutral:
		return known
	case steadyWords.hasAny(words):
		return good
	case earlyWords.hasAny(words), slices.ContainsFunc(words, isParticiple):
		return busy
	}
	return neutral
}

func isParticiple(word string) bool {
	return len(word) > len("ping") && strings.HasSuffix(word, "ing") && !vocabulary("warning nothing string staging").has(word)
}
