package redact

import (
	"context"
	"errors"
	"regexp"
	"strings"
)

// hidden stands for a secret in a message.
const hidden = "[hidden]"

type contextKey struct{}

// With returns a context that carries a mask.
func With(ctx context.Context, mask *Redactor) context.Context {
	return context.WithValue(ctx, contextKey{}, mask)
}

// From returns the mask of the run that ctx belongs to. Outside a run it returns a new one.
func From(ctx context.Context) *Redactor {
	if mask, ok := ctx.Value(contextKey{}).(*Redactor); ok {
		return mask
	}
	return NewMask()
}

// echoes are the messages in which libraries quote the text that they choked on. That text couldn't be parsed, so
// nothing says whether it is secret. Each pattern's groups are kept, and what lies between them is hidden.
var echoes = []struct {
	// sign is in every match, and is much quicker to look for.
	sign    string
	pattern *regexp.Regexp
}{
	{"anchor '", regexp.MustCompile(`(anchor ').*?(' referenced|' value contains itself)`)},
	{"cannot ", regexp.MustCompile("(cannot (?:unmarshal|decode) !\\S* `)(?s:.*?)(` (?:into|as) )")},
	{"map key", regexp.MustCompile(`(invalid map key: |unsupported map key of type: ).*()`)},
	{"literal source", regexp.MustCompile(`(literal sources? )(?s:.*)(, expected key=value)`)},
	{"invalid utf8 bytes", regexp.MustCompile(`(line )\[[\d ]*\]( has invalid utf8 bytes).*`)},
}

func (r *Redactor) hide(text string) string {
	for _, echo := range echoes {
		if strings.Contains(text, echo.sign) {
			text = echo.pattern.ReplaceAllString(text, "${1}"+hidden+"${2}")
		}
	}
	return r.hideFound(text, r.index.find)
}

// InObject is a mask's Text for a value of an object. No parser has cut a secret up there, so words that are only a part
// of one are kept.
func (r *Redactor) InObject(text string) string { return r.hideFound(text, r.index.findUncut) }

func (r *Redactor) hideFound(text string, find func(text string) []span) string {
	text = replaceURLPasswords(text, func(string) string { return hidden })
	// Text may pass more than once, and what stands for a secret isn't searched for one.
	parts := strings.Split(text, hidden)
	r.mutex.RLock()
	defer r.mutex.RUnlock()
	for i, part := range parts {
		parts[i] = hideSpans(part, find(part))
	}
	return strings.Join(parts, hidden)
}

// Lines is Text for each of some lines. It leaves those as they are.
func (r *Redactor) Lines(lines []string) (changed []string) {
	for _, line := range lines {
		changed = append(changed, r.Text(line))
	}
	return changed
}

// Error returns an error, which may be nil, with no secret in its text. errors.Is and errors.As still find what they did.
func (r *Redactor) Error(err error) error {
	if err == nil {
		return nil
	}
	text := r.Text(err.Error())
	if text == err.Error() {
		return err
	}
	return &hiddenError{text, err}
}

// hiddenError has no Unwrap, so that a logger that prints each error of a chain doesn't reach the original's text.
type hiddenError struct {
	text     string
	original error
}

func (e *hiddenError) Error() string        { return e.text }
func (e *hiddenError) Is(target error) bool { return errors.Is(e.original, target) }
func (e *hiddenError) As(target any) bool   { return errors.As(e.original, target) }
