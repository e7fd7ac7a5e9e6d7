// Package redact learns the secrets in what a user gives deck, and takes them out of what deck gives back.
//
// In a message, each reads [hidden]. A run has one such mask, which its context carries. In the files of a report, each
// is replaced by a placeholder that is valid wherever the secret was, and one secret always gets the same one.
package redact

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// minSpread is the length from which a secret is replaced wherever it occurs. Shorter ones match by chance.
const minSpread = 8

// Redactor remembers the secrets that it has met. It is safe for concurrent use.
type Redactor struct {
	mutex sync.RWMutex
	// variables holds what is known of a Deckfile's variables, by their names as the environment spells them.
	variables map[string]*variable

	// index is set in a mask, which uses none of the fields below.
	index *index

	placeholders map[string]string
	issued       map[string]bool
	places       map[string]bool
	replacer     *strings.Replacer
	// images holds the names that LearnImages has found.
	images map[string]bool
}

// New returns a Redactor for files that must still apply afterwards.
func New() *Redactor {
	return &Redactor{placeholders: map[string]string{}, issued: map[string]bool{}, places: map[string]bool{}, images: map[string]bool{}, variables: map[string]*variable{}}
}

// NewMask returns a Redactor for messages, in which every secret reads [hidden].
func NewMask() *Redactor { return &Redactor{index: newIndex(), variables: map[string]*variable{}} }

func (r *Redactor) isMask() bool { return r.index != nil }

var digits = regexp.MustCompile(`^[0-9]+$`)

// learn records a secret and returns its placeholder. A mask has none, and returns the secret.
func (r *Redactor) learn(secret string, level certainty) string {
	if strings.Contains(secret, standInPrefix) {
		return r.learnAroundVariables(secret, level)
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if strings.TrimSpace(secret) == "" || r.issued[secret] {
		return secret
	}
	if r.isMask() {
		r.index.add(secret, level)
		return secret
	}
	if placeholder, ok := r.placeholders[secret]; ok {
		return placeholder
	}
	// Letters and digits alone are valid in a name, a URL and a template's field alike.
	placeholder := fmt.Sprintf("redacted%dx", len(r.issued)+1)
	switch {
	case digits.MatchString(secret):
		placeholder = fmt.Sprint(10001 + len(r.issued))
	case strings.HasPrefix(strings.TrimSpace(secret), "{") && json.Valid([]byte(secret)):
		placeholder = fmt.Sprintf(`{"auths":{},"redacted":%d}`, len(r.issued)+1) // the API server parses a Docker config
	}
	r.issued[placeholder] = true
	r.placeholders[secret] = placeholder
	r.replacer = nil
	// A key or a certificate may recur with other indentation.
	for line := range strings.Lines(secret) {
		line = strings.TrimSpace(line)
		if _, known := r.placeholders[line]; !known && (line == strings.TrimSpace(secret) || keyLine.MatchString(line)) {
			r.placeholders[line] = fmt.Sprintf("redacted%dx", len(r.issued))
		}
	}
	return placeholder
}

var keyLine = regexp.MustCompile(`^[A-Za-z0-9+/=]{16,}$`)

// known returns the placeholder of a value that is a secret, or a secret in base64, whatever its length.
func (r *Redactor) known(value string) (string, bool) {
	if r.isMask() {
		return "", false
	}
	r.mutex.RLock()
	defer r.mutex.RUnlock()
	if placeholder, ok := r.placeholders[value]; ok {
		return placeholder, true
	}
	decoded, err := base64.StdEncoding.DecodeString(value)
	placeholder, ok := r.placeholders[string(decoded)]
	return encode(placeholder), ok && err == nil
}

func encode(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

// escaped returns a secret as JSON, Go, a URL and YAML's single quotes write it.
func escaped(secret string) []string {
	asJSON, _ := json.Marshal(secret) // a string always encodes
	asGo := strconv.Quote(secret)
	return []string{
		string(asJSON[1 : len(asJSON)-1]), asGo[1 : len(asGo)-1], url.QueryEscape(secret), url.PathEscape(secret), strings.ReplaceAll(secret, "'", "''"),
	}
}

// Text returns text without the known secrets, also where they are escaped or inside base64.
func (r *Redactor) Text(text string) string {
	if r.isMask() {
		return r.hide(text)
	}
	return r.replaceKnown(text)
}

var base64Run = regexp.MustCompile(`[A-Za-z0-9+/]{11,}={0,2}`)

// replaceKnown puts in the placeholder of each secret of 8 characters or more. A mask has none.
func (r *Redactor) replaceKnown(text string) string {
	replacer := r.currentReplacer()
	if replacer == nil {
		return text
	}
	text = base64Run.ReplaceAllStringFunc(text, func(run string) string {
		decoded, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(run, "="))
		if replaced := replacer.Replace(string(decoded)); err == nil && replaced != string(decoded) {
			return encode(replaced)
		}
		return run
	})
	return replacer.Replace(text)
}

func (r *Redactor) currentReplacer() *strings.Replacer {
	if r.isMask() {
		return nil
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.replacer != nil || len(r.placeholders) == 0 {
		return r.replacer
	}
	forms := map[string]string{}
	for secret, placeholder := range r.placeholders {
		if len(secret) < minSpread || r.namesProgram(secret) {
			continue
		}
		word := strings.Trim(placeholder, `{}`)
		if word != placeholder {
			word = "redacted"
		}
		for _, form := range escaped(secret) {
			forms[form] = word
		}
		for name := range r.images {
			if strings.Contains(name, secret) {
				forms[name] = name
			}
		}
		forms[secret] = placeholder
		forms[encode(secret)] = encode(placeholder)
	}
	var pairs []string
	// The longest first, so that a secret that contains another is replaced whole.
	for _, form := range slices.SortedFunc(maps.Keys(forms), func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) }) {
		pairs = append(pairs, form, forms[form])
	}
	r.replacer = strings.NewReplacer(pairs...)
	return r.replacer
}

// Replaced lists where secrets were found. It holds no value.
func (r *Redactor) Replaced() []string {
	r.mutex.RLock()
	defer r.mutex.RUnlock()
	return slices.Sorted(maps.Keys(r.places))
}

func (r *Redactor) note(where, name string) {
	if r.isMask() {
		return
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.places[where+": "+name] = true
}
