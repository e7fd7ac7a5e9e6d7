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
	// amongFlags says that its entry surely holds several flags.
	amongFlags bool
}

// valuesFlag is one that no other program's arguments are likely to hold.
const valuesFlag = `(?:--set(?:-string|-file|-json|-literal)?(?:=|\s+)[^\s=]+=|--values[=\s])`

var (
	moreValues  = regexp.MustCompile(`^` + valuesFlag)
	laterValues = regexp.MustCompile(`\s` + valuesFlag)
	// dashed is an assignment of something like a flag, which more of them may follow.
	dashed = regexp.MustCompile(`^[^=]*=--?[A-Za-z]`)
	// noProgram ends in a value that can't begin a command: a number, a version, a constant or a list.
	noProgram = regexp.MustCompile(`=(?:v?-?\d[\d.]*|true|false|null|\{.*\})$`)
	// commandName ends in an assignment whose name says that it is a command or its arguments.
	commandName = regexp.MustCompile(`(?i)(?:cmd|command|args?|flags|opts|options|script|entrypoint)(?:\[\d+\])?=[^=]*$`)
	// shortFlag is one with a value that suits Helm, as those of tail -f /dev/null and ls -a /data don't.
	shortFlag = regexp.MustCompile(`^(?:-f(?:=|\s+)[^/\s]|-n[=\s])`)
	// helmsShortFlag is one with a value that suits little else.
	helmsShortFlag = regexp.MustCompile(`^(?:-f(?:=|\s+)\S*\.(?:ya?ml|json)\b|-a(?:=|\s+)\S*v\d)`)
)

// endsAt reports whether rest, which follows v and begins like a flag, is one, and whether its author may well have meant
// the opposite. valueFollows says that the next entry could be its value.
func (v value) endsAt(rest string, valueFollows bool) (ends, doubtful bool) {
	_, quoted := v.unquote()
	flag := flagName.FindString(rest)
	spaced := strings.ContainsAny(v.text, " \t\n")
	switch {
	case quoted, !slices.Contains(textFlags, v.flag):
		return true, false
	case moreValues.MatchString(rest):
		mayRunHelm := spaced && commandName.MatchString(v.text)
		return !mayRunHelm, mayRunHelm
	case TakesValue(flag) && rest == flag:
		return valueFollows, false
	case v.ownEntry, !suitsHelm(flag, rest[len(flag):]):
		return false, false
	case spaced, dashed.MatchString(v.text):
		return false, true
	case noProgram.MatchString(v.text), !slices.Contains(likelyHelms, flag) && !slices.Contains(likelyOthers, flag):
		return true, false
	case commandName.MatchString(v.text):
		return false, true
	case v.amongFlags, helmsShortFlag.MatchString(rest):
		return true, false
	}
	return slices.Contains(likelyHelms, flag), true
}

// suitsHelm reports whether Helm has the flag, and would take what comes after it.
func suitsHelm(flag, after string) bool {
	if slices.Contains(switches, flag) {
		after = strings.TrimLeft(after, " \t\n\\")
		return after == "" || after[0] == '=' || after[0] == '-'
	}
	return TakesValue(flag) && (strings.HasPrefix(flag, "--") || shortFlag.MatchString(flag+after) || helmsShortFlag.MatchString(flag+after))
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
