package helmargs

import (
	"regexp"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"
)

// value is the text after a flag, as typed.
type value struct {
	flag, text string
	// ownEntry says that the flag ended the entry before.
	ownEntry bool
}

var (
	// dashed is an assignment of something like a flag, which more of them may follow.
	dashed = regexp.MustCompile(`^[^=]*=--?[A-Za-z]`)
	// moreValues is a flag that no other program's arguments are likely to hold.
	moreValues = regexp.MustCompile(`^(?:--set(?:-string|-file|-json|-literal)?(?:=|\s+)[^\s=]+=|--values[=\s])`)
	// shortFlag is one with a value that suits Helm, as those of tail -f /dev/null and ls -a /data don't.
	shortFlag = regexp.MustCompile(`^(?:-f(?:=|\s+)(?:[^/\s]|\S*\.(?:ya?ml|json)\b)|-n[=\s]|-a(?:=|\s+)\S*v\d)`)
)

// endsAt reports whether rest, which follows v and begins like a flag, is one. valueFollows says that the next entry could be its value.
func (v value) endsAt(rest string, valueFollows bool) bool {
	if !slices.Contains(textFlags, v.flag) || moreValues.MatchString(rest) {
		return true
	}
	if _, quoted := v.unquote(); quoted {
		return true
	}
	flag := flagName.FindString(rest)
	after := rest[len(flag):]
	if TakesValue(flag) && after == "" {
		return valueFollows
	}
	if v.ownEntry || strings.ContainsAny(v.text, " \t\n") || dashed.MatchString(v.text) {
		return false
	}
	if slices.Contains(switches, flag) {
		after = strings.TrimLeft(after, " \t\n\\")
		return after == "" || after[0] == '=' || after[0] == '-'
	}
	return TakesValue(flag) && (strings.HasPrefix(flag, "--") || shortFlag.MatchString(rest))
}

// Each matches text whose first quote is there for a shell. Any other is part of the value, as in it's or up{job="a"}.
var (
	// quotedSet has it before an assignment, a part of a name, a value or an item of a list.
	quotedSet     = regexp.MustCompile(`^(?:[^'"]*[^'"\\],)?(?:[^'"=,]*\.|[^'"=,]+=\{?)?['"]`)
	quotedLiteral = regexp.MustCompile(`^(?:[^'"=]*[.=])?['"]`)
	quotedJSON    = regexp.MustCompile(`^(?:['"]|[^'"=]+=')`)
	// quotedFiles has it before a file or a part of its path, or has an escaped space.
	quotedFiles = regexp.MustCompile(`^(?:(?:[^'"]*[,/])?['"]|[^'"]*\\ )`)
	quotedWord  = regexp.MustCompile(`^['"]`)
)

func (v value) opensQuote() bool {
	switch v.flag {
	case "--set", "--set-string", "--set-file":
		return quotedSet.MatchString(v.text)
	case "--set-literal":
		return quotedLiteral.MatchString(v.text)
	case "--set-json":
		return quotedJSON.MatchString(v.text)
	case "-f", "--values":
		return quotedFiles.MatchString(v.text)
	}
	return quotedWord.MatchString(v.text)
}

// unquote returns v without its quotes, if they make one word of it.
func (v value) unquote() (string, bool) {
	if !v.opensQuote() {
		return "", false
	}
	words, err := shellquote.Split(keepBackslashes.Replace(v.text))
	if err != nil || len(words) != 1 {
		return "", false
	}
	return strings.ReplaceAll(words[0], keptBackslash, `\`), true
}

// keptBackslash stands in for one that a shell would drop, but that Helm's \, and \. and a Windows path need.
const keptBackslash = "\x00"

var keepBackslashes = strings.NewReplacer(`\\`, `\\`, `\"`, `\"`, `\'`, `\'`, `\ `, `\ `, `\`, keptBackslash)

// opening is a quote that is neither escaped nor an apostrophe.
var opening = regexp.MustCompile(`(?:^|[^\pL\pN\\])(['"])`)

// inQuotes reports whether text ends before a quote in it is closed.
func inQuotes(text string) bool {
	m := opening.FindStringSubmatchIndex(text)
	if m == nil {
		return false
	}
	_, err := shellquote.Split(keepBackslashes.Replace(text[m[2]:]))
	return err != nil
}
