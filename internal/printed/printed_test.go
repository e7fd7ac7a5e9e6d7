package printed

import (
	"reflect"
	"strings"
	"testing"

	"github.com/getdeck/deck/internal/manifest"
	"github.com/getdeck/deck/internal/redact"
)

func TestShortAndNumericSecretsAreHiddenByTheirNames(t *testing.T) {
	objects, err := manifest.Parse("", []byte(`[
{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {password: tiger, pin: "9182736455", username: postgres}, dta: {lost: 17}},
{apiVersion: a.test/v1, kind: Tank, metadata: {name: t}, spec: {password: 9182736455, db: {password: tiger}, DB_PASSWORD: "48213", replicas: 3, useToken: true,
  image: postgres, secretName: s, env: [{name: ADMIN_PASSWORD, value: otter}, {name: MODE, value: plain}]}}]`), nil)
	if err != nil {
		t.Fatal(err)
	}
	mask, text := redact.NewMask(), ""
	for _, o := range objects {
		mask.LearnObject(o)
	}
	for _, o := range objects {
		HideSecrets(mask, nil, o)
		text += YAML(o)
	}
	for _, secret := range []string{"tiger", "9182736455", "48213", "otter", "17"} {
		if strings.Contains(text, secret) {
			t.Errorf("%s shows in\n%s", secret, text)
		}
	}
	for _, plain := range []string{"replicas: 3", "useToken: true", "image: postgres", "secretName: s", "value: plain", "name: ADMIN_PASSWORD"} {
		if !strings.Contains(text, plain) {
			t.Errorf("%s is missing from\n%s", plain, text)
		}
	}
}

func TestWordsThatAreOnlyPartOfASecretAreKept(t *testing.T) {
	objects, err := manifest.Parse("", []byte(`[
{apiVersion: v1, kind: Secret, metadata: {name: s},
  stringData: {password: clickhouse_operator_pass, token: Zq7canaryXw91, phrase: open sesame now, app.yaml: "tracing:\n  enabled: false\n"}},
{apiVersion: v1, kind: ConfigMap, metadata: {name: c},
  data: {a: a ClickHouse cluster, b: CLICKHOUSE_OPERATOR_NAME, c: "enabled: false", d: use clickhouse_operator_pass, e: Zq7canaryX, f: say open sesame now,
    g: say open+sesame+now}}]`), nil)
	if err != nil {
		t.Fatal(err)
	}
	mask := redact.NewMask()
	mask.LearnObject(objects[0])
	HideSecrets(mask, nil, objects[1])
	want := map[string]any{
		"a": "a ClickHouse cluster", "b": "CLICKHOUSE_OPERATOR_NAME", "c": "enabled: false",
		"d": "use [hidden]", "e": "[hidden]", "f": "say [hidden]", "g": "say [hidden]",
	}
	if got := objects[1].Object["data"]; !reflect.DeepEqual(got, want) {
		t.Errorf(" got %v\nwant %v", got, want)
	}
}
