package provider

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/getdeck/deck/internal/deletion"
	"github.com/getdeck/deck/provider/internal/driver"
)

// judge applies the rule to a cluster, for the project with this origin. Agreed says that the project's own data may go.
func judge(s driver.Status, origin string, agreed bool) deletion.Verdict {
	// Nobody has been given a cluster that is half made.
	if !s.Exists || s.HalfMade {
		return deletion.Decide(deletion.Facts{Maker: deletion.Deck})
	}
	facts := deletion.Facts{Named: true, HoldsData: true, Agreed: agreed}
	if s.MadeByDeck() {
		facts.Maker = deletion.Deck
		facts.OtherProject = otherProject(*s.Record, origin)
	}
	return deletion.Decide(facts)
}

// otherProject says which Deckfile but this one has a stake in a cluster, or returns "".
func otherProject(r driver.Record, origin string) string {
	switch {
	case r.Origin != origin:
		return "it was made for another Deckfile, " + describeOrigin(r.Origin)
	case len(r.Guests) > 0:
		return "it is also used by " + enumerate(r.Guests, "and")
	}
	return ""
}

// describeOrigin helps a user whose project has moved, which deck can't tell from another project that has gone.
func describeOrigin(origin string) string {
	if !filepath.IsAbs(origin) || strings.Contains(origin, "//") {
		return origin
	}
	if _, err := os.Stat(origin); errors.Is(err, fs.ErrNotExist) {
		return origin + ", which is no longer there"
	}
	return origin
}

// objection says why deleting a cluster takes more than this project's word, or returns "".
func objection(s driver.Status, origin string) string { return judge(s, origin, true).Reason }

// withGuest notes that this project uses a cluster that another made.
func (p *Provider) withGuest(r driver.Record) driver.Record {
	origin := p.options.Origin
	if !r.Made || origin == "" || origin == r.Origin || slices.Contains(r.Guests, origin) {
		return r
	}
	p.options.Warn(fmt.Sprintf("cluster %s was made for another Deckfile, %s. Both use it from now on. For one of your own, change cluster.name.", p.Name, describeOrigin(r.Origin)))
	r.Guests = append(slices.Clone(r.Guests), origin)
	return r
}

// lostError is for a cluster that can't run, and whose remains may hold data.
func (p *Provider) lostError(s driver.Status) error {
	return fmt.Errorf("the %s cluster %s has lost %s, and can't run. What is left is kept: %s. "+
		"Copy out any data that you need, with docker cp, and then run deck get --recreate",
		p.Kind, p.Name, s.Lost, enumerate(s.Parts, "and"))
}
