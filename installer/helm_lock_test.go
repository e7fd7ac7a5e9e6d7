package installer

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	helm "helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/storage"
	"helm.sh/helm/v3/pkg/storage/driver"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/getdeck/deck/installer/internal/inventory"
	"github.com/getdeck/deck/internal/testenv"
)

// releasesAs returns Helm's own storage, as the program of that name uses it.
func (w *world) releasesAs(program string) *storage.Storage {
	config := rest.CopyConfig(sharedConfig)
	config.UserAgent = program
	return storage.Init(driver.NewSecrets(coreclient.NewForConfigOrDie(config).Secrets(w.Namespace)))
}

func (w *world) lastRevision() *helm.Release {
	w.t.Helper()
	last, err := w.releasesAs("helm").Last("r")
	must(w.t, err)
	return last
}

// beginRevision stores the next revision as helm upgrade does, with the labels of the last.
func (w *world) beginRevision(program string, status helm.Status) *helm.Release {
	w.t.Helper()
	next := w.lastRevision()
	next.Version++
	next.Info.Status = status
	next.Config = map[string]any{"by": program}
	must(w.t, w.releasesAs(program).Create(next))
	return next
}

func (w *world) setStatus(program string, r *helm.Release, status helm.Status) {
	w.t.Helper()
	r.Info.Status = status
	must(w.t, w.releasesAs(program).Update(r))
}

// signAs gives the last revision the labels of a deck that holds it.
func (w *world) signAs(deck string) {
	last := w.lastRevision()
	w.Patch(fmt.Sprint("secret/sh.helm.release.v1.r.v", last.Version), fmt.Sprintf(
		`{"metadata": {"labels": {"deck.getdeck.dev/lease": %q, "deck.getdeck.dev/lease-namespace": %q, "deck.getdeck.dev/holds": "%d.%s"}}}`,
		inventory.Name(deck, ""), w.Namespace, last.Version, last.Info.Status))
}

func TestAReleaseThatHelmHoldsIsWaitedFor(t *testing.T) {
	w := parallelWorld(t)
	deck := helmSource + chartFiles(configMap("main", "v: deck"))
	w.install(deck)
	first, second := w.lastRevision(), w.beginRevision("helm", helm.StatusPendingUpgrade)
	finish := w.start(deck)
	w.awaitLog("waiting for another Helm client, which has revision 2 of the release NS/r in pending-upgrade")
	w.Patch("configmap/main", `{"data": {"v": "helm"}}`)
	w.setStatus("helm", first, helm.StatusSuperseded)
	w.setStatus("helm", second, helm.StatusDeployed)
	w.succeeded(finish)
	testenv.Equal(t, w.revisions()+" "+w.Get("configmap/main", "{.data.v}"), "superseded superseded deployed deck")
}

func TestAReleaseThatStaysHeldIsRefusedWithTheWayOut(t *testing.T) {
	w := parallelWorld(t)
	deck := helmSource + chartFiles(configMap("main", ""))
	w.install(deck)
	// Helm inherits the signature of a revision that deck left pending.
	w.beginRevision("deck", helm.StatusPendingUpgrade)
	w.signAs("d")
	held := w.beginRevision("helm", helm.StatusPendingRollback)
	w.options.Timeout = shortTimeout
	for status, wayOut := range map[helm.Status]string{
		helm.StatusPendingInstall: "uninstall", helm.StatusPendingUpgrade: "rollback", helm.StatusPendingRollback: "rollback", helm.StatusUninstalling: "uninstall --no-hooks",
	} {
		w.setStatus("helm", held, status)
		w.fails(deck, "was not ready after 5s", "revision 3 of the Helm release NS/r is still "+status.String(), "run helm "+wayOut+" -n NS r")
		testenv.Equal(t, w.lastRevision().Info.Status, status)
	}
}

func TestRemoveLeavesAReleaseThatHelmHolds(t *testing.T) {
	w := parallelWorld(t)
	w.install(helmSource + chartFiles(configMap("main", "")))
	held := w.beginRevision("helm", helm.StatusPendingUpgrade)
	w.options.Timeout = shortTimeout
	_, err := w.remove()
	contains(t, err, "is still pending-upgrade, held by another Helm client")
	w.expect("configmap/main")

	w.setStatus("helm", held, helm.StatusFailed)
	w.options.Timeout = time.Minute
	_, err = w.remove()
	must(t, err)
	w.expect("!configmap/main")
}

