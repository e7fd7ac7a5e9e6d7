package main

import (
	"bytes"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/mattn/go-runewidth"
	"pgregory.net/rapid"

	"github.com/getdeck/deck/installer"
	"github.com/getdeck/deck/internal/testenv"
)

func deck(t *testing.T, args ...string) (status int, output string) {
	var out bytes.Buffer
	return run(t.Context(), newConsole(strings.NewReader(""), &out, &out), args), out.String()
}

func TestTheTableFitsItsTerminal(t *testing.T) {
	table := &table{}
	for _, state := range []installer.State{installer.Ready, installer.Pending, installer.Ready, installer.Failed, installer.Ready} {
		table.rows = append(table.rows, row{SourceStatus: installer.SourceStatus{Name: "名前\x1b[2J", State: state, Detail: "symptom " + strings.Repeat("長\n", 90) + " cause"}})
	}
	for _, width := range []int{5, 40, 80} {
		lines := table.lines(width, 5)
		for _, line := range lines {
			if runewidth.StringWidth(line) >= width || strings.Count(line, "\n") != 1 || strings.Contains(line, "\x1b") {
				t.Errorf("in %d columns: %q", width, line)
			}
		}
		testenv.Equal(t, len(lines), 2)
	}
	contains(t, table.lines(80, 5), "failed", "symptom", "cause", "and 4 more")
}

func TestAnAddressIsWaitedForUntilItsRouteExists(t *testing.T) {
	var requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if status := []int{0, http.StatusNotFound, http.StatusServiceUnavailable, http.StatusUnauthorized}[requests.Add(1)]; strings.HasPrefix(r.Host, "shop.test:") {
			w.WriteHeader(status)
		}
	}))
	defer server.Close()
	c := &invocation{console: newConsole(nil, io.Discard, io.Discard)}
	c.awaitURLs(t.Context(), []string{strings.Replace(server.URL, "127.0.0.1", "shop.test", 1)})
	testenv.Equal(t, fmt.Sprint(requests.Load(), c.warnings), "3 []")
}

func TestTheHostsFileComesBackByteForByte(t *testing.T) {
	must(t, flag.Set("rapid.seed", "1"))
	rapid.Check(t, func(r *rapid.T) {
		newline := rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(r, "newline")
		original := strings.Join(rapid.SliceOf(rapid.SampledFrom([]string{"", "# note", "127.0.0.1\tlocalhost ", "\xff"})).Draw(r, "lines"), newline)
		text, err := withHosts(original, "a", []string{"a.local"})
		must(t, err)
		contains(t, "\n"+text, "\n127.0.0.1 a.local ")
		if text, _ = withHosts(text, "a", nil); text != original {
			r.Fatalf("%q became %q", original, text)
		}
	})
}

func TestEveryCommandAndFlagIsInTheManual(t *testing.T) {
	manual, err := os.ReadFile("../../docs/commands.md")
	must(t, err)
	for _, cmd := range commands() {
		_, help := deck(t, cmd.name, "--help")
		contains(t, help, "Examples:", "deck "+cmd.name)
		contains(t, string(manual), "`"+cmd.name)
	}
	for _, f := range new(invocation{console: &console{}}).flags() {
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
			if checked++; strings.HasPrefix(m[1], "# deck.yaml") {
				cluster, err := shared()
				must(t, err)
				args = []string{"get", args[1], "--wait", "--context", cluster.Context}
			}
			if status, output := deck(t, args...); status != 0 {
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
				if status, output := deck(t, command, path); status != 0 || output == "" {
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
		_, output := deck(t, "plan", dir)
		if contains(t, output, test.want...); strings.Count(output, "\n") > 32 {
			t.Errorf("the plan doesn't fit a screen:\n%s", output)
		}
	}
}
