package sources

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/internal/testenv"
)

// composed takes a txtar archive, and composes the first deck of the Deckfile that it begins with.
func composed(t *testing.T, archive string) (Composed, error) {
	t.Helper()
	t.Chdir(testenv.Write(t, t.TempDir(), archive))
	p, err := Open(t.Context(), ".", Options{})
	testenv.Must(t, err)
	defer p.Close()
	file, err := deckfile.Parse(p.Name, p.Text, deckfile.Options{})
	if err != nil {
		return Composed{}, err
	}
	return p.Compose(t.Context(), ComposeOptions{File: file, Deck: &file.Decks[0]})
}

func outline(deck *deckfile.Deck) string {
	var lines []string
	for _, s := range deck.Sources {
		line := s.Name
		for _, part := range []struct {
			shown bool
			text  string
		}{
			{s.Included.Namespace != "", "in " + s.Included.Namespace}, {s.Skip, "off"}, {s.DependsOn != nil, fmt.Sprint("after ", s.DependsOn)},
			{len(s.Included.DependsOn) > 0, fmt.Sprint("and ", s.Included.DependsOn)}, {s.Included.Aliases != nil, fmt.Sprint("also ", s.Included.Aliases)},
		} {
			if part.shown {
				line += " " + part.text
			}
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "; ")
}

const platformDeck = `
-- platform/deck.yaml --
vars: {size: small, extra: false}
decks:
  - name: platform
    namespace: platform
    sources:
      - {name: a, type: file, ref: "${{ vars.size }}.yaml"}
      - {name: b, type: file, ref: "${{ namespace }}.yaml"}
      - {name: extra, type: file, ref: x, when: "${{ vars.extra }}"}
      - {name: more, type: file, ref: x, dependsOn: extra}
-- team.yaml --
decks: [{name: team, namespace: team, sources: [{type: deck, ref: platform}, {name: app, type: file, ref: x, dependsOn: platform/b}]}]
`

func TestIncludedSourcesTakeThePlaceOfTheirDeck(t *testing.T) {
	const app, gate = "{name: app, type: file, ref: x, dependsOn: ", "{name: gate, type: wait, sleep: 1}, "
	const plain = "P/a in platform; P/b in platform; P/extra in platform off; P/more in platform after [P/extra]; "
	for sources, want := range map[string]string{
		// What is switched off within a deck doesn't switch off those that depend on all of it.
		"{name: P, type: deck, ref: platform}, " + app + "P}":                                                 plain + "app after [P/a P/b]",
		"{name: P, type: deck, ref: platform}, " + app + "P/extra}":                                           plain + "app after [P/extra]",
		"{name: P, type: deck, ref: platform, sleep: 1}, " + app + "P}":                                       plain + "P after [P/a P/b]; app after [P/a P/b P]",
		"{name: P, type: deck, ref: nowhere, when: false}, " + app + "P/a}":                                   "P off; app after [P]",
		"{name: off, type: wait, sleep: 1, when: false}, {name: P, type: deck, ref: nowhere, dependsOn: off}": "off off; P after [off]",
		gate + "{name: P, type: deck, ref: platform, dependsOn: gate, vars: {extra: yes}}": "gate; P/a in platform after [] and [gate]; P/b in platform and [gate]; " +
			"P/extra in platform and [gate]; P/more in platform after [P/extra] and [gate]",
		// The platform can't wait for itself, though a deck that includes it does.
		"{name: T, type: deck, ref: team.yaml, dependsOn: P}, {name: P, type: deck, ref: ./platform/deck.yaml}": "T/app in team after [P/b] and [P/a P/b]; " +
			"P/a in platform also [T/platform/a]; P/b in platform also [T/platform/b]; P/extra in platform off also [T/platform/extra]; " +
			"P/more in platform after [P/extra] also [T/platform/more]",
		gate + "{name: P, type: deck, deck: same}, {name: Q, type: deck, deck: same, dependsOn: gate}": "gate; P/s in one and [gate] also [Q/s]",
		"{type: deck, deck: same}, {name: twice, type: deck, deck: same, namespace: two}":              "same/s in one; twice/s in two",
		"{type: deck, deck: empty}, " + app + "empty}":                                                 "empty after []; app after [empty]",
	} {
		got, err := composed(t, "decks: [{name: d, sources: ["+sources+"]}, {name: same, namespace: one, sources: [{name: s, type: file, ref: x}]}, {name: empty, sources: []}]"+platformDeck)
		if err != nil || outline(got.Deck) != want {
			t.Errorf("%s: %v\n got %s\nwant %s", sources, err, outline(got.Deck), want)
		}
	}
}

func TestAnIncludedDeckGetsOnlyTheValuesThatItIsGiven(t *testing.T) {
	t.Setenv("DECK_VAR_extra", "true")
	got, err := composed(t, `vars: {size: big, file: "${{ vars.size }}.yaml"}
decks:
  - name: d
    sources:
      - {type: deck, ref: platform, namespace: moved, vars: {size: "${{ vars.size }}ger"}}
      - {type: deck, deck: same, vars: {size: tiny}}
  - {name: same, sources: [{type: file, ref: "${{ vars.file }}"}]}`+platformDeck)
	testenv.Must(t, err)
	sources := got.Deck.Sources
	testenv.Equal(t, fmt.Sprint(sources[0].Ref, " ", sources[1].Ref, " ", sources[2].Skip, " ", sources[4].Ref), "bigger.yaml moved.yaml true tiny.yaml")
}

func TestADecksOwnRulesAndBuildsWinOverThoseThatItIncludes(t *testing.T) {
	got, err := composed(t, `readiness: [{kind: A.x.test, ready: "true"}]
decks: [{name: d, builds: [{image: a, context: mine}], sources: [{type: deck, ref: other.yaml}]}]
-- other.yaml --
readiness: [{kind: A.x.test, ready: "false"}, {kind: B.x.test, ready: "false"}]
decks: [{name: other, namespace: ns, builds: [{image: a, context: theirs}, {image: b, context: theirs}], sources: []}]`)
	testenv.Must(t, err)
	var found []string
	for _, rule := range got.Readiness {
		found = append(found, rule.Kind+" "+rule.Ready)
	}
	for _, build := range got.Deck.Builds {
		found = append(found, build.Image+" "+build.Context+" "+build.IncludedFrom)
	}
	testenv.Equal(t, strings.Join(found, "; "), "A.x.test true; B.x.test false; a mine ; b theirs ns/other")
}

func TestMistakesInComposition(t *testing.T) {
	files := platformDeck + `-- loop.yaml --
decks: [{name: loop, sources: [{type: deck, ref: .}]}]
-- cut.yaml --
decks: [{name: cut}]
-- needy.yaml --
vars: {token: }
decks: [{name: needy, sources: []}]
-- builds.yaml --
decks: [{name: a, builds: [{image: i, context: a}], sources: []}, {name: b, builds: [{image: i, context: b}], sources: []}]
`
	for i := range 12 {
		files += fmt.Sprintf("-- deep%d.yaml --\ndecks: [{name: deep, sources: [{type: deck, ref: deep%d.yaml}]}]\n", i, i+1)
	}
	for i := range 9 {
		include := fmt.Sprintf(`{type: deck, ref: wide%d.yaml, namespace: "${{ namespace }}N"}, `, i+1)
		files += fmt.Sprintf("-- wide%d.yaml --\ndecks: [{name: w, sources: [%s]}]\n", i, strings.Replace(strings.Replace(strings.Replace(strings.Repeat(include, 3), "N", "a", 1), "N", "b", 1), "N", "c", 1))
	}
	for sources, want := range map[string]string{
		"{type: deck, ref: loop.yaml}":                                "loop.yaml:1:32: these decks include each other: d (deck.yaml) -> loop (loop.yaml) -> d (deck.yaml). Remove one of these links.",
		"{type: deck, deck: d}":                                       "these decks include each other: d (deck.yaml) -> d (deck.yaml)",
		"{type: deck, ref: deep0.yaml}":                               "deep9.yaml:1:32: decks include each other over the limit of 10 levels deep: d (deck.yaml) -> deep (deep0.yaml)",
		"{type: deck, ref: wide0.yaml}":                               "over the limit of 1000 sources together",
		"{type: deck, ref: platform, targetRevision: v1}":             "targetRevision needs a git ref",
		"{type: deck, ref: platform}, {type: wait, dependsOn: extra}": "A source of an included deck is named as in platform/NAME.",
		`{type: deck, ref: platform, when: "vars.env == 'ci'"}`:       "An expression is written as",
		"{type: deck}":                                                                            "a deck source needs a ref",
		"{type: deck, ref: platforn}":                                                             `deck.yaml:1:29: source "platforn": platforn doesn't exist (but platform does)`,
		"{type: deck, ref: platform, deck: plat}":                                                 `has no deck named "plat"`,
		"{type: deck, ref: platform, vars: {szie: big}}":                                          `deck.yaml:1:64: this sets "szie", which isn't declared under vars in platform/deck.yaml. Did you mean "size"?`,
		"{type: deck, ref: needy.yaml}":                                                           `needy.yaml:1:8: the variable "token" has no default. Give it one, or set it under vars in source "needy", at deck.yaml:1:29.`,
		"{type: deck, ref: cut.yaml}":                                                             `deck "cut" of cut.yaml has no sources`,
		"{type: deck, ref: platform}, {name: platform/a, type: wait, sleep: 1}":                   `are both called "platform/a"`,
		"{type: deck, ref: platform}, {type: wait, dependsOn: platform/etxra}":                    `depends on "platform/etxra", which isn't in that deck. Did you mean "platform/extra"?`,
		"{type: deck, ref: platform, dependsOn: w}, {name: w, type: wait, dependsOn: platform/a}": "dependsOn makes a cycle: platform -> w -> platform/a",
		"{type: deck, ref: team.yaml}, {type: deck, ref: platform, vars: {size: big}}":            `source "platform" includes deck "platform" with another value of size than source "team/platform" does, at team.yaml:1:49`,
		"{type: deck, ref: builds.yaml, deck: a}, {type: deck, ref: builds.yaml, deck: b}":        "is also for i",
	} {
		_, err := composed(t, "decks: [{name: d, sources: ["+sources+"]}]"+files)
		if _, hasPlace := errors.AsType[deckfile.Errors](err); !hasPlace || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %.400v", sources, err)
		}
	}
}

