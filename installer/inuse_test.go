package installer

import (
	"strings"
	"testing"

	"github.com/getdeck/deck/internal/testenv"
)

const podWithClaim = "{apiVersion: v1, kind: Pod, metadata: {name: p}, " +
	"spec: {containers: [{name: c, image: i}], volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]}}"

func TestAClaimStaysForAStatefulSetThatAnotherDeckHasSince(t *testing.T) {
	w := parallelWorld(t)
	w.cluster.NoControllers = true
	set := inline("a", "", statefulSet("db"))
	w.install(set)
	w.Await("persistentvolumeclaim/data-db-0")
	_, err := w.remove()
	must(t, err)
	testenv.Equal(t, len(w.install(set).Kept), 0)

	w.deck.Name = "two"
	w.install(set)
	w.deck.Name = "d"
	contains(t, w.quickRemove().Kept, w.expand("data-db-0 StatefulSet NS/db uses it"))
	testenv.Equal(t, w.isAlive("persistentvolumeclaim/data-db-0"), true)

	for _, name := range []string{"two", "d"} {
		w.deck.Name = name
		w.quickRemove()
	}
	w.expect("!persistentvolumeclaim/data-db-0")
}

func TestAClaimStaysWhileAStrangersPodUsesIt(t *testing.T) {
	w := parallelWorld(t)
	w.install(inline("a", "", claim))
	w.Await("serviceaccount/default")
	w.Create(podWithClaim)
	contains(t, w.quickRemove().Kept, w.expand("data Pod NS/p uses it"))
	testenv.Equal(t, w.isAlive("persistentvolumeclaim/data"), true)

	w.Delete("pod/p")
	w.quickRemove()
	w.expect("!persistentvolumeclaim/data")
}

func TestAClaimThatADeleteHooksPodUsesGoesAfterIt(t *testing.T) {
	w := parallelWorld(t)
	w.install(helmSource + chartFiles(claim, hookMap("backup", "helm.sh/hook: pre-delete")))
	w.Await("serviceaccount/default")
	// The first removal is cut off once the hook is there, so that it can be given a pod.
	_ = w.removeUntil(&writeLog{}, func([]string) bool { return w.Has("configmap/backup") })
	w.createOwned(w.Kube, podWithClaim, "configmap/backup")
	w.options.NoHooks = true

	testenv.Equal(t, len(w.quickRemove().Kept), 0)
	w.expect("!persistentvolumeclaim/data", "!configmap/backup")
}

func TestAVolumeStaysWithItsClaim(t *testing.T) {
	t.Parallel()
	volume := "{apiVersion: v1, kind: PersistentVolume, metadata: {name: NS}, " +
		"spec: {storageClassName: NS, accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, hostPath: {path: /data}}}"
	bound := strings.Replace(claim, "spec: {", "spec: {storageClassName: NS, volumeName: NS, ", 1)
	for policy, stays := range map[string]bool{"keep": true, "none": false} {
		t.Run(policy, func(t *testing.T) {
			w := parallelWorld(t)
			marked := strings.Replace(bound, "name: data", "name: data, annotations: {helm.sh/resource-policy: "+policy+"}", 1)
			w.install(inline("a", "", volume) + helmSource + chartFiles(marked))
			testenv.Eventually(t, "the claim is bound", func() bool { return w.Get("persistentvolumeclaim/data", "{.status.phase}") == "Bound" })
			w.quickRemove()
			testenv.Equal(t, w.isAlive("persistentvolume/NS"), stays)
		})
	}
}
