package helmargs

import (
	"slices"
	"strings"
)

// The flags of helm install, upgrade and template. Those that deck doesn't support are here too, so that one is refused
// by name rather than taken for the end of a value.
var (
	valueFlags = strings.Fields(`-a -f -n --api-versions --burst-limit --ca-file --cert-file --description --history-max --key-file
		--keyring --kube-apiserver --kube-context --kube-token --kube-version --kubeconfig --labels --name-template --namespace
		--output --output-dir --password --post-renderer --post-renderer-args --qps --registry-config --repo --repository-cache
		--repository-config --set --set-file --set-json --set-literal --set-string --show-only --timeout --username --values --version`)

	switches = strings.Fields(`--atomic --cleanup-on-fail --create-namespace --debug --dependency-update --devel
		--disable-openapi-validation --dry-run --enable-dns --force --generate-name --hide-notes --hide-secret --include-crds
		--insecure-skip-tls-verify --install --is-upgrade --no-hooks --pass-credentials --plain-http --release-name
		--render-subchart-notes --replace --reset-then-reuse-values --reset-values --reuse-values --skip-crds
		--skip-schema-validation --skip-tests --take-ownership --validate --verify --wait --wait-for-jobs`)

	// textFlags take any text, in which a word may begin with a dash.
	textFlags = []string{"--set", "--set-string", "--set-literal", "--description", "--password"}

	// commonFlags are those that many other programs have too.
	commonFlags = strings.Fields(`-f -n --debug --description --dry-run --force --install --kubeconfig --labels --namespace --output
		--password --replace --repo --timeout --username --validate --verify --version`)
)

// TakesValue reports whether flag is one of Helm's that a value follows.
func TakesValue(flag string) bool { return slices.Contains(valueFlags, flag) }
