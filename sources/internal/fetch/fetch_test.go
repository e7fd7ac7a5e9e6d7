package fetch

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/getdeck/deck/internal/imageuse"
)

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func TestPassingFailuresAreRetriedAndOthersAreNot(t *testing.T) {
	for status, want := range map[int]int64{http.StatusServiceUnavailable: 3, http.StatusNotFound: 1} {
		var requests atomic.Int64
		address := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			if requests.Add(1) < 3 {
				w.WriteHeader(status)
			}
		})
		if _, _, err := get(t.Context(), address, Access{}); requests.Load() != want || (err == nil) != (want == 3) {
			t.Errorf("%d: got %v after %d requests", status, err, requests.Load())
		}
	}
}

func TestRetryEndsWithTheLastErrorOrTheInterruption(t *testing.T) {
	always := func(error) bool { return true }
	tries := 0
	err := retry(t.Context(), always, func() error {
		tries++
		return fmt.Errorf("try %d", tries)
	})
	if fmt.Sprint(err) != "try 4" {
		t.Errorf("got %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	err = retry(ctx, always, func() error {
		cancel()
		return errors.New("refused")
	})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestLimits(t *testing.T) {
	defer func(old time.Duration) { maxSilence = old }(maxSilence)
	for want, handler := range map[string]http.HandlerFunc{
		"redirects more than": func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/again", http.StatusFound) },
		"sent nothing for": func(w http.ResponseWriter, r *http.Request) {
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		},
		"over the download limit": func(w http.ResponseWriter, r *http.Request) {
			for chunk := make([]byte, 1<<20); r.Context().Err() == nil; {
				_, _ = w.Write(chunk)
			}
		},
	} {
		maxSilence = time.Minute
		if want == "sent nothing for" {
			maxSilence = 200 * time.Millisecond
		}
		if _, _, err := get(t.Context(), serve(t, handler), Access{}); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestCredentialsStayWithTheirHost(t *testing.T) {
	other := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization")+r.Referer() != "" {
			t.Errorf("another server got %v", r.Header)
		}
		w.WriteHeader(http.StatusForbidden)
	})
	own := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "hunter2" {
			t.Error("the server itself got no password")
		}
		http.Redirect(w, r, other, http.StatusFound)
	})
	for address, access := range map[string]Access{strings.Replace(own, "//", "//me:hunter2@", 1) + "?private_token=hunter2": {}, own: {Username: "me", Password: "hunter2"}} {
		if _, _, err := get(t.Context(), address, access); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v", err)
		}
	}
}

func TestAGitRefIsNeverAnOptionOrACommand(t *testing.T) {
	for _, ref := range [][2]string{{"--upload-pack=x.git", ""}, {"ext::sh -c x.git", ""}, {"ssh://-oProxyCommand=x/a", ""}, {"git@-oX:a", ""}, {"a.git", "--all"}, {"a.git", "a:b"}, {"a.git", "+a"}} {
		if CheckGit(ref[0], ref[1]) == nil {
			t.Errorf("%q passed", ref)
		}
	}
	if err := CheckGit("ssh://git@[::1]:22/a-b.git", "release/v1.2-rc+1"); err != nil {
		t.Error(err)
	}
}

func FuzzLock(f *testing.F) {
	seed, _ := FormatLock(Lock{
		Pins:   []Pin{{URL: "https://a.test/b", Digest: Digest(nil)}, {Git: "a.git", Requested: "HEAD", Commit: strings.Repeat("a", 40)}},
		Images: []imageuse.Locked{{Image: "r.test/a:1", Digest: Digest(nil), SeenIn: []string{"d"}}},
	})
	f.Add(seed)
	f.Add([]byte("formatVersion: 1\npins: [{url: a, digest: 'sha256:../../x'}]"))
	f.Fuzz(func(t *testing.T, data []byte) {
		pins, err := ParseLock("deck.lock", data)
		if err != nil {
			return
		}
		for _, pin := range pins.Pins {
			if pin.Git == "" && strings.ContainsAny(pin.Digest, "./") {
				t.Errorf("a digest that is a path: %+v", pin)
			}
		}
		first, _ := FormatLock(pins)
		again, err := ParseLock("deck.lock", first)
		if second, _ := FormatLock(again); err != nil || !reflect.DeepEqual(first, second) {
			t.Errorf("it doesn't read back: %v\n%s", err, first)
		}
	})
}
