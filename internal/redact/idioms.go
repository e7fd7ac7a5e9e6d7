package redact

import (
	"regexp"
	"strings"
)

// idiom is a way to write a password other than NAME=VALUE.
type idiom struct {
	name string
	// sign is in every match, and is much quicker to look for.
	sign string
	// pattern has one group, which is the password.
	pattern *regexp.Regexp
	// alsoProse says that a sentence may match, so that the password must look generated.
	alsoProse bool
}

var idioms = []idiom{
	{"a bearer token", "Bearer ", regexp.MustCompile(`Bearer +([\w.~+/=-]*[\w=])`), true},
	{"basic authentication", "Basic ", regexp.MustCompile(`Basic +([A-Za-z0-9+/]+=*)`), true},
	{"requirepass", "requirepass ", regexp.MustCompile(`(?m)(?:^[ \t]*|--)requirepass +["']?([^\s"']+)`), false},
	{"the password of a DSN", "@tcp(", regexp.MustCompile(`\w:([^\s"'/][^\s"']*)@tcp\(`), false},
	{"a password in XML", "assword>", regexp.MustCompile(`<[\w.:-]*[Pp]assword>([^<\n]+)</`), false},
	{"a password among flags", " --password ", regexp.MustCompile(` --password +["']?([^\s"']+)`), true},
	{"curl's password", "curl ", regexp.MustCompile(`curl (?:[^\n|;&]*? )?(?:-u ?|--user[ =])["']?[^\s:"']+:([^\s"';]+)`), false},
	{"mysql's password", "mysql", regexp.MustCompile(`mysql(?:admin|dump)? (?:[^\n|;&]*? )?-p["']?([^\s"';]+)`), false},
}

// idioms replaces the password of each idiom in text.
func (r *Redactor) idioms(where, text string) string {
	for _, i := range idioms {
		if strings.Contains(text, i.sign) {
			text = r.idiom(where, text, i)
		}
	}
	return text
}

func (r *Redactor) idiom(where, text string, i idiom) string {
	var out strings.Builder
	done := 0
	for _, m := range i.pattern.FindAllStringSubmatchIndex(text, -1) {
		password := text[m[2]:m[3]]
		// A template's action may go on after a space.
		if isReference(password) || isReference(text[m[2]:]) || i.alsoProse && !looksGenerated(password) {
			continue
		}
		r.note(where, i.name)
		out.WriteString(text[done:m[2]] + r.learn(password, certain))
		done = m[3]
	}
	return out.String() + text[done:]
}
