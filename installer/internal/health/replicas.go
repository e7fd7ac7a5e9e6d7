package health

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/getdeck/deck/installer/internal/object"
)

// firstNumber returns the first of these fields that holds a number.
func firstNumber(fields map[string]any, keys ...string) (int64, bool) {
	for _, key := range keys {
		if count, ok := number(fields[key]); ok {
			return count, true
		}
	}
	return 0, false
}

// wantedReplicas prefers what the controller says it wants, since an autoscaler may overrule the spec.
func (s status) wantedReplicas() int64 {
	if count, ok := firstNumber(s.fields, "desiredReplicas", "desiredNumberScheduled", "desired"); ok {
		return count
	}
	if count, ok := firstNumber(object.Map(s.object.Object, "spec"), "replicas", "instances"); ok {
		return count
	}
	count, _ := firstNumber(s.fields, "replicas", "instances", "size")
	return count
}

func (s status) replicaFinding() string {
	wanted := s.wantedReplicas()
	for _, key := range []string{"readyReplicas", "availableReplicas", "readyInstances", "numberReady", "ready"} {
		if ready, ok := number(s.fields[key]); ok && ready < wanted {
			return fmt.Sprintf("its %s is %d of %d", key, ready, wanted)
		}
	}
	// A count of zero is left out of most statuses. One that counts updated replicas would count ready ones too.
	updated, countsUpdated := firstNumber(s.fields, "updatedReplicas", "updatedNumberScheduled")
	_, countsReady := firstNumber(s.fields, "readyReplicas", "availableReplicas", "numberReady")
	unavailable, _ := firstNumber(s.fields, "unavailableReplicas", "numberUnavailable")
	switch {
	case unavailable > 0:
		return fmt.Sprintf("%d of its replicas are unavailable", unavailable)
	case countsUpdated && !countsReady && wanted > 0 && !s.claimsHealth():
		return fmt.Sprintf("0 of its %d replicas are ready", wanted)
	case countsUpdated && updated < wanted && !holdsBackUpdates(object.Map(s.object.Object, "spec", "updateStrategy")):
		return fmt.Sprintf("%d of its %d replicas are updated", updated, wanted)
	}
	return cmp.Or(ratioFinding(s.fields), ratioFinding(object.Map(s.fields, "scale")))
}

// holdsBackUpdates reports whether a strategy leaves old replicas on purpose.
func holdsBackUpdates(strategy map[string]any) bool {
	return strategy["type"] == "OnDelete" || !isBlank(strategy["partition"]) || !isBlank(object.Map(strategy, "rollingUpdate")["partition"])
}

// ratioFinding reads counts that are written for kubectl's columns, as in ready: 1/3.
func ratioFinding(fields map[string]any) string {
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		before, after, _ := strings.Cut(scalar(fields[key]), "/")
		ready, isRatio := number(before)
		wanted, _ := number(after)
		if isRatio && ready < wanted && vocabulary("ready replicas available").hasAny(wordsOf(key)) {
			return fmt.Sprintf("its %s is %d/%d", key, ready, wanted)
		}
	}
	return ""
}
