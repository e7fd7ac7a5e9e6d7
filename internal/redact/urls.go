package redact

import (
	"net/url"
	"regexp"
	"strings"

	"github.com/getdeck/deck/internal/reference"
)

var (
	signedURL = regexp.MustCompile(`(?i)([?&][\w-]*(?:sig|signature|auth|key)=)([^&#\s"'$]+)`)
	// A password that should have been escaped may hold a slash or an @, so it runs to the last of those.
	urlPassword = regexp.MustCompile(`(://[^/\s:@"']*:)([^\s"']+?)(@[^\s"'@]*(?:[\s"']|$|,\w+://))`)
	// In a value that is one URL, it may hold anything.
	wholeURL = regexp.MustCompile(`^(\w[\w+:]*://[^/\s:@]*:)(.+)(@[^\s@]+)$`)
	urlToken = regexp.MustCompile(`(https?://)([^/\s:@"']+)(@)`)
	// Under another scheme, a user with no password is a token only if it looks generated.
	wholeURLUser = regexp.MustCompile(`^(\w+://)([^/\n:@]+)(@\S+)$`)
	portAndPath  = regexp.MustCompile(`^(?:[0-9]+|` + standInPrefix + `[0-9a-f]+x)[/,]`)
)

// replaceURLPasswords replaces the password of each URL in text by what replace returns for it.
func replaceURLPasswords(text string, replace func(password string) string) string {
	if !strings.Contains(text, "://") || !strings.Contains(text, "@") {
		return text
	}
	var out strings.Builder
	for {
		m := urlPassword.FindStringSubmatchIndex(text)
		if m == nil {
			return out.String() + text
		}
		password := text[m[4]:m[5]]
		if isPassword(password) {
			password = replace(password)
		}
		out.WriteString(text[:m[4]] + password)
		text = text[m[5]:]
	}
}

// isPassword reports whether what lies between a URL's colon and an @ is one.
func isPassword(text string) bool { return !portAndPath.MatchString(text) && !isReference(text) }

// urls replaces the credentials of each URL in text.
func (r *Redactor) urls(where, text string) string {
	if !strings.Contains(text, "://") {
		return text
	}
	if m := wholeURL.FindStringSubmatch(text); m != nil && isPassword(m[2]) && !strings.Contains(m[2], "://") {
		text = m[1] + r.credential(where, m[2]) + m[3]
	}
	if m := wholeURLUser.FindStringSubmatch(text); m != nil && len(randomTokens(reference.Reveal(m[2]))) > 0 {
		text = m[1] + r.credential(where, m[2]) + m[3]
	}
	var out strings.Builder
	for {
		at := strings.Index(text, "://")
		if at < 0 {
			return out.String() + text
		}
		start := len(strings.TrimRight(text[:at], "htps"))
		end := len(text)
		if length := strings.IndexAny(text[at:], " \t\n\"'"); length >= 0 {
			end = at + length
		}
		out.WriteString(text[:start] + r.url(where, text[start:end]))
		text = text[end:]
	}
}

func (r *Redactor) url(where, address string) string {
	if !strings.ContainsAny(address, "@=") {
		return address
	}
	for _, pattern := range []*regexp.Regexp{signedURL, urlToken} {
		address = pattern.ReplaceAllStringFunc(address, func(match string) string {
			m := pattern.FindStringSubmatch(match)
			if isReference(m[2]) {
				return match
			}
			return m[1] + r.credential(where, m[2]) + match[len(m[1])+len(m[2]):]
		})
	}
	return replaceURLPasswords(address, func(password string) string { return r.credential(where, password) })
}

// credential is learn for a part of a URL, which its server sees unescaped.
func (r *Redactor) credential(where, written string) string {
	r.note(where, "the credentials of a URL")
	placeholder := r.learn(written, certain)
	if unescaped, err := url.PathUnescape(written); err == nil {
		r.learn(unescaped, certain)
	}
	return placeholder
}
