// Package deletion holds the one rule by which deck deletes an object, a release or a cluster: only what it can show
// that it made, and data only after asking. If it can't tell, it keeps. The package is pure: callers gather the facts.
package deletion

// Maker is who made a thing, as far as deck can show.
type Maker int

// The makers. The zero value is the safe one.
const (
	// Unknown is for a thing of which deck has no record.
	Unknown Maker = iota
	// Predecessor made a thing that was there when deck first wrote to it.
	Predecessor
	// Stranger made a thing under a name that deck had used, or had meant to.
	Stranger
	// Deck made it, and can show that.
	Deck
)

// Facts is what is known of one thing. Each text is a reason as the user reads it, and is empty if it doesn't apply.
type Facts struct {
	Maker Maker
	// Needed says who else has it, or has asked for it to stay.
	Needed string
	// Doubt says what deck would have to know, and can't find out.
	Doubt string
	// OtherProject says which other Deckfile it was made for, or serves too.
	OtherProject string
	// HoldsData says that data would go with it, and Agreed that the user has accepted that for this project's data.
	HoldsData, Agreed bool
	// Named says that the user asked for this very thing to go, and so may be asked even if it isn't deck's.
	Named bool
}

// Action is what to do with a thing.
type Action int

// The actions. The zero value is the safe one.
const (
	// Keep leaves it for now. A later run may know more.
	Keep Action = iota
	// Disown leaves it for good.
	Disown
	// Ask deletes it only if the user agrees. Where nobody is asked, it is kept.
	Ask
	// Delete deletes it.
	Delete
)

// Verdict is an action, with the reason for any but Delete.
type Verdict struct {
	Action Action
	Reason string
}

var notDecks = map[Maker]string{
	Unknown:     "deck has no record of making it",
	Predecessor: "it was there before deck was",
	Stranger:    "something other than deck made it",
}

// Decide applies the rule.
func Decide(f Facts) Verdict {
	switch {
	case f.Maker != Deck && !f.Named:
		return Verdict{Disown, notDecks[f.Maker]}
	case f.Needed != "":
		return Verdict{Disown, f.Needed}
	case f.Doubt != "":
		return Verdict{Keep, f.Doubt}
	case f.Maker != Deck:
		return Verdict{Ask, notDecks[f.Maker]}
	case f.OtherProject != "":
		return Verdict{Ask, f.OtherProject}
	case f.HoldsData && !f.Agreed:
		return Verdict{Ask, "it holds data"}
	}
	return Verdict{Action: Delete}
}
