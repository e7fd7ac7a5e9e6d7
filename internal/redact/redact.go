// Package redact takes files and messages that may hold secrets and returns them with placeholders in their place.
// A placeholder is valid wherever the secret was, and one secret always gets the same one.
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
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// minSpread is the length from which a secret is replaced wherever it occurs. Shorter ones match by chance.
const minSpread = 8

// Redactor remembers the secrets that it has met. It is safe for concurrent use.
type Redactor struct {
	mutex        sync.Mutex
	placeholders map[string]string
	issued       map[string]bool
	places       map[string]bool
	// variables says which of a Deckfile's variables hold secrets, whatever they are called.
	variables map[string]bool
	// mask, if set, stands in for every secret.
	mask     string
	replacer *strings.Replacer
}

// New returns a Redactor for files that must still apply afterwards.
func New() *Redactor {
	return &Redactor{placeholders: map[string]string{}, issued: map[string]bool{}, places: map[string]bool{}, variables: map[string]bool{}}
}

// NewMask returns a Redactor for messages, in which every secret reads [hidden].
func NewMask() *Redactor {
	r := New()
	r.mask = "[hidden]"
	return r
}

var digits = regexp.MustCompile(`^[0-9]+$`)

// learn records a secret and returns its placeholder.
func (r *Redactor) learn(secret string) string {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if strings.TrimSpace(secret) == "" || r.issued[secret] {
		return secret
	}
	if placeholder, ok := r.placeholders[secret]; ok {
		return placeholder
	}
	// Letters and digits alone are valid in a name, a URL and a template's field alike.
	placeholder := fmt.Sprintf("redacted%dx", len(r.issued)+1)
	switch {
	case r.mask != "":
		placeholder = r.mask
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
			r.placeholders[line] = cmp.Or(r.mask, fmt.Sprintf("redacted%dx", len(r.issued)))
		}
	}
	return placeholder
}

var keyLine = regexp.MustCompile(`^[A-Za-z0-9+/=]{16,}$`)

// known returns the placeholder of a value that is a secret, or a secret in base64, whatever its length.
func (r *Redactor) known(value string) (string, bool) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if placeholder, ok := r.placeholders[value]; ok {
		return placeholder, true
	}
	decoded, err := base64.StdEncoding.DecodeString(value)
	placeholder, ok := r.placeholders[string(decoded)]
	return encode(placeholder), ok && err == nil
}

func encode(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

// LearnSecret records the values of an object, if it is a Secret.
func (r *Redactor) LearnSecret(object *unstructured.Unstructured) {
	if object.GetKind() != "Secret" {
		return
	}
	for _, field := range []string{"data", "stringData"} {
		values, _ := object.Object[field].(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(values)) {
			text := fmt.Sprint(values[key])
			if decoded, err := base64.StdEncoding.DecodeString(text); err == nil && field == "data" {
				text = string(decoded)
			}
			r.learn(text)
		}
	}
}

// LearnValues records those of a chart's values whose names say that they are secret.
func (r *Redactor) LearnValues(values map[string]any) {
	for name, value := range values {
		switch v := value.(type) {
		case map[string]any:
			r.LearnValues(v)
		case string:
			if name != "key" && isSecretName(name) {
				r.learn(v)
			}
		}
	}
}

var base64Run = regexp.MustCompile(`[A-Za-z0-9+/]{11,}={0,2}`)

// Text replaces each known secret of 8 characters or more, also where it is escaped or inside base64.
func (r *Redactor) Text(text string) string {
	replacer := r.currentReplacer()
	if replacer == nil {
		return text
	}
	text = base64Run.ReplaceAllStringFunc(text, func(run string) string {
		decoded, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(run, "="))
		if replaced := replacer.Replace(string(decoded)); err == nil && replaced != string(decoded) {
			return cmp.Or(r.mask, encode(replaced))
		}
		return run
	})
	return replacer.Replace(text)
}

func (r *Redactor) currentReplacer() *strings.Replacer {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.replacer != nil || len(r.placeholders) == 0 {
		return r.replacer
	}
	forms := map[string]string{}
	for secret, placeholder := range r.placeholders {
		if len(secret) < minSpread {
			continue
		}
		quoted, _ := json.Marshal(secret)
		word := strings.Trim(placeholder, `{}`)
		if word != placeholder {
			word = "redacted"
		}
		for _, form := range []string{string(quoted[1 : len(quoted)-1]), strings.Trim(fmt.Sprintf("%q", secret), `"`), url.QueryEscape(secret), strings.ReplaceAll(secret, "'", "''")} {
			forms[form] = word
		}
		forms[secret] = placeholder
		forms[encode(secret)] = cmp.Or(r.mask, encode(placeholder))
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
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return slices.Sorted(maps.Keys(r.places))
}

func (r *Redactor) note(where, name string) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.places[where+": "+name] = true
}
