package render

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/getdeck/deck/internal/testenv"
	"github.com/getdeck/deck/internal/worker"
)

// request takes the names and texts of a chart's files in turn.
func request(t *testing.T, files ...string) Request {
	buffered := []*loader.BufferedFile{{Name: "Chart.yaml", Data: []byte("{apiVersion: v2, name: app, version: 1.0.0}")}}
	for i := 0; i < len(files); i += 2 {
		buffered = append(buffered, &loader.BufferedFile{Name: files[i], Data: []byte(files[i+1])})
	}
	loaded, err := loader.LoadFiles(buffered)
	testenv.Must(t, err)
	return Request{Chart: loaded, Options: Options{Capabilities: chartutil.DefaultCapabilities}}
}

func TestEndlessWorkIsRefused(t *testing.T) {
	const (
		file = "templates/t.yaml"
		loop = "{{ range 100000 }}{{ range 100000 }}{{ range 100000 }}{{ end }}{{ end }}{{ end }}"
		late = "takes longer than the source's timeout of 300ms"
	)
	schema := `{"$ref": "#/$defs/0", "$defs": {"60": {}`
	for i := range 60 {
		schema += fmt.Sprintf(`, "%d": {"allOf": [{"$ref": "#/$defs/%d"}, {"$ref": "#/$defs/%[2]d"}]}`, i, i+1)
	}
	aliases := "{{ range 40 }}\n---\n{a: &a {{ repeat 50000 `x` }}, b: [{{ repeat 50 `*a, ` }}]}{{ end }}"
	for name, c := range map[string]struct{ file, text, want string }{
		"a loop with no call": {file, loop, late},
		"notes":               {"templates/NOTES.txt", loop, late},
		"a schema":            {"values.schema.json", schema + "}}", late},
		"a huge argument":     {file, `{{ repeat 2000000000 "x" }}`, "takes more memory than"},
		"more than there is":  {file, `{{ repeat 100000000000000 "x" }}`, "takes more memory than"},
		"much output":         {file, `{{ repeat 70000000 "x" }}`, "gives more than the limit of 64 MiB"},
		"many values":         {file, `[{{ repeat 6000000 "1," }}]`, "gives more than the limit of 5000000 values"},
		"aliases":             {file, aliases, "gives more than the limit of 64 MiB"},
		"aliases in CRDs":     {"crds/a.yaml", strings.Repeat("\n---\n{a: &a "+strings.Repeat("x", 50000)+", b: ["+strings.Repeat("*a, ", 50)+"]}", 40), "gives more than the limit of 64 MiB"},
		"a dict in itself":    {file, `{{ $d := dict }}{{ $_ := set $d "d" $d }}{{ print $d }}`, "goes over the limit on nesting"},
		"include":             {file, `{{ define "a" }}{{ include "a" . }}{{ end }}{{ include "a" . }}`, "goes over the limit on nesting at app/templates/t.yaml:1:19"},
		"template":            {file, `{{ define "a" }}{{ template "a" }}{{ end }}{{ template "a" }}`, "goes over the limit on nesting"},
	} {
		t.Run(name, func(t *testing.T) {
			r := request(t, c.file, c.text)
			r.Purpose = WithCRDs
			if c.want == late {
				r.Timeout = 300 * time.Millisecond
			}
			_, err := Render(t.Context(), r)
			testenv.Contains(t, err, "rendering the chart app "+c.want)
			testenv.Equal(t, OverLimit(err), true)
		})
	}
}

func TestAMistakeKeepsItsPlaceAndIsNoLimit(t *testing.T) {
	defer worker.Keep()()
	for text, want := range map[string]string{
		"\n{{ required `say who` .Values.who }}": "(app/templates/t.yaml:2:3): say who",
		"\n\n{{ nope }}":                         `(app/templates/t.yaml:3): function "nope" not defined`,
		"{{ fail (repeat 100000 `x`) }}":         "(app/templates/t.yaml:1:3) (and more, which is too long to show)",
	} {
		_, err := Render(t.Context(), request(t, "templates/t.yaml", text))
		testenv.Contains(t, err, want)
		testenv.Equal(t, OverLimit(err), false)
	}
}

func TestValuesKeepTheirTypes(t *testing.T) {
	r := request(t, "values.yaml", "gone: here", "templates/NOTES.txt", `{{ range $k, $v := .Values }}{{ $k }} {{ printf "%T" $v }} {{ toJson $v }}; {{ end }}`)
	r.Values = map[string]any{
		"a": int64(2000000), "b": 2.0, "c": []any{}, "d": map[string]any{}, "e": []any{nil, false, ""}, "f": []string{"x"}, "gone": nil,
	}
	result, err := Render(t.Context(), r)
	testenv.Must(t, err)
	testenv.Equal(t, strings.ReplaceAll(result.Notes, "interface {}", "any"),
		`a int64 2000000; b float64 2; c []any []; d map[string]any {}; e []any [null,false,""]; f []any ["x"]; `)
}

func TestLargeNumbersAreFloatsThatKeepTheirDigits(t *testing.T) {
	for template, want := range map[string]string{
		`{{ printf "%.0f %T" .Values.size .Values.size }} {{ kindIs "float64" (first .Values.list) }}`:               "10485760 float64 true",
		`{{ .Values.size }}Mi {{ quote .Values.size }} {{ join "," .Values.list }}`:                                  `10485760Mi "10485760" 1000000,-2000000`,
		`{{ printf "%v %d" .Values.size .Values.size }} {{ int .Values.size }} {{ toJson .Values.list }}`:            "10485760 10485760 10485760 [1000000,-2000000]",
		`{{ printf "a:%v@b" .Values.size | b64enc }} {{ b64enc "untouched" }}`:                                       "YToxMDQ4NTc2MEBi dW50b3VjaGVk",
		`{{ .Values.own }} {{ printf "%T" .Values.set }}`:                                                            "2.1e+06 int64",
		`{{ .Values.own }} 1.4.{{ first .Values.list }} db2{{ .Values.size }} {{ printf "%d" (last .Values.list) }}`: "2.1e+06 1.4.1000000 db210485760 -2000000",
		"as typed: 1e+06\n{{ first .Values.list }}":                                                                  "as typed: 1e+06\n1000000",
		`{{ print "max: " .Values.size | sha256sum }}`:                                                               fmt.Sprintf("%x", sha256.Sum256([]byte("max: 10485760"))),
		`{{ gt .Values.size 1.5 }} {{ .Values.size }}`:                                                               "true 10485760",
		`{{ printf "%.0f" .Values.size }} {{ first .Values.list | toString | atoi }}`:                                "10485760 0 (garbled: list[0])",
	} {
		r := request(t, "values.yaml", "own: 2100000", "templates/NOTES.txt", template)
		r.Values = map[string]any{"size": json.Number("10485760"), "list": []any{json.Number("1000000"), json.Number("-2000000")}, "set": int64(3000000)}
		result, err := Render(t.Context(), r)
		testenv.Must(t, err)
		for _, path := range result.Garbled {
			result.Notes += " (garbled: " + path + ")"
		}
		testenv.Equal(t, result.Notes, want)
	}
}

func TestOnlyCallsOfNowArePostponed(t *testing.T) {
	for text, want := range map[string]string{
		`now {{ now | date "now }}" }} {{- (now).Year }}`: `now {{ LATER | date "now }}" }} {{- (LATER).Year }}`,
		"{{ .now }}{{ $now }}{{ known `now` }}":           "{{ .now }}{{ $now }}{{ known `now` }}",
	} {
		testenv.Equal(t, strings.ReplaceAll(postponeText(text), later, "LATER"), want)
	}
}
