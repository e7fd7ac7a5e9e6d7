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
	w.killInstallAt("/configmaps", helmSource+chartFiles(configMap("moved", "")))
	w.expect("configmap/moved")
	w.install(inline("a", "", configMap("moved", "")))
	w.quickRemove()
	w.expect("!configmap/moved")
}
