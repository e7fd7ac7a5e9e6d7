package redact

import (
	"encoding/base64"
	"encoding/hex"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	// minLength is that of the shortest secret that a mask looks for.
	minLength = 3
	// windowLength is that of the shortest fragment by which it knows one. YAML parsers quote 7 characters.
	windowLength = 6
	// maxPassword is the length up to which a secret is also known in other encodings, and by each of its fragments.
	maxPassword = 256
	// maxSearched is the length up to which a secret is searched for the tokens in it.
	maxSearched = 16 << 10
)

// window is some bytes in a row, in lower case. Maps are quickest with a number for a key.
type window uint64

func windowAt(text string, at int) (w window) {
	for i := range windowLength {
		c := text[at+i]
		if isUpper(c) {
			c += 'a' - 'A'
		}
		w = w<<8 | window(c)
	}
	return w
}

// index finds secrets and their fragments in a text, in a time that doesn't grow with their number.
type index struct {
	// given holds each secret as it was learned, and whole its other forms too.
	given, whole map[string]certainty
	// templated holds those that a chart's templates put into a Secret.
	templated []string
	// lengths holds those of the keys of whole, by their first bytes.
	lengths map[string][]int
	windows map[window]bool
	// public holds the names that messages can't do without.
	public map[string]bool
}

func newIndex() *index {
	x := &index{given: map[string]certainty{}, whole: map[string]certainty{}, lengths: map[string][]int{}, windows: map[window]bool{}, public: map[string]bool{}}
	for _, word := range commonWords {
		x.public[word] = true
	}
	return x
}

func (x *index) add(secret string, level certainty) {
	if x.given[secret] >= level {
		return
	}
	x.given[secret] = level
	x.addWhole(strings.TrimSpace(secret), level)
	if level == incidental {
		return
	}
	x.addWhole(encode(secret), level)
	if !utf8.ValidString(secret) && len(secret) > maxPassword {
		return
	}
	secret = strings.TrimSpace(secret)
	isShort := len(secret) <= maxPassword && !strings.Contains(secret, "\n")
	for line := range strings.Lines(secret) {
		line = strings.TrimSpace(line)
		if level == certain || !isHeading(line) || isShort {
			x.addWhole(line, level)
		}
	}
	if len(secret) > maxSearched {
		return
	}
	for _, form := range append(escaped(secret), strings.Join(strings.Fields(secret), " ")) {
		x.addWhole(form, level)
	}
	if isShort {
		x.addPassword(secret, level)
	}
	if !isShort || level != certain {
		for _, token := range randomTokens(secret) {
			x.addWindows(token)
		}
	}
}

// addPassword adds the forms that only a short secret of one line takes.
func (x *index) addPassword(secret string, level certainty) {
	x.addWhole(hex.EncodeToString([]byte(secret)), level)
	// Within other text, its base64 depends on how many bytes come before it.
	for skipped := range min(3, len(secret)) {
		x.addWindows(base64.RawStdEncoding.EncodeToString([]byte(secret[skipped:])))
	}
	if level != certain {
		return
	}
	x.addWindows(secret)
	// Where its quotes are missing, a parser splits it at these.
	for _, part := range strings.FieldsFunc(secret, func(c rune) bool { return strings.ContainsRune(" \t,:=#{}[]\"'\\", c) }) {
		x.addWhole(part, piece)
	}
}

func (x *index) addWhole(text string, level certainty) {
	if len(text) < minLength {
		return
	}
	if x.whole[text] >= level {
		return
	}
	x.whole[text] = level
	if start := text[:minLength]; !slices.Contains(x.lengths[start], len(text)) {
		x.lengths[start] = append(x.lengths[start], len(text))
	}
}

func (x *index) addWindows(text string) {
	for at := 0; at+windowLength <= len(text); at++ {
		x.windows[windowAt(text, at)] = true
	}
}

// span is the part of a text from start up to end.
type span struct{ start, end int }

func (x *index) find(text string) []span {
	if len(x.whole) == 0 {
		return nil
	}
	return append(x.findWhole(text), x.findFragments(text)...)
}

// findUncut leaves out the words that are a fragment of a secret, or a line of a file in a Secret.
func (x *index) findUncut(text string) []span {
	return slices.DeleteFunc(x.find(text), func(s span) bool {
		part := text[s.start:s.end]
		isEntire := x.whole[part] == certain || x.given[part] > 0 || x.given[part+"\n"] > 0
		return !isEntire && isWords(part)
	})
}

func hideSpans(text string, found []span) string {
	slices.SortFunc(found, func(a, b span) int { return a.start - b.start })
	var out strings.Builder
	done := 0
	for i, s := range found {
		if i == 0 || s.start > done {
			out.WriteString(text[done:s.start] + hidden)
		}
		done = max(done, s.end)
	}
	return out.String() + text[done:]
}

func (x *index) findWhole(text string) (found []span) {
	for at := 0; at+minLength <= len(text); at++ {
		for _, length := range x.lengths[text[at:at+minLength]] {
			s := span{at, at + length}
			if s.end <= len(text) && x.isSecretAt(text, s) {
				found = append(found, s)
			}
		}
	}
	return found
}

// findFragments returns the runs of overlapping windows that are too telling to be chance.
func (x *index) findFragments(text string) (runs []span) {
	for at := 0; at+windowLength <= len(text); at++ {
		if !x.windows[windowAt(text, at)] {
			continue
		}
		if last := len(runs) - 1; last >= 0 && at < runs[last].end {
			runs[last].end = at + windowLength
		} else {
			runs = append(runs, span{at, at + windowLength})
		}
	}
	runs = slices.DeleteFunc(runs, func(s span) bool { return !x.isFragmentAt(text, s) })
	for i := range runs {
		runs[i] = wholeWords(text, runs[i])
	}
	return runs
}

// wholeWords widens a span to the ends of its words, since the edges of an encoded secret match no window.
func wholeWords(text string, s span) span {
	for s.start > 0 && isAlphanumeric(text[s.start-1]) && isAlphanumeric(text[s.start]) {
		s.start--
	}
	for s.end < len(text) && isAlphanumeric(text[s.end]) && isAlphanumeric(text[s.end-1]) {
		s.end++
	}
	return s
}
