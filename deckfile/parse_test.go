package deckfile

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
)

func parse(t *testing.T, text string, options Options) *Deckfile {
	t.Helper()
	file, err := Parse("deck.yaml", []byte(text), options)
	if err != nil {
		t.Fatal(err)
	}
	return file
}

// withSources returns a Deckfile whose first source is on line 4, column 9.
func withSources(sources ...string) string {
	return "decks:\n  - name: d\n    sources:\n      - " + strings.Join(sources, "\n      - ") + "\n"
}

func bomb() string {
	text := "x-0: &a0 [x, x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		text += fmt.Sprintf("x-%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 10))
	}
	return text
}

var mistakes = []struct{ text, want string }{
	{"", "1:1: the file is empty"},
	{"# nothing\n---\n", "1:1: the file is empty"},
	{"hello", `1:1: a Deckfile must be a mapping`},
	{"decks:\n\t- name: d\n", "2:1: a tab indents this line"},
	{"decks: []\ndecks: []\n", `2:1: the key "decks" appears twice; the first is on line 1`},
	{"<!DOCTYPE html>\n<html>", "1:1: this is an HTML page"},
	{"version https://git-lfs.github.com/spec/v1\n", "1:1: this is a Git LFS pointer"},
	{"decks:\n  - name: {{ .Values.name }}\n", "2:11: this is an unrendered template"},
	{"decks:\n{{- if .x }}\n  - name: a\n", "2:1: this is an unrendered template"},
	{"apiVersion: v1\nkind: Pod\n---\nkind: Pod", "1:1: this is a Kubernetes manifest"},
	{"apiVersion: v2\nname: web\n", "1:1: this is a Helm chart"},
	{"decks: [{name: a}]\n---\ndecks: []", "3:1: a Deckfile is one YAML document"},
	{"decks: [{name: caf\xe9}]", "1:19: this isn't UTF-8"},
	{"version: 2\ndecks: [{name: a}]", `1:10: this deck reads Deckfiles of version 1, not "2"`},
	{"dekcs: []", `1:1: a Deckfile has no key "dekcs". Did you mean "decks"?`},
	{"cluster: {provider: k3s}\ndecks: [{name: a}]", `1:21: there is no provider "k3s". Did you mean "k3d"?`},
	{"decks: [{name: a}, {name: A}]", "1:20: the deck on line 1 is also named"},
	{"decks: [{name: a, namespace: My_NS}]", "1:30: \"My_NS\" can't name a namespace"},
	{"decks: [{name: a, hosts: [\"a.local\\n1.2.3.4 bank.example\"]}]", "1:27: \"a.local\\n1.2.3.4 bank.example\" in hosts isn't a host name"},
	{"x-a: &a [*a]\ndecks: [{name: a}]", "an alias refers to itself"},
	{bomb(), "the file is over the limit of 500000 values"},
	{"x-a: [" + strings.Repeat("1,", maxNodes), "over the limit of 500000 values and lines"},
	{"```yaml\ndecks: []\n```", "1:1: this is the fence of a Markdown code block"},
	{"version:\u00a01\ndecks: []", "1:9: a no-break space follows this key"},
	{"x-a: " + strings.Repeat("[", 200) + strings.Repeat("]", 200), "nested over 100 levels"},
	{strings.Repeat("#", maxBytes+1), "1:1: the file is over the limit of 4 MiB"},
	{withSources("{type: hlem, ref: x}"), `4:16: there is no source type "hlem". Did you mean "helm"?`},
	{withSources("{type: file}"), "4:9: a file source needs a ref"},
	{withSources("{type: file, ref: x, chart: y}"), "4:30: chart is for sources of type helm"},
	{withSources("{type: file, ref: x, dependson: y}"), `4:30: a source of type file has no key "dependson". Did you mean "dependsOn"?`},
	{withSources("{type: file, ref: x, sleep: soon}"), `4:37: sleep: "soon" isn't a duration`},
	{withSources("{type: file, ref: x, timeout: 0}"), "timeout must be above zero"},
	{withSources("{type: file, ref: x.git, targetRevision: --upload-pack=x}"), "targetRevision can't begin with a dash"},
	{withSources("{type: helm, ref: x, helmPlugins: [diff]}"), `can't run the Helm plugin "diff"`},
	{withSources("{type: file, ref: cert-manager.yaml}", "{type: wait, sleep: 1, name: app, dependsOn: cert-manger}"),
		`5:54: source "app" depends on "cert-manger", which isn't in this deck. Did you mean "cert-manager"?`},
	{withSources("{type: wait, name: a, dependsOn: b}", "{type: wait, name: b, dependsOn: c}", "{type: wait, name: c, dependsOn: a}"), "a cycle: a -> b -> c -> a"},
	{withSources("{type: wait, name: a, sleep: 1}", "{type: wait, name: a, sleep: 1}"), `the source on line 4 is also named "a"`},
	{withSources("{type: wait, waitFor: pods}"), `"pods" names no object`},
	{withSources("{type: wait, waitFor: {resource: a/b, http: x}}"), "exactly one of resource, http and tcp"},
	{withSources("{type: wait, waitFor: {resource: a/b, value: x}}"), "value needs a jsonPath"},
	{withSources("{type: wait, waitFor: {resource: a/b, jsonPath: '{.a['}}"), "isn't a JSONPath"},
	{withSources("{type: wait, waitFor: {tcp: localhost}}"), "tcp must be a host and a port"},
	{withSources("{type: wait, waitFor: {tcp: 'a:1', status: 200}}"), "status doesn't go with tcp"},
	{"vars: {tag: a}\n" + withSources(`{type: file, ref: "${{ vars.tga }}"}`), `5:27: the variable "tga" isn't declared under vars. Did you mean "tag"?`},
	{"vars: {a: '${{ vars.b }}', b: 1}\ndecks: [{name: d}]", `1:11: a default can use only the variables above it, and "b" isn't one`},
	{"decks: [{name: d, namespace: '${{ namespace }}'}]", "1:30: namespace is that of a deck"},
	{withSources("{type: deck, deck: a, path: b}"), "path needs a ref"},
	{withSources("{type: file, ref: x, patches: [{patch: a, path: b}]}"), "a patch takes patch or path, not both"},
	{withSources(`{type: file, ref: ${{ vars.a }}}`), "needs quotes around it"},
}

