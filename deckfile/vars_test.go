package deckfile

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const someVars = "vars: {env: ci, n: 2, half: 0.5, on: true, image-tag: '1.10', namespace: mine, odd: 'a: [b'}\n"

func TestExpressions(t *testing.T) {
	for typed, want := range map[string]string{
		"${{ vars.env == 'ci' }}":                        "true",
		"${{ vars.on && vars.n > 2 }}":                   "false",
		"${{ vars.n * 2 + 1 }}":                          "5",
		"${{ vars.half * 3.0 }}":                         "1.5",
		"${{ vars.half * 4.0 }}":                         "2",
		"${{ vars.n > vars.half }}":                      "true",
		"${{ vars.env in ['ci', 'dev'] ? 'no' : 'on' }}": `"no"`,
		"${{ {'ci': 1, 'dev': 3}[vars.env] }}":           "1",
		"${{ vars.image-tag + '-' + vars['env'] }}":      `"1.10-ci"`,
		"${{ string(vars.n) }}":                          `"2"`,
		"${{ vars.env.upperAscii() }}":                   `"CI"`,
		"db.${{ namespace }}.${{ vars.namespace }}":      `"db.shop.mine"`,
		"${{ namespace + '-' + instance }}":              `"shop-pr"`,
		"${{ vars.odd + '' }}":                           `"a: [b"`,
		"${{ '${{' }} vars.env }}":                       `"${{ vars.env }}"`,
		// These were plain text before there were expressions.
		"${{ vars.RUNNER || 'ubuntu' }}":   `"${{ vars.RUNNER || 'ubuntu' }}"`,
		"${{ github.ref == vars.branch }}": `"${{ github.ref == vars.branch }}"`,
	} {
		text := fmt.Sprintf("%sdecks: [{name: d, namespace: shop, sources: [{type: helm, ref: x, values: {v: %q}}]}]", someVars, typed)
		if got := string(parse(t, text, Options{Instance: "pr"}).Decks[0].Sources[0].Values); got != "{v: "+want+"}\n" {
			t.Errorf("%s: got %s", typed, got)
		}
	}
}

func TestMistakesInExpressions(t *testing.T) {
	for typed, want := range map[string]string{
		"${{ vars.evn == 'ci' }}":   `the variable "evn" isn't declared under vars. Did you mean "env"?`,
		"${{ vars.env == ci }}":     `"ci" is unknown. Write vars.NAME, instance or namespace, and put text in quotes.`,
		"${{ vars.env = 'ci' }}":    `"=" isn't an operator`,
		"${{ vars.n == '2' }}":      "== doesn't take the types (int, string). string(), int() and double() convert a value.",
		"${{ vars.n-1 }}":           "put spaces around the minus",
		"${{ [vars.env] }}":         "must give text, a number, true or false",
		"${{ {'a': vars.env} }}":    "must give text, a number, true or false",
		"${{ vars.n / 0 }}":         "division by zero",
		"${{ vars.half / 0.0 }}":    "is no number",
		"${{ {'a': 1}[vars.env] }}": "there is no field ci",
		"${{ vars.env" + strings.Repeat(".replace('', vars.odd)", 12) + " }}": "over the cost limit",
	} {
		_, err := Parse("deck.yaml", []byte(someVars+withSources(fmt.Sprintf("{type: file, ref: %q}", typed))), Options{})
		if err == nil || !strings.HasPrefix(err.Error(), "deck.yaml:5:27: ") || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%s: got %v", typed, err)
		}
	}
}

func TestExpressionsInYAMLTextAndInHelmArgs(t *testing.T) {
	sources := parse(t, someVars+withSources(`type: inline
        content: |
          a: ${{ vars.on ? vars.odd : 'x' }}
          b: ["${{ vars.env == \"ci\" }}", '${{ vars.env + ''!'' }}']
        patches:
          - patch: '[{op: add, path: /a, value: ${{ vars.odd }}}]'`, `type: helm
        ref: x
        helmArgs: ["--set a=${{ vars.n - 1 == 1 ? 'x --wait' : 'y' }} --devel"]`), Options{}).Decks[0].Sources
	got := fmt.Sprintf("%s%s%q", sources[0].Content, sources[0].Patches[0].Text, sources[1].HelmArgs)
	want := "a: \"a: [b\"\nb: [true, \"ci!\"]\n[{op: add, path: /a, value: \"a: [b\"}]\n" + `["--set" "a=x --wait" "--devel"]`
	if got != want {
		t.Errorf("got %s", got)
	}
}

