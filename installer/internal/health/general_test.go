package health

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/json"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/getdeck/deck/installer/internal/object"
)

// custom returns an object of a Kind.group, called one and in its second generation, with further fields in YAML's flow style.
func custom(t testing.TB, kind, fields string) *object.Object {
	t.Helper()
	o := &object.Object{}
	encoded, err := yaml.YAMLToJSON([]byte("{" + fields + "}"))
	if err == nil {
		err = json.Unmarshal(encoded, &o.Object)
	}
	if err != nil {
		t.Fatalf("%s: %v", fields, err)
	}
	name, group, _ := strings.Cut(kind, ".")
	o.SetAPIVersion(group + "/v1")
	o.SetKind(name)
	o.SetNamespace("ns")
	o.SetGeneration(2)
	if o.GetName() == "" {
		o.SetName("one")
	}
	return o
}

// with writes conditions, each given as Type=Status or Type=Status/Reason, and any further fields after a comma.
func with(all ...string) string {
	var written []string
	for _, text := range all {
		text, more, _ := strings.Cut(text, ",")
		name, rest, _ := strings.Cut(text, "=")
		state, reason, _ := strings.Cut(rest, "/")
		written = append(written, fmt.Sprintf("{type: %q, status: %q, reason: %q, %s}", name, state, reason, more))
	}
	return "conditions: [" + strings.Join(written, ", ") + "]"
}

const ready = "ready"

// check compares a judgement with ready, or with a part of its reason.
func check(t *testing.T, what string, j Judgement, want string) {
	t.Helper()
	if j.Ready != (want == ready) || !j.Ready && !strings.Contains(j.Reason, want) || j.Failed != strings.HasPrefix(want, "failed") {
		t.Errorf("%s:\n got %+v\nwant %s", what, j, want)
	}
}

func TestTheGeneralRule(t *testing.T) {
	for _, test := range []struct{ status, spec, want string }{
		{status: "endpoint: db.local", want: ready},

		{status: "observedGeneration: 1", want: "hasn't caught up (generation 2, observedGeneration 1)"},
		{status: "observedGeneration: '1'", want: "hasn't caught up"},
		{status: "observedGeneration: 1, phase: Failed", want: `observedGeneration 1): its phase is "Failed"`},
		{status: "observedGeneration: 7bcdbf", want: ready},
		{status: "observedGeneration: 0, phase: Ready", want: ready},
		{status: with("Ready=True, observedGeneration: 1"), want: "earlier generation"},
		{status: with("Valid=True, observedGeneration: 1"), want: "earlier generation"},
		{status: with("Ready=True, observedGeneration: 2", "Installed=True, observedGeneration: 1"), want: ready},

		{status: with("Synced=False", "Ready=False/NoDisk"), want: "isn't ready: NoDisk (Ready is False)"},
		{status: with("Ready=True", "Synced=False"), want: "Synced is False"},
		{status: with("Available=Degraded"), want: "Available is Degraded"},
		{status: with("Healthy=OK"), want: ready},
		{status: with("example.com/DatabaseReady=Unknown"), want: "DatabaseReady is Unknown"},
		{status: with("Ready=True", "BackupReady=False"), want: ready},
		{status: with("BackupReady=False/BackupDisabled"), want: ready},
		{status: "phase: Running, " + with("Completed=False"), want: ready},
		{status: "phase: Created, " + with("PodsReady=False"), want: "PodsReady is False"},
		{status: with("Ready=False/Completed"), want: ready},
		{status: with("Ready=False", "Ready=True"), want: ready},
		{status: "conditions: {ready: {status: false}}", want: "ready is false"},
		{status: "conditions: [{type: Failed}, {type: Ready}]", want: ready},
		{status: "conditions: [{type: Ready}, {type: Failed}]", want: "Failed is set"},

		{status: with("Ready=True", "Degraded=True"), want: "Degraded is True"},
		{status: with("NotReady=True"), want: "NotReady is True"},
		{status: with("TLSError=False", "NoErrors=True", "Warning=True/Failed"), want: ready},
		{status: with("FailureDomainsReady=True", "ScalingActive=True", "UpgradeAvailable=False", "LastBackupFailed=True"), want: ready},
		{status: with("Complete=True/JobFailed"), want: "JobFailed"},

		{status: with("Ready=True", "Reconciling=True"), want: "Reconciling is True"},
		{status: with("Available=True", "Progressing=True/NewReplicaSetAvailable"), want: ready},
		{status: with("Available=True", "Progressing=True/ReplicaSetUpdated"), want: "Progressing is True"},
		{status: with("Available=True", "Progressing=False/ProgressDeadlineExceeded"), want: "Progressing is False"},
		{status: with("Creating=True, lastTransitionTime: '1'", "Ready=True, lastTransitionTime: '2'"), want: ready},
		{status: with("Upgrading=True, lastTransitionTime: '3'", "Ready=True, lastTransitionTime: '2'"), want: "Upgrading is True"},

		{status: "parents: [{parentRef: {name: web}, " + with("Accepted=False") + "}]", want: "for web, Accepted is False"},
		{status: "ancestors: [{controllerName: a}]", want: "no condition for a parent yet"},
		{status: "parents: [{" + with("Accepted=False, observedGeneration: 1") + "}, {" + with("Accepted=True, observedGeneration: 2") + "}]", want: ready},
		{status: "parents: [{controllerName: a, " + with("Accepted=True, observedGeneration: 1") + "}]", want: "earlier generation"},

		{status: "phase: Running", want: ready},
		{status: "phase: ProvisioningSucceeded", want: ready},
		{status: "phase: Hibernating, jobState: Missing", want: ready},
		{status: "phase: Mauve", want: ready},
		{status: "phase: Ready, lastState: Failed, backupStatus: Pending", want: ready},
		{status: "phase: Defrosting, " + with("Ready=True"), want: ready},
		{status: "phase: Defrosting", want: `its phase is "Defrosting"`},
		{status: "state: CREATE_FAILED, message: no quota", want: `its state is "CREATE_FAILED": no quota`},
		{status: "status: in progress", want: "in progress"},
		{status: "phase: Not Ready", want: "Not Ready"},
		{status: "phase: WaitingForPodsReady", want: "WaitingForPodsReady"},
		{status: "phase: Ready, health: red", want: `its health is "red"`},
		{status: "health: {status: Degraded}", want: "health.status"},
		{status: "clusterStatus: Updating", want: "clusterStatus"},

		{status: "ready: false", want: "its ready is false"},
		{status: "failureMessage: no image", want: "no image"},
		{status: "validationErrors: [too big]", want: "too big"},
		{status: "phase: Running, error: long ago", want: ready},
		{status: "databaseReady: false, id: a", want: "databaseReady"},
		{status: "broker: {state: Pending}", want: "broker.state"},

		{status: "readyReplicas: 1", spec: "replicas: 3", want: "its readyReplicas is 1 of 3"},
		{status: "readyReplicas: 1, desiredReplicas: 1", spec: "replicas: 3", want: ready},
		{status: "replicas: 3", spec: "replicas: 3", want: ready},
		{status: "replicas: 3, updatedReplicas: 3", want: "0 of its 3 replicas are ready"},
		{status: "replicas: 3, readyReplicas: 3, updatedReplicas: 1", want: "1 of its 3 replicas are updated"},
		{status: "replicas: 3, readyReplicas: 3, updatedReplicas: 1", spec: "updateStrategy: {partition: 2}", want: ready},
		{status: "ready: 1/3", want: "its ready is 1/3"},

		{status: "observedGeneration: 1, " + with("Ready=False"), spec: "suspend: true", want: ready},
	} {
		j := New(nil).Judge(custom(t, "Tank.example.com", "spec: {"+test.spec+"}, status: {"+test.status+"}"))
		check(t, test.status, j, test.want)
		if j.Ready == strings.Contains(j.Hint, "kind: Tank.example.com") {
			t.Errorf("%s: the hint is %q", test.status, j.Hint)
		}
	}
}

