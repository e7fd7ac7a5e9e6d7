package schedule

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/installer/internal/plan"
	"github.com/getdeck/deck/internal/manifest"
)

func named(apiVersion, kind, name, more string) string {
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %s}, %s}", apiVersion, kind, name, more)
}

// pool holds objects by their names.
var pool = map[string]string{
	"a":       named("v1", "ConfigMap", "a", ""),
	"b":       named("v1", "ConfigMap", "b", ""),
	"c":       named("v1", "ConfigMap", "c", ""),
	"other":   named("v1", "Namespace", "other", ""),
	"far":     named("v1", "ConfigMap", "far, namespace: other", ""),
	"crd":     named("apiextensions.k8s.io/v1", "CustomResourceDefinition", "crd", "spec: {group: x.test, names: {kind: Widget}, versions: [{name: v1, served: true}]}"),
	"widget":  named("x.test/v1", "Widget", "widget", ""),
	"gadget":  named("x.test/v1", "Widget", "gadget", ""),
	"account": named("v1", "ServiceAccount", "account", ""),
	"app":     named("v1", "Pod", "app", "spec: {serviceAccountName: account, volumes: [{configMap: {name: a}}]}"),
	"job":     named("batch/v1", "Job", "job", "spec: {template: {spec: {containers: [{image: i}]}}}"),
	"setup":   named("batch/v1", "Job", "setup", "spec: {template: {spec: {}}}"),
	"hook": named("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "hook",
		"webhooks: [{name: hook.test, clientConfig: {url: 'https://hook.test'}, rules: [{operations: [CREATE], apiGroups: [x.test], resources: ['*']}]}]"),
}

// refusals holds what a server may answer, by a short name.
var refusals = map[string]error{
	"overloaded": apierrors.NewTooManyRequests("slow down", 1),
	"unknown":    apierrors.NewNotFound(schema.GroupResource{}, ""),
	"missing":    errors.New(`serviceaccount "default" not found`),
	"webhook":    errors.New(`failed calling webhook "hook.test": no`),
	"denied":     errors.New(`admission webhook "hook.test" denied the request`),
	"invalid":    apierrors.NewBadRequest("no"),
}

var phases = map[string]plan.Phase{"crds": plan.ChartCRD, "pre": plan.PreHook, "main": plan.Main, "post": plan.PostHook}

// deckOf reads a deck in the notation that the comment on scripts explains.
func deckOf(text string) (input plan.Input) {
	for i, words := range strings.Split(text, "|") {
		s := plan.Source{Source: deckfile.Source{Name: fmt.Sprint("s", i), Namespace: "ns"}}
		for word := range strings.FieldsSeq(words) {
			switch rest := word[1:]; word[0] {
			case '<':
				s.DependsOn = append(append([]string{}, s.DependsOn...), strings.Fields(rest)...)
			case '?':
				resource, name, _ := strings.Cut(rest, "/")
				s.WaitFor = append(s.WaitFor, deckfile.WaitFor{Resource: resource, Name: name, Namespace: "ns"})
			case '+':
				s.Sleep, _ = time.ParseDuration(rest)
			case '*':
				input.Builds = append(input.Builds, rest)
			case '@':
				s.Timeout, _ = time.ParseDuration(rest)
			default:
				s.Entries = append(s.Entries, entryOf(word))
				s.IsChart = strings.Contains(word, ":")
			}
		}
		input.Sources = append(input.Sources, s)
	}
	return input
}

func entryOf(word string) plan.Entry {
	phase, name, inChart := strings.Cut(word, ":")
	if !inChart {
		name = word
	}
	objects, err := manifest.Parse(name, []byte(pool[name]), nil)
	if err != nil {
		panic(err)
	}
	return plan.Entry{Object: objects[0], Phase: phases[phase]}
}

// world stands for all that is outside the scheduler: it holds the objects, and makes the events that their
// changes call for. Nothing in it happens until a test says so.
type world struct {
	kinds   *kube.Kinds
	objects map[object.Key]*object.Object
	version int
	watches []*watch
}

