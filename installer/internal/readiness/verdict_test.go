package readiness

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/getdeck/deck/installer/internal/object"
)

// judgeCase is a row of objects, of which the first is judged.
type judgeCase struct {
	objects string
	age     time.Duration
	Subject
	want string
}

func runJudgeCases(t *testing.T, tell func(Verdict) string, cases []judgeCase) {
	t.Helper()
	for _, test := range cases {
		c := cluster{objects: parse(t, test.objects), age: test.age}
		test.Key = object.KeyOf(c.objects[0])
		if got := tell(ask(c, func(f *Facts) Verdict { return f.Judge(test.Subject) })); got != test.want {
			t.Errorf("%s, after %s\ngot %q, want %q", test.objects, test.age, got, test.want)
		}
	}
}

func withDoubt(v Verdict) string {
	doubt, _, _ := strings.Cut(v.Doubt, ",")
	return strings.TrimSuffix(describe(v)+", but "+doubt, ", but ")
}

func TestAnOperatorGetsTimeButNotForEver(t *testing.T) {
	const (
		crd         = "; CustomResourceDefinition spec: {group: x.test, names: {kind: Widget}, versions: [%s]}"
		readyColumn = `additionalPrinterColumns: [{jsonPath: '.status.conditions[?(@.type=="Ready")].status'}]`
	)
	withStatus, withColumn := fmt.Sprintf(crd, "{name: v1, subresources: {status: {}}}"), fmt.Sprintf(crd, "{name: v1, "+readyColumn+"}")
	operator := object.Named(object.Deployment, "ns", "operator")
	edited := Subject{ChangedAt: made.Add(time.Hour), ResourceVersion: "5"}
	runJudgeCases(t, withDoubt, []judgeCase{
		{objects: "Widget" + fmt.Sprintf(crd, "{name: v1}"), want: "ready"},
		{objects: "SealedSecret; Secret", age: time.Hour, want: "has no status yet"},
		{objects: "SealedSecret; Secret<SealedSecret", age: time.Hour, want: "ready"},
		{objects: "Widget" + withStatus, age: time.Second, want: "has no status yet"},
		{objects: "Widget" + withStatus, age: 2 * time.Second, want: "ready"},
		{objects: "Widget" + withColumn, age: 19 * time.Second, want: "has no Ready condition yet"},
		{objects: "Widget" + withColumn, age: 20 * time.Second, want: "ready, but got no Ready condition in 20s"},
		{objects: "Widget" + fmt.Sprintf(crd, "{name: v1}, {name: v1beta1, "+readyColumn+"}"), want: "ready"},
		{
			objects: "Widget", age: time.Hour, Subject: Subject{HasOperator: true, StartingOperator: operator},
			want: "has no status yet, and may need Deployment ns/operator, which isn't ready",
		},
		{objects: "Widget", age: time.Hour, Subject: Subject{HasOperator: true, OperatorReadyAt: made.Add(time.Hour)}, want: "has no status yet"},
		{objects: "Widget status: {phase: Running}", age: time.Hour, Subject: edited, want: "has changed, and its controller hasn't caught up"},
		{objects: "Widget status: {phase: Running}", age: time.Hour + 2*time.Second, Subject: edited, want: "ready"},
		{objects: "Widget status: {phase: Running, observedGeneration: 2}", age: time.Hour, Subject: edited, want: "ready"},
	})
}

func TestOwnedWorkloads(t *testing.T) {
	const running = "Widget status: {phase: Running}"
	template := func(policy string) string { return "spec: {template: {spec: {restartPolicy: " + policy + "}}}" }
	runJudgeCases(t, describe, []judgeCase{
		{objects: running + "; Pod<Widget", want: "owns Pod ns/x, which isn't ready"},
		{objects: running + "; Pod<Widget " + has("Ready", "True"), want: "ready"},
		{objects: running + "; Pod", want: "ready"},
		{objects: running + "; Secret<Widget; ConfigMap<Secret; Pod<ConfigMap", want: "owns Pod ns/x, which isn't ready"},
		{objects: "Widget<ConfigMap; ConfigMap<Widget; Pod<ConfigMap", want: "owns Pod ns/x, which isn't ready"},
		{objects: running + "; Job<Widget " + template("Never") + "; Pod<Job", want: "ready"},
		{objects: running + "; Pod<Widget spec: {restartPolicy: Never}", want: "ready"},
		{objects: "Widget; CronJob<Widget; Job<CronJob " + template("Never"), want: "ready"},
		{objects: "Widget; Job<Widget " + template("Never") + "; Pod<Widget spec: {restartPolicy: Never}, status: {phase: Succeeded}", want: "ready"},
		{objects: running + "; Deployment<Widget spec: {paused: true}, status: {observedGeneration: 2, availableReplicas: 1}", want: "ready"},
		{objects: "Widget; Job<Widget " + template("Never"), want: "owns Job ns/x, which hasn't completed"},
		{
			objects: running + "; StatefulSet<Widget spec: {updateStrategy: {type: OnDelete}, template: {}}, status: {observedGeneration: 2}",
			want:    "owns StatefulSet ns/x, which isn't ready (Ready: 0/1)",
		},
	})
}

