package readiness

import (
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/internal/manifest"
)

var apiVersions = map[string]string{
	"Pod": "v1", "ConfigMap": "v1", "Secret": "v1", "Service": "v1", "PersistentVolumeClaim": "v1", "Job": "batch/v1",
	"StatefulSet": "apps/v1", "CronJob": "batch/v1", "Deployment": "apps/v1", "DaemonSet": "apps/v1", "ReplicaSet": "apps/v1", "StorageClass": "storage.k8s.io/v1",
	"EndpointSlice": "discovery.k8s.io/v1", "CustomResourceDefinition": "apiextensions.k8s.io/v1",
	"ValidatingWebhookConfiguration": "admissionregistration.k8s.io/v1", "Widget": "x.test/v1", "SealedSecret": "bitnami.com/v1alpha1",
}

// parse reads objects with ; between them, each a kind and then its fields. All are called x, and have version 5.
// Pod<Job is a Pod that the Job owns.
func parse(t *testing.T, text string) (objects []*object.Object) {
	t.Helper()
	for one := range strings.SplitSeq(text, ";") {
		kinds, fields, _ := strings.Cut(strings.TrimSpace(one), " ")
		kind, owner, owned := strings.Cut(kinds, "<")
		if kind == "" {
			continue
		}
		metadata := "{name: x, uid: " + kind + ", creationTimestamp: '2026-01-01T12:00:00Z', generation: 2, resourceVersion: '5', labels: {app: x, kubernetes.io/service-name: x}}"
		parsed, err := manifest.Parse(kind, fmt.Appendf(nil, "{apiVersion: %s, kind: %s, metadata: %s, %s}", apiVersions[kind], kind, metadata, fields), nil)
		if err != nil {
			t.Fatal(err)
		}
		if !object.ClusterScoped(object.KeyOf(parsed[0]).GroupKind) {
			parsed[0].SetNamespace("ns")
		}
		if owned {
			parsed[0].SetOwnerReferences([]metav1.OwnerReference{{APIVersion: apiVersions[owner], Kind: owner, Name: "x", UID: types.UID(owner)}})
		}
		objects = append(objects, parsed[0])
	}
	return objects
}

// cluster is what the watches and probes of a test will find.
type cluster struct {
	objects              []*object.Object
	noPods, denied, gone bool
	answer               error
	// age is how long ago the objects were made.
	age time.Duration
}

var made = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

// ask returns a judgement once all of its questions have been answered.
func ask[T any](c cluster, judge func(*Facts) T) T {
	f := &Facts{Kinds: &kube.Kinds{}, NoPods: c.noPods, HasWorkloads: true, HostPorts: HostPorts{8080: 0}, Now: made.Add(c.age)}
	f.Planned = []object.Key{object.Named(object.ConfigMap, "ns", "settings"), object.Named(object.ConfigMap, "far", "there")}
	for kind, version := range apiVersions {
		gvk := schema.FromAPIVersionAndKind(version, kind)
		f.Kinds = f.Kinds.With(kube.Resource{GroupVersionKind: gvk, Plural: strings.ToLower(kind) + "s", Namespaced: !object.ClusterScoped(gvk.GroupKind())})
	}
	for {
		result := judge(f)
		queries, probes := f.Questions()
		probes = slices.DeleteFunc(probes, f.Answered)
		if len(queries)+len(probes) == 0 {
			return result
		}
		for _, probe := range probes {
			f.Answer(probe, c.answer)
		}
		for _, q := range queries {
			picked := c.pick(q)
			f.Observe(kube.Update{Query: q, Objects: picked, Listed: true, Denied: c.denied})
			f.Observe(kube.Update{Query: q, Objects: picked, Gone: c.gone})
		}
	}
}

func (c cluster) pick(q kube.Query) []*object.Object {
	selector, _ := labels.Parse(q.Labels)
	return slices.DeleteFunc(slices.Clone(c.objects), func(o *object.Object) bool {
		return c.denied || object.KeyOf(o).GroupKind != q.Kind || q.Name != "" && q.Name != o.GetName() || !selector.Matches(labels.Set(o.GetLabels()))
	})
}

func has(condition, status string) string {
	return fmt.Sprintf("status: {conditions: [{type: %s, status: '%s', message: why}]}", condition, status)
}

func describe(v Verdict) string {
	switch {
	case v.Unchecked:
		return "unchecked"
	case v.Ready:
		return "ready"
	case v.Failed:
		return "for good: " + v.Reason
	}
	return v.Reason
}

