package redact

import (
	"regexp"
	"slices"
	"strings"
)

var (
	wordBreak  = regexp.MustCompile(`([a-z0-9])([A-Z])|[^A-Za-z0-9]+`)
	secretWord = regexp.MustCompile(`password|passwd|passphrase|token|keys?$|^(pass|pwd|secret|credentials?)$`)
	// A name that ends in one of these describes a secret, or points to one, but doesn't hold it.
	aboutWords = []string{
		"name", "names", "namespace", "ref", "file", "path", "dir", "url", "uri", "endpoint", "ttl", "size", "length", "type", "policy",
		"algorithm", "encoding", "format", "seconds", "duration", "expiry", "timeout", "usage", "usages", "enabled", "header", "prefix",
	}
	// Kubernetes and charts use these for the names of labels and of Secrets.
	harmlessName = regexp.MustCompile(`(?i)^(topologyKey|.*labelKeys?|existing.*|.*pullSecrets?|secret|tlsSecret)$`)
)

// isSecretName reports whether a name says that its value is a password, a token or a key.
func isSecretName(name string) bool {
	if harmlessName.MatchString(name[strings.LastIndex(name, ".")+1:]) {
		return false
	}
	words := strings.Fields(strings.ToLower(wordBreak.ReplaceAllString(name, "$1 $2")))
	return slices.ContainsFunc(words, secretWord.MatchString) && !slices.Contains(aboutWords, words[len(words)-1])
}

var (
	deckfileVariable = regexp.MustCompile(`\$\{\{\s*(?:instance|vars\.([\w-]+))\s*\}\}`)
	templateAction   = regexp.MustCompile(`\{\{-?\s*(\.|\$|(include|tpl|template|required|default|printf|rand\w+) ).*\}\}`)
	// secretGroup names a mapping all of whose values are secret.
	secretGroup = regexp.MustCompile(`(?i)(passwords|tokens|apikeys|^keys)$`)
)

// refers reports whether a value takes its text from a Deckfile's variables. If secret, they count as secret from then on.
func (r *Redactor) refers(value string, secret bool) bool {
	references := deckfileVariable.FindAllStringSubmatch(value, -1)
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for _, m := range references {
		r.variables[m[1]] = r.variables[m[1]] || secret && m[0] == value
	}
	return len(references) > 0
}

// Value returns the placeholder for a named value that is secret by its name or is a known secret,
// and any other value with the known secrets in it replaced.
func (r *Redactor) Value(where, name, value string) string {
	isTrivial := slices.Contains([]string{"", "true", "false", "null", "{}", "[]"}, strings.ToLower(value))
	if isTrivial || templateAction.MatchString(value) {
		return value
	}
	// Of a path such as auth.token.ttl or keys[0].size, only the last name is the value's own.
	last := name[strings.LastIndex(name, ".")+1:]
	fromVariables := r.refers(value, isSecretName(last))
	if fromVariables {
		return value
	}
	placeholder, known := r.known(value)
	if isSecretName(last) && !known {
		placeholder = r.learn(value)
	} else if !known || !isSecretName(last) && digits.MatchString(value) && len(value) < minSpread {
		return r.Text(value)
	}
	r.note(where, name)
	return placeholder
}

// Variable is Value for one of a Deckfile's variables.
func (r *Redactor) Variable(name, value string) string {
	_, known := r.known(value)
	r.mutex.Lock()
	// A variable that holds a secret now may have another as its default.
	r.variables[name] = r.variables[name] || known && !digits.MatchString(value)
	secret := r.variables[name]
	r.mutex.Unlock()
	if secret && value != "true" && value != "false" {
		r.learn(value)
	}
	return r.Value("variables", name, value)
}

// LearnSetFile records the files that a --set-file flag assigns to secret names.
func (r *Redactor) LearnSetFile(flag string, read func(file string) []byte) {
	for pair := range strings.SplitSeq(flag, ",") {
		if name, file, _ := strings.Cut(pair, "="); isSecretName(name) {
			r.Value("--set-file", name, string(read(file)))
		}
	}
}

var (
	assignment = regexp.MustCompile(`(?m)([A-Za-z][\w.\[\]-]*)("?[ \t]*(?:=[ \t]*|:[ \t]+|":"))("[^"\n]*"|'[^'\n]*'|[^\s"',&;#]+)`)
	// argument is a whole value that is one flag or assignment, so that its value runs to the end or to the next assignment.
	argument    = regexp.MustCompile(`^((?:--?[\w-]+[ =])?-{0,2})([A-Za-z][\w.\[\]-]*)=(.+?)(,[\w.\[\]-]+=.*)?$`)
	signedURL   = regexp.MustCompile(`(?i)([?&][\w-]*(?:sig|signature|auth|key)=)([^&#\s"'$]+)`)
	urlPassword = regexp.MustCompile(`(://[^/\s:@"']*:)([^/\s@"']+)(@)|(https?://)([^/\s:@"']+)(@)`)
)

// assignments replaces the values of NAME=VALUE and NAME: VALUE in free text, and the credentials in URLs.
func (r *Redactor) assignments(where, text string) string {
	if m := argument.FindStringSubmatch(text); m != nil && m[2] != "key" && isSecretName(m[2]) && !strings.HasPrefix(m[3], "$") {
		rest, more := strings.CutPrefix(m[4], ",")
		text = m[1] + m[2] + "=" + r.Value(where, m[2], m[3])
		if more {
			text += "," + r.assignments(where, rest)
		}
		return text
	}
	text = signedURL.ReplaceAllStringFunc(text, func(match string) string {
		m := signedURL.FindStringSubmatch(match)
		r.note(where, "the credentials of a URL")
		return m[1] + r.learn(m[2])
	})
	text = urlPassword.ReplaceAllStringFunc(text, func(match string) string {
		m := urlPassword.FindStringSubmatch(match)
		if password := m[2] + m[5]; !strings.HasPrefix(password, "$") && !strings.HasPrefix(password, "{{") {
			r.note(where, "the credentials of a URL")
			return m[1] + m[4] + r.learn(password) + "@"
		}
		return match
	})
	return assignment.ReplaceAllStringFunc(text, func(match string) string {
		m := assignment.FindStringSubmatch(match)
		value := strings.Trim(m[3], `"'`)
		if m[1] == "key" || !isSecretName(m[1]) || value == "" || strings.ContainsAny(value[:1], "$|>{[(*") {
			return match
		}
		return m[1] + m[2] + strings.Replace(m[3], value, r.Value(where, m[1], value), 1)
	})
}
