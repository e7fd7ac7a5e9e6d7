package installer

import (
	"testing"

	"helm.sh/helm/v3/pkg/storage"
	"helm.sh/helm/v3/pkg/storage/driver"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/getdeck/deck/installer/internal/object"
)

func TestRemoveDeletesWhatPlainHelmAddedToARelease(t *testing.T) {
	w := parallelWorld(t)
	w.install(helmSource + chartFiles(configMap("main", "")))
	core, err := coreclient.NewForConfig(sharedConfig)
	must(t, err)
	releases := storage.Init(driver.NewSecrets(core.Secrets(w.Namespace)))
	revision, err := releases.Last("r")
	must(t, err)
	revision.Manifest += "\n---\n" + configMap("added", "") + "\n---\n" + configMap("byhand", "")
	must(t, releases.Update(revision))
	w.createAsHelm("added", map[string]string{object.ReleaseNameAnnotation: "r", object.ReleaseNamespaceAnnotation: w.Namespace})
	w.Create(configMap("byhand", ""))

	w.quickRemove()
	w.expect("!configmap/main", "!configmap/added", "configmap/byhand")
}

func TestAClaimThatAReleaseFoundOutlivesARemovalThatIsRepeated(t *testing.T) {
	w := parallelWorld(t)
	w.install(inline("a", "", configMap("a", "")))
	w.Create(claim)
	w.install(helmSource + chartFiles(claim, hookMap("Refused", "helm.sh/hook: pre-delete")))
	_, err := w.remove()
	contains(t, err, "a pre-delete hook")
	w.options.NoHooks = true
	contains(t, w.quickRemove().Kept, "data it was there before deck was")
	w.expect("persistentvolumeclaim/data")
}
