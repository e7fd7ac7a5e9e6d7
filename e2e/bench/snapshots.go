package main

import (
	"fmt"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/getdeck/deck/internal/testregistry"
)

// seededDeckfile has two nodes, a Job that fills a volume, and a Deployment that is ready once it finds that done.
func seededDeckfile(registry *testregistry.Registry, seed string) string {
	const pod = `terminationGracePeriodSeconds: 0, volumes: [{name: data, persistentVolumeClaim: {claimName: data}}],
        containers: [{name: c, image: 'images.test/app:1', volumeMounts: [{name: data, mountPath: /data}],`
	return mirroredCluster(registry, 1) + fmt.Sprintf(`decks: [{name: d, sources: [
  {name: seed, type: inline, timeout: 20m, waitFor: job/seed, content: [
    {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}},
    {apiVersion: batch/v1, kind: Job, metadata: {name: seed}, spec: {template: {spec: {restartPolicy: Never, %[1]s
        command: [sh, -c, '%[2]s; echo seeded >>/data/runs']}]}}}}]},
  {name: app, type: inline, dependsOn: seed, content:
    {apiVersion: apps/v1, kind: Deployment, metadata: {name: app}, spec: {selector: {matchLabels: {app: app}}, template: {metadata: {labels: {app: app}}, spec: {%[1]s
        command: [sleep, '3600'], readinessProbe: {exec: {command: [test, -s, /data/runs]}, periodSeconds: 1}}]}}}}}],
  checks: [{name: seeded once, exec: deployment/app, command: [sh, -c, 'test "$(cat /data/runs)" = seeded']}]}]
`, pod, seed)
}

// snapshots measures a restore with no cluster beside the first get, and makes sure that it pulls and reruns nothing.
func (b *bench) snapshots() {
	b.withRegistry(func(registry *testregistry.Registry, base v1.Image) {
		b.push(registry, "app", base, 1, imageSize)
		b.write("deck.yaml", seededDeckfile(registry, "sleep 75"))
		var gets, saves, restores []time.Duration
		for range *runs {
			gets = append(gets, b.run("deck get --wait"))
			saves = append(saves, b.run("deck snapshot save seeded -y"))
			b.removeCluster()
			registry.TakeDownloads()
			restores = append(restores, b.run("deck snapshot restore seeded"))
			b.run("deck get --wait", "deck test")
			if downloads := registry.TakeDownloads(); len(downloads) > 0 {
				b.fail(fmt.Errorf("the restored cluster has pulled %v", downloads))
			}
			b.removeCluster()
		}
		b.rows("restoring two nodes with a volume, after `remove --cluster`", []time.Duration{median(restores)}, "the first `get`, with a seed Job of 75 s", median(gets))
		b.rows("saving that snapshot", []time.Duration{median(saves)}, "", 0)
	})
}

// largeSnapshot measures the memory with which 5 GB that don't compress are saved and restored.
func (b *bench) largeSnapshot() {
	b.withRegistry(func(registry *testregistry.Registry, base v1.Image) {
		b.push(registry, "app", base, 1, imageSize)
		b.write("deck.yaml", seededDeckfile(registry, "dd if=/dev/urandom of=/data/rows bs=1000000 count=5000"))
		defer b.removeCluster()
		b.run("deck get --wait")
		for _, step := range [][2]string{{"saving", "deck snapshot save large"}, {"restoring", "deck snapshot restore large -y"}} {
			took := b.run(step[1])
			b.rows(fmt.Sprintf("%s a snapshot with 5 GB of data, in at most %d MB", step[0], peakMemory(b.last)/1e6), []time.Duration{took}, "", 0)
		}
		b.run("deck test", "deck snapshot delete large")
	})
}