func TestEachMistakeIsReportedOnceAtItsPlace(t *testing.T) {
	for _, test := range mistakes {
		_, err := Parse("deck.yaml", []byte(test.text), Options{})
		found, _ := errors.AsType[Errors](err)
		if len(found) == 0 || !strings.Contains(err.Error(), test.want) || len(found) > 2 {
			t.Errorf("%.80q:\n got %v\nwant %s", test.text, err, test.want)
		}
	}
}

func TestAllMistakesComeAtOnceInOrder(t *testing.T) {
	_, err := Parse("deck.yaml", []byte(withSources("{type: wait, dependsOn: nobody}", "{type: flie}", "{type: file, ref: x, sleep: -1}")), Options{})
	found, _ := errors.AsType[Errors](err)
	if len(found) != 3 || found[0].Pos.Line != 4 || found[1].Pos.Line != 5 || found[2].Pos.Line != 6 {
		t.Errorf("got %v", err)
	}
}

const plain = `version: "1"
cluster:
  provider: k3d
  name: My Shop
decks:
  - name: shop
    sources:
      - type: helm
        ref: ./café chart
        releaseName: db
        sleep: 90s
        dependsOn: []
`

func TestFilesAsPeopleSaveThem(t *testing.T) {
	utf16 := func(order unicode.Endianness, bom unicode.BOMPolicy) string {
		text, _ := unicode.UTF16(order, bom).NewEncoder().String(plain)
		return text
	}
	normal := func(text string) *Deckfile {
		file := parse(t, text, Options{})
		file.Cluster.Pos, file.Decks[0].Sources[0].Pos = Position{}, Position{}
		return file
	}
	want := normal(plain)
	s := want.Decks[0].Sources[0]
	if want.Cluster.Name != "my-shop" || s.Name != "db" || s.Sleep != 90*time.Second || s.DependsOn == nil {
		t.Fatalf("got %+v, %+v", want.Cluster, s)
	}
	for name, text := range map[string]string{
		"CRLF": strings.ReplaceAll(plain, "\n", "\r\n"), "BOM": "\ufeff" + plain, "markers": "---\n" + plain + "...\n---\n",
		"UTF-16LE": utf16(unicode.LittleEndian, unicode.UseBOM), "UTF-16BE": utf16(unicode.BigEndian, unicode.UseBOM),
		"spellings": strings.NewReplacer(`"1"`, "1", "k3d", "K3D", "helm", "Helm", "90s", "90").Replace(plain),
		"merge key": "x-base: &base {type: file, sleep: 1m30s}\n" + strings.Replace(plain, "sleep: 90s", "<<: *base", 1),
	} {
		if got := normal(text); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
	for _, order := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
		_, err := Parse("deck.yaml", []byte(utf16(order, unicode.IgnoreBOM)), Options{})
		if !strings.Contains(fmt.Sprint(err), "If it is UTF-16 text, save it as UTF-8.") {
			t.Errorf("UTF-16 without a BOM: got %v", err)
		}
	}
}

