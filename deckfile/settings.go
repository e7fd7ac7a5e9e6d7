package deckfile

import (
	"bytes"
	"strings"

	"gopkg.in/yaml.v3"
)

// Setting is a value that a variable file, or a source of type deck, gives to a variable.
type Setting struct {
	Pos         Position
	Name, Value string
}

// ParseSettings reads a variable file: a YAML mapping of names to values, which may be empty. Any error is of type Errors.
func ParseSettings(name string, data []byte) ([]Setting, error) {
	p := newParser(name, Options{})
	var settings []Setting
	if text := p.decode(data); text != nil {
		// Editors differ in whether they end the last line, which YAML would show in a block of text.
		text = append(bytes.TrimSuffix(text, []byte("\n")), '\n')
		settings = p.settings(p.expanded(p.onlyDocument(text, "a variable file", "Give each its own --var-file.")), "a variable file")
	}
	if len(p.errors) > 0 {
		return nil, p.sortedErrors()
	}
	return settings, nil
}

func (p *parser) settings(n *yaml.Node, what string) (settings []Setting) {
	if n != nil && n.Kind != yaml.MappingNode {
		hint := ""
		if strings.Contains(n.Value, "=") {
			hint = " Write NAME: VALUE, and not NAME=VALUE."
		}
		p.errorf(n, "%s must be a mapping of names to values.%s", what, hint)
	}
	for key, value := range entries(n) {
		switch {
		case isNull(value):
			p.errorf(key, `the variable %q has no value here. Write "" for an empty one, or remove the line.`, key.Value)
		case key.Value == "vars" && value.Kind == yaml.MappingNode:
			p.errorf(key, "%s lists the variables themselves, with no vars above them.", what)
		default:
			settings = append(settings, Setting{p.position(key), key.Value, p.scalar(value, "the variable "+key.Value)})
		}
	}
	return settings
}
