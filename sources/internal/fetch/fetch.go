// Package fetch takes a URL, a git repository or a chart's name and returns its content, from the cache or the
// network, as the lock pins it.
package fetch

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"slices"
	"sync"
)

// Fetcher gets each thing once, however many sources ask for it.
type Fetcher struct {
	// Offline forbids the network.
	Offline bool
	// Memory, if set, answers for what isn't pinned and has been fetched before.
	Memory *Memory
	// Lock is nil if there is none. Set it before fetching anything that it pins.
	Lock []Pin
	// Locking says that what Lock lacks is about to be added to it.
	Locking bool
	Warn    func(string)

	contents memo[fetched]
	indexes  memo[*chartIndex]
	trees    memo[*Tree]
	scratch  memo[string]

	mutex sync.Mutex
	// used and inherited hold the pins of what was fetched, the second those that an included deck's lock gave.
	used, inherited []Pin
	dir             string
}

type fetched struct {
	pin  Pin
	data []byte
}

// memo runs a function once for each key and keeps its result.
type memo[T any] struct{ calls sync.Map }

func (m *memo[T]) do(key string, f func() (T, error)) (T, error) {
	call, _ := m.calls.LoadOrStore(key, sync.OnceValues(f))
	return call.(func() (T, error))()
}

// Used returns the pins of all that was fetched since the last Forget.
func (f *Fetcher) Used() []Pin {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	used := slices.Clone(f.used)
	for _, pin := range f.inherited {
		if pinFor(pin, used) == nil {
			used = append(used, pin)
		}
	}
	return used
}

// Forget empties Used.
func (f *Fetcher) Forget() {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.used = nil
	f.inherited = nil
}

// TempDir makes a folder that Close removes.
func (f *Fetcher) TempDir() (string, error) {
	parent, err := f.scratch.do("", func() (dir string, err error) {
		f.dir, err = os.MkdirTemp("", "deck-sources-")
		return f.dir, err
	})
	if err != nil {
		return "", err
	}
	return os.MkdirTemp(parent, "")
}

// Close removes the checkouts.
func (f *Fetcher) Close() {
	if f.dir != "" {
		_ = os.RemoveAll(f.dir) // the system clears its temporary folder in the end
	}
}

// download gets a thing from the network: what the pin names if there is one, else what is current.
type download func(ctx context.Context, pinned *Pin) (fetched, error)

// resolve gets what a Deckfile asks for, as the lock pins it, and notes it as used.
func (f *Fetcher) resolve(ctx context.Context, request Pin, get download) (fetched, error) {
	// A Deckfile's own repository is fetched before its lock is known, and may be pinned to another commit as a source.
	key, own := request.key(), pinFor(request, f.Lock)
	pinned := cmp.Or(own, pinFor(request, inheritedPins(ctx)))
	if pinned != nil {
		key = fmt.Sprint(key, "\x00", pinned.Digest, pinned.Commit)
	}
	result, err := f.contents.do(key, func() (fetched, error) {
		if pinned == nil && f.Lock != nil && !f.Locking {
			f.Warn(fmt.Sprintf("deck.lock doesn't pin %s. Run deck lock to add it.", request))
		}
		return f.obtain(ctx, request, pinned, get)
	})
	if err == nil && pinned != own {
		f.useInherited(result.pin)
	} else if err == nil {
		f.use(result.pin)
	}
	if err == nil && pinned == nil {
		f.Memory.keep(request, result.pin)
	}
	return result, err
}

func (f *Fetcher) use(pin Pin) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.used = append(f.used, pin)
}

// obtain takes what is pinned or remembered from the cache if it is there. Offline, it takes anything from there.
func (f *Fetcher) obtain(ctx context.Context, request Pin, pinned *Pin, get download) (fetched, error) {
	if pinned != nil {
		if data, ok := readPinned(*pinned); ok {
			return fetched{*pinned, data}, nil
		}
	} else if earlier, ok := f.Memory.recall(request); ok {
		return earlier, nil
	} else if f.Offline {
		if pin, data, ok := readIndex(request.key()); ok {
			return fetched{pin, data}, nil
		}
	}
	return f.fetchAnew(ctx, request, pinned, get)
}

// fetchAnew downloads a thing, checks it against its pin if it has one, and caches it.
func (f *Fetcher) fetchAnew(ctx context.Context, request Pin, pinned *Pin, get download) (fetched, error) {
	if f.Offline {
		return fetched{}, fmt.Errorf("%s isn't in the cache, and --offline forbids fetching it. Run deck lock once with a network", request)
	}
	got, err := get(ctx, pinned)
	if err != nil {
		return fetched{}, err
	}
	if got.pin.Git == "" {
		got.pin.Digest = Digest(got.data)
	}
	if pinned != nil {
		if got.pin.Digest != pinned.Digest || got.pin.Commit != pinned.Commit {
			return fetched{}, fmt.Errorf("%s no longer matches deck.lock: it is %s, and the lock has %s. If you expect the change, run deck lock --update",
				request, got.pin.Digest+got.pin.Commit, pinned.Digest+pinned.Commit)
		}
		got.pin = *pinned
	}
	if err := store(got.pin, got.data); err != nil {
		f.Warn(fmt.Sprintf("%s can't be cached: %v", request, err))
	}
	return got, nil
}

var (
	userInfo    = regexp.MustCompile(`(?i)\b((?:https?|oci|git)://)[^/\s]*@|(ssh://[^/\s:@]*):[^/\s]*(@)`)
	secretQuery = regexp.MustCompile(`(?i)([?&][\w.-]*(?:token|key|secret|password|sig|signature|credential|auth)=)([^&#\s"]*)`)
	hiddenValue = regexp.MustCompile(`^hidden-[0-9a-f]{4}\b`)
)

// Display hides the credentials of every URL in text. A hidden part of a query keeps a few bits of its digest:
// too few to reveal it, and enough to tell apart two addresses in which it picks the content.
func Display(text string) string {
	return secretQuery.ReplaceAllStringFunc(userInfo.ReplaceAllString(text, "$1$2$3"), func(match string) string {
		m := secretQuery.FindStringSubmatch(match)
		if hiddenValue.MatchString(m[2]) {
			return match
		}
		return m[1] + "hidden-" + Digest([]byte(m[2]))[len("sha256:"):][:4]
	})
}

// sameOrigin reports whether credentials for one address may go to the other.
func sameOrigin(a, b *url.URL) bool { return a.Scheme == b.Scheme && a.Host == b.Host }
