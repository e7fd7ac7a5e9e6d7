package expression

import (
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/google/cel-go/cel"
)

// Mistake is why an expression doesn't compile.
type Mistake struct {
	// Offset counts the characters before it.
	Offset  int
	Message string
}

func (m *Mistake) Error() string { return m.Message }

// plainer rewrites the messages of cel-go that people meet most. The first that matches applies.
var plainer = []struct{ pattern, message string }{
	{`^undeclared reference to '(status|spec|metadata)'.*`, `"$1" is unknown. Write self.$1`},
	{`^undeclared reference to '([^']*)'.*`, `"$1" is unknown`},
	{`^Syntax error: token recognition error at: '=.*`, `"=" isn't an operator. Compare with ==`},
	{`^Syntax error: token recognition error at: '["'].*`, `this quote is never closed`},
	{`^Syntax error: (mismatched input '<EOF>'|no viable alternative at input '.*<EOF>').*`, `it ends too soon`},
	{`^Syntax error: missing '(.*)' at .*`, `"$1" is missing`},
	{`^Syntax error: (?:mismatched|extraneous) input '(.*)' expecting .*`, `$1 is unexpected`},
	{`^found no matching overload for '_?(.*?)_?' applied to '(.*)'`, `$1 doesn't take the types $2`},
	{`^Syntax error: (.*)`, `$1`},
}

// firstMistake leaves out the others, which mostly follow from it.
func firstMistake(text string, issues *cel.Issues, advice string) *Mistake {
	first := issues.Errors()[0]
	mistake := &Mistake{Offset: max(first.Location.Column(), 0), Message: strings.Join(strings.Fields(first.Message), " ")}
	for i, line := range strings.Split(text, "\n") {
		if i+1 < first.Location.Line() {
			mistake.Offset += utf8.RuneCountInString(line) + 1
		}
	}
	characters := []rune(text)
	if name, ok := strings.CutPrefix(mistake.Message, "undeclared reference to '"); ok && mistake.Offset < len(characters) && characters[mistake.Offset] == '(' {
		name, _, _ = strings.Cut(name, "'")
		mistake.Message = "there is no function " + strconv.Quote(name)
	}
	for _, rewrite := range plainer {
		if pattern := regexp.MustCompile(rewrite.pattern); pattern.MatchString(mistake.Message) {
			mistake.Message = pattern.ReplaceAllString(mistake.Message, rewrite.message)
			break
		}
	}
	if strings.HasSuffix(mistake.Message, " is unknown") {
		mistake.Message += ". " + advice
	}
	return mistake
}
