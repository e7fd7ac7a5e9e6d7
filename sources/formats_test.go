package sources

import (
	"os"
	"testing"

	"github.com/getdeck/deck/internal/testenv"
	"github.com/getdeck/deck/sources/internal/fetch"
)

// What a release has written must open in every later one.
func TestStoredFormatsStillOpen(t *testing.T) {
	testenv.Equal(t, summary(t, "testdata/bundle-v1.tgz", Options{}), `a c@1.0.0 {"k":"v"}`)
	text, err := os.ReadFile("testdata/lock-v1.yaml")
	must(t, err)
	pins, err := fetch.ParseLock("deck.lock", text)
	must(t, err)
	again, _ := fetch.FormatLock(pins)
	testenv.Equal(t, string(again), string(text))
	_, err = fetch.ParseLock("deck.lock", []byte("formatVersion: 2\nnew: 1"))
	contains(t, err, "Upgrade deck")
}
