package deckfile

import (
	"errors"
	"regexp"
	"strings"
	"unicode/utf8"

	"gopkg.in/yaml.v3"

	"github.com/getdeck/deck/internal/expression"
	"github.com/getdeck/deck/internal/reference"
)

// expression returns a field that holds CEL, and reports a mistake in it at the very character.
func (p *parser) expression(n *yaml.Node, what string, want expression.Result) string {
	switch {
	case n == nil:
		return ""
	case n.Kind != yaml.ScalarNode:
		p.errorf(n, "%s must be a CEL expression, but YAML reads it as %s. Put it in single quotes.", what, shape(n))
		return ""
	case strings.HasPrefix(n.Tag, "!") && !strings.HasPrefix(n.Tag, "!!"), p.beginsWith(n, "! "):
		p.errorf(n, "%s begins with !, which YAML reads as a tag. Put it in single quotes.", what)
		return ""
	case isNull(n) || strings.TrimSpace(n.Value) == "":
		p.errorf(n, "%s is empty. Write a CEL expression, or remove it.", what)
		return ""
	}
	if !p.skipCompiling && !p.unresolved[p.position(n)] {
		p.compile(n, what, want)
	}
	return strings.TrimSpace(n.Value)
}

func (p *parser) compile(n *yaml.Node, what string, want expression.Result) {
	compiled, err := expression.Compile(n.Value)
	if err == nil {
		err = compiled.Gives(want)
	}
	if err == nil {
		return
	}
	mistake, ok := errors.AsType[*expression.Mistake](err)
	if !ok {
		mistake = &expression.Mistake{Message: err.Error()}
	}
	text := n.Value
	if typed, ok := p.typed[n]; ok {
		text = typed
		mistake = p.beforeVariables(n, typed, *mistake)
	}
	line, column := p.locate(n, text, mistake.Offset)
	p.errorAt(line, column, "%s doesn't compile: %s.", what, mistake.Message)
}

// beforeVariables moves a mistake into the text as it was typed, and keeps the variables' values, which may be secret, out of it.
func (p *parser) beforeVariables(n *yaml.Node, typed string, mistake expression.Mistake) *expression.Mistake {
	for _, r := range reference.Find(typed) {
		name := r.String()
		value := p.evaluate(n, r).value
		start, length := utf8.RuneCountInString(typed[:r.Start]), utf8.RuneCountInString(value)
		switch {
		case mistake.Offset >= start+length:
			mistake.Offset += utf8.RuneCountInString(name) - length
		case mistake.Offset >= start:
			return &expression.Mistake{Offset: start, Message: "the value of " + name + " doesn't fit here. Text needs quotes around it, and can't hold the same quotes"}
		case value != "" && strings.Contains(mistake.Message, value):
			mistake.Message = "what begins here is unexpected"
		}
	}
	return &mistake
}

// unquotedExpression finds an expression that YAML can't read bare, such as !a && b or a ? b : c, and returns nil if there is
// none. It looks from a syntax error's line on, since YAML may blame the start of the enclosing block.
func (p *parser) unquotedExpression(from int) *yaml.Node {
	bare := regexp.MustCompile(`^([- ]*(?:ready|failed|message|expression): +)(?:!|"[^"\\]*" *[^\s#]|[^'"].* : )`)
	line := from
	for text := range strings.Lines(p.cursorAt(&yaml.Node{Line: from}).rest) {
		if m := bare.FindStringSubmatch(text); m != nil && strings.Contains(text, "self.") {
			return &yaml.Node{Line: line, Column: len(m[1]) + 1}
		}
		line++
	}
	return nil
}
