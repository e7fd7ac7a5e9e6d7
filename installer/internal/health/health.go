// Package health takes a custom object and says whether it is ready and which Secrets it will produce: by the Deckfile's
// rule for its kind, else by deck's own in rules.yaml, else by the general rule. It uses no connection and no clock.
package health

import (
	_ "embed"
	"fmt"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/installer/internal/object"
)

// Judgement is how far a custom object is, and what that rests on.
type Judgement struct {
	object.Status
	// ByDeckfile says that the Deckfile's rule applied.
	ByDeckfile bool
	// Silent says that the general rule applied, and that no controller has written anything into the status.
	Silent bool
	// LacksReady says that the general rule applied, and that there is no Ready condition.
	LacksReady bool
	// Hint is a sentence on how to give a rule, if the general rule holds the object back.
	Hint string
}

// Rules judges custom objects. A nil *Rules has deck's own rules only. It is safe for concurrent use.
type Rules struct {
	// byKind is keyed by kind.group in lower case.
	byKind map[string]*rule
}

// New returns a Deckfile's rules, with deck's own behind them. A rule is compiled when its kind is first met.
func New(deckfileRules []deckfile.ReadinessRule) *Rules { return newRules(deckfileRules, false) }

func newRules(all []deckfile.ReadinessRule, areOwn bool) *Rules {
	r := &Rules{byKind: map[string]*rule{}}
	for _, written := range all {
		r.byKind[strings.ToLower(written.Kind)] = newRule(written, areOwn)
	}
	return r
}

//go:embed rules.yaml
var ownText []byte

var own = sync.OnceValue(func() *Rules {
	rules, err := deckfile.ParseReadiness("deck's rules.yaml", ownText)
	if err != nil {
		panic(err) // the file is part of the binary, and a test reads it
	}
	return newRules(rules, true)
})

// find returns the rule for an object's kind, or an empty one. People also write a kind as kubectl lists it, in the plural.
func (r *Rules) find(o *object.Object) *rule {
	if r != nil {
		kind := o.GroupVersionKind()
		plural, singular := meta.UnsafeGuessKindToResource(kind)
		for _, name := range []string{singular.Resource, plural.Resource} {
			if found := r.byKind[name+"."+kind.Group]; found != nil {
				return found
			}
		}
	}
	return &rule{}
}

// Judge says how far a custom object is.
func (r *Rules) Judge(o *object.Object) Judgement {
	given := r.find(o)
	_, err := given.secrets(o)
	switch {
	case o.GetDeletionTimestamp() != nil:
		return Judgement{Status: object.Status{Reason: "is being deleted"}, ByDeckfile: given.Ready != ""}
	case err != nil:
		return Judgement{Status: given.unusable("secrets", err), ByDeckfile: given.Ready != ""}
	case given.Ready != "":
		return Judgement{Status: given.judge(o), ByDeckfile: true}
	}
	if known := own().find(o); known.Ready != "" {
		return Judgement{Status: known.judge(o)}
	}
	return judgeGenerally(o)
}

func judgeGenerally(o *object.Object) Judgement {
	s := readStatus(o)
	if s.isPaused() {
		return Judgement{Status: object.Status{Ready: true}}
	}
	j := Judgement{Silent: s.isSilent(), LacksReady: !slices.ContainsFunc(s.conditions, condition.isReady)}
	j.Reason = s.objection()
	j.Ready = j.Reason == ""
	if !j.Ready {
		j.Hint = fmt.Sprintf("If that is fine, add a rule to the Deckfile: readiness: [{kind: %s, ready: true}], or with a test of self.status for true", object.KeyOf(o).GroupKind)
	}
	return j
}

// Secrets returns the Secrets that an object's controller will make, going by its manifest.
func (r *Rules) Secrets(o *object.Object) []object.Key {
	if object.BuiltIn(object.KeyOf(o).Group) {
		return nil
	}
	found := r.find(o)
	if found.Secrets == nil {
		found = own().find(o)
	}
	keys, _ := found.secrets(o) // Judge reports the error
	return keys
}
