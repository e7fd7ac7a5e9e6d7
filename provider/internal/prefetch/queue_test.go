package prefetch

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/getdeck/deck/internal/imageuse"
)

func parse[T any](t *testing.T, text string) (value T) {
	if err := yaml.Unmarshal([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func expect(t *testing.T, got any, want string) {
	t.Helper()
	if fmt.Sprint(got) != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

func TestTheQueueHasEachImageOnceAtItsFirstNeed(t *testing.T) {
	var got []string
	for _, it := range queueOf([]imageuse.Use{
		{Ref: "r.test/a:1", Later: true}, {Ref: "r.test/b", HasPullSecret: true}, {Ref: "r.test/c:1", NeverPulled: true},
		{Ref: "r.test/d:1", HasPullSecret: true}, {Ref: "r.test/a:1"}, {Ref: "r.test/b:latest"},
	}) {
		got = append(got, fmt.Sprint(it.name, " ", it.needsPod()))
	}
	expect(t, got, "[r.test/b:latest false r.test/d:1 true r.test/a:1 false]")
}

func TestPlacement(t *testing.T) {
	nodes := parse[[]*corev1.Node](t, `
- {metadata: {name: server, labels: {kubernetes.io/os: linux}}, spec: {taints: [{key: control, effect: NoSchedule}]}}
- {metadata: {name: one, labels: {kubernetes.io/os: linux, disk: fast}}}
- {metadata: {name: two, labels: {kubernetes.io/os: linux}}, spec: {taints: [{key: node.kubernetes.io/not-ready, effect: NoSchedule}]}}`)
	for _, test := range []struct {
		pod         string
		onEveryNode bool
		want        string
	}{
		{"{}", false, "[] [one two]"},
		{"{}", true, "[one two] []"},
		{"{tolerations: [{operator: Exists}]}", false, "[] [server one two]"},
		{"{nodeSelector: {disk: fast}}", false, "[one] []"},
		{"{nodeName: server}", false, "[server] []"},
		{"{nodeSelector: {kubernetes.io/os: windows}}", true, "[] []"},
		{"{affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: disk, operator: DoesNotExist}]}]}}}}", false, "[two] []"},
	} {
		it := item{uses: []imageuse.Use{{Pod: parse[*corev1.PodSpec](t, test.pod), OnEveryNode: test.onEveryNode}}}
		expect(t, fmt.Sprint(it.placement(nodes)), test.want)
	}
}

func event(pod, node, reason, message string) *corev1.Event {
	return &corev1.Event{
		InvolvedObject: corev1.ObjectReference{UID: types.UID(pod), FieldPath: "spec.containers{c}"},
		Source:         corev1.EventSource{Host: node}, Reason: reason, Message: message,
	}
}

func TestEventsShowWhatTheKubeletsPull(t *testing.T) {
	const name = "docker.io/library/app:1"
	k, start := newTracker(), time.Unix(0, 0)
	for _, pod := range []string{"first", "second"} {
		expect(t, k.take(event(pod, "one", "Pulling", `Pulling image "app:1"`), start), "")
	}
	expect(t, k.nodesPulling(name), "[one one]")
	expect(t, k.take(event("first", "one", "Pulled", `Successfully pulled image "app:1" in 3s`), start.Add(3*time.Second)), "pulled app:1 into one in 3.0s")
	expect(t, k.take(event("second", "one", "Pulled", `Successfully pulled image "app:1" in 3s`), start.Add(3*time.Second)), "")
	expect(t, k.take(event("third", "two", "Pulled", `Container image "app:1" already present on machine`), start), "")
	expect(t, k.ran[name], "[one two]")

	k.ahead = &pull{ref: "big:1", node: "one", began: start}
	k.take(event("late", "one", "Pulling", `Pulling image "big:1"`), start.Add(5*time.Second))
	expect(t, k.take(event("late", "one", "Pulled", `Successfully pulled image "big:1" in 2s`), start.Add(7*time.Second)), "pulled big:1 into one in 7.0s")

	k.take(event("broken", "one", "Pulling", `Pulling image "gone:1"`), start)
	k.take(event("broken", "one", "Failed", "Error: ErrImagePull"), start)
	expect(t, len(k.active), "0")
	expect(t, k.tried["docker.io/library/gone:1"], "true")
}

func TestAnImageIsTakenBackOnlyOnceItsPodsHaveTheirNodes(t *testing.T) {
	it := &item{name: "app", uses: []imageuse.Use{{Source: "web"}, {Source: "worker"}}}
	s := state{pulls: newTracker(), ready: map[string]bool{"web": true}, guesses: map[*item][]string{it: {"one", "two"}}}
	s.pulls.ran["app"] = []string{"two"}
	expect(t, s.unused(), "map[]")
	s.ready["worker"] = true
	expect(t, s.unused(), "map[one:[app]]")
	delete(s.pulls.ran, "app")
	expect(t, s.unused(), "map[]")
}
