package render

import (
	"bytes"
	"regexp"

	"helm.sh/helm/v3/pkg/chart/loader"
)

// later is 402 days, 13 hours, a minute and a second from now, so that each part of a date differs. Its quotes are
// those that need no escape in a values file.
const later = "(dateModify `9661h1m1s` now)"

const quoted = `"(?:[^"\\\n]|\\.)*"|` + "`[^`]*`"

var (
	action = regexp.MustCompile(`(?s)\{\{(?:` + quoted + `|.)*?\}\}`)
	token  = regexp.MustCompile(quoted + `|[.$\w]+`)
)

// postponeFiles replaces each call of now. Helm has no clock to set.
func postponeFiles(files []*loader.BufferedFile) {
	for _, file := range files {
		if bytes.Contains(file.Data, []byte("now")) {
			file.Data = []byte(postponeText(string(file.Data)))
		}
	}
}

// postponeValue does the same in values, which tpl may run.
func postponeValue(value any) any {
	switch v := value.(type) {
	case string:
		return postponeText(v)
	case map[string]any:
		for key, inner := range v {
			v[key] = postponeValue(inner)
		}
	case []any:
		for i, inner := range v {
			v[i] = postponeValue(inner)
		}
	}
	return value
}

func postponeText(text string) string {
	replace := func(word string) string {
		if word == "now" {
			return later
		}
		return word
	}
	return action.ReplaceAllStringFunc(text, func(code string) string { return token.ReplaceAllStringFunc(code, replace) })
}
