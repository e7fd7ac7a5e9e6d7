package printed

import (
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
