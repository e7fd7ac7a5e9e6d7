package installer

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
)

// createAsHelm makes a ConfigMap as plain Helm does.
func (w *world) createAsHelm(name string, annotations map[string]string) {
	w.t.Helper()
	core, err := coreclient.NewForConfig(sharedConfig)
	must(w.t, err)
	made := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: annotations}}
	_, err = core.ConfigMaps(w.Namespace).Create(w.t.Context(), made, metav1.CreateOptions{FieldManager: "helm"})
	must(w.t, err)
}

func TestWhatAStrangersHookMadeAnewIsNotDecks(t *testing.T) {
	w := parallelWorld(t)
	w.install(inline("a", "", configMap("plain", "")) + helmSource + chartFiles(configMap("main", "")))
	for _, name := range []string{"plain", "main"} {
		w.Delete("configmap/" + name)
		w.createAsHelm(name, map[string]string{"helm.sh/hook": "pre-install"})
	}
	contains(t, w.quickRemove().Kept, "plain something other than deck made it", "main something other than deck made it")
	w.expect("configmap/plain", "configmap/main")
}

func TestWhatAKilledRunMadeStaysDecksWhenItLeavesItsRelease(t *testing.T) {
	w := parallelWorld(t)
	w.killInstallAt("/configmaps", helmSource+chartFiles(hookMap("moved", "helm.sh/hook: pre-install")))
	w.expect("configmap/moved")
	w.install(inline("a", "", configMap("moved", "")))
	w.quickRemove()
	w.expect("!configmap/moved")
}

func TestAnOwnerDiscountsAnObjectOnlyIfItGoes(t *testing.T) {
	w := parallelWorld(t)
	w.install(inline("a", "", crd("Other", "Namespaced", ""), crd("Left", "Namespaced", ""), configMap("operator", "")))
	w.Create(configMap("stranger", ""))
	w.createOwned(w.Kube, custom("Other", "t"), "configmap/stranger")
	w.createOwned(w.Kube, configMap("between", ""), "configmap/operator")
	w.createOwned(w.Kube, custom("Left", "l"), "configmap/between")
	removal := w.quickRemove()
	contains(t, removal.Kept, w.expand("it holds Other NS/t, which deck didn't make"))
	w.expect("other.NS.test/t", "!customresourcedefinition/lefts.NS.test")
}

func TestANamespaceIsKeptForWhatAStrangerElsewhereOwns(t *testing.T) {
	w := parallelWorld(t)
	w.install(inline("a", "", deployment("app", "")))
	w.awaitPod()
	w.Create(w.expand("{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: NS}}"))
	w.createOwned(w.Kube, configMap("theirs", ""), "clusterrole/NS")
	contains(t, w.quickRemove().Kept, w.expand("it holds ConfigMap NS/theirs"))
	w.expect("configmap/theirs")
}