func TestASharedDeckGetsEachPatchOnce(t *testing.T) {
	got, err := composed(t, `decks:
- {name: d, sources: [{type: deck, deck: team, namespace: a}, {name: b, type: deck, deck: team, namespace: b, patches: [other.yaml]}]}
- {name: team, sources: [{type: deck, deck: base, patches: [team.yaml]}]}
- {name: base, namespace: base, sources: [{type: file, ref: x, patches: [own.yaml]}]}`)
	testenv.Must(t, err)
	var paths []string
	for _, patch := range got.Deck.Sources[0].Patches {
		paths = append(paths, patch.Path)
	}
	testenv.Equal(t, strings.Join(paths, " "), "own.yaml team.yaml other.yaml")
}

func TestAnIncludedDecksLockPinsItsOwnSourcesAlone(t *testing.T) {
	server := testenv.Serve(t, "")
	publish := func(version string) {
		server.Commit(t, "repo.git", fmt.Sprintf("-- a.yaml --\n{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}}", version))
	}
	source := fmt.Sprintf("{type: directory, ref: '%s/repo.git'}", server.URL)
	dir := testenv.Write(t, t.TempDir(), "decks: [{name: d, sources: [{type: deck, ref: platform}, "+source+"]}]\n-- platform/deck.yaml --\ndecks: [{name: p, sources: ["+source+"]}]\n"+
		"-- alone/deck.yaml --\ndecks: [{name: d, sources: [{type: deck, ref: ../platform}]}]")
	// versions locks a Deckfile if asked to, and returns what each of its sources then holds.
	versions := func(folder string, lock bool) (names string) {
		p, err := Open(t.Context(), dir+folder, Options{})
		testenv.Must(t, err)
		defer p.Close()
		file, err := deckfile.Parse(p.Name, p.Text, deckfile.Options{})
		testenv.Must(t, err)
		if lock {
			_, err = p.WriteLock(t.Context(), file)
			testenv.Must(t, err)
		}
		whole, err := p.Compose(t.Context(), ComposeOptions{File: file, Deck: &file.Decks[0]})
		testenv.Must(t, err)
		loaded, err := p.Load(t.Context(), whole.Deck.Sources)
		testenv.Must(t, err)
		for _, s := range loaded {
			names += s.Objects[0].GetName() + " "
		}
		return names
	}
	publish("old")
	versions("/platform", true)
	publish("new")
	testenv.Equal(t, versions("", false), "old new ")
	versions("/alone", true)
	testenv.Equal(t, versions("/alone", false), "old ")
	// A lock has one pin for each address, and there the deck's own counts.
	versions("", true)
	testenv.Equal(t, versions("", false), "new new ")
}
