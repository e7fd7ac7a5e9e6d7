package main

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/getdeck/deck/cmd/deck/internal/ui"
	"github.com/getdeck/deck/internal/testenv"
)

func runDeck(t *testing.T, args ...string) (status int, output string) {
	var out bytes.Buffer
	status = run(t.Context(), ui.NewConsole(strings.NewReader(""), &out, &out), args)
	return status, out.String()
}

func TestEveryCommandAndFlagIsInTheManual(t *testing.T) {
	manual, err := os.ReadFile("../../docs/commands.md")
	must(t, err)
	for _, cmd := range commands() {
		_, help := runDeck(t, cmd.name, "--help")
		contains(t, help, "Examples:", "deck "+cmd.name)
		contains(t, string(manual), "`"+cmd.name)
	}
	for _, f := range new(invocation{Console: &ui.Console{}}).flags() {
		contains(t, string(manual), "--"+f.Names()[0])
	}
}

var deckfileBlock = regexp.MustCompile("(?s)```yaml\n(.*?)```")

// A block that begins with "# deck.yaml" names no file and no server, and is installed too.
func TestTheManualsDeckfilesRun(t *testing.T) {
	pages, _ := filepath.Glob("../../docs/*.md")
	checked := 0
	for _, page := range append(pages, "../../README.md") {
		text, err := os.ReadFile(page)
		must(t, err)
		for _, m := range deckfileBlock.FindAllStringSubmatch(string(text), -1) {
			if !strings.Contains(m[1], "decks:") {
				continue
			}
			args := []string{"validate", testenv.Write(t, t.TempDir(), m[1])}
			checked++
			if strings.HasPrefix(m[1], "# deck.yaml") {
				cluster, err := shared()
				must(t, err)
				args = []string{"get", args[1], "--wait", "--context", cluster.Context}
			}
			if status, output := runDeck(t, args...); status != 0 {
				t.Errorf("%s: %s", page, output)
			}
		}
	}
	if checked == 0 {
		t.Error("the manual has no Deckfile")
	}
}

func TestOtherPeoplesDeckfilesValidateAndList(t *testing.T) {
	examples, _ := filepath.Glob("../../examples/*/deck.yaml")
	check := func(t *testing.T, paths []string) {
		for _, path := range paths {
			for _, command := range []string{"validate", "list"} {
				if status, output := runDeck(t, command, path); status != 0 || output == "" {
					t.Errorf("%s %s: %s", command, path, output)
				}
			}
		}
	}
	check(t, examples)
	t.Run("corpus", func(t *testing.T) { check(t, testenv.Corpus(t, "deckfiles/*")) })
}

// The examples' own addresses are replaced by copies of what they serve.
func TestTheOperatorExamplesPlanWithNoHints(t *testing.T) {
	manifests := filepath.Dir(testenv.Corpus(t, "manifests/gatekeeper.yaml")[0])
	for example, test := range map[string]struct{ files, want []string }{
		"rabbitmq": {
			[]string{"cluster-operator.yml", "cert-manager.yaml", "messaging-topology-operator-with-certmanager.yaml"},
			[]string{"92 objects", "webhook webhook.cert-manager.io to answer", "Secret rabbitmq-system/webhook-server-cert, which Certificate"},
		},
		"gatekeeper": {[]string{"gatekeeper.yaml"}, []string{"webhook validation.gatekeeper.sh to answer", "which no CRD in the deck defines"}},
	} {
		dir := filepath.Join(t.TempDir(), example)
		must(t, os.CopyFS(dir, os.DirFS(filepath.Join("../../examples", example))))
		text, err := os.ReadFile(filepath.Join(dir, "deck.yaml"))
		must(t, err)
		lacks(t, string(text), "dependsOn:", "waitFor:", "sleep:")
		testenv.Write(t, dir, regexp.MustCompile(`ref: https\S+`).ReplaceAllStringFunc(string(text), func(string) string {
			file := test.files[0]
			test.files = test.files[1:]
			return "ref: " + filepath.Join(manifests, file)
		}))
		_, output := runDeck(t, "plan", dir)
		contains(t, output, test.want...)
		if strings.Count(output, "\n") > 32 {
			t.Errorf("the plan doesn't fit a screen:\n%s", output)
		}
	}
}
