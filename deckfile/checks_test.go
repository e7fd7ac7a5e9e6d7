package deckfile

import (
	"fmt"
	"strings"
	"testing"
)

func withChecks(checks string) []byte { return []byte("decks: [{name: d, checks: [" + checks + "]}]") }

func TestChecksHaveNames(t *testing.T) {
	file, err := Parse("deck.yaml", withChecks(`sts/db, {name: page, http: "http://localhost/", timeout: 3}, {exec: deploy/web, namespace: n, command: [test, 1]}`), Options{})
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, c := range file.Decks[0].Checks {
		got = append(got, fmt.Sprint(c.Name, "|", c.Namespace, "|", c.Timeout, "|", c.Exec))
	}
	if want := "sts/db||0s|<nil>, page||3s|<nil>, exec deployment/web|n|0s|&{deployment web  [test 1]}"; strings.Join(got, ", ") != want {
		t.Errorf("got %q", got)
	}
}

func TestMistakesInChecks(t *testing.T) {
	for checks, want := range map[string]string{
		`{command: [ls]}`:                          "A command runs only in a pod",
		`{exec: deploy/web}`:                       "exec needs a command",
		`{exec: deploy/web, command: ls -l}`:       "command must be a list",
		`{exec: job/x, command: [ls]}`:             "exec must name where the command runs",
		`{exec: po/x, command: [ls], status: 200}`: "status doesn't go with exec",
		`{tcp: "a:1", command: [ls]}`:              "command doesn't go with tcp",
		`{exce: po/x, command: [ls]}`:              `Did you mean "exec"`,
		`{http: nowhere}`:                          "http must be a URL",
		`po/x, po/x`:                               `is also called "po/x"`,
		`[po/x]`:                                   "a check must be a mapping",
	} {
		_, err := Parse("deck.yaml", withChecks(checks), Options{})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%s: got %v", checks, err)
		}
	}
}
