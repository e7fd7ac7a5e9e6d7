package deckfile

import (
	"errors"
	"reflect"
	"strings"
	"testing"
)

func inDeck(field string) string { return "decks:\n- name: d\n  " + field + "\n" }

func TestBuildsAndForwardsGetTheirDefaults(t *testing.T) {
	text := inDeck(`builds: [{image: docker.io/library/shop, context: ./app, args: {A: 1.10}, sync: [{from: ./www/, to: /www, run: make all}, {from: ., to: /, run: [a, b]}]}]
  forwards: [{resource: SVC/db, port: 5432}, {resource: deployments/web, namespace: other, port: "80", local: 8080}]`)
	checkAgreement(t, text)
	deck := parse(t, text, Options{}).Decks[0]
	builds := []Build{{
		Pos: deck.Builds[0].Pos, Image: "shop", Context: "./app", Dockerfile: "Dockerfile", Args: map[string]string{"A": "1.10"},
		Sync: []Sync{{"www", "/www", []string{"sh", "-c", "make all"}}, {".", "/", []string{"a", "b"}}},
	}}
	forwards := []Forward{{deck.Forwards[0].Pos, "service", "db", "", 5432, 5432}, {deck.Forwards[1].Pos, "deployment", "web", "other", 80, 8080}}
	if !reflect.DeepEqual(deck.Builds, builds) || !reflect.DeepEqual(deck.Forwards, forwards) {
		t.Errorf("got %+v and %+v", deck.Builds, deck.Forwards)
	}
}

func TestMistakesInBuildsAndForwards(t *testing.T) {
	for field, want := range map[string]string{
		"builds: [{image: shop}]":                                                        "3:12: a build needs a context",
		"builds: [{context: .}]":                                                         "a build needs an image",
		"builds: [{image: shop, contxt: .}]":                                             `Did you mean "context"?`,
		"builds: [{image: 'localhost:5000/shop:dev', context: .}]":                       "Write localhost:5000/shop.",
		"builds: [{image: Shop, context: .}]":                                            "lower case",
		"builds: [{image: shop, context: 'https://example.test/a.git'}]":                 "must be a folder",
		"builds: [{image: shop, context: .}, {image: library/shop, context: a}]":         "is also for shop",
		"builds: [{image: shop, context: ., args: [A=b]}]":                               "args must be a mapping",
		"builds: [{image: shop, context: ., args: {A: }}]":                               "A has no value",
		"builds: [{image: shop, context: ., sync: [{from: a/../../b, to: /b}]}]":         "within the build's context",
		"builds: [{image: shop, context: ., sync: [{from: '*.js', to: /b}]}]":            "takes no pattern",
		"builds: [{image: shop, context: ., sync: [{from: a, to: b}]}]":                  "absolute path",
		"forwards: [{resource: db, port: 1}]":                                            "Write service/NAME",
		"forwards: [{resource: secret/db, port: 1}]":                                     "can't be forwarded to",
		"forwards: [{resource: svc/db}]":                                                 "needs a port",
		"forwards: [{resource: svc/db, port: 65536}]":                                    "from 1 to 65535",
		"forwards: [{resource: svc/a, port: 80}, {resource: svc/b, port: 1, local: 80}]": "also takes the local port 80",
	} {
		_, err := Parse("deck.yaml", []byte(inDeck(field)), Options{})
		if found, _ := errors.AsType[Errors](err); len(found) != 1 || !strings.Contains(err.Error(), want) {
			t.Errorf("%s:\n got %v\nwant %s", field, err, want)
		}
	}
}
