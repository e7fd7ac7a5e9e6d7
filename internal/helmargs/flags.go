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

	// Many other programs have these too, and Deckfiles from when an entry was one flag may count on keeping them in a value.
	// Those of likelyOthers are short, or deck would refuse them.
	likelyHelms  = strings.Fields(`--debug --description --install --namespace --password --replace --timeout --username --validate --version`)
	likelyOthers = strings.Fields(`-f -n --dry-run --force --kubeconfig --labels --output --repo --verify`)
)

// TakesValue reports whether flag is one of Helm's that a value follows.
func TakesValue(flag string) bool { return slices.Contains(valueFlags, flag) }
