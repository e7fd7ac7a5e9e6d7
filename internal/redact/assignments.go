package redact

import (
	"regexp"
	"strings"
)

var (
	assignment = regexp.MustCompile(`(?m)([A-Za-z][\w.\[\]-]*)("?[ \t]*(?:=[ \t]*|:[ \t]+|":"))("[^"\n]*"|'[^'\n]*'|[^\s"',&;#]+)`)
	// argument is a whole value that is one flag or assignment, so that its value runs to the end or to the next assignment.
	argument = regexp.MustCompile(`^((?:--?[\w-]+[ =])?-{0,2})([A-Za-z][\w.\[\]-]*)(=)(.+?)(,[\w.\[\]-]+=.*)?$`)
	// mistyped is the same with a colon that lacks its space, or with a space alone after a flag.
	mistyped = regexp.MustCompile(`^((?:--[\w-]+[ =])?)([A-Za-z][\w.\[\]-]*)(:)([^\s/].*)()$|^(--(?:[\w-]+[ =])?)([A-Za-z][\w.\[\]-]*)( +)(.+)()$`)

	signedURL = regexp.MustCompile(`(?i)([?&][\w-]*(?:sig|signature|auth|key)=)([^&#\s"'$]+)`)
	// A password that should have been escaped may hold a slash or an @, so it runs to the last of those.
	urlPassword = regexp.MustCompile(`(://[^/\s:@"']*:)([^\s"']+?)(@[^\s"'@]*(?:[\s"']|$|,\w+://))`)
	// In a value that is one URL, it may hold anything.
	wholeURL = regexp.MustCompile(`^(\w[\w+:]*://[^/\s:@]*:)(.+)(@[^\s@]+)$`)
	urlToken = regexp.MustCompile(`(https?://)([^/\s:@"']+)(@)`)
	// Under another scheme, a user with no password is a token only if it looks generated.
	urlUser     = regexp.MustCompile(`(://)([^/\n:@"']+)(@)`)
	portAndPath = regexp.MustCompile(`^(?:[0-9]+|` + standInPrefix + `[0-9a-f]+x)[/,]`)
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

var reference = regexp.MustCompile(`^["']?(?:\$[({]|\$(?:[A-Z0-9_]+|[a-z_]+)\b|\{\{(?:[ .$-]|[A-Za-z_.]+\}\})|%s$)`)

// isReference reports whether a value only says where a shell, the kubelet or a template will find the secret.
func isReference(value string) bool { return reference.MatchString(value) }

// assignments replaces the values of NAME=VALUE and NAME: VALUE in free text, and the credentials in URLs.
func (r *Redactor) assignments(where, text string) string {
	if strings.Contains(text, "://") {
		text = r.urls(where, text)
	}
	if !strings.ContainsAny(text, "=: ") || !hintsAtSecret(text) {
		return text
	}
	if replaced, isArgument := r.argument(where, text); isArgument {
		return replaced
	}
	var out strings.Builder
	for line := range strings.Lines(text) {
		if hintsAtSecret(line) {
			line = assignment.ReplaceAllStringFunc(line, func(match string) string { return r.assignment(where, match) })
		}
		out.WriteString(line)
	}
	return out.String()
}

func (r *Redactor) urls(where, text string) string {
	learn := func(credential string) string {
		r.note(where, "the credentials of a URL")
		return r.learnEscaped(credential)
	}
	if m := wholeURL.FindStringSubmatch(text); m != nil && isPassword(m[2]) && !strings.Contains(m[2], "://") {
		text = m[1] + learn(m[2]) + m[3]
	}
	for _, pattern := range []*regexp.Regexp{signedURL, urlToken, urlUser} {
		text = pattern.ReplaceAllStringFunc(text, func(match string) string {
			m := pattern.FindStringSubmatch(match)
			if isReference(m[2]) || pattern == urlUser && len(randomTokens(withoutStandIns(m[2]))) == 0 {
				return match
			}
			return m[1] + learn(m[2]) + match[len(m[1])+len(m[2]):]
		})
	}
	return replaceURLPasswords(text, learn)
}

// argument replaces the value of a text that is one assignment to a secret name.
func (r *Redactor) argument(where, text string) (string, bool) {
	if strings.Contains(text, "\n") {
		return text, false
	}
	m := argument.FindStringSubmatch(text)
	if m == nil {
		m = mistyped.FindStringSubmatch(text)
		if m != nil && m[2] == "" {
			m = m[5:]
		}
		if m != nil && certaintyOfName(m[2]) != certain {
			return text, false
		}
	}
	if m == nil || m[2] == "key" || !isSecretName(m[2]) || isReference(m[4]) {
		return text, false
	}
	text = m[1] + m[2] + m[3] + r.Value(where, m[2], m[4])
	if rest, more := strings.CutPrefix(m[5], ","); more {
		text += "," + r.assignments(where, rest)
	}
	return text, true
}

func (r *Redactor) assignment(where, match string) string {
	m := assignment.FindStringSubmatch(match)
	value := strings.Trim(m[3], `"'`)
	if m[1] == "key" || value == "" || isReference(value) {
		return match
	}
	if !isSecretName(m[1]) || strings.ContainsAny(m[3][:1], "|>{[(") {
		// Its value may hold the next assignment, as in args: --password=x.
		return m[1] + m[2] + assignment.ReplaceAllStringFunc(m[3], func(inner string) string { return r.assignment(where, inner) })
	}
	return m[1] + m[2] + strings.Replace(m[3], value, r.Value(where, m[1], value), 1)
}