func TestJudge(t *testing.T) {
	const (
		pending     = "PersistentVolumeClaim spec: {storageClassName: x}, status: {phase: Pending}"
		readyColumn = `; CustomResourceDefinition spec: {group: x.test, names: {kind: Widget}, versions: [{name: v1, additionalPrinterColumns: [{jsonPath: '.status.conditions[?(@.type=="Ready")].status'}]}]}`
		daemonSet   = "DaemonSet status: {observedGeneration: %d, desiredNumberScheduled: 2, currentNumberScheduled: 2, updatedNumberScheduled: 2, numberReady: %d, numberAvailable: %[2]d}"
		replicaSet  = "ReplicaSet spec: {replicas: 2}, status: {observedGeneration: 2, replicas: 2, fullyLabeledReplicas: 2, readyReplicas: %d, availableReplicas: %[1]d}"
	)
	for _, test := range []struct {
		objects string
		cluster
		Subject
		want string
	}{
		{objects: "Pod " + has("Ready", "True"), want: "ready"},
		{objects: "Pod " + has("Ready", "True"), Subject: Subject{ResourceVersion: "6"}, want: "hasn't been seen yet"},
		{objects: "Pod " + has("Ready", "True"), Subject: Subject{Hook: true}, want: "hasn't completed"},
		{objects: "Pod status: {phase: Succeeded}", Subject: Subject{Hook: true}, want: "ready"},
		{objects: "Pod status: {phase: Failed}", want: "for good: failed"},
		{objects: "Pod", cluster: cluster{noPods: true}, want: "unchecked"},
		{objects: "Pod", cluster: cluster{denied: true}, want: "ready"},
		{objects: "Deployment", Subject: Subject{Hook: true}, want: "ready"},
		{objects: "Deployment", cluster: cluster{gone: true}, want: "was deleted by something else"},
		{objects: fmt.Sprintf(daemonSet, 2, 2), want: "ready"},
		{objects: fmt.Sprintf(daemonSet, 2, 1), want: "isn't ready (Available: 1/2)"},
		{objects: fmt.Sprintf(daemonSet, 1, 2), want: "isn't ready (DaemonSet generation is 2, but latest observed generation is 1)"},
		{objects: fmt.Sprintf(replicaSet, 2), want: "ready"},
		{objects: fmt.Sprintf(replicaSet, 1), want: "isn't ready (Available: 1/2)"},
		{objects: "Job", want: "hasn't completed"},
		{objects: "Job spec: {suspend: true}", want: "ready"},
		{objects: "Job " + has("Complete", "True"), cluster: cluster{gone: true}, want: "ready"},
		{objects: "Job " + has("Failed", "True"), cluster: cluster{gone: true}, want: "for good: failed: why"},
		{objects: pending + "; StorageClass volumeBindingMode: Immediate", want: "isn't bound"},
		{objects: pending + "; StorageClass volumeBindingMode: WaitForFirstConsumer", want: "ready"},
		{objects: "Widget", want: "ready"},
		{objects: "Widget " + has("Ready", "False"), want: "isn't ready: why (Ready is False)"},
		{objects: "Widget " + has("Ready", "False"), cluster: cluster{noPods: true}, want: "isn't ready: why (Ready is False)"},
		{objects: "Widget" + readyColumn, want: "has no Ready condition yet"},
		{objects: "Widget" + readyColumn, cluster: cluster{noPods: true}, want: "unchecked"},
		{objects: "Widget status: {observedGeneration: 1, conditions: [{type: Ready, status: 'True'}]}", want: "has changed, and its controller hasn't caught up (generation 2, observedGeneration 1)"},
	} {
		test.cluster.objects = parse(t, test.objects)
		test.Key = object.KeyOf(test.cluster.objects[0])
		if got := describe(ask(test.cluster, func(f *Facts) Verdict { return f.Judge(test.Subject) })); got != test.want {
			t.Errorf("%s\ngot %q, want %q", test.objects, got, test.want)
		}
	}
}

