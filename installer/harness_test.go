package installer

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/internal/testenv"
	"github.com/getdeck/deck/sources"
)

var (
	sharedConfig *rest.Config
	serial       atomic.Int64

	must, contains, lacks = testenv.Must, testenv.Contains, testenv.Lacks
)

// shortTimeout is for a run that is meant to time out. On a busy machine, its requests still have to get through first.
const shortTimeout = 5 * time.Second

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "6")
	os.Exit(testenv.Isolate(func() int {
		p, cluster, err := testenv.Bare("installer")
		if err != nil {
			fmt.Fprintln(os.Stderr, err)
			return 1
		}
		defer p.Delete(context.Background()) //nolint:errcheck // the tests are over
		sharedConfig = cluster.Config
		return m.Run()
	}))
}

// world is a namespace of a real API server that has controllers but no kubelet. A test plays the kubelet's part.
// In its files, NS stands for that namespace, and also makes cluster-wide names unique.
type world struct {
	*testenv.Kube
	t       *testing.T
	cluster Cluster
	deck    Deck
	options Options

	mutex sync.Mutex
	said  []string
}

func newWorld(t *testing.T) *world {
	namespace := fmt.Sprint("t", serial.Add(1))
	w := &world{Kube: testenv.NewKube(t, sharedConfig, namespace), t: t, cluster: Cluster{Config: sharedConfig}}
	w.deck = Deck{Name: "d", Namespace: namespace, Origin: "here"}
	w.options = Options{Timeout: time.Minute, Info: w.note, Warn: w.note, Progress: func(s SourceStatus) { w.note(fmt.Sprintf("%s: %s, %s", s.Name, s.State, s.Detail)) }}
	return w
}

func parallelWorld(t *testing.T) *world {
	t.Parallel()
	return newWorld(t)
}

func (w *world) note(line string) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.said = append(w.said, line)
}

func (w *world) log() string {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return strings.Join(w.said, "\n")
}

// awaitLog waits until the run has said something.
func (w *world) awaitLog(text string) {
	w.t.Helper()
	defer func() {
		if w.t.Failed() {
			w.t.Log(w.log())
		}
	}()
	testenv.Eventually(w.t, "the run says "+text, func() bool {
		return strings.Contains(w.log(), w.expand(text)) || strings.Contains(w.log(), "the run ended")
	})
	contains(w.t, w.log(), w.expand(text))
}

func (w *world) expand(text string) string { return strings.ReplaceAll(text, "NS", w.Namespace) }

// plan takes a txtar archive that begins with the list of sources.
func (w *world) plan(archive string) *Plan {
	w.t.Helper()
	return w.planAt(testenv.Write(w.t, w.t.TempDir(), "decks:\n- name: d\n  sources:\n  "+w.expand(indentSources(archive))))
}

func (w *world) planAt(dir string) *Plan {
	w.t.Helper()
	project, err := sources.Open(context.Background(), dir, sources.Options{})
	must(w.t, err)
	defer project.Close()
	file, err := deckfile.Parse("deck.yaml", project.Text, deckfile.Options{})
	must(w.t, err)
	deck := w.deck
	deck.Sources, err = project.Load(context.Background(), file.Decks[0].Sources)
	must(w.t, err)
	p, err := NewPlan(deck)
	must(w.t, err)
	return p
}

func indentSources(archive string) string {
	list, files, found := strings.Cut(archive, "\n-- ")
	list = strings.ReplaceAll(strings.TrimSpace(list), "\n", "\n  ") + "\n"
	if found {
		return list + "-- " + files
	}
	return list
}

// start runs an install in the background, and returns the function that waits for it.
func (w *world) start(archive string) func() (*Result, error) {
	w.t.Helper()
	p, options := w.plan(archive), w.options
	finish := sync.OnceValues(func() (*Result, error) { return Install(w.t.Context(), w.cluster, p, options) })
	go func() {
		if _, err := finish(); err != nil {
			w.note("the run ended: " + err.Error())
		}
	}()
	return finish
}

func (w *world) succeeded(finish func() (*Result, error)) *Result {
	w.t.Helper()
	result, err := finish()
	if err != nil {
		w.t.Fatalf("%v\n\n%s", err, w.log())
	}
	return result
}

