package load

import (
	"testing"

	"github.com/spf13/pflag"

	"github.com/getdeck/deck/internal/helmargs"
)

func TestEachFlagCanFollowAValueInItsEntry(t *testing.T) {
	new(helmArgs).flags().VisitAll(func(flag *pflag.Flag) {
		entry := "--set a=1 --" + flag.Name
		takesValue := flag.NoOptDefVal == ""
		if takesValue {
			entry += " x"
		}
		if got, _ := helmargs.Parse([]string{entry}); len(got) != 2 || got[1].HasValue != takesValue {
			t.Errorf("%s is read as %v. List the flag in package helmargs", entry, got)
		}
	})
}
