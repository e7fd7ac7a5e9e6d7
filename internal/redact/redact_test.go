package redact

import (
	"strings"
	"testing"
)

func TestFilesLoseTheirSecretsAndKeepTheRest(t *testing.T) {
	for _, test := range []struct {
		name       string
		kind       Kind
		text       string
		gone, kept []string
	}{
		{"secret.yaml", Manifest, "kind: Secret\ndata: {a: " + encode("short") + "}\nstringData: {b: long-enough}\n---\nkind: ConfigMap\ndata: {url: 'db://u:long-enough@h', basic: " + encode("me:long-enough") + ", word: short}",
			[]string{encode("short"), "long-enough", encode("me:long-enough")}, []string{"word: short"}},
		{"pod.yaml", Manifest, "env: [{name: DB_PASSWORD, value: pw1}, {name: MODE, value: fast}]\nargs: [--api-token=t0k]\nautomountServiceAccountToken: false\n" +
			"tolerations: [{key: gpu, operator: Exists}]\ntopologyKey: zone\nsecretKeyRef: {name: db, key: pass}",
			[]string{"pw1", "t0k"}, []string{"fast", "Token: false", "key: gpu", "topologyKey: zone", "key: pass"}},
		{"values.yaml", Values, "auth: {apiKey: k1, password: 123456, existingSecret: db, tokenTTL: 60}\nkeycloak: image\nini: |\n  admin_password = p2\n",
			[]string{"k1", "123456", "p2"}, []string{"existingSecret: db", "tokenTTL: 60", "keycloak: image"}},
		{"list.yaml", Manifest, "kind: SecretList\nitems:\n- stringData: {a: s1, b: 's2${{'}\n  metadata: {annotations: {kubectl.kubernetes.io/last-applied-configuration: '{\"c\":\"s3\"}'}}",
			[]string{"s1", "s2", "s3"}, nil},
		{"more.yaml", Values, "passwords: {admin: p1}\npassword: 'p2{{'\ntoken: {value: p3}\ndbPassword: '{{ .Values.password }}'", []string{"p1", "p2", "p3"}, []string{".Values.password"}},
		{"args.yaml", Deckfile, "vars: {v: p1, port: 80}\ns:\n- {ref: 'https://h/x?sig=p2', helmArgs: [--set-literal y.password=p3#p4, 'db.password=p5 p6;p7,replicas=2']}\n" +
			"- content: {kind: Secret, stringData: {a: '${{ vars.v }}'}}", []string{"p1", "p2", "p3", "p4", "p5", "p6", "p7"}, []string{"replicas=2", "port: 80"}},
		{"templates/s.yaml", Other, "kind: Secret\nmetadata:\n  name: {{ .Release.Name }}\nstringData:\n  a: abc\n  b: {{ .Values.b }}\n  c: {{ \"xyz\" | quote }}\n",
			[]string{"abc", "xyz"}, []string{"{{ .Values.b }}"}},
		{"deck.yaml", Deckfile, "vars: {token: t1}\ns:\n- {ref: 'https://me:pw3@h/x', helmArgs: [--password, pw4, --set, a.password=pw5], parameters: [{name: db.password, value: pw6}]}\n" +
			"- content: |\n    kind: Secret\n    stringData: {a: pw7, b: '${{ vars.token }}'}\n",
			[]string{"t1", "pw3", "pw4", "pw5", "pw6", "pw7"}, []string{"${{ vars.token }}"}},
	} {
		r := New()
		r.File(test.name, []byte(test.text), test.kind)
		got := string(r.File(test.name, []byte(test.text), test.kind))
		for _, secret := range test.gone {
			if strings.Contains(got+strings.Join(r.Replaced(), " "), secret) {
				t.Errorf("%s still has %q:\n%s", test.name, secret, got)
			}
		}
		for _, text := range test.kept {
			if !strings.Contains(got, text) {
				t.Errorf("%s lost %q:\n%s", test.name, text, got)
			}
		}
	}
}

func TestYAMLThatCannotBeSearchedIsLeftOut(t *testing.T) {
	utf16 := strings.Join(strings.Split("kind: Secret\nstringData: {a: hunter2}\n", ""), "\x00") + "\x00"
	r := New()
	for name, kind := range map[string]Kind{"secret": Manifest, "values.yaml": Values} {
		if got := string(r.File(name, []byte(utf16), kind)); got != "k\x00i\x00\x00" {
			t.Errorf("%s: got %q", name, got)
		}
	}
	if got := strings.Count(strings.Join(r.Replaced(), "\n"), "all of it"); got != 2 {
		t.Errorf("got %q", r.Replaced())
	}
	env := strings.Join(strings.Split("PASSWORD=hunter2env\n", ""), "\x00") + "\x00"
	if got := string(r.File("files/app.env", []byte(env), Other)); got != "P\x00A\x00\x00" {
		t.Errorf("a chart's file of another name: got %q", got)
	}
	const image = "\x89PNG\x00\x00\x00\x0dIHDR"
	if got := string(r.File("files/logo.png", []byte(image), Other)); got != image {
		t.Errorf("a chart's image became %q", got)
	}
}

func TestOneSecretGetsOnePlaceholder(t *testing.T) {
	r := New()
	placeholder := r.Variable("dbPassword", "a+b/c d=1")
	got := r.Text("a+b/c d=1 a%2Bb%2Fc+d%3D1 " + encode("a+b/c d=1"))
	if got != placeholder+" "+placeholder+" "+encode(placeholder) {
		t.Error(got)
	}
	if again := r.Variable("dbPassword", placeholder); again != placeholder {
		t.Errorf("a placeholder was replaced by %s", again)
	}
}
