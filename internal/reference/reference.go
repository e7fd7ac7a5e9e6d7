// Package reference finds each ${{ }} in a text that is deck's to replace, and says which names it uses. It is pure.
package reference

import (
	"encoding/hex"
	"regexp"
	"slices"
	"strings"
)

const opening, closing = "${{", "}}"

// Reference is one ${{ }}.
type Reference struct {
	// Start and End are its place in the text, in bytes.
	Start, End int
	// Tokens is all that stands between its braces, white space included.
	Tokens []Token
}

const (
	// maxLength bounds a reference, in bytes.
	maxLength = 10_000
	// maxQuotedOpenings bounds how often one stretch of text is read, since each opening in it gets a try of its own.
	maxQuotedOpenings = 4
)

// read returns the reference that opens at start, or false if it never closes.
func read(text string, start int) (Reference, bool) {
	r, depth, quotedOpenings := Reference{Start: start}, 0, 0
	text = text[:min(len(text), start+maxLength)]
	for at := start + len(opening); at < len(text) && !strings.HasPrefix(text[at:], opening) && quotedOpenings <= maxQuotedOpenings; {
		if depth <= 0 && strings.HasPrefix(text[at:], closing) {
			r.End = at + len(closing)
			return r, true
		}
		t := nextToken(text[at:])
		switch t.Text {
		case "{":
			depth++
		case "}":
			depth--
		}
		quotedOpenings += strings.Count(t.Text, opening)
		r.Tokens = append(r.Tokens, t)
		at += len(t.Text)
	}
	return Reference{}, false
}

// isOwn tells deck's expressions from another tool's, such as GitHub's ${{ github.sha }} or a price in a template.
// One is deck's if it uses a value of deck's, or is made of literals alone.
func (r Reference) isOwn() bool {
	words := r.words()
	switch {
	case slices.ContainsFunc(words, Token.IsInput):
		return true
	case slices.ContainsFunc(words, func(t Token) bool { return t.Kind == Name || t.isField() }):
		return false
	}
	literals := slices.DeleteFunc(slices.Clone(words), func(t Token) bool { return t.Kind != Literal && !t.isNumber() && t.Text != "true" && t.Text != "false" })
	// A Go template writes ${{ "{{" }} to escape its own braces, and nobody needs CEL for a number.
	isOnlyNumber := !slices.ContainsFunc(words, func(t Token) bool { return !t.isNumber() && t.Text != "." })
	return len(literals) > 0 && !isOnlyNumber && (len(words) > 1 || words[0].Text[0] != '"')
}

// ReadsOtherContext reports whether the expression reads a field of a name that deck doesn't have, as in github.sha.
func (r Reference) ReadsOtherContext() bool {
	for i := 1; i < len(r.Tokens); i++ {
		if r.Tokens[i-1].Kind == Name && r.Tokens[i].isField() {
			return true
		}
	}
	return false
}

func (r Reference) words() []Token { return slices.DeleteFunc(slices.Clone(r.Tokens), Token.IsBlank) }

// Find returns the references in a text, in order.
func Find(text string) (found []Reference) {
	for at := 0; ; {
		next := strings.Index(text[at:], opening)
		if next < 0 {
			return found
		}
		r, closed := read(text, at+next)
		at += next + len(opening)
		if closed && r.isOwn() {
			found = append(found, r)
			at = r.End
		}
	}
}

// String returns the reference as it was typed.
func (r Reference) String() string {
	var text strings.Builder
	for _, t := range r.Tokens {
		text.WriteString(t.Text)
	}
	return opening + text.String() + closing
}

// Alone returns the input that is all of the expression, if there is one.
func (r Reference) Alone() (Token, bool) {
	words := r.words()
	return words[0], len(words) == 1 && words[0].IsInput()
}

// Results returns the indices of the tokens that may end up in the value. What is compared, or is a condition, only picks it.
func (r Reference) Results() (results []int) {
	var words []int
	for i, t := range r.Tokens {
		if !t.IsBlank() {
			words = append(words, i)
		}
	}
	isAt := func(at int, signs ...string) bool {
		return at >= 0 && at < len(words) && slices.Contains(signs, r.Tokens[words[at]].Text)
	}
	for at, i := range words {
		if !isAt(at-1, "==", "!=") && !isAt(at+1, "==", "!=", "in", "?") {
			results = append(results, i)
		}
	}
	return results
}

// Replace returns a text with what with makes of each reference.
func Replace(text string, with func(Reference) string) string {
	var out strings.Builder
	at := 0
	for _, r := range Find(text) {
		out.WriteString(text[at:r.Start])
		out.WriteString(with(r))
		at = r.End
	}
	if at == 0 {
		return text
	}
	return out.String() + text[at:]
}

// StandInPrefix begins each word that StandIn matches.
const StandInPrefix = "xDeckReference"

// StandIn matches the plain word that Disguise puts in the place of a reference.
var StandIn = regexp.MustCompile(StandInPrefix + `([0-9a-f]*)x`)

// StandIn returns the plain word for a reference.
func (r Reference) StandIn() string {
	return StandInPrefix + hex.EncodeToString([]byte(r.String())) + "x"
}

// Disguise is for a text that another parser is about to read, which would take braces, spaces and quotes for syntax.
func Disguise(text string) string { return Replace(text, Reference.StandIn) }

// Reveal undoes Disguise.
func Reveal(text string) string {
	return StandIn.ReplaceAllStringFunc(text, func(word string) string {
		typed, err := hex.DecodeString(StandIn.FindStringSubmatch(word)[1])
		if err != nil || !strings.HasPrefix(string(typed), opening) {
			return word
		}
		return string(typed)
	})
}
