package deckfile

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/getdeck/deck/internal/suggest"
)

var (
	reference = regexp.MustCompile(`\$\{\{\s*(instance|vars\.([^\s{}]*))\s*\}\}`)
	varName   = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_-]*$`)
	number    = regexp.MustCompile(`^-?(0|[1-9][0-9]*)(\.[0-9]+)?$`)
)

// variable is a value with the YAML tag that it takes where it stands alone.
type variable struct{ value, tag string }

// declare settles each variable's value: --var, else the environment, else the default.
func (p *parser) declare(root *yaml.Node) {
	vars := child(root, "vars")
	if vars != nil && vars.Kind != yaml.MappingNode {
		p.errorf(vars, "vars must be a mapping of names to defaults, but is %s.", shape(vars))
	}
	for key, value := range entries(vars) {
		name := key.Value
		if !varName.MatchString(name) {
			p.errorf(key, "%q can't name a variable. Use letters, digits, - and _.", name)
		}
		text := p.scalar(value, "the default of "+name)
		if reference.MatchString(text) {
			p.errorf(value, "the default of %s can't refer to another variable.", name)
		}
		v := variable{text, "!!str"}
		if value.Tag == "!!bool" {
			v = variable{strings.ToLower(text), "!!bool"}
		} else if (value.Tag == "!!int" || value.Tag == "!!float") && number.MatchString(text) {
			v.tag = value.Tag
		}
		if given, ok := p.given(name); ok {
			v = p.override(key, v, given)
		} else if isNull(value) {
			p.errorf(key, "the variable %q has no default. Give it one, or pass --var %s=VALUE.", name, name)
		}
		p.vars[name] = v
	}
	for _, name := range slices.Sorted(maps.Keys(p.options.Vars)) {
		if _, ok := p.vars[name]; !ok {
			p.errorf(root, "--var sets %q, which isn't declared under vars.%s", name, p.nearVariable(name))
		}
	}
}

func (p *parser) given(name string) (string, bool) {
	if value, ok := p.options.Vars[name]; ok || p.options.LookupEnv == nil {
		return value, ok
	}
	if value, ok := p.options.LookupEnv("DECK_VAR_" + name); ok {
		return value, true
	}
	return p.options.LookupEnv("DECK_VAR_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_")))
}

func (p *parser) override(key *yaml.Node, fallback variable, given string) variable {
	switch fallback.tag {
	case "!!str":
		return variable{given, "!!str"}
	case "!!bool":
		if value, ok := parseBool(given); ok {
			return variable{strconv.FormatBool(value), "!!bool"}
		}
		p.errorf(key, "the variable %q must be true or false, like its default, but was given %q.", key.Value, given)
	default:
		if m := number.FindStringSubmatch(given); m != nil && m[2] == "" {
			return variable{given, "!!int"}
		} else if m != nil {
			return variable{given, "!!float"}
		}
		p.errorf(key, "the variable %q must be a number, like its default, but was given %q. Quote the default to make it text.", key.Value, given)
	}
	return fallback
}

func (p *parser) nearVariable(name string) string {
	return suggest.Hint(name, slices.Sorted(maps.Keys(p.vars)))
}

// substitute replaces references in the values under n. It runs after parsing, so no value can change the structure.
func (p *parser) substitute(n *yaml.Node) {
	for key, value := range entries(n) {
		if key.Value == "content" && value.Kind == yaml.ScalarNode && reference.MatchString(value.Value) {
			// Inline YAML text has a structure too, so it waits until that has been parsed.
			p.deferred = append(p.deferred, value)
			continue
		}
		p.substitute(value)
	}
	if n.Kind == yaml.SequenceNode {
		for _, item := range n.Content {
			p.substitute(item)
		}
	}
	if n.Kind == yaml.ScalarNode {
		p.substituteScalar(n)
	}
}

func (p *parser) substituteScalar(n *yaml.Node) {
	match := reference.FindString(n.Value)
	if match == "" {
		return
	}
	p.typed[n] = n.Value
	if match == n.Value {
		v := p.lookup(n, match)
		n.Value = v.value
		n.Tag = v.tag
		n.Style = 0
	} else {
		n.Value = p.replace(n, n.Value, func(s string) string { return s })
		n.Tag = "!!str"
	}
	if n.Tag == "!!str" {
		// Quoted, it is still text for a YAML 1.1 reader, to which no is false.
		n.Style = yaml.DoubleQuotedStyle
	}
}

func (p *parser) replace(at *yaml.Node, text string, escape func(string) string) string {
	return reference.ReplaceAllStringFunc(text, func(match string) string { return escape(p.lookup(at, match).value) })
}

func (p *parser) lookup(at *yaml.Node, match string) variable {
	m := reference.FindStringSubmatch(match)
	v, ok := p.vars[m[2]]
	if m[1] == "instance" {
		v, ok = variable{p.options.Instance, "!!str"}, true
	}
	if !ok {
		p.errorf(at, "the variable %q isn't declared under vars.%s", m[2], p.nearVariable(m[2]))
		p.unresolved[p.position(at)] = true
	}
	p.spend(at, 0, len(v.value))
	if !ok || p.overLimit {
		return variable{tag: "!!str"}
	}
	return v
}
