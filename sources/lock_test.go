package sources

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/getdeck/deck/internal/testenv"
	"github.com/getdeck/deck/sources/internal/fetch"
)

func TestALockHoldsUntilItIsUpdated(t *testing.T) {
	const first = "release1 git1 web@1.0.0"
	server, dir, publish := remoteDeck(t)
	lock := writeLock(t, dir, false)
	contains(t, lock, "formatVersion: 1", "resolved: "+server.URL+"/releases/download/1/m.yaml", "version: 1.0.0", "commit: ")
	lacks(t, lock, "sig=")

	publish("2")
	server.Requests.Store(0)
	testenv.Equal(t, summary(t, dir, Options{}), first)
	testenv.Equal(t, writeLock(t, dir, false), lock)
	testenv.Equal(t, server.Requests.Load(), 0)

	must(t, ClearCache())
	testenv.Equal(t, strings.Count(summary(t, dir, Options{Offline: true}), "isn't in the cache"), 3)
	testenv.Equal(t, server.Requests.Load(), 0)
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() { testenv.Equal(t, summary(t, dir, Options{}), first) })
	}
	group.Wait()

	// A damaged cache is fetched again, and content that has changed is refused.
	cached, _ := filepath.Glob(filepath.Join(fetch.CacheDir(), "v1", "content", "*"))
	for _, path := range cached {
		must(t, os.WriteFile(path, []byte("damaged"), 0o600))
	}
	testenv.Equal(t, summary(t, dir, Options{}), first)
	must(t, ClearCache())
	testenv.Write(t, server.Dir, configMap("signed/1/m.yaml", "swapped"))
	contains(t, summary(t, dir, Options{}), "/releases/latest/download/m.yaml no longer matches deck.lock", "--update")

	writeLock(t, dir, true)
	testenv.Equal(t, summary(t, dir, Options{}), "release2 git2 web@2.0.0")
}

func TestALockHoldsForTheDeckfilesOwnRepository(t *testing.T) {
	server := testenv.Serve(t, "")
	url := server.URL + "/r.git"
	server.Commit(t, "r.git", deckOf("{type: file, ref: "+url+", path: m.yaml}")+configMap("m.yaml", "pinned"))
	writeLock(t, filepath.Join(server.Dir, "r.git", "deck.yaml"), false)
	server.Commit(t, "r.git", configMap("m.yaml", "later"))
	testenv.Equal(t, summary(t, url, Options{}), "pinned")
}
