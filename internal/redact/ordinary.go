package redact

import (
	"regexp"
	"slices"
	"strings"
)

// certainty says how sure it is that a text is secret. The less sure, the fewer the places where a mask hides it, since a
// Secret also holds words such as postgres, without which a message would say nothing.
type certainty int

const (
	// incidental lies among secrets, under a name such as host or username.
	incidental certainty = iota + 1
	// piece is what a parser may have split off a password.
	piece
	// presumed is any other value of a Secret, or one whose name only hints at a secret.
	presumed
	// certain is called a password or a token.
	certain
)

// commonWords are in many messages, and are also what people type when any password will do.
var commonWords = []string{
	"password", "secret", "token", "username", "default", "localhost", "database", "cluster", "namespace", "service", "deployment",
	"true", "false", "null", "none", "enabled", "disabled", "required",
}

const (
	// minWord is the length from which a password that is a plain word is hidden wherever it stands alone.
	minWord = 6
	// minPhrase is the length from which a fragment of plain words is hidden.
	minPhrase = 16
)

// isSecretAt reports whether a part of a text is a secret, and isn't there as a name or a word.
func (x *index) isSecretAt(text string, s span) bool {
	secret := text[s.start:s.end]
	level, known := x.whole[secret]
	if !known {
		return false
	}
	plain := isPlain(secret)
	ordinary := level == incidental || x.public[secret] && (plain || level < certain)
	switch {
	case level == presumed && plain && len(secret) < minPhrase && isPartOfName(text, s):
		return followsSecretName(text[:s.start]) && standsAlone(text, s)
	case !ordinary && len(secret) >= minSpread && (level != piece || !plain):
		return true
	case !standsAlone(text, s):
		return false
	case followsSecretName(text[:s.start]):
		return true
	case ordinary:
		return false
	case level == presumed:
		return !plain && len(secret) >= minWord
	}
	return !plain || isQuoted(text, s) || level == certain && len(secret) >= minWord
}

// isFragmentAt is isSecretAt for a part of a secret.
func (x *index) isFragmentAt(text string, s span) bool {
	fragment := text[s.start:s.end]
	switch {
	case x.public[strings.TrimFunc(fragment, isNotAlphanumeric)]:
		return false
	case strings.HasPrefix(text[s.end:], "..."), strings.HasPrefix(text[s.end:], "…"):
		return true
	case isPlain(fragment):
		return len(fragment) >= minPhrase
	}
	return len(fragment) >= minSpread || standsAlone(text, s)
}

func standsAlone(text string, s span) bool {
	joinedBefore := s.start > 0 && isAlphanumeric(text[s.start-1]) && isAlphanumeric(text[s.start])
	joinedAfter := s.end < len(text) && isAlphanumeric(text[s.end]) && isAlphanumeric(text[s.end-1])
	return !joinedBefore && !joinedAfter
}

var (
	// A letter after a backslash is an escape, and no part of a word.
	nameBefore = regexp.MustCompile(`(?:^|[^\\])[a-z]$|[A-Za-z0-9]\.$`)
	nameAfter  = regexp.MustCompile(`^\.?[A-Za-z]`)
)

// isPartOfName reports whether words without digits lie within a longer word or a dotted name, as in spec.containers.
func isPartOfName(text string, s span) bool {
	isJoined := nameBefore.MatchString(text[max(0, s.start-2):s.start]) || nameAfter.MatchString(text[s.end:])
	return isJoined && !strings.ContainsAny(text[s.start:s.end], "0123456789")
}

func isQuoted(text string, s span) bool {
	return s.start > 0 && s.end < len(text) && strings.IndexByte("\"'`", text[s.start-1]) >= 0 && text[s.end] == text[s.start-1]
}

// lastName finds the name that a value follows, as in password=, "token": " and --password.
var lastName = regexp.MustCompile(`([\w-]+)(?:\\?["']?[ \t]*[=:][ \t]*| is | )\\?["']?$`)

