package installer

import (
	"fmt"
	"testing"
)

func TestASecretThatAChartLooksUpIsHidden(t *testing.T) {
	w := parallelWorld(t)
	w.install(inline("namespace", "", configMap("x", "")))
	w.Create("{apiVersion: v1, kind: Secret, metadata: {name: theirs}, stringData: {phrase: Zq7canaryXw91}}")
	const one = `{{ with lookup "v1" "Secret" "NS" "theirs" }}`
	const all = `{{ range (lookup "v1" "Secret" "NS" "").items }}{{ if eq .metadata.name "theirs" }}`
	const fail = `{{ fail (print "bad " (b64dec .data.phrase)) }}`
	for template, want := range map[string]string{
		one + fail + "{{ end }}":          "bad [hidden]",
		all + fail + "{{ end }}{{ end }}": "bad [hidden]",
		one + `{apiVersion: v1, kind: ConfigMap, metadata: {name: a, labels: {a: "{{ b64dec .data.phrase }}!"}}}{{ end }}`: `"[hidden]!"`,
	} {
		w.fails(helmSource+chartFiles(template), want)
	}

	p := w.plan("- {name: r, type: helm, ref: c, templateOnly: true}" + chartFiles(one+fail+"{{ end }}"))
	result, err := Status(t.Context(), w.cluster, p, w.options)
	must(t, err)
	contains(t, fmt.Sprint(result.Sources), "bad [hidden]")
}
