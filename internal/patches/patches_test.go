package patches_test

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/internal/manifest"
	"github.com/getdeck/deck/internal/patches"
	"github.com/getdeck/deck/internal/printed"
	"github.com/getdeck/deck/internal/testenv"
)

const objects = `apiVersion: apps/v1
kind: Deployment
metadata: {name: web, labels: {tier: front}}
spec:
  replicas: 3
  template:
    spec:
      containers:
        - name: web
          image: web:1
          args: [a, b]
          env: [{name: A, value: "on"}, {name: B, value: "007"}]
          ports: [{containerPort: 80}]
        - {name: side, image: side}
---
apiVersion: v1
kind: Service
metadata: {name: web-2, annotations: {team: shop}}
spec:
  ports:
    - port: 80
      targetPort: http
---
apiVersion: example.test/v1
kind: Tank
metadata: {name: web, namespace: other}
spec: {pipes: [{name: a}], level: 10000000, since: "2020-01-01"}
`

func patched(entries string) (string, error) {
	file, err := deckfile.Parse("deck.yaml", []byte("decks: [{name: d, sources: [{type: file, ref: x, patches: "+entries+"}]}]"), deckfile.Options{})
	if err != nil {
		return "", err
	}
	list := patches.List{Namespace: "shop-pr", Renamed: map[string]string{"shop-pr": "shop"}}
	for _, entry := range file.Decks[0].Sources[0].Patches {
		parsed, err := patches.Parse(entry)
		if err != nil {
			return "", err
		}
		list.Patches = append(list.Patches, parsed...)
	}
	all, _ := manifest.Parse("", []byte(objects), nil)
	all, err = list.ApplyToAll(all)
	for _, p := range list.Patches {
		if err == nil && !p.HasMatched() {
			err = fmt.Errorf("%s", p.Unmatched())
		}
	}
	return asText(all), err
}

func asText(all []*unstructured.Unstructured) (text string) {
	for _, o := range all {
		text += printed.YAML(o) + "---\n"
	}
	return text
}

func TestPatchesDoWhatKustomizesDo(t *testing.T) {
	const web = "apiVersion: apps/v1, kind: Deployment, metadata: {name: web}"
	unpatched, _ := patched("[]")
	for _, entries := range []string{
		`[{target: {kind: Deployment}, patch: '[{op: replace, path: /spec/replicas, value: 1}]'}]`,
		`[{target: {name: web, group: apps}, patch: '[{op: add, path: /spec/template/spec/containers/0/args/-, value: c}, {op: remove, path: /spec/template/spec/containers/1}]'}]`,
		`[{target: {name: 'web.*', version: v1}, patch: '[{op: add, path: /metadata/labels, value: {a/b: "no"}}, {op: copy, from: /metadata/labels/a~1b, path: /metadata/labels/c}]'}]`,
		`[{patch: '{` + web + `, spec: {template: {spec: {containers: [{name: web, args: [z], env: [{name: B, value: "8"}, {name: C, value: "no"}]}]}}}}'}]`,
		`[{patch: '{` + web + `, spec: {replicas: null, template: {spec: {containers: [{name: side, $patch: delete}]}}}}'}]`,
		`[{patch: '{` + web + `, spec: {template: {spec: {containers: [{$patch: replace}, {name: only, image: i}]}}}}'}]`,
		`[{patch: '{` + web + `, $patch: delete}'}]`,
		`[{target: {annotationSelector: team=shop}, patch: '{kind: Any, metadata: {name: any}, spec: {ports: [{port: 80, targetPort: 8080}]}}'}]`,
		`[{target: {labelSelector: tier in (front)}, options: {allowNameChange: true}, patch: '{kind: Any, metadata: {name: renamed}}'}]`,
		`[{target: {namespace: other}, patch: '{kind: Any, metadata: {name: any}, spec: {pipes: [{name: b}]}}'}]`,
	} {
		// kustomize takes a patch that begins with a bracket for strict JSON.
		forKustomize := strings.ReplaceAll(entries, "patch: '[", "patch: '!!seq [")
		files := filesys.MakeFsInMemory()
		testenv.Must(t, files.WriteFile("objects.yaml", []byte(objects)))
		testenv.Must(t, files.WriteFile("kustomization.yaml", []byte("resources: [objects.yaml]\npatches: "+forKustomize)))
		built, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(files, ".")
		testenv.Must(t, err)
		text, err := built.AsYaml()
		testenv.Must(t, err)
		theirs, err := manifest.Parse("", text, nil)
		testenv.Must(t, err)
		if got, err := patched(entries); err != nil || got != asText(theirs) || got == unpatched {
			t.Errorf("%s: %v\ngot\n%s\nwant\n%s", entries, err, got, asText(theirs))
		}
	}
}

func TestAPatchKnowsAnObjectByTheNamespaceThatItGoesInto(t *testing.T) {
	for _, namespace := range []string{"shop", "shop-pr", ""} {
		got, err := patched(fmt.Sprintf("[{patch: {kind: Deployment, metadata: {name: web, namespace: %q}, spec: {replicas: 1}}}]", namespace))
		testenv.Must(t, err)
		testenv.Contains(t, got, "replicas: 1")
		testenv.Lacks(t, got, "namespace: shop")
	}
}

func TestMistakesInPatches(t *testing.T) {
	operations := func(list string) string { return "[{target: {kind: Deployment}, patch: [" + list + "]}]" }
	for entries, want := range map[string]string{
		"[{target: {kind: Deploy}, patch: {spec: {}}}]":                                                    "deck.yaml:1:60: this patch matches nothing: there is no object with kind Deploy",
		"[{patch: {kind: Tank, metadata: {name: web, namespace: shop}}}]":                                  "there is no object with kind Tank, name web, namespace shop",
		"[{patch: {spec: {}}}]":                                                                            "needs the kind and metadata.name",
		"[{patch: [{op: remove, path: /a}]}]":                                                              "needs a target",
		"[{target: {}, patch: {op: remove, path: /a}}]":                                                    "Begin each with a dash",
		"[{patch: file.yaml}]":                                                                             "A file's name goes under path",
		"[{patch: '# nothing'}]":                                                                           "it is empty",
		"[{target: {name: '('}, patch: {}}]":                                                               "name is a regular expression",
		"[{target: {knid: Job}, patch: {}}]":                                                               `Did you mean "kind"?`,
		operations("{op: set, path: /a}"):                                                                  "its operation 1 needs a path, and an op",
		operations("{op: add, path: /a}"):                                                                  "its operation 1 has no value",
		operations("{op: add, path: /a, value: 1}, {op: remove, path: /b/c}"):                              "can't be applied to Deployment web: operation 2, remove /b/c, needs a field or an item that isn't there",
		operations("{op: remove, path: /metadata/name}"):                                                   "has no metadata.name",
		operations("{op: add, path: /metadata/labels/a, value: 1}"):                                        "must be text",
		operations("{op: test, path: /spec/replicas, value: null}"):                                        "operation 1",
		"[{target: {kind: Deployment}, patch: {spec: {template: [a]}}}]":                                   "can't be applied to Deployment web",
		operations(strings.Repeat("{op: copy, from: /spec, path: /spec/template/spec/containers/-},", 40)): "over the limit of 8 MiB",
	} {
		_, err := patched(entries)
		testenv.Contains(t, err, want)
	}
}
