package deckfile

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"gopkg.in/yaml.v3"

	"github.com/getdeck/deck/internal/expression"
	"github.com/getdeck/deck/internal/reference"
	"github.com/getdeck/deck/internal/words"
)

// maxExpressions bounds the time that compiling takes. A variable alone is no expression, and repeats count once.
const maxExpressions = 2000

// substituteDeck replaces the references in a deck, beginning with its namespace, which the others may use.
func (p *parser) substituteDeck(deck *yaml.Node) {
	p.ownNamespace = ""
	own := child(deck, "namespace")
	if own != nil {
		p.substitute(own)
	}
	p.ownNamespace = cmp.Or(p.options.Namespace, p.namespace(deck), "default")
	for _, value := range entries(deck) {
		if value != own {
			p.substitute(value)
		}
	}
	p.substituteDeferred(deck)
}

// substitute replaces references in the values under n. It runs after parsing, so no value can change the structure.
func (p *parser) substitute(n *yaml.Node) {
	for key, value := range entries(n) {
		mayBeYAML := key.Value == "content" || key.Value == "patch"
		if mayBeYAML && value.Kind == yaml.ScalarNode && reference.Find(value.Value) != nil {
			// YAML text has a structure too, so it waits until that has been parsed.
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
	found := reference.Find(n.Value)
	if found == nil {
		return
	}
	p.typed[n] = n.Value
	if found[0].String() == n.Value {
		v := p.evaluate(n, found[0])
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
	return reference.Replace(text, func(r reference.Reference) string { return escape(p.evaluate(at, r).value) })
}

// evaluate returns the value of a reference in a node, or empty text after an error.
func (p *parser) evaluate(at *yaml.Node, r reference.Reference) variable {
	var v variable
	var err error
	if input, alone := r.Alone(); alone {
		v, err = p.input(input) // as it was typed, so that 1.10 stays 1.10
	} else if p.isGitHubs(r) {
		v = variable{r.String(), "!!str"}
	} else {
		v, err = p.compute(r)
	}
	if err != nil {
		p.errorf(at, "%s", words.Sentence(err.Error()))
		p.unresolved[p.position(at)] = true
	}
	p.spend(at, 0, len(v.value))
	if err != nil || p.overLimit {
		return variable{tag: "!!str"}
	}
	return v
}

// isGitHubs recognises an expression of a workflow, which has vars too and writes them in upper case. It uses nothing
// that the file declares.
func (p *parser) isGitHubs(r reference.Reference) bool {
	inUpperCase := false
	for _, t := range r.Tokens {
		if _, declared := p.vars[t.Variable]; declared || t.IsInput() && t.Kind != reference.Variable {
			return false
		}
		inUpperCase = inUpperCase || t.Kind == reference.Variable && t.Variable == strings.ToUpper(t.Variable) && p.nearVariable(t.Variable) == ""
	}
	return inUpperCase || r.ReadsOtherContext()
}

func (p *parser) input(t reference.Token) (variable, error) {
	v, declared := p.vars[t.Variable]
	switch {
	case t.Kind == reference.Instance:
		return variable{p.options.Instance, "!!str"}, nil
	case t.Kind == reference.Namespace && p.ownNamespace == "":
		return v, errors.New("namespace is that of a deck, so it is known only in that deck's other fields. Use a variable here")
	case t.Kind == reference.Namespace:
		return variable{p.ownNamespace, "!!str"}, nil
	case declared:
		return v, nil
	case hasKey(p.declaring, t.Variable):
		return v, fmt.Errorf("a default can use only the variables above it, and %q isn't one. Move that up", t.Variable)
	}
	hint := p.nearVariable(t.Variable)
	if before, _, hasDash := strings.Cut(t.Variable, "-"); hasDash && p.vars[before] != (variable{}) {
		hint = " To subtract, put spaces around the minus."
	}
	return v, fmt.Errorf("the variable %q isn't declared under vars.%s", t.Variable, hint)
}

// compute evaluates CEL. Each input gets a name of its own there, since CEL reserves namespace and takes a dash for a minus.
func (p *parser) compute(r reference.Reference) (variable, error) {
	var text strings.Builder
	inputs := map[string]expression.Scalar{}
	var typedNames []string
	for _, t := range r.Tokens {
		if !t.IsInput() {
			text.WriteString(t.Text)
			continue
		}
		v, err := p.input(t)
		if err != nil {
			return variable{}, err
		}
		name := fmt.Sprintf("input%d_", len(inputs))
		inputs[name] = v.scalar()
		typedNames = append(typedNames, name, t.Text)
		text.WriteString(name)
	}
	key := [2]string{r.String(), p.ownNamespace}
	if v, known := p.computed[key]; known {
		return v, nil
	}
	p.expressions++
	if p.expressions > maxExpressions {
		return variable{}, fmt.Errorf("the file has over %d different expressions. Compute what recurs once, in a variable's default", maxExpressions)
	}
	value, err := expression.Evaluate(text.String(), inputs)
	var v variable
	if err == nil {
		v, err = variableOf(value)
	}
	if err != nil {
		return variable{}, fmt.Errorf("%s can't be evaluated: %s", shorten(r.String()), strings.NewReplacer(typedNames...).Replace(err.Error()))
	}
	p.computed[key] = v
	return v, nil
}

func shorten(typed string) string {
	typed = strings.Join(strings.Fields(typed), " ")
	if utf8.RuneCountInString(typed) > 80 {
		return "this expression"
	}
	return typed
}

func (v variable) scalar() expression.Scalar {
	if whole, err := strconv.ParseInt(v.value, 10, 64); err == nil && v.tag == "!!int" {
		return whole
	}
	switch v.tag {
	case "!!bool":
		return v.value == "true"
	case "!!int", "!!float":
		fraction, _ := strconv.ParseFloat(v.value, 64) // it matches number
		return fraction
	}
	return v.value
}

func variableOf(value expression.Scalar) (variable, error) {
	switch value := value.(type) {
	case bool:
		return variable{strconv.FormatBool(value), "!!bool"}, nil
	case int64:
		return variable{strconv.FormatInt(value, 10), "!!int"}, nil
	case float64:
		text := strconv.FormatFloat(value, 'f', -1, 64)
		if math.IsNaN(value) || math.IsInf(value, 0) {
			return variable{}, fmt.Errorf("it gives %s, which is no number", text)
		}
		if !strings.Contains(text, ".") && math.Abs(value) < math.MaxInt64 {
			return variable{text, "!!int"}, nil
		}
		return variable{text, "!!float"}, nil
	}
	return variable{fmt.Sprint(value), "!!str"}, nil
}
