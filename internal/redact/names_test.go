package redact

import (
	"strings"
	"testing"
)

func TestAPlainValueIsKeptWithinOtherNames(t *testing.T) {
	mask := NewMask()
	mask.File("s.yaml", []byte("kind: Secret\nstringData: {a: container, b: kubernetes, c: open-sesame-right-now, password: sunshine}"), Manifest)
	for text, want := range map[string]string{
		"spec.containers[0].containerPort":     "spec.containers[0].containerPort",
		"service.kubernetes.io/a/b":            "service.kubernetes.io/a/b",
		`got "kubernetes" and container.`:      `got "[hidden]" and [hidden].`,
		`a\nkubernetes a%3Dcontainer`:          `a\n[hidden] a%3D[hidden]`,
		"token=kubernetes.Next":                "token=[hidden].Next",
		"a.sunshines a.open-sesame-right-nows": "a.[hidden]s a.[hidden]s",
	} {
		if got := mask.Text(text); got != want {
			t.Errorf(" got %s\nwant %s", got, want)
		}
	}
}

// checkValues expects a report and a mask both to take out, or both to keep, a part of each values file.
func checkValues(t *testing.T, secret bool, parts map[string]string) {
	t.Helper()
	for text, part := range parts {
		r, mask := New(), NewMask()
		r.File("values.yaml", []byte(text), Values)
		mask.File("values.yaml", []byte(text), Values)
		for _, got := range []string{string(r.File("values.yaml", []byte(text), Values)), mask.Text("got " + part)} {
			if strings.Contains(got, part) == secret {
				t.Errorf("%s\nbecame %s", text, got)
			}
		}
	}
}

func TestTheNameOfAKeyIsNoSecret(t *testing.T) {
	checkValues(t, false, map[string]string{
		"passwordKey: admin-password":                    "admin-password",
		"a.io/inject-ca-from-secret: certs/webhook-ca":   "certs/webhook-ca",
		"userKey: adminUser":                             "adminUser",
		"secretKeyName: signing-key":                     "signing-key",
		"secretKeys: {accessKeyKey: AWS_ACCESS_KEY_ID}":  "AWS_ACCESS_KEY_ID",
		"args: [--set, auth.passwordKey=admin-password]": "admin-password",
	})
	checkValues(t, true, map[string]string{
		"userKey: Zq7canaryXw91":       "Zq7canaryXw91",
		"passwordKey: xKqPzLmWvB":      "xKqPzLmWvB",
		"secretKeyName: Zq7canaryXw91": "Zq7canaryXw91",
		"hostKey: open sesame now":     "open sesame now",
		"secretKey: open-sesame":       "open-sesame",
		"apiKey: open-sesame":          "open-sesame",
		"accessKey: open-sesame":       "open-sesame",
		"sendgridKey: open-sesame":     "open-sesame",
	})

	mask := NewMask()
	mask.LearnTemplate("kind: Secret\ndata:\n  {{ .Values.passwordKey }}: {{ .Values.a }}\n", map[string]any{"passwordKey": "admin-password", "a": "open-sesame"})
	if got := mask.Text("admin-password open-sesame"); got != "admin-password [hidden]" {
		t.Error(got)
	}
}
