package health

import (
	"cmp"
	"slices"

	"github.com/getdeck/deck/installer/internal/object"
)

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
		switch finding := cmp.Or(all.finding(false), all.staleFinding()); {
		case all.areStale() && caughtUp[scalar(parent["controllerName"])]:
		case len(all) == 0 && isReport:
			return "there is no condition for " + name + " yet"
		case finding != "":
			return "for " + name + ", " + finding
		}
	}
	for _, listener := range object.Maps(s.fields, "listeners") {
		if finding := readConditions(listener, s.object.GetGeneration()).finding(false); finding != "" {
			return "for listener " + scalar(listener["name"]) + ", " + finding
		}
	}
	return ""
}