func TestADefaultFollowsTheVariablesAboveIt(t *testing.T) {
	text := `vars: {env: dev, big: "${{ vars.env != 'dev' }}", replicas: "${{ vars.big ? 3 : 1 }}", host: "${{ instance }}.${{ vars.env }}"}` + "\ndecks: [{name: d}]"
	for given, want := range map[string]string{
		"":           "map[big:false env:dev host:pr.dev replicas:1] [big replicas host]",
		"env=ci":     "map[big:true env:ci host:pr.ci replicas:3] [big replicas host]",
		"big=yes":    "map[big:true env:dev host:pr.dev replicas:3] [replicas host]",
		"replicas=7": "map[big:false env:dev host:pr.dev replicas:7] [big host]",
	} {
		options := Options{Instance: "pr"}
		if name, value, found := strings.Cut(given, "="); found {
			options.Vars = map[string]string{name: value}
		}
		if file := parse(t, text, options); fmt.Sprint(file.Vars, " ", file.Computed) != want {
			t.Errorf("%s: got %v %v", given, file.Vars, file.Computed)
		}
	}
}

func TestAVariableFileRanksBetweenTheDefaultsAndTheEnvironment(t *testing.T) {
	settings, err := ParseSettings("vars.yaml", []byte("{b: first, c: first, d: first, e: first}"))
	if err != nil {
		t.Fatal(err)
	}
	file := parse(t, "vars: {a: default, b: '', c: '', d: '', e: ''}\ndecks: [{name: d}]", Options{
		Settings:  append(settings, Setting{Name: "c", Value: "second"}),
		LookupEnv: func(name string) (string, bool) { return "environment", name == "DECK_VAR_d" || name == "DECK_VAR_e" },
		Vars:      map[string]string{"e": "flag"},
	})
	if got := fmt.Sprint(file.Vars); got != "map[a:default b:first c:second d:environment e:flag]" {
		t.Error(got)
	}
}

func TestAVariableFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	const text = "# Größe\ntag: 1.10\nno: no\nname: \"grüß\"\nkey: |\n  one\n  two\n"
	want := []Setting{{Position{"v", 2, 1}, "tag", "1.10"}, {Position{"v", 3, 1}, "no", "no"}, {Position{"v", 4, 1}, "name", "grüß"}, {Position{"v", 5, 1}, "key", "one\ntwo\n"}}
	for _, end := range []string{"\n", "\r\n", "\r"} {
		for _, lines := range []string{text, strings.TrimSuffix(text, "\n"), text + "\n"} {
			saved := strings.ReplaceAll(lines, "\n", end)
			little, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(saved)
			big, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(saved)
			for _, data := range []string{saved, "\ufeff" + saved, little, big} {
				if got, err := ParseSettings("v", []byte(data)); err != nil || !reflect.DeepEqual(got, want) {
					t.Errorf("%q: got %v, %v", data, got, err)
				}
			}
		}
	}
	for _, empty := range []string{"", "\ufeff", "# nothing yet", "---\n", "{}"} {
		if got, err := ParseSettings("v", []byte(empty)); got != nil || err != nil {
			t.Errorf("%q: got %v, %v", empty, got, err)
		}
	}
}

func TestMistakesInAVariableFile(t *testing.T) {
	for text, want := range map[string]string{
		"env=ci":             "v:1:1: a variable file must be a mapping of names to values. Write NAME: VALUE, and not NAME=VALUE.",
		"vars: {env: ci}":    "v:1:1: a variable file lists the variables themselves",
		"env: [a]":           "v:1:6: the variable env must be a single value, but is a list.",
		"env:":               `v:1:1: the variable "env" has no value here`,
		"env: a\nenv: b":     `v:2:1: the key "env" appears twice`,
		"env: a\n---\nn: 1":  "v:3:1: a variable file is one YAML document",
		"env: gr\xfc\xdf":    "v:1:8: this isn't UTF-8 or UTF-16 text",
		"n: 1\nevn: ci":      `v:2:1: this sets "evn", which isn't declared under vars in deck.yaml. Did you mean "env"?`,
		"env: ci\nn: plenty": `v:2:1: the variable "n" must be a number`,
	} {
		settings, err := ParseSettings("v", []byte(text))
		if err == nil {
			_, err = Parse("deck.yaml", []byte(someVars+"decks: [{name: d}]"), Options{Settings: settings})
		}
		if err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

func TestAnIncludedDeckIsNamedAfterWhatItPicks(t *testing.T) {
	for fields, want := range map[string]string{
		"deck: base": "base", "ref: ../platform": "platform", "ref: ../platform/deck.yaml": "platform", "ref: db.yaml": "db", "ref: ..": "deck",
		"ref: 'git@example.com:infra/platform.git#v3'": "platform", "ref: 'https://me:pw@example.com/all.git', path: teams/a": "a",
	} {
		if got := parse(t, withSources("{type: deck, "+fields+"}"), Options{}).Decks[0].Sources[0].Name; got != want {
			t.Errorf("%s: got %s", fields, got)
		}
	}
}