func TestOnlyAYoungContainerHasToStayUp(t *testing.T) {
	pod := func(readyAfter int) string {
		return fmt.Sprintf("Pod status: {conditions: [{type: Ready, status: 'True', lastTransitionTime: '2026-01-01T12:00:0%dZ'}], "+
			"containerStatuses: [{name: c, ready: true, state: {running: {startedAt: '2026-01-01T12:00:00Z'}}}]}", readyAfter)
	}
	tell := func(v Verdict) string { return v.SteadyAt.Format("05.0") }
	runJudgeCases(t, tell, []judgeCase{
		{objects: pod(1), age: time.Second, want: "02.5"},
		{objects: pod(1) + ", spec: {restartPolicy: Never}", age: time.Second, want: "02.5"},
		{objects: pod(1), age: 10 * time.Second, want: "00.0"},
		{objects: pod(1), age: 10 * time.Second, Subject: Subject{ChangedAt: made}, want: "11.5"},
		{objects: pod(5), age: 5 * time.Second, Subject: Subject{ChangedAt: made}, want: "00.0"},
		// The watch on pods is behind in the first, so its pod may be young.
		{objects: "DaemonSet spec: {template: {}}, status: {numberReady: 1}; Pod<DaemonSet", age: 7 * time.Second, want: "07.0"},
		{objects: "DaemonSet spec: {template: {}}, status: {numberReady: 1}; Pod<DaemonSet " + has("Ready", "True"), age: 7 * time.Second, want: "00.0"},
	})
}

func TestALoadBalancerWaitsOnlyForAnAddressThatMayCome(t *testing.T) {
	const service = "Service spec: {type: LoadBalancer}"
	runJudgeCases(t, withDoubt, []judgeCase{
		{objects: service + ", status: {loadBalancer: {ingress: [{ip: 192.0.2.1}]}}", want: "ready"},
		{objects: service, age: 9 * time.Second, want: "has no address yet"},
		{objects: service, age: 10 * time.Second, want: "ready, but has no address"},
		{objects: service, age: 2 * time.Second, Subject: Subject{Timeout: 4 * time.Second}, want: "ready, but has no address"},
	})

	for message, want := range map[string]string{
		"1 node(s) didn''t have free ports for the requested pod ports": "ready, but gets no address",
		"1 node(s) had untolerated taint":                               "has no address yet",
	} {
		c := cluster{age: time.Hour, objects: parse(t, service+"; Pod status: {conditions: [{type: PodScheduled, status: 'False', message: '"+message+"'}]}")}
		c.objects[0].SetFinalizers([]string{cleanupFinalizer})
		c.objects[1].SetLabels(map[string]string{"svccontroller.k3s.cattle.io/svcname": "x", "svccontroller.k3s.cattle.io/svcnamespace": "ns"})
		if got := withDoubt(ask(c, func(f *Facts) Verdict { return f.Judge(Subject{Key: object.KeyOf(c.objects[0])}) })); got != want {
			t.Errorf("%s\ngot %q, want %q", message, got, want)
		}
	}
}

func TestStuckPod(t *testing.T) {
	// Each pod is its revision, and + if it is ready. The StatefulSet's is "new".
	for _, test := range []struct{ strategy, pods, want string }{
		{"", "old", "x-0"},
		{"", "old+ old", "x-1"},
		{"", "old+ old+", ""},
		{"", "new", ""},
		{"", "old new", ""},
		{"", "old new+", "x-0"},
		{"type: OnDelete", "old", ""},
		{"rollingUpdate: {partition: 1}", "old new+", ""},
	} {
		set := parse(t, "StatefulSet spec: {updateStrategy: {"+test.strategy+"}}, status: {observedGeneration: 2, updateRevision: new}")[0]
		var pods []*object.Object
		for i, word := range strings.Fields(test.pods) {
			revision, ready := strings.CutSuffix(word, "+")
			pod := parse(t, "Pod "+has("Ready", map[bool]string{true: "True", false: "False"}[ready]))[0]
			pod.SetName(fmt.Sprint("x-", i))
			pod.SetLabels(map[string]string{"controller-revision-hash": revision})
			pods = append(pods, pod)
		}
		var got string
		if stuck := stuckPod(set, pods); stuck != nil {
			got = stuck.GetName()
		}
		if got != test.want {
			t.Errorf("%s with %q: got %q, want %q", test.pods, test.strategy, got, test.want)
		}
	}
}
