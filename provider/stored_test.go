package provider

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/getdeck/deck/internal/home"
)

// What a release has stored must open in every later one. testdata/dd28af1 is part of a DECK_HOME that the build of
// that commit wrote, and must not be edited.
func useReleasedHome(t *testing.T) {
	isolate(t)
	t.Setenv("DOCKER_CONTEXT", "")
	t.Setenv("DOCKER_HOST", "unix://"+filepath.Join(os.TempDir(), "deck-no-docker.sock"))
	must(t, os.CopyFS(home.Path(), os.DirFS("testdata/dd28af1")))
}

func TestTheEnvironmentsOfAReleaseAreListed(t *testing.T) {
	useReleasedHome(t)
	var warnings []string
	listed, err := json.Marshal(List(t.Context(), func(message string) { warnings = append(warnings, message) }))
	must(t, err)
	const want = `[{"name":"shop-pr-1","provider":"bare","context":"bare-shop-pr-1","instance":"pr-1","state":"stopped",` +
		`"origin":"http://127.0.0.1:18431/deck.yaml","ports":[],"created":"2026-12-26T08:12:06Z","expires":"2026-12-26T10:12:09.693212226Z"},` +
		`{"name":"shop-pr-2/shop","provider":"kubectlctx","context":"bare-shop-pr-1","instance":"pr-2","state":"installed",` +
		`"origin":"http://127.0.0.1:18431/deck.yaml","ports":[],"created":"2026-12-26T08:12:09Z","expires":"2026-12-26T09:12:09.903071801Z",` +
		`"deck":"shop","namespace":"shop-pr-2","server":"https://127.0.0.1:20107"}]`
	if string(listed) != want {
		t.Errorf("got %s", listed)
	}
	if !slices.Equal(warnings, []string{"k3d and kind clusters aren't listed: Docker doesn't answer."}) {
		t.Errorf("got %q", warnings)
	}
}

func TestTheFilesOfAReleaseAreWrittenBackUnchanged(t *testing.T) {
	useReleasedHome(t)
	p := fromBlock(t, "{provider: bare, name: shop}", Options{Instance: "pr-1"})
	s, err := p.driver().Inspect(t.Context())
	must(t, err)
	if !s.MadeByDeck() {
		t.Fatalf("got %+v", s)
	}
	must(t, p.driver().Save(t.Context(), *s.Record))
	deck := Environment{
		Context: "bare-shop-pr-1", Namespace: "shop-pr-2", Deck: "shop", Instance: "pr-2",
		Origin: "http://127.0.0.1:18431/deck.yaml", Server: "https://127.0.0.1:20107",
	}
	must(t, Remember(deck))
	for _, name := range []string{"bare/shop-pr-1/record.json", "environments/2b161e525d296710.json"} {
		want, err := os.ReadFile(filepath.Join("testdata/dd28af1", name))
		must(t, err)
		if got, _ := os.ReadFile(home.Path(name)); !bytes.Equal(got, want) {
			t.Errorf("%s: got %s", name, got)
		}
	}
	must(t, Forget(deck))
	if left, _ := os.ReadDir(home.Path("environments")); len(left) > 0 {
		t.Errorf("%v is left", left)
	}
}

// A digest that differs from the stored one would tell users to recreate their clusters.
func TestConfigDigestsStayTheSame(t *testing.T) {
	for block, want := range map[string]string{
		"{provider: k3d}":                            "",
		"{provider: k3d, imageCache: true}":          "+imageCache",
		"{provider: kind, imageCache: true}":         "",
		"{provider: k3d, nativeConfig: {agents: 1}}": "cf749ad5f468fd8f2501b62849d53612047ae224dee7a3c14e0cd0877441267d",
		"{provider: kind, nativeConfig: {name: c}}":  "34d4ef5d76af5eb4569a4f78ee79709083aec757c4a5545bea82a8ca8d58b673",
	} {
		if got := fromBlock(t, block, Options{}).configDigest(); got != want {
			t.Errorf("%s: got %q", block, got)
		}
	}
}

func TestLockNamesStayTheSame(t *testing.T) {
	t.Setenv("DECK_HOME", "/deck")
	for name, want := range map[string]string{"k3d": "k3d-c", "kind": "kind-c", "bare": "bare-c-2ff571b2"} {
		if got := fromBlock(t, "{name: c}", Options{Provider: name}).lockName(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
