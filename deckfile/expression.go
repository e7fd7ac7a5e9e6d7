package deckfile

import (
	"errors"
	"strings"
	"unicode"
	"unicode/utf8"

	"gopkg.in/yaml.v3"

	"github.com/getdeck/deck/internal/expression"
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
	for _, span := range reference.FindAllStringIndex(typed, -1) {
		name := typed[span[0]:span[1]]
		value := p.lookup(n, name).value
		start, length := utf8.RuneCountInString(typed[:span[0]]), utf8.RuneCountInString(value)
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

// cursor is a place in the Deckfile's text.
type cursor struct {
	rest         string
	line, column int
}

func (p *parser) cursorAt(n *yaml.Node) *cursor {
	if p.lineStarts == nil {
		p.lineStarts = []int{0}
		for line := range strings.Lines(p.decoded) {
			p.lineStarts = append(p.lineStarts, p.lineStarts[len(p.lineStarts)-1]+len(line))
		}
	}
	c := &cursor{line: n.Line, column: 1}
	if n.Line >= 1 && n.Line <= len(p.lineStarts) {
		c.rest = p.decoded[p.lineStarts[n.Line-1]:]
	}
	c.advance(n.Column - 1)
	return c
}

func (p *parser) beginsWith(n *yaml.Node, prefix string) bool {
	return strings.HasPrefix(p.cursorAt(n).rest, prefix)
}

func (c *cursor) peek() rune {
	r, _ := utf8.DecodeRuneInString(c.rest)
	return r
}

func (c *cursor) advance(characters int) {
	for ; characters > 0 && c.rest != ""; characters-- {
		r, size := utf8.DecodeRuneInString(c.rest)
		c.rest = c.rest[size:]
		c.column++
		if r == '\n' {
			c.line, c.column = c.line+1, 1
		}
	}
}

func (c *cursor) skipWhile(skip func(rune) bool) {
	for c.rest != "" && skip(c.peek()) {
		c.advance(1)
	}
}

// enterScalar goes past an anchor, a tag, and a block's header or an opening quote, which it returns.
func (c *cursor) enterScalar() (quote rune) {
	for c.peek() == '&' || c.peek() == '!' {
		c.skipWhile(isVisible)
		c.skipWhile(unicode.IsSpace)
	}
	switch c.peek() {
	case '|', '>':
		c.skipWhile(func(r rune) bool { return r != '\n' })
	case '"', '\'':
		quote = c.peek()
		c.advance(1)
	}
	return quote
}

// character says how long the next character of a scalar is as written, and whether it is white space.
func (c *cursor) character(quote rune) (length int, blank bool) {
	switch {
	case quote == '\'' && strings.HasPrefix(c.rest, "''"):
		return 2, false
	case quote == '"' && len(c.rest) > 1 && c.rest[0] == '\\':
		hexDigits := map[byte]int{'x': 2, 'u': 4, 'U': 8}[c.rest[1]]
		return 2 + hexDigits, strings.ContainsRune("ntrvfN_LP \t\r\n", rune(c.rest[1]))
	}
	return 1, unicode.IsSpace(c.peek())
}

func isVisible(r rune) bool { return !unicode.IsSpace(r) }

// locate finds a character of a scalar's value in the file. YAML folds and indents only white space, so it counts the rest.
func (p *parser) locate(n *yaml.Node, value string, offset int) (line, column int) {
	characters := []rune(value)
	offset = min(offset, len(characters))
	before := 0
	for _, r := range characters[:offset] {
		if isVisible(r) {
			before++
		}
	}
	atEnd := strings.TrimSpace(string(characters[offset:])) == ""
	c := p.cursorAt(n)
	quote := c.enterScalar()
	for c.rest != "" {
		length, blank := c.character(quote)
		if before == 0 && (atEnd || !blank) {
			break
		}
		if !blank {
			before--
		}
		c.advance(length)
	}
	return c.line, c.column
}
