package redact

import (
	"encoding/base64"
	"slices"
	"strings"

	"github.com/getdeck/deck/internal/reference"
)

// variable is one of a Deckfile's. Its values and its uses may be met in any order.
type variable struct {
	values []string
	// level is zero until a use or its name shows that it is secret.
	level certainty
	// partOnly says that in each of those uses it is only a part of the secret, as a host is of a URL.
	partOnly bool
}

// While a Deckfile is walked, a plain word stands in for each ${{ }}.
const standInPrefix = reference.StandInPrefix

var standIn = reference.StandIn

// learnAroundVariables is learn for a secret that takes some or all of its text from variables. The references stay.
func (r *Redactor) learnAroundVariables(secret string, level certainty) string {
	words := standIn.FindAllString(secret, -1)
	if len(words) == 0 {
		return secret
	}
	var out strings.Builder
	for i, literal := range standIn.Split(secret, -1) {
		out.WriteString(r.learnLiteral(literal, level))
		if i == len(words) {
			break
		}
		out.WriteString(r.learnReference(words[i], level, words[i] != secret))
	}
	return out.String()
}

// learnReference marks the variables and learns the texts that a ${{ }} within a secret may give. It returns its stand-in.
func (r *Redactor) learnReference(word string, level certainty, isPart bool) string {
	found := reference.Find(reference.Reveal(word))
	if len(found) != 1 {
		return word
	}
	tokens := found[0].Tokens
	isPart = isPart || slices.ContainsFunc(tokens, func(t reference.Token) bool { return t.Text == "+" || t.Text == "(" || t.Text == "[" })
	for _, i := range found[0].Results() {
		switch t := tokens[i]; t.Kind {
		case reference.Variable:
			r.markVariable(t.Variable, level, isPart && level != certain)
		case reference.Literal:
			learn := r.learn
			if isPart {
				learn = r.learnLiteral
			}
			quote := t.Text[:1]
			tokens[i].Text = quote + learn(t.Text[1:len(t.Text)-1], level) + quote
		}
	}
	return found[0].StandIn()
}

// learnLiteral is learn for the text between two references, which is often only a separator or a URL's scheme.
func (r *Redactor) learnLiteral(literal string, level certainty) string {
	if level == certain && len(literal) >= minLength {
		return r.learn(literal, level)
	}
	for _, token := range randomTokens(literal) {
		literal = strings.ReplaceAll(literal, token, r.learn(token, presumed))
	}
	return literal
}

// variableNamed returns the entry for a variable. The caller holds the lock.
func (r *Redactor) variableNamed(name string) *variable {
	key := strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
	if r.variables[key] == nil {
		r.variables[key] = &variable{partOnly: true}
	}
	return r.variables[key]
}

// markVariable records that a variable is secret, with the values that it is known to have.
func (r *Redactor) markVariable(name string, level certainty, partOnly bool) {
	r.mutex.Lock()
	v := r.variableNamed(name)
	isNews := level > v.level || v.partOnly && !partOnly // a broken Deckfile may have defaults that use each other
	v.level = max(v.level, level)
	v.partOnly = v.partOnly && partOnly
	marked := *v
	r.mutex.Unlock()
	for _, value := range marked.values {
		if isNews || !strings.Contains(value, standInPrefix) {
			r.learnVariable(name, value, marked)
		}
	}
}

// learnVariable records a value of a variable if that is secret, and reports whether it is.
func (r *Redactor) learnVariable(name, value string, v variable) bool {
	if v.level == 0 || value == "true" || value == "false" {
		return false
	}
	if strings.Contains(value, standInPrefix) {
		r.learnAroundVariables(value, v.level) // a default that is made of other variables
		return false
	}
	level := v.level
	if level == presumed {
		level = certaintyOf(name, value)
	}
	if v.partOnly && level != certain && (level == incidental || isPlain(value) && len(value) < minSpread) {
		return false
	}
	if _, known := r.known(value); !known {
		r.learn(value, level)
	}
	// Under a Secret's data, it is base64.
	if decoded, err := base64.StdEncoding.DecodeString(value); err == nil && r.isMask() {
		r.learn(string(decoded), min(level, presumed))
	}
	return true
}

// Variable is Value for one of a Deckfile's variables. That is also secret if the Deckfile puts it into a secret.
func (r *Redactor) Variable(name, value string) string {
	_, known := r.known(value)
	r.mutex.Lock()
	v := r.variableNamed(name)
	if !slices.Contains(v.values, value) {
		v.values = append(v.values, value)
	}
	marked := *v
	r.mutex.Unlock()
	// A variable that holds a secret now may have another as its default.
	if isSecret(name, value) || known && !digits.MatchString(value) {
		r.markVariable(name, certaintyOfName(name), false)
	} else {
		r.learnVariable(name, value, marked)
	}
	if marked.level > 0 {
		value = r.learnAroundVariables(value, marked.level)
	}
	return r.assignments("variables", r.Value("variables", name, value))
}

// LearnEnvironment records the values that the environment gives to variables.
func (r *Redactor) LearnEnvironment(environment []string) {
	for _, entry := range environment {
		if pair, found := strings.CutPrefix(entry, "DECK_VAR_"); found {
			name, value, _ := strings.Cut(pair, "=")
			r.Variable(name, value)
		}
	}
}