func TestWebhookProblem(t *testing.T) {
	ca := base64.StdEncoding.EncodeToString([]byte("-----BEGIN CERTIFICATE-----"))
	behindService := func(ca string) string {
		return "ValidatingWebhookConfiguration webhooks: [{name: w, clientConfig: {service: {namespace: ns, name: x}, caBundle: '" + ca + "'}}]"
	}
	const endpoint = "; EndpointSlice endpoints: [{conditions: {ready: true}}]"
	for _, test := range []struct {
		objects string
		answer  error
		want    string
	}{
		{"", nil, "isn't registered yet"},
		{"ValidatingWebhookConfiguration webhooks: [{name: w, clientConfig: {url: 'https://a.test'}}]", nil, ""},
		{behindService(ca), nil, "has no ready endpoint behind Service ns/x"},
		{behindService(ca) + "; EndpointSlice endpoints: [{conditions: {ready: false}}]", nil, "has no ready endpoint behind Service ns/x"},
		{behindService("Cg==") + endpoint, nil, "has no CA yet"},
		{behindService(ca) + endpoint, errors.New("connection refused"), "doesn't accept connections at Service ns/x yet"},
		{behindService(ca) + endpoint, nil, ""},
		{behindService(ca) + "; Service spec: {type: ExternalName}", nil, ""},
	} {
		configuration := Subject{Key: object.Named(object.ValidatingWebhooks, "", "x")}
		got := ask(cluster{objects: parse(t, test.objects), answer: test.answer}, func(f *Facts) WebhookProblem { return f.WebhookProblem(configuration, "w") })
		if got.Reason != test.want {
			t.Errorf("%s\ngot %q, want %q", test.objects, got.Reason, test.want)
		}
	}
}

func TestCheckWait(t *testing.T) {
	job := Subject{Key: object.Named(object.Job, "ns", "x")}
	for _, test := range []struct {
		entry, objects string
		cluster
		targets []Target
		want    string
	}{
		{entry: "configmap/x", objects: "ConfigMap"},
		{entry: "configmap/setings", want: `doesn't exist in namespace ns. Did you mean "settings"?`},
		{entry: "configmap/there", want: "doesn't exist in namespace ns. The deck has one in far: add namespace: far"},
		{entry: "wigdet/x", want: `is of a type that the cluster doesn't serve. Did you mean "widget"?`},
		{entry: "configmap/x", cluster: cluster{denied: true}, want: "can't be read, and can't be checked: you may not read configmaps"},
		{entry: "{resource: pods, selector: app=y}", objects: "Pod", want: "matches nothing in namespace ns"},
		{entry: "{resource: pods, selector: app=x}", objects: "Pod", want: "has Pod ns/x, which isn't ready"},
		{entry: "pod/x", cluster: cluster{noPods: true}, want: "skipped"},
		{entry: "{resource: widget/x, condition: Synced}", objects: "Widget", want: "has no Synced condition yet"},
		{entry: "{resource: widget/x, condition: Synced}", objects: "Widget " + has("Synced", "False"), want: "was last seen as Synced=False: why"},
		{entry: "{resource: widget/x, condition: Synced=False}", objects: "Widget " + has("Synced", "False")},
		{entry: "{resource: configmap/x, jsonPath: '{.data.a}'}", objects: "ConfigMap", want: "has no value there yet"},
		{entry: "{resource: configmap/x, jsonPath: '{.data.a}', value: b}", objects: "ConfigMap data: {a: c}", want: `was last seen as "c", not "b"`},
		{entry: "{resource: secret/x, jsonPath: '{.data.a}', value: b}", objects: "Secret data: {a: c}", want: "has another value there"},
		{entry: "job/x", objects: "Job " + has("Failed", "True"), want: "failed: why, and can't hold: Job ns/x failed: why"},
		{entry: "job/x", objects: "Job " + has("Complete", "True"), targets: []Target{{Subject: job, Due: true}}, want: "isn't applied yet"},
		{entry: "job/x", objects: "Job " + has("Complete", "True"), targets: []Target{{Subject: Subject{Key: job.Key, ResourceVersion: "6"}}}, want: "hasn't been seen yet"},
		{entry: "job/x", targets: []Target{{Subject: job, Verdict: Ready}}},
		{entry: "{tcp: 'localhost:5432'}"},
		{entry: "{http: 'http://localhost/'}", cluster: cluster{answer: errors.New("last answered 502")}, want: "last answered 502"},
		{entry: "{http: 'http://shop.localhost:8080/'}", want: "skipped"},
	} {
		file, err := deckfile.Parse("deck.yaml", []byte("decks: [{name: d, sources: [{type: wait, waitFor: "+test.entry+"}]}]"), deckfile.Options{})
		if err != nil {
			t.Fatal(err)
		}
		wait := Wait{WaitFor: file.Decks[0].Sources[0].WaitFor[0], Targets: test.targets}
		wait.Namespace = "ns"
		test.cluster.objects = parse(t, test.objects)
		short := ask(test.cluster, func(f *Facts) Shortfall { return f.CheckWait(wait) })
		got := strings.TrimSuffix(short.Reason+", and "+short.Hopeless, ", and ")
		if short.Skipped {
			got = "skipped"
		}
		if got != test.want {
			t.Errorf("%s with %s\ngot %q, want %q", test.entry, test.objects, got, test.want)
		}
	}
}
