// Package helmargs finds the flags and values in the entries of a source's helmArgs.
//
// An entry may be one argument as Helm would get it, or a piece of a command line as a shell would, since Getdeck joined
// the entries and ran them. So a value runs up to the next flag, and only quotes that enclose it are taken off.
// Nothing is expanded or run.
package helmargs

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/getdeck/deck/internal/reference"
)

// Argument is a flag with its value.
type Argument struct {
	// Flag is all of the argument, as typed, unless it has a value.
	Flag, Value string
	HasValue    bool
	// Entry is the index of the entry that it begins in.
	Entry int
	// doubt says how a flag was read that may be Helm's or a part of the value.
	doubt string
}

// String writes the argument so that Parse reads it back, whatever stands beside it.
func (a Argument) String() string {
	if !a.HasValue {
		return a.Flag
	}
	return a.Flag + " '" + strings.ReplaceAll(a.Value, "'", `'\''`) + "'"
}

// maxLookahead bounds the tries at finding a value's end, each of which reads the value again.
const maxLookahead = 100

var (
	flagName = regexp.MustCompile(`^-[^\s=]*`)
	// flagAhead is the space before a word that looks like a flag, with the backslash that may continue a line.
	flagAhead = regexp.MustCompile(`\s+(?:\\\n\s*)?(--?[A-Za-z])`)
	disguised = regexp.MustCompile(`\$\{\{` + reference.StandIn.String() + `\}\}`)
)

type parser struct {
	entries []string
	// next is the index of the first entry that hasn't been read.
	next      int
	arguments []Argument
	plain     bool
	// split says that the entry being read has held another argument, and doubt is that of the current one.
	split bool
	doubt string
}

// Parse returns the arguments in entries. They are plain if each entry is a flag, a value or one of each, with no quotes to take off.
func Parse(entries []string) (arguments []Argument, plain bool) {
	p := &parser{entries: entries, plain: true}
	for p.next < len(entries) {
		rest := p.take()
		if strings.TrimSpace(rest) == "" {
			p.plain = false
			continue
		}
		p.split = false
		for rest != "" {
			rest = p.argument(rest)
			p.split = true
		}
	}
	return p.arguments, p.plain
}

func (p *parser) take() string {
	p.next++
	return closeUpReferences(p.entries[p.next-1])
}

// closeUpReferences makes each ${{ }} one word, whatever spaces and quotes it holds. withReferences gives an expression back.
func closeUpReferences(entry string) string {
	return reference.Replace(entry, func(r reference.Reference) string {
		if input, alone := r.Alone(); alone && !strings.Contains(input.Text, "[") {
			return "${{" + input.Text + "}}"
		}
		return "${{" + r.StandIn() + "}}"
	})
}

func withReferences(text string) string {
	return disguised.ReplaceAllStringFunc(text, func(word string) string { return reference.Reveal(strings.Trim(word, "${}")) })
}

// valueFollows reports whether there is another entry, and it begins with no flag.
func (p *parser) valueFollows() bool {
	return p.next < len(p.entries) && !strings.HasPrefix(strings.TrimSpace(p.entries[p.next]), "-")
}

// argument reads the argument that text begins with, and returns what is left of the last entry that it reached into.
func (p *parser) argument(text string) (rest string) {
	trimmed := strings.TrimSpace(text)
	a := Argument{Flag: flagName.FindString(trimmed), Entry: p.next - 1}
	after := trimmed[len(a.Flag):]
	p.doubt = ""
	switch {
	case a.Flag == "":
		a.Flag = text
	case !TakesValue(a.Flag) || after == "" && p.next == len(p.entries):
		a.Flag, rest = p.cut(value{text: trimmed})
		p.plain = p.plain && (rest != "" || a.Flag == text)
	case after == "":
		p.plain = p.plain && a.Flag == text
		a.HasValue = true
		a.Value, rest = p.value(value{flag: a.Flag, text: p.take(), ownEntry: true})
	case after[0] == '=':
		_, typed, _ := strings.Cut(text, "=")
		a.HasValue = true
		a.Value, rest = p.value(value{flag: a.Flag, text: typed})
	default:
		a.HasValue = true
		a.Value, rest = p.value(value{flag: a.Flag, text: strings.TrimSpace(after)})
	}
	a.doubt = p.doubt
	a.Flag = withReferences(a.Flag)
	a.Value = withReferences(a.Value)
	p.arguments = append(p.arguments, a)
	return rest
}

// value returns the value that v begins with, and the flags that follow it.
func (p *parser) value(v value) (text, rest string) {
	if v.flag == "--set-literal" && v.ownEntry {
		return v.text, ""
	}
	v.text, rest = p.cut(v)
	if rest == "" && v.opensQuote() {
		// A quote may be closed by a later entry, as when YAML has split [--set a='x,y'] at its comma.
		for joined := 0; joined < maxLookahead && p.valueFollows() && inQuotes(v.text); joined++ {
			v.text += " " + p.take()
			p.plain = false
		}
		v.text, rest = p.cut(v)
	}
	if unquoted, ok := v.unquote(); ok {
		p.plain = false
		return unquoted, rest
	}
	return v.text, rest
}

// cut splits v before the first flag that isn't part of it.
func (p *parser) cut(v value) (text, rest string) {
	v.amongFlags = p.split || laterValues.MatchString(v.text)
	searched := 0
	for range maxLookahead {
		m := flagAhead.FindStringSubmatchIndex(v.text[searched:])
		if m == nil {
			break
		}
		before, after := v, strings.TrimSpace(v.text[searched+m[2]:])
		before.text = v.text[:searched+m[0]]
		searched += m[1]
		if inQuotes(before.text) {
			continue
		}
		ends, doubtful := before.endsAt(after, p.valueFollows())
		if doubtful {
			p.doubt = cmp.Or(p.doubt, describeDoubt(flagName.FindString(after), ends))
		}
		if ends {
			p.plain = false
			return before.text, after
		}
	}
	return v.text, ""
}

func describeDoubt(flag string, isHelms bool) string {
	if isHelms {
		return flag + " is taken as Helm's flag, not as a part of the value before it"
	}
	return flag + " is taken as a part of the value before it, not as Helm's flag"
}
