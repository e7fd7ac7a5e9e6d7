package main

import (
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/getdeck/deck/cmd/deck/internal/ui"
)

const canary = "Zq7canaryXw91"

// validDecks returns the files of each deck in testdata/secrets.txtar, by its name.
func validDecks(t *testing.T) map[string]map[string]string {
	archive, err := txtar.ParseFile("testdata/secrets.txtar")
	must(t, err)
	decks := map[string]map[string]string{"common": {}}
	for _, file := range archive.Files {
		deck, name, _ := strings.Cut(file.Name, "/")
		if decks[deck] == nil {
			decks[deck] = maps.Clone(decks["common"])
		}
		decks[deck][name] = string(file.Data)
	}
	delete(decks, "common")
	return decks
}

// slip returns text with the canary in place, and with one mistake in it or on its line.
func slip(random *rand.Rand, text string) string {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	before, after, _ := strings.Cut(text, "CANARY")
	start := strings.LastIndexByte(before, '\n') + 1
	head, line, password := before[:start], before[start:], canary
	sign := pick("*", "&", "!", "!!int ", "#", " #", `"`, "'", "{", "}", "{{", "[", "]", ",", ": ", ":", "=", "|", ">", "%", "@", "`", `\`, "\t", "\n", "\n  ", "- ", "\xe9", " ", "$")
	switch random.IntN(9) {
	case 0, 1:
		password = sign + password
	case 2:
		password += sign
	case 3:
		password = password[:6] + sign + password[6:]
	case 4:
		password = fmt.Sprintf(pick("{%s}", "[%s]", "{{%s}}", `"%s"`, "<%s>"), password)
	case 5:
		line = line[:len(line)-1]
	case 6:
		line = strings.TrimRight(line, ":= ") + pick("=", ":", ": ", " = ")
	case 7:
		line = pick(" ", "\t", "- ", "  ") + line
	case 8:
		line = strings.TrimPrefix(line, "  ")
	}
	return head + line + password + after
}

// leak returns the first piece of the canary in text, as it is or in base64.
func leak(text string) string {
	const length = 6
	forms := []string{canary}
	for skipped := range 3 {
		forms = append(forms, base64.RawStdEncoding.EncodeToString([]byte(canary[skipped:])))
	}
	for _, form := range forms {
		for at := range len(form) - length + 1 {
			if found := strings.Index(text, form[at:at+length]); found >= 0 {
				return strings.ReplaceAll(text[max(0, found-100):min(len(text), found+40)], "\x00", "")
			}
		}
	}
	return ""
}

// shown runs a command on a deck, and returns all that it printed.
func shown(t *testing.T, args ...string) (text string, status int) {
	var stdout, stderr strings.Builder
	status = run(t.Context(), ui.NewConsole(strings.NewReader(""), &stdout, &stderr), append(args, "--debug", "-o", "json"))
	if !json.Valid([]byte(stdout.String())) {
		t.Errorf("%v printed no JSON: %s", args, stdout.String())
	}
	return stdout.String() + stderr.String(), status
}

func unpacked(t *testing.T, path string) string {
	file, err := os.Open(path)
	must(t, err)
	defer file.Close()
	reader, err := gzip.NewReader(file)
	must(t, err)
	data, err := io.ReadAll(reader)
	must(t, err)
	return string(data)
}

func TestNoMistakeNearAPasswordShowsIt(t *testing.T) {
	t.Parallel()
	const mistakesPerDeck = 25
	decks := validDecks(t)
	for seed, name := range slices.Sorted(maps.Keys(decks)) {
		random := rand.New(rand.NewPCG(uint64(seed), 0))
		for round := range 1 + mistakesPerDeck {
			dir, mistaken := t.TempDir(), ""
			for file, text := range decks[name] {
				if round > 0 && strings.Contains(text, "CANARY") {
					text = slip(random, text)
					mistaken = text
				}
				must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, file)), 0o700))
				must(t, os.WriteFile(filepath.Join(dir, file), []byte(strings.Replace(text, "CANARY", canary, 1)), 0o600))
			}
			text, status := shown(t, "plan", dir)
			if round == 0 && status != 0 {
				t.Fatalf("%s isn't valid to begin with: %s", name, text)
			}
			archive := filepath.Join(dir, "report.tgz")
			said, status := shown(t, "report", dir, "--provider", "bare", "--file", archive)
			if status == 0 {
				said += unpacked(t, archive)
			} else if status != exitUsage {
				t.Errorf("%s has no report:\n%s\n%s", name, mistaken, said)
			}
			if piece := leak(text + said); piece != "" {
				t.Errorf("%s, written as\n%s\nshows %q", name, mistaken, piece)
			}
		}
	}
}
