package hosts

import (
	"flag"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/getdeck/deck/internal/testenv"
)

func TestTheHostsFileComesBackByteForByte(t *testing.T) {
	testenv.Must(t, flag.Set("rapid.seed", "1"))
	rapid.Check(t, func(r *rapid.T) {
		newline := rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(r, "newline")
		original := strings.Join(rapid.SliceOf(rapid.SampledFrom([]string{"", "# note", "127.0.0.1\tlocalhost ", "\xff"})).Draw(r, "lines"), newline)
		text, err := withHosts(original, "a", []string{"a.local"})
		testenv.Must(t, err)
		testenv.Contains(t, "\n"+text, "\n127.0.0.1 a.local ")
		text, _ = withHosts(text, "a", nil)
		if text != original {
			r.Fatalf("%q became %q", original, text)
		}
	})
}
