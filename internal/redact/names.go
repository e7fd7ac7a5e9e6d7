package redact

import (
	"regexp"
	"slices"
	"strings"
)

var (
	wordBreak  = regexp.MustCompile(`([a-z0-9])([A-Z])|[^A-Za-z0-9]+`)
	secretWord = regexp.MustCompile(`password|passwd|passphrase|token|keys?$|^(pass|requirepass|pw|pwd|secret|credentials?)$`)
	// A name that ends in one of these describes a secret, or points to one, but doesn't hold it.
	aboutWords = []string{
		"name", "names", "namespace", "ref", "file", "path", "dir", "url", "uri", "endpoint", "ttl", "size", "length", "type", "policy",
		"algorithm", "encoding", "format", "seconds", "duration", "expiry", "timeout", "usage", "usages", "enabled", "header", "prefix",
	}
	// Kubernetes and charts use these for the names of labels and of Secrets.
	harmlessName = regexp.MustCompile(`(?i)^(topologyKey|.*labelKeys?|existing.*|.*pullSecrets?|.*-from-secret|secret|tlsSecret)$`)
	// passwordName leaves no doubt, as routingKey or tokenMode does.
	passwordName = regexp.MustCompile(`(?i)(pass(words?|wd|phrase)?|pwd?|token|(client|api|app|jwt)[_.-]?secret|(api|secret|access|private)[_.-]?key)\d*$`)
	// descriptiveName is that of what a Secret holds beside a password, to say where it is used.
	descriptiveName = regexp.MustCompile(`(?i)(user|name|namespace|host|port|database|db|type|provider|region|bucket|domain|scheme|env|environment|url|uri|endpoint|address|server)$`)
	// secretGroup names a mapping all of whose values are secret.
	secretGroup = regexp.MustCompile(`(?i)(passwords|tokens|apikeys|^keys)$`)
)

// hintsAtSecret is a quick test that all that secretWord matches passes. Most text needs no other.
func hintsAtSecret(text string) bool {
	text = strings.ToLower(text)
	return slices.ContainsFunc([]string{"pass", "pw", "token", "key", "secret", "credential", "auth"}, func(hint string) bool { return strings.Contains(text, hint) })
}

// ownName returns the last name of a path such as auth.token.ttl or keys[0].size.
func ownName(path string) string { return path[strings.LastIndex(path, ".")+1:] }

// isSecretName reports whether a name says that its value is a password, a token or a key.
func isSecretName(name string) bool {
	if name == "key" || name == "password" {
		return true // the commonest by far, and so worth sparing the patterns
	}
	return hintsAtSecret(name) && !pointsToSecret(name) && slices.ContainsFunc(wordsOf(name), secretWord.MatchString)
}

// isSecret is isSecretName where the value is at hand, which decides for a name that is used in two ways.
func isSecret(name, value string) bool {
	if isSecretOrSetting(ownName(name)) {
		return looksGenerated(value)
	}
	if namesKey(name) {
		return looksGenerated(value) || isSecretName(name) && !keyOfSecret.MatchString(value)
	}
	return isSecretName(name)
}

// isSecretOrSetting reports whether a name is as often given to a Secret's name or a method as to a secret.
func isSecretOrSetting(name string) bool {
	return strings.EqualFold(name, "secret") || strings.EqualFold(name, "auth")
}

// maySaySecret reports whether isSecret holds for a name with some value.
func maySaySecret(name string) bool { return isSecretName(name) || isSecretOrSetting(ownName(name)) }

var (
	// keyName matches the words of a name such as passwordKey. The key to a lock is called secretKey or apiKey.
	keyName     = regexp.MustCompile(`\b(?:(?:password|passwd|user|username|token|key|id|host|port|database|url|uri|cert|ca) key|secret key name)$`)
	keyOfSecret = regexp.MustCompile(`^[\w.-]+$`)
)

// namesKey reports whether a name is one by which charts ask under which key of a Secret something is.
func namesKey(name string) bool {
	return hintsAtSecret(name) && keyName.MatchString(strings.Join(wordsOf(name), " "))
}

// pointsToSecret reports whether a name says that its value only describes a secret, or tells where that is.
func pointsToSecret(name string) bool {
	words := wordsOf(name)
	return harmlessName.MatchString(ownName(name)) || len(words) > 0 && slices.Contains(aboutWords, words[len(words)-1])
}

func wordsOf(name string) []string {
	return strings.Fields(strings.ToLower(wordBreak.ReplaceAllString(name, "$1 $2")))
}

// certaintyOfName says how sure a name makes it that its value is secret.
func certaintyOfName(name string) certainty {
	if name == "password" || name != "key" && isSecretName(name) && passwordName.MatchString(name) {
		return certain
	}
	return presumed
}

// certaintyOf says how sure it is that a value is secret, given that it lies in a Secret or has a name that hints at one.
func certaintyOf(name, value string) certainty {
	level := certaintyOfName(name)
	// A bare key is more often a label's or a map's than a lock's.
	if level != certain && isName(value) && len(randomTokens(value)) == 0 && (name == "key" || descriptiveName.MatchString(name)) {
		return incidental
	}
	return level
}

var templateAction = regexp.MustCompile(`\{\{-?\s*(\.|\$|(include|tpl|template|required|default|printf|rand\w+) ).*\}\}`)

// Value returns the placeholder for a named value that is secret by its name or is a known secret,
// and any other value with the known secrets in it replaced.
func (r *Redactor) Value(where, name, value string) string {
	isTrivial := slices.Contains([]string{"", "true", "false", "null", "{}", "[]"}, strings.ToLower(value))
	if isTrivial || strings.Contains(value, "{{") && templateAction.MatchString(value) {
		return value
	}
	secret := isSecret(ownName(name), value)
	placeholder, known := r.known(value)
	matchesByChance := digits.MatchString(value) && len(value) < minSpread || r.namesProgram(value)
	if secret && !known {
		placeholder = r.learn(value, certaintyOf(ownName(name), value))
	} else if !known || !secret && matchesByChance {
		return r.replaceKnown(value)
	}
	if placeholder != value {
		r.note(where, name)
	}
	return placeholder
}

// LearnSetFile records the files that a --set-file flag assigns to secret names.
func (r *Redactor) LearnSetFile(flag string, read func(file string) []byte) {
	for pair := range strings.SplitSeq(flag, ",") {
		if name, file, _ := strings.Cut(pair, "="); isSecretName(name) {
			r.Value("--set-file", name, string(read(file)))
		}
	}
}
