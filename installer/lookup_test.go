package installer

import (
	"fmt"
	"testing"

	"github.com/getdeck/deck/internal/testenv"
)

func TestASecretThatAChartLooksUpIsHidden(t *testing.T) {
	w := parallelWorld(t)
	w.install(inline("namespace", "", configMap("x", "")))
	w.Create("{apiVersion: v1, kind: Secret, metadata: {name: theirs}, stringData: {phrase: Zq7canaryXw91}}")
	const one = `{{ with lookup "v1" "Secret" "NS" "theirs" }}`
	const all = `{{ range (lookup "v1" "Secret" "NS" "").items }}{{ if eq .metadata.name "theirs" }}`
	const fail = `{{ fail (print "bad " (b64dec .data.phrase)) }}`
	const label = one + `{apiVersion: v1, kind: ConfigMap, metadata: {name: a, labels: {a: "{{ b64dec .data.phrase }}!"}}}{{ end }}`
	for template, want := range map[string]string{
		one + fail + "{{ end }}":          "bad [hidden]",
		all + fail + "{{ end }}{{ end }}": "bad [hidden]",
		label:                             `"[hidden]!"`,
	} {
		w.fails(helmSource+chartFiles(template), want)
	}

	for deck, want := range map[string]string{
		"- {name: r, type: helm, ref: c, templateOnly: true}" + chartFiles(one+fail+"{{ end }}"): "bad [hidden]",
		helmSource + chartFiles(label): `"[hidden]!"`,
	} {
		result, err := Status(t.Context(), w.cluster, w.plan(deck), w.options)
		must(t, err)
		contains(t, fmt.Sprint(result.Sources), want)
	}
}

const ownSecret = `{{ $own := lookup "v1" "Secret" "NS" "own" }}`

func TestAPasswordThatIsReadBackIsNoChange(t *testing.T) {
	for name, entries := range map[string]string{
		"data":       `data: {password: {{ dig "data" "password" (randAlphaNum 16 | b64enc) $own }} }`,
		"stringData": `{{ if $own }}data: {{ toJson $own.data }}{{ else }}stringData: {password: {{ randAlpha 16 }} }{{ end }}`,
	} {
		t.Run(name, func(t *testing.T) {
			w := parallelWorld(t)
			deck := helmSource + chartFiles(configMap("main", `sum: "{{ include "c/templates/s.yaml" . | sha256sum }}", flag: "`+ifFound("flag", "set")+`"`)) +
				"-- c/templates/s.yaml --\n" + ownSecret + "{apiVersion: v1, kind: Secret, metadata: {name: own}, " + entries + " }\n"
			w.install(deck)
			password := w.Get("secret/own", "{.data.password}")
			w.install(deck)
			testenv.Equal(t, w.lastRevision().Version, 1)

			w.Create(configMap("flag", ""))
			for range 2 {
				w.install(deck)
				testenv.Equal(t, w.lastRevision().Version, 2)
			}
			testenv.Equal(t, w.Get("configmap/main", "{.data.flag}")+" "+w.Get("secret/own", "{.data.password}"), "set "+password)
		})
	}
}

func TestAChangeBesideAPasswordThatIsReadBackCounts(t *testing.T) {
	const secret = ownSecret + `{apiVersion: v1, kind: Secret, metadata: {name: own}, data: {password: {{ dig "data" "password" (randAlphaNum 16 | b64enc) $own }} } }`
	for name, c := range map[string]struct{ template, change, object, path, want string }{
		"a new password":  {"", "{apiVersion: v1, kind: Secret, metadata: {name: own}, data: {password: bmV3}}", "secret/own", "{.data.password}", "bmV3"},
		"a later lookup":  {configMap("main", `a: "{{ if $own }}`+ifFound("flag", "set")+`{{ end }}"`), configMap("flag", ""), "configmap/main", "{.data.a}", "set"},
		"one more object": {"{{ if $own }}" + configMap("main", "a: set") + "{{ end }}", configMap("unrelated", ""), "configmap/main", "{.data.a}", "set"},
	} {
		t.Run(name, func(t *testing.T) {
			w := parallelWorld(t)
			deck := helmSource + chartFiles(secret, c.template)
			w.install(deck)
			if c.object == "secret/own" {
				w.Delete(c.object)
			}
			w.Create(c.change)
			w.install(deck)
			testenv.Equal(t, w.lastRevision().Version, 2)
			testenv.Equal(t, w.Get(c.object, c.path), c.want)
		})
	}
}