func TestWhatTheGeneralRuleRestsOn(t *testing.T) {
	silent := Judgement{Status: object.Status{Ready: true}, Silent: true, LacksReady: true}
	for fields, want := range map[string]Judgement{
		"":                                 silent,
		"status: {}":                       silent,
		"status: {observedGeneration: -1}": silent,
		"status: {conditions: [], url: '', loadBalancer: {}}":   silent,
		"status: {url: db.local}":                               {Status: silent.Status, LacksReady: true},
		"status: {" + with("Ready=True") + "}":                  {Status: silent.Status},
		"spec: {paused: true}":                                  {Status: silent.Status},
		"metadata: {annotations: {example.com/paused: 'true'}}": {Status: silent.Status},
		"metadata: {deletionTimestamp: '2026-01-01T00:00:00Z'}": {Status: object.Status{Reason: "is being deleted"}},
	} {
		if got := (*Rules)(nil).Judge(custom(t, "Tank.example.com", fields)); got != want {
			t.Errorf("%s: got %+v, want %+v", fields, got, want)
		}
	}
}

// anyValue draws JSON out of the names and words that rules look for, in any shape.
func anyValue(t *rapid.T, depth int) any {
	words := rapid.SampledFrom(strings.Split("|/|-|é|status|conditions|type|reason|Ready|True|False|Progressing|phase|health|state|parents|listeners|"+
		"observedGeneration|replicas|readyReplicas|updatedReplicas|ready|error|message|users|nodeSets|1|1/2|Failed", "|"))
	switch shape := rapid.IntRange(0, 7).Draw(t, "shape"); {
	case shape == 0:
		return rapid.SampledFrom([]any{nil, true, false, int64(-1), int64(1), 2.5}).Draw(t, "scalar")
	case shape <= 2 || depth == 0:
		return words.Draw(t, "word")
	case shape == 3:
		return []any{anyValue(t, depth-1), anyValue(t, depth-1)}
	}
	fields := map[string]any{}
	for _, name := range rapid.SliceOfN(words, 0, 5).Draw(t, "names") {
		fields[name] = anyValue(t, depth-1)
	}
	return fields
}

func TestAnyShapeIsReadyOrHasAReason(t *testing.T) {
	tank := custom(t, "Tank.example.com", "")
	objects := []*object.Object{tank}
	for _, r := range ownRules(t) {
		objects = append(objects, custom(t, r.Kind, ""))
	}
	rapid.Check(t, func(t *rapid.T) {
		spec, status := anyValue(t, 2), anyValue(t, 4)
		for _, o := range objects {
			o.Object["spec"], o.Object["status"] = spec, status
			New(nil).Secrets(o)
			if j := New(nil).Judge(o); j.Ready == (j.Reason != "") || strings.Contains(j.Reason, "\n") {
				t.Fatalf("%v: %+v", o.Object, j)
			}
		}
	})
}