// watch is a query with the updates that haven't been delivered yet.
type watch struct {
	query   kube.Query
	pending []kube.Update
	// lost says that it reports nothing until it has listed again.
	lost bool
}

func newWorld() *world {
	w := &world{kinds: &kube.Kinds{}, objects: map[object.Key]*object.Object{}}
	for name := range pool {
		if kind := entryOf(name).Object.GroupVersionKind(); object.BuiltIn(kind.Group) {
			w.serve(kind)
		}
	}
	return w
}

func (w *world) serve(kind schema.GroupVersionKind) {
	w.kinds = w.kinds.With(kube.Resource{GroupVersionKind: kind, Plural: strings.ToLower(kind.Kind) + "s", Namespaced: !object.ClusterScoped(kind.GroupKind())})
}

func picks(q kube.Query, key object.Key) bool {
	return q.Kind == key.GroupKind && (q.Namespace == "" || q.Namespace == key.Namespace) && (q.Name == "" || q.Name == key.Name)
}

// store puts a new version of an object in, with the status given, and returns that version.
func (w *world) store(o *object.Object, status map[string]any) string {
	w.version++
	o = o.DeepCopy()
	o.SetResourceVersion(fmt.Sprint(w.version))
	o.Object["status"] = status
	w.objects[object.KeyOf(o)] = o
	w.tell(kube.Update{Objects: []*object.Object{o}})
	return o.GetResourceVersion()
}

func (w *world) delete(key object.Key) {
	w.tell(kube.Update{Objects: []*object.Object{w.objects[key]}, Gone: true})
	delete(w.objects, key)
}

func (w *world) tell(update kube.Update) {
	for _, watch := range w.watches {
		if !watch.lost && picks(watch.query, object.KeyOf(update.Objects[0])) {
			update.Query = watch.query
			watch.pending = append(watch.pending, update)
		}
	}
}

func conditions(names ...string) map[string]any {
	var list []any
	for _, name := range names {
		list = append(list, map[string]any{"type": name, "status": "True"})
	}
	return map[string]any{"conditions": list}
}

// makeReady does the part of an object's controller.
func (w *world) makeReady(key object.Key) {
	w.store(w.objects[key], conditions("Ready", "Complete", "Established"))
	if key.GroupKind == object.CRD {
		w.serve(object.Defines(w.objects[key]).Kind.WithVersion("v1"))
	}
}

func (w *world) isReady(key object.Key) bool {
	o := w.objects[key]
	return o != nil && (!object.HasStatus(key.GroupKind) || object.StatusOf(o).Ready)
}

// watch begins lost, since it has yet to list.
func (w *world) watch(q kube.Query) *watch {
	w.watches = append(w.watches, &watch{query: q, lost: true})
	return w.watches[len(w.watches)-1]
}

func (w *world) list(watch *watch) {
	update := kube.Update{Query: watch.query, Listed: true}
	for key, o := range w.objects {
		if picks(watch.query, key) {
			update.Objects = append(update.Objects, o)
		}
	}
	slices.SortFunc(update.Objects, func(a, b *object.Object) int { return strings.Compare(a.GetName(), b.GetName()) })
	watch.lost = false
	watch.pending = append(watch.pending, update)
}

func (watch *watch) deliver() Event {
	update := watch.pending[0]
	watch.pending = watch.pending[1:]
	return Observed{update}
}

// helmSteps returns the events of a Helm that renders what the preview had.
func helmSteps(source *Source) (steps []Event) {
	entries := source.Entries[len(source.ChartCRDs()):]
	count := func(phase plan.Phase) int {
		return len(slices.DeleteFunc(slices.Clone(entries), func(e plan.Entry) bool { return e.Phase != phase }))
	}
	pre, main := count(plan.PreHook), count(plan.Main)
	for i := range pre {
		steps = append(steps, HelmOffered{source.Index, plan.PreHook, i, i + 1})
	}
	steps = append(steps, HelmOffered{source.Index, plan.Main, pre, pre + main})
	for i := pre + main; i < len(entries); i++ {
		steps = append(steps, HelmOffered{source.Index, plan.PostHook, i, i + 1})
	}
	return append(steps, HelmReturned{Source: source.Index})
}
