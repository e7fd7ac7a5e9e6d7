package redact

import (
	"errors"
	"fmt"
	"io/fs"
	"testing"
)

const deckfileOfSecrets = `
vars: {phrase: other, host: db.shop.svc, size: large}
decks:
- name: shop
  sources:
  - {name: postgres, type: helm, ref: c, values: {password: postgres, admin: {password: hunter2, token: guest}, pin: {password: "a<b&c/d e1f"}}}
  - type: inline
    content:
      kind: Secret
      metadata: {name: db}
      stringData:
        password: Zq7canaryXw91
        token: my-database-password
        provider: rabbitmq
        username: app
        url: postgres://app:${{ vars.phrase }}@${{ vars.host }}/shop
        file: "[database]\nmetadata:\nsigned with Kx81mmQp40z\n"
`

func maskOfSecrets() *Redactor {
	mask := NewMask()
	mask.LearnEnvironment([]string{"DECK_VAR_PHRASE=opensesame", "DECK_VAR_SIZE=enormous"})
	mask.File("deck.yaml", []byte(deckfileOfSecrets), Deckfile)
	return mask
}

func TestAMaskHidesASecretInEachForm(t *testing.T) {
	mask := maskOfSecrets()
	for text, want := range map[string]string{
		"got Zq7canaryXw91.":                      "got [hidden].",
		"got Zq7cana... and my-data...":           "got [hidden]... and [hidden]...",
		"got ZQ7CANARYXW91":                       "got [hidden]",
		`no field "naryXw91"`:                     `no field "[hidden]"`,
		"Basic " + encode("user:Zq7canaryXw91!!"): "Basic [hidden]=",
		`a\u003cb\u0026c/d e1f a%3Cb%26c%2Fd+e1f`: "[hidden] [hidden]",
		"login with hunter2 failed":               "login with [hidden] failed",
		`token=guest, value "guest"`:              `token=[hidden], value "[hidden]"`,
		"PGPASSWORD=postgres":                     "PGPASSWORD=[hidden]",
		"said opensesame":                         "said [hidden]",
		"signed with Kx81mmQp40z":                 "[hidden]",
		"bad key Kx81mmQp40z":                     "bad key [hidden]",
		"dial amqp://u:un/kn@own@mq:5672 failed":  "dial amqp://u:[hidden]@mq:5672 failed",
		"yaml: unknown anchor 'new' referenced":   "yaml: unknown anchor '[hidden]' referenced",
		"cannot unmarshal !!str `new...` into x":  "cannot unmarshal !!str `[hidden]` into x",
	} {
		if got := mask.Text(text); got != want || mask.Text(got) != want {
			t.Errorf("%s\n got %s\nwant %s", text, got, want)
		}
	}
}

func TestAMaskKeepsOrdinaryWords(t *testing.T) {
	mask := maskOfSecrets()
	for _, text := range []string{
		`source "postgres" failed: Pod shop/postgres-0 can't pull "rabbitmq:bad"`,
		`password authentication failed for user "app" of database shop at db.shop.svc`,
		"metadata: [database] has an enormous guest list",
		"oci://registry:5000/chart@sha256:abc and ssh://git@host/repo and db://u:$(PASSWORD)@host",
	} {
		if got := mask.Text(text); got != text {
			t.Errorf(" got %s\nwant %s", got, text)
		}
	}
}

func TestAHiddenErrorStillMatches(t *testing.T) {
	original := fmt.Errorf("reading: %w", &fs.PathError{Op: "open", Path: "Zq7canaryXw91", Err: fs.ErrNotExist})
	err := maskOfSecrets().Error(original)
	_, isPathError := errors.AsType[*fs.PathError](err)
	if err.Error() != "reading: open [hidden]: file does not exist" || !errors.Is(err, fs.ErrNotExist) || !isPathError || errors.Unwrap(err) != nil {
		t.Errorf("got %#v", err)
	}
}

func TestAReportKeepsTheShapeOfWhatIsBroken(t *testing.T) {
	for _, test := range []struct {
		kind       Kind
		text, want string
	}{
		{Manifest, "kind: ConfigMap\ndata: {a: fine}\n---\nkind: Secret\nstringData:\n  a: *Zq7canary\n", "kind: ConfigMap\ndata: {a: fine}\n---\nkind: Secret\nstringData:\n  a: *x\n"},
		{Values, "db:\n  phrase: \"open sesame\n", "db:\n  phrase: \"x x\n"},
		{Values, "phrase: s\xe9same\n", "phrase: x\xe9x\n"},
		{Manifest, `{"kind": "ConfigMap", "data": {"a": "\/"}} {"kind": "Pod"}`, `{"kind": "ConfigMap", "data": {"a": "\/"}} {"kind": "Pod"}`},
		{Values, "# password: old-one\na: b\n", "# password: redacted\na: b\n"},
		{Values, "a: password Zq7canary\nb: password required\nc: |\n  run --token=t0k -u $USER\n  PGPASSWORD=$DB_PASS psql\n",
			"a: password redacted1x\nb: password required\nc: |\n  run --token=redacted2x -u $USER\n  PGPASSWORD=$DB_PASS psql\n"},
		{Other, "not: [YAML, {{ .Values.a }}\n", "not: [YAML, {{ .Values.a }}\n"},
		{Deckfile, "vars: {a: sesame, host: db, port: 80}\nc: {kind: Secret, stringData: {u: 'x://u:${{ vars.a }}@${{ vars.host }}:${{ vars.port }}'}}\n",
			"vars: {a: redacted1x, host: db, port: 80}\nc: {kind: Secret, stringData: {u: 'x://u:${{ vars.a }}@${{ vars.host }}:${{ vars.port }}'}}\n"},
	} {
		r := New()
		r.File("file.yaml", []byte(test.text), test.kind)
		if got := string(r.File("file.yaml", []byte(test.text), test.kind)); got != test.want {
			t.Errorf(" got %q\nwant %q", got, test.want)
		}
	}
}