func followsSecretName(before string) bool {
	const longestName = 48
	before = before[max(0, len(before)-longestName):]
	m := lastName.FindStringSubmatch(before)
	// The API server quotes a number where it expects text as {Value:1234}.
	return m != nil && certaintyOfName(m[1]) == certain || strings.HasSuffix(before, "{Value:")
}

func isUpper(c byte) bool           { return 'A' <= c && c <= 'Z' }
func isLower(c byte) bool           { return 'a' <= c && c <= 'z' }
func isDigit(c byte) bool           { return '0' <= c && c <= '9' }
func isAlphanumeric(c byte) bool    { return isUpper(c) || isLower(c) || isDigit(c) }
func isNotAlphanumeric(c rune) bool { return c >= 0x80 || !isAlphanumeric(byte(c)) }

var plainWord = regexp.MustCompile(`^(?:[A-Z]?[a-z]+|[A-Z]+|[0-9]+)$`)

// isPlain reports whether text is only words and numbers, which a message may hold for reasons of its own.
func isPlain(text string) bool {
	return !hasSymbol(text) && !slices.ContainsFunc(strings.FieldsFunc(text, isNotAlphanumeric), func(word string) bool { return !plainWord.MatchString(word) })
}

func hasSymbol(text string) bool {
	return strings.ContainsFunc(text, func(c rune) bool { return c >= 0x80 || strings.ContainsRune("!#$%^&*+~?", c) })
}

var heading = regexp.MustCompile(`^(?:\[[\w .-]+\]|[A-Za-z_.-]+:?)$`)

// isHeading reports whether a line of a file in a Secret only names a section of it.
func isHeading(line string) bool { return len(line) < minPhrase && heading.MatchString(line) }

// randomTokens returns the runs of letters and digits in text that look generated.
func randomTokens(text string) []string {
	return slices.DeleteFunc(strings.FieldsFunc(text, isNotAlphanumeric), func(token string) bool {
		return len(token) < minSpread || !strings.ContainsAny(token, "0123456789") || digits.MatchString(token)
	})
}

var camelCase = regexp.MustCompile(`^[A-Z]?[a-z]+(?:[A-Z][a-z]{2,})+$`)

// isWords reports whether text has no digits, and only words, which may be joined as in ClickHouse.
func isWords(text string) bool {
	return !hasSymbol(text) && !slices.ContainsFunc(strings.FieldsFunc(text, isNotAlphanumeric), func(word string) bool {
		return digits.MatchString(word) || !plainWord.MatchString(word) && !camelCase.MatchString(word)
	})
}

// looksGenerated reports whether a value is one long word that is unlike a name or a setting.
func looksGenerated(value string) bool {
	if len(value) < minSpread || strings.ContainsAny(value, " \n") || strings.Contains(value, standInPrefix) || isReference(value) {
		return false
	}
	return len(randomTokens(value)) > 0 || !isPlain(value) && !isName(value) && !camelCase.MatchString(value)
}

// isName reports whether text could name an object, a host or an image.
func isName(text string) bool {
	return len(text) <= maxPassword && !strings.ContainsFunc(text, func(c rune) bool {
		return c >= 0x80 || !isLower(byte(c)) && !isDigit(byte(c)) && !strings.ContainsRune("-_./:", c)
	})
}

// publicFields hold the names that messages speak of.
var publicFields = []string{"name", "namespace", "image", "secretName", "releaseName", "chart", "host", "hosts", "provider", "type", "ref", "resources", "path"}

// learnPublic records a name, and each word of it, as something that messages need.
func (r *Redactor) learnPublic(name string) {
	if !r.isMask() || !isName(name) {
		return
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.index.public[name] = true
	for at := range len(name) {
		// What an operator makes is named by adding to a name.
		if !isAlphanumeric(name[at]) {
			r.index.public[name[:at]] = true
		}
	}
	for word := range strings.FieldsFuncSeq(name, isNotAlphanumeric) {
		r.index.public[word] = true
	}
}
