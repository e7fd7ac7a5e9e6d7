package deckfile

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"gopkg.in/yaml.v3"
)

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
