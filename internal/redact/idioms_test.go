package redact

import (
	"strings"
	"testing"
)

func TestAPasswordIsFoundInEachIdiom(t *testing.T) {
	const password = "Zq7canaryXw91"
	parts := map[string]string{}
	for _, text := range []string{
		"secret: ?",
		"webhook: {secret: ?}",
		"env: [{name: SECRET, value: ?}]",
		"args: [--set, webhook.secret=?]",
		"headers: {Authorization: Bearer ?}",
		`a: 'curl -H "Authorization: Basic ?" x'`,
		"args: [--requirepass, ?]",
		"a: redis-server --requirepass ? --port 1",
		"a: |\n  maxmemory 1gb\n  requirepass ?\n",
		"a: root:?@tcp(db:3306)/x",
		"a: <password>?</password>",
		`a: '{"auths":{"r":{"auth":"?"}}}'`,
		"a: curl -s -u admin:? http://x",
		"a: helm pull --username me --password ? x",
		"a: mysql -uroot -p? shop",
		"extraObjects:\n- |\n  kind: Secret\n  stringData: {db: ?}\n",
		"extraObjects:\n- |\n  kind: Secret\n  metadata:\n    name: {{ .Release.Name }}\n  stringData:\n    db: ?\n",
	} {
		parts[strings.ReplaceAll(text, "?", password)] = password
	}
	checkValues(t, true, parts)
}

func TestWhatOnlyLooksLikeAnIdiomIsKept(t *testing.T) {
	checkValues(t, false, map[string]string{
		"secret: k8s-webhook-tls":                                            "k8s-webhook-tls",
		"auth: scram-sha-256":                                                "scram-sha-256",
		"a: Basic authentication, or a Bearer token":                         "authentication",
		"a: the requirepass directive":                                       "directive",
		"a: redis-server --requirepass $(REDIS_PHRASE)":                      "$(REDIS_PHRASE)",
		"a: '<password>{{ .Values.a }}</password>'":                          "{{ .Values.a }}",
		"a: curl -u admin:$PHRASE http://x":                                  "$PHRASE",
		"a: mysql --protocol=socket -p shopping":                             "protocol=socket -p shopping",
		"a: |\n  kind: Secret\n  metadata:\n    name: {{ .Release.Name }}\n": "name: {{ .Release.Name }}",
	})
}