func (w *world) install(archive string) *Result {
	w.t.Helper()
	return w.succeeded(w.start(archive))
}

// fails expects an install to fail with these words. One that takes the world's whole timeout says "after 1m".
func (w *world) fails(archive string, parts ...string) {
	w.t.Helper()
	_, err := w.start(archive)()
	for _, part := range parts {
		contains(w.t, err, w.expand(part))
	}
	lacks(w.t, err, "after 1m")
}

func (w *world) remove() (Removal, error) { return Remove(w.t.Context(), w.cluster, w.deck, w.options) }

// expect checks that objects exist, or with a leading ! that they don't.
func (w *world) expect(refs ...string) {
	w.t.Helper()
	for _, ref := range refs {
		if name, absent := strings.CutPrefix(w.expand(ref), "!"); w.Has(name) == absent {
			w.t.Errorf("not so: %s\n%s", ref, w.log())
		}
	}
}

func inline(name, more string, objects ...string) string {
	return fmt.Sprintf("- {name: %s, type: inline, content: [%s], %s}\n", name, strings.Join(objects, ", "), more)
}

func configMap(name, data string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, data: {%s}}", name, data)
}

func crd(kind, scope, more string) string {
	return fmt.Sprintf("{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[1]ss.NS.test}, spec: {group: NS.test, scope: %[3]s, "+
		"names: {kind: %[2]s, plural: %[1]ss}, versions: [{name: v1, served: true, storage: true, "+
		"schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}, %[4]s}]}}", strings.ToLower(kind), kind, scope, more)
}

func custom(kind, name string) string {
	return fmt.Sprintf("{apiVersion: NS.test/v1, kind: %s, metadata: {name: %s}}", kind, name)
}

func deployment(name, pod string) string {
	return fmt.Sprintf("{apiVersion: apps/v1, kind: Deployment, metadata: {name: %s}, spec: {selector: {matchLabels: {app: %[1]s}}, "+
		"template: {metadata: {labels: {app: %[1]s}}, spec: {containers: [{name: c, image: i}], %s}}}}", name, pod)
}

func job(metadata, image, more string) string {
	return fmt.Sprintf("{apiVersion: batch/v1, kind: Job, metadata: {%s}, spec: {backoffLimit: 0, "+
		"template: {spec: {restartPolicy: Never, containers: [{name: c, image: %s}]}}, %s}}", metadata, image, more)
}

const claim = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}"

// chartFiles returns the files of a chart in the folder c.
func chartFiles(objects ...string) string {
	return "\n-- c/Chart.yaml --\n{apiVersion: v2, name: c, version: 1.0.0}\n-- c/templates/all.yaml --\n" + strings.Join(objects, "\n---\n") + "\n"
}

// admission is a real webhook server that labels what it admits.
type admission struct {
	down atomic.Bool
	// deny, if set, returns why an object is denied, or "".
	deny          func() string
	configuration string
}

func (w *world) webhook(group, resource string) *admission {
	a := &admission{}
	server := httptest.NewTLSServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if json.NewDecoder(r.Body).Decode(&review) != nil || a.down.Load() {
			http.Error(out, "starting", http.StatusServiceUnavailable)
			return
		}
		review.Response = &admissionv1.AdmissionResponse{
			UID: review.Request.UID, Allowed: true, PatchType: new(admissionv1.PatchTypeJSONPatch),
			Patch: []byte(`[{"op": "add", "path": "/metadata/labels", "value": {"admitted": "yes"}}]`),
		}
		if a.deny != nil {
			if reason := a.deny(); reason != "" {
				review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Result: &metav1.Status{Message: reason}}
			}
		}
		_ = json.NewEncoder(out).Encode(review)
	}))
	w.t.Cleanup(server.Close)
	ca := base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	// The CA is written with escapes, since base64 may spell NS.
	ca = strings.ReplaceAll(ca, "NS", `N\x53`)
	a.configuration = fmt.Sprintf("{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: NS}, webhooks: [{name: hook.NS.test, "+
		`sideEffects: None, admissionReviewVersions: [v1], clientConfig: {url: '%s', caBundle: "%s"}, namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: NS}}, `+
		"rules: [{operations: [CREATE], apiGroups: ['%s'], apiVersions: ['*'], resources: [%s]}]}]}", server.URL, ca, group, resource)
	return a
}
