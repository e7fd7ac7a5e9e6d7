package deckfile

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/getdeck/deck/internal/reference"
	"github.com/getdeck/deck/internal/suggest"
)

var (
	varName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_-]*$`)
	number  = regexp.MustCompile(`^-?(0|[1-9][0-9]*)(\.[0-9]+)?$`)
)

// variable is a value with the YAML tag that it takes where it stands alone.
type variable struct{ value, tag string }

// declare settles each variable's value: --var, else the environment, else the last of the settings, else the default.
// It returns the names of those that are given a value, and of those that are left at a default which has references.
func (p *parser) declare(root *yaml.Node) (overridden, computed []string) {
	vars := child(root, "vars")
	if vars != nil && vars.Kind != yaml.MappingNode {
		p.errorf(vars, "vars must be a mapping of names to defaults, but is %s.", shape(vars))
	}
	p.declaring = vars
	for key, value := range entries(vars) {
		name := key.Value
		if !varName.MatchString(name) {
			p.errorf(key, "%q can't name a variable. Use letters, digits, - and _.", name)
		}
		hasReferences := reference.Find(value.Value) != nil
		v := p.fallback(name, value)
		switch given, isGiven := p.given(key); {
		case isGiven:
			v = p.override(v, given)
			overridden = append(overridden, name)
		case isNull(value):
			p.errorf(key, "the variable %q has no default. Give it one, or pass --var %s=VALUE.", name, name)
		case hasReferences:
			computed = append(computed, name)
		}
		p.vars[name] = v
	}
	p.declaring = nil
	p.checkGivenAreDeclared(root)
	return overridden, computed
}

// fallback returns a variable's default, which may use the variables above it.
func (p *parser) fallback(name string, n *yaml.Node) variable {
	p.scalar(n, "the default of "+name)
	p.substituteScalar(n)
	switch {
	case isNull(n):
		return variable{tag: "!!str"}
	case n.Tag == "!!bool":
		return variable{strings.ToLower(n.Value), n.Tag}
	case (n.Tag == "!!int" || n.Tag == "!!float") && number.MatchString(n.Value):
		return variable{n.Value, n.Tag}
	}
	return variable{n.Value, "!!str"}
}

func (p *parser) checkGivenAreDeclared(root *yaml.Node) {
	for _, name := range slices.Sorted(maps.Keys(p.options.Vars)) {
		if _, ok := p.vars[name]; !ok {
			p.errorf(root, "--var sets %q, which isn't declared under vars.%s", name, p.nearVariable(name))
		}
	}
	for _, setting := range p.options.Settings {
		if _, ok := p.vars[setting.Name]; !ok {
			p.errorIn(setting.Pos, "this sets %q, which isn't declared under vars in %s.%s", setting.Name, p.file, p.nearVariable(setting.Name))
		}
	}
}

// given returns the value that a variable has from outside. One that comes from no file has the declaration's place.
func (p *parser) given(key *yaml.Node) (Setting, bool) {
	given := Setting{Pos: p.position(key), Name: key.Value}
	var found bool
	given.Value, found = p.options.Vars[given.Name]
	for _, spelling := range []string{given.Name, strings.ToUpper(strings.ReplaceAll(given.Name, "-", "_"))} {
		if !found && p.options.LookupEnv != nil {
			given.Value, found = p.options.LookupEnv("DECK_VAR_" + spelling)
		}
	}
	for _, setting := range slices.Backward(p.options.Settings) {
		if !found && setting.Name == given.Name {
			return setting, true
		}
	}
	if !found {
		given.Value, found = p.options.Earlier[given.Name]
	}
	return given, found
}

// override gives a value the type of the default that it replaces.
func (p *parser) override(fallback variable, given Setting) variable {
	switch fallback.tag {
	case "!!str":
		return variable{given.Value, "!!str"}
	case "!!bool":
		if value, ok := parseBool(given.Value); ok {
			return variable{strconv.FormatBool(value), "!!bool"}
		}
		p.errorIn(given.Pos, "the variable %q must be true or false, like its default, but was given %q.", given.Name, given.Value)
	default:
		if m := number.FindStringSubmatch(given.Value); m != nil && m[2] == "" {
			return variable{given.Value, "!!int"}
		} else if m != nil {
			return variable{given.Value, "!!float"}
		}
		p.errorIn(given.Pos, "the variable %q must be a number, like its default, but was given %q. Quote the default to make it text.", given.Name, given.Value)
	}
	return fallback
}

func (p *parser) nearVariable(name string) string {
	return suggest.Hint(name, slices.Sorted(maps.Keys(p.vars)))
}