func TestARevisionThatThisDeckLeftPendingIsRepairedAtOnce(t *testing.T) {
	w := parallelWorld(t)
	deck := helmSource + chartFiles(configMap("main", ""))
	w.install(deck)
	// The first release of deck signed nothing.
	w.beginRevision("deck", helm.StatusPendingUpgrade)
	w.install(deck)
	w.beginRevision("a restore", helm.StatusPendingUpgrade)
	w.signAs("d")
	w.install(deck)
	testenv.Equal(t, w.revisions(), "superseded failed superseded failed deployed")
	lacks(t, w.log(), "waiting for another")
}

func TestAnotherDeckHoldsAReleaseWhileItLives(t *testing.T) {
	w := parallelWorld(t)
	deck := helmSource + chartFiles(hookJob("setup", "pre-install"), configMap("main", ""))
	first := w.start(deck)
	w.Await("job/setup")
	other := newWorld(t)
	other.Kube, other.deck.Name, other.deck.Namespace = w.Kube, "other", w.Namespace
	second := other.start(deck)
	other.awaitLog("waiting for another deck (Lease NS/" + inventory.Name("d", "") + "), which has revision 1")
	w.EndPodOf("setup", "Succeeded")
	w.succeeded(first)
	other.succeeded(second)
	testenv.Equal(t, w.revisions(), "deployed")

	w.beginRevision("deck", helm.StatusPendingUpgrade)
	w.signAs("killed")
	w.Create("{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: " + inventory.Name("killed", "") + "}, spec: {leaseDurationSeconds: 1}}")
	w.install(deck)
	testenv.Equal(t, w.revisions(), "superseded failed deployed")
}

// beforeARevision calls a function just before the first request that would store a new revision.
type beforeARevision struct {
	next http.RoundTripper
	call func()
}

func (b beforeARevision) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method == http.MethodPost && strings.HasSuffix(request.URL.Path, "/secrets") {
		body, _ := request.GetBody()
		start := make([]byte, 200)
		if n, _ := body.Read(start); strings.Contains(string(start[:n]), "sh.helm.release") {
			b.call()
		}
	}
	return b.next.RoundTrip(request)
}

func TestARevisionThatAnotherClientHasJustMadeIsNotReplaced(t *testing.T) {
	w := parallelWorld(t)
	theirs := &helm.Release{Name: "r", Namespace: w.Namespace, Version: 1, Info: &helm.Info{Status: helm.StatusPendingInstall, Description: "theirs"}}
	overtake := sync.OnceFunc(func() {
		if err := w.releasesAs("helm").Create(theirs); err != nil {
			t.Error(err)
		}
	})
	w.cluster.Config = rest.CopyConfig(sharedConfig)
	w.cluster.Config.Wrap(func(next http.RoundTripper) http.RoundTripper { return beforeARevision{next, overtake} })
	finish := w.start(helmSource + chartFiles(configMap("main", `upgrade: "{{ .Release.IsUpgrade }}"`)))
	w.awaitLog("waiting for another Helm client, which has revision 1")
	testenv.Equal(t, w.lastRevision().Info.Description, "theirs")
	w.setStatus("helm", w.lastRevision(), helm.StatusDeployed)
	w.succeeded(finish)
	testenv.Equal(t, w.revisions()+" "+w.Get("configmap/main", "{.data.upgrade}"), "superseded deployed true")

	removal, err := w.remove()
	must(t, err)
	contains(t, removal.Kept, "there before deck")
}

func TestADamagedRevisionIsNamedAndKept(t *testing.T) {
	w := parallelWorld(t)
	w.install(inline("namespace", "", configMap("x", "")))
	w.Create("{apiVersion: v1, kind: Secret, metadata: {name: sh.helm.release.v1.r.v1, labels: {owner: helm, name: r}}, stringData: {release: damaged}}")
	w.fails(helmSource+chartFiles(configMap("main", "")), "Secret NS/sh.helm.release.v1.r.v1 is in the way")
}
