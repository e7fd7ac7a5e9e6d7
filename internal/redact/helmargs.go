package redact

import (
	"regexp"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/getdeck/deck/internal/helmargs"
)

// helmArgs redacts a source's helmArgs, where one entry may hold several flags, and quotes may break up a secret.
func (w *walker) helmArgs(n *yaml.Node) {
	nodes := []*yaml.Node{target(n)}
	if nodes[0].Kind == yaml.SequenceNode {
		nodes = nodes[0].Content
	}
	entries := make([]string, len(nodes))
	for i, node := range nodes {
		entries[i] = target(node).Value
	}
	arguments, plain := helmargs.Parse(entries)
	if plain || len(arguments) == 0 {
		w.walk(n, "helmArgs", Deckfile)
		return
	}
	redacted := make([][]string, len(nodes))
	changed := false
	for _, argument := range arguments {
		replaced := w.helmArgument(argument)
		changed = changed || replaced != argument
		redacted[argument.Entry] = append(redacted[argument.Entry], replaced.String())
	}
	w.comments(n)
	for i, node := range nodes {
		if target(node).Kind != yaml.ScalarNode {
			w.walk(node, "helmArgs", Deckfile)
			continue
		}
		w.comments(node)
		if hintsAtSecret(entries[i]) {
			w.cutOff(node)
		}
		if changed {
			w.set(target(node), strings.Join(redacted[i], " "))
		}
	}
}

var (
	// nextAssignment is the comma in a=1,b=2, with the name after it.
	nextAssignment = regexp.MustCompile(`[^\\](,)[\w.\[\]-]+=`)
	// gluedPassword lacks the space after its flag, which an error would then quote as an unknown one.
	gluedPassword = regexp.MustCompile(`(?s)^(--password[:\s]*)([^:\s-].+)`)
)

func (w *walker) helmArgument(a helmargs.Argument) helmargs.Argument {
	inText := func(text string) string { return w.replaceKnown(w.assignments(w.where, text)) }
	switch m := gluedPassword.FindStringSubmatch(a.Flag); {
	case m != nil:
		a.Flag = m[1] + w.Value(w.where, "password", m[2])
	case !a.HasValue:
		a.Flag = inText(a.Flag)
	case certaintyOfName(a.Flag) == certain:
		a.Value = w.Value(w.where, "password", a.Value)
	case a.Flag == "--set" || a.Flag == "--set-string":
		var assignments []string
		done := 0
		for _, m := range nextAssignment.FindAllStringSubmatchIndex(a.Value, -1) {
			assignments = append(assignments, inText(a.Value[done:m[2]]))
			done = m[3]
		}
		a.Value = strings.Join(append(assignments, inText(a.Value[done:])), ",")
	case a.Flag != "--set-file" || !w.isMask():
		a.Value = inText(a.Value)
	}
	return a
}