func TestSourceNames(t *testing.T) {
	file := parse(t, withSources("{type: file, ref: a/db.yaml}", "{type: file, ref: 'https://x.test/db.yml?a=b'}", "{type: directory, ref: x}",
		"{type: wait, sleep: 1, name: db-2}", "{type: file, ref: x.git, path: k/app.yaml}", "{type: helm, ref: x, releaseName: web}", "{type: file, content: {apiVersion: v1, kind: X}}"), Options{})
	var names []string
	for _, s := range file.Decks[0].Sources {
		names = append(names, s.Name)
	}
	if got := strings.Join(names, " "); got != "db db-3 directory db-2 app web inline" {
		t.Error(got)
	}
}

func TestPickingADeck(t *testing.T) {
	file := parse(t, "decks: [{name: one}, {name: Default}, {name: Two}]", Options{})
	for name, want := range map[string]string{"": "Default", "TWO": "Two"} {
		if deck, err := file.Deck(name); err != nil || deck.Name != want {
			t.Errorf("%q: got %v, %v", name, deck, err)
		}
	}
	if _, err := file.Deck("tow"); err == nil || !strings.Contains(err.Error(), `"Two"`) {
		t.Error(err)
	}
}

func TestVariablesStayText(t *testing.T) {
	text := "vars: {v: x, n: 1, b: true}\n" + withSources(`type: helm
        ref: x
        when: ${{ vars.b }}
        values:
          text: ${{ vars.v }}
          number: ${{ vars.n }}
          mixed: n${{ vars.n }}-${{ instance }} $HOME ${{ github.sha }}
        parameters:
          - {name: a, value: "${{ vars.v }}"}
          - {name: b, value: 1.10}`, `type: inline
        content: |
          kind: X
          data: {key: ${{ vars.v }} }`)
	for _, value := range []string{"a: b # c", "no", "007", "x,y=z", "a\nb: c", "${{ vars.n }}"} {
		environment := func(name string) (string, bool) { return "no", name == "DECK_VAR_b" || name == "DECK_VAR_v" }
		sources := parse(t, text, Options{Vars: map[string]string{"v": value, "n": "2"}, LookupEnv: environment, Instance: "pr"}).Decks[0].Sources
		s := sources[0]
		want := fmt.Sprintf("text: %q\nnumber: 2\nmixed: \"n2-pr $HOME ${{ github.sha }}\"\n", value)
		parameters := []Parameter{{"a", value, true}, {"b", "1.10", false}}
		if string(s.Values) != want || !s.Skip || !reflect.DeepEqual(s.Parameters, parameters) {
			t.Errorf("%q: got %s%+v", value, s.Values, s.Parameters)
		}
		if want := fmt.Sprintf("kind: X\ndata: {key: %q}\n", value); string(sources[1].Content) != want {
			t.Errorf("%q: got %s", value, sources[1].Content)
		}
	}
	for name, want := range map[string]string{"n": "must be a number", "b": "must be true or false", "w": "isn't declared"} {
		_, err := Parse("", []byte(text), Options{Vars: map[string]string{name: "x"}})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func checkOutcome(t *testing.T, file *Deckfile, err error) {
	found, _ := errors.AsType[Errors](err)
	if (file == nil) == (len(found) == 0) {
		t.Fatalf("got %v and %v", file, err)
	}
	for _, e := range found {
		if e.Pos.Line < 1 || e.Pos.Column < 1 {
			t.Errorf("no place: %v", e)
		}
	}
	if file != nil {
		if _, err := file.Deck(""); err != nil {
			t.Error(err)
		}
	}
}

func FuzzParse(f *testing.F) {
	examples, _ := filepath.Glob("../examples/*/deck.yaml")
	for _, path := range examples {
		text, _ := os.ReadFile(path)
		f.Add(text)
	}
	for _, test := range mistakes {
		if len(test.text) < 300 {
			f.Add([]byte(test.text))
		}
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		file, err := Parse("deck.yaml", text, Options{})
		checkOutcome(t, file, err)
	})
}

func FuzzWaitFor(f *testing.F) {
	for _, seed := range []string{"sts/db", "{resource: pods, selector: 'a in (b)'}", "[{resource: a.b/c, jsonPath: '{.a[?(@.b==1)]}', value: 1}]", "{http: 'http://a', status: 200}", "{tcp: 'a:1'}"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, entry string) {
		file, err := Parse("deck.yaml", []byte(withSources("type: wait\n        waitFor: "+entry)), Options{})
		checkOutcome(t, file, err)
		if file == nil {
			return
		}
		for _, w := range file.Decks[0].Sources[0].WaitFor {
			if w.String() == "" || w.Resource+w.HTTP+w.TCP == "" {
				t.Errorf("accepted with nothing to wait for: %+v", w)
			}
		}
	})
}
