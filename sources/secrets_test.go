package sources

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/getdeck/deck/internal/redact"
	"github.com/getdeck/deck/internal/testenv"
	"github.com/getdeck/deck/sources/internal/archive"
)

// loadMasked loads a deck as a run does, and returns its error as the user would see it, and its report.
func loadMasked(t *testing.T, files string) (report string, problem error) {
	mask := redact.NewMask()
	ctx := redact.With(t.Context(), mask)
	p, file := open(t, testenv.Write(t, t.TempDir(), files), Options{})
	_, problem = p.Load(ctx, file.Decks[0].Sources)
	var out bytes.Buffer
	must(t, p.WriteBundle(ctx, &out, BundleOptions{File: file, Deck: &file.Decks[0], Report: func([]string) map[string]string { return nil }}))
	written, err := archive.Read(out.Bytes(), archive.InMemory())
	must(t, err)
	return fmt.Sprintf("%s", written), mask.Error(problem)
}

func TestKustomizeQuotesNoSecret(t *testing.T) {
	const deck = "decks: [{name: d, sources: [{type: kustomize, ref: k}]}]\n-- k/kustomization.yaml --\n"
	for kustomization, want := range map[string]string{
		`secretGenerator: [{name: s, literals: [a=sesame, "user: bob"]}]`:                      "kustomization.yaml:1:50: a literal is written NAME=VALUE",
		`secretGenerator: [{name: s, envs: [a=sesame]}]`:                                       "a=[hidden] doesn't exist",
		"secretGenerator: [{name: s, envs: [e]}]\n-- k/e --\na=sesame\xe9":                     "line [hidden] has invalid utf8 bytes",
		"secretGenerator: [{name: s}]\npatches: [{patch: '{kind: Secret, data: {a: sesame}'}]": "unable to parse SM or JSON patch",
	} {
		report, problem := loadMasked(t, deck+kustomization)
		testenv.Contains(t, problem, want)
		testenv.Lacks(t, fmt.Sprint(problem, report), "sesame", "115 101 115")
	}
}

func TestAReportReplacesWhatATemplatePutsIntoASecret(t *testing.T) {
	report, problem := loadMasked(t, `decks: [{name: d, sources: [{type: helm, ref: c, values: {phrase: opensesame, mode: standalone, level: info}}]}]
-- c/Chart.yaml --
{apiVersion: v2, name: c, version: 1.0.0}
-- c/templates/s.yaml --
kind: Secret
stringData:
  {{- if eq .Values.mode "standalone" }}
  config: "say {{ .Values.phrase }} at {{ .Values.level }}"
  {{- end }}
`)
	must(t, problem)
	testenv.Contains(t, report, "phrase: redacted1x, mode: standalone, level: info")
}

func TestValuesThatAreNoMappingAreNotQuoted(t *testing.T) {
	report, problem := loadMasked(t, `decks: [{name: d, sources: [{type: helm, ref: c, valueFiles: [v.yaml]}]}]
-- c/Chart.yaml --
{apiVersion: v2, name: c, version: 1.0.0}
-- v.yaml --
phrase:sesame
`)
	testenv.Contains(t, problem, "v.yaml:1:1: values are a mapping of keys to values")
	testenv.Lacks(t, fmt.Sprint(problem, report), "sesame")
}
