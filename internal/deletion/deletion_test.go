package deletion

import "testing"

func TestDecide(t *testing.T) {
	for name, test := range map[string]struct {
		facts Facts
		want  Verdict
	}{
		"nothing known":              {Facts{}, Verdict{Disown, "deck has no record of making it"}},
		"deck's own":                 {Facts{Maker: Deck}, Verdict{Delete, ""}},
		"found":                      {Facts{Maker: Predecessor, Agreed: true}, Verdict{Disown, "it was there before deck was"}},
		"made anew by another":       {Facts{Maker: Stranger, Agreed: true}, Verdict{Disown, "something other than deck made it"}},
		"shared":                     {Facts{Maker: Deck, Needed: "b has it", Agreed: true, Named: true}, Verdict{Disown, "b has it"}},
		"in doubt":                   {Facts{Maker: Deck, Doubt: "unreadable", Agreed: true, Named: true}, Verdict{Keep, "unreadable"}},
		"another's, named, in doubt": {Facts{Doubt: "unreadable", Named: true}, Verdict{Keep, "unreadable"}},
		"another's, named":           {Facts{Named: true, Agreed: true}, Verdict{Ask, "deck has no record of making it"}},
		"another project's":          {Facts{Maker: Deck, OtherProject: "shop's", Agreed: true, Named: true}, Verdict{Ask, "shop's"}},
		"data":                       {Facts{Maker: Deck, HoldsData: true, Named: true}, Verdict{Ask, "it holds data"}},
		"data that may go":           {Facts{Maker: Deck, HoldsData: true, Agreed: true}, Verdict{Delete, ""}},
	} {
		if got := Decide(test.facts); got != test.want {
			t.Errorf("%s: got %+v, want %+v", name, got, test.want)
		}
	}
}
