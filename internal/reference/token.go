package reference

import (
	"regexp"
	"slices"
	"strings"
)

// Kind is what a token is.
type Kind int

// The kinds of token.
const (
	// Other is a sign, a number, a keyword, a field or white space.
	Other Kind = iota
	// Variable is vars.NAME or vars['NAME'].
	Variable
	Instance
	Namespace
	// Name is any other name, such as a function's.
	Name
	// Literal is text in quotes.
	Literal
)

// Token is a part of an expression, as typed.
type Token struct {
	Kind Kind
	Text string
	// Variable is the name of one.
	Variable string
}

// IsInput reports whether a token stands for a value that deck provides.
func (t Token) IsInput() bool { return t.Kind == Variable || t.Kind == Instance || t.Kind == Namespace }

// IsBlank reports whether a token is white space.
func (t Token) IsBlank() bool { return strings.TrimSpace(t.Text) == "" }

// isNumber and isField tell two kinds of Other.
func (t Token) isNumber() bool { return strings.IndexByte(digits, t.Text[0]) >= 0 }
func (t Token) isField() bool  { return len(t.Text) > 1 && (t.Text[0] == '.' || t.Text[0] == '$') }

const (
	digits  = "0123456789"
	letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"
	blanks  = " \t\r\n"
)

var (
	variable = regexp.MustCompile(`^vars(?:\.([\w-]+)|\[\s*['"]([\w-]+)['"]\s*\])`)
	// keywords are the words of CEL that name nothing.
	keywords = []string{"true", "false", "null", "in"}
)

// nextToken returns the token that a text, which isn't empty, begins with.
func nextToken(text string) Token {
	switch first := text[0]; {
	case runOf(text, letters) > 0:
		return nextName(text)
	case first == '\'' || first == '"':
		if length := quotedLength(text); length > 0 {
			return Token{Kind: Literal, Text: text[:length]}
		}
	case (first == '.' || first == '$') && runOf(text[1:], letters) > 0, runOf(text, digits) > 0:
		return Token{Text: text[:1+runOf(text[1:], letters+digits)]}
	case runOf(text, blanks) > 0:
		return Token{Text: text[:runOf(text, blanks)]}
	case slices.Contains([]string{"==", "!=", `\"`, `\'`}, text[:min(2, len(text))]):
		return Token{Text: text[:2]}
	}
	return Token{Text: text[:1]}
}

// runOf counts the bytes at the start of a text that are among some.
func runOf(text, among string) (length int) {
	for length < len(text) && strings.IndexByte(among, text[length]) >= 0 {
		length++
	}
	return length
}

func nextName(text string) Token {
	switch name := text[:runOf(text, letters+digits)]; {
	case name == "instance":
		return Token{Kind: Instance, Text: name}
	case name == "namespace":
		return Token{Kind: Namespace, Text: name}
	case slices.Contains(keywords, name):
		return Token{Text: name}
	case name == "vars" && variable.MatchString(text):
		m := variable.FindStringSubmatch(text)
		return Token{Kind: Variable, Text: m[0], Variable: m[1] + m[2]}
	default:
		return Token{Kind: Name, Text: name}
	}
}

// quotedLength returns 0 if the quote that a text begins with isn't closed on its line.
func quotedLength(text string) int {
	for i := 1; i < len(text) && text[i] != '\n'; i++ {
		if text[i] == text[0] {
			return i + 1
		}
		if text[i] == '\\' {
			i++
		}
	}
	return 0
}
