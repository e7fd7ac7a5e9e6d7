package installer

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/txtar"
	"k8s.io/client-go/discovery"

	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/installer/internal/patch"
	"github.com/getdeck/deck/internal/manifest"
	"github.com/getdeck/deck/internal/testenv"
)

var (
	firstSeed = flag.Uint64("first-seed", 1, "the first of the seeds that are compared with kubectl apply, and of those for diff")
	diffSeeds = flag.Uint64("diff-seeds", 4, "how many whole decks a diff is compared with an install on")
)

const seeds, editsPerSeed = 200, 5

// history is one object under a seeded sequence of edits.
type history struct {
	random         *rand.Rand
	name, resource string
	template       string
	choices        []int
	// steps tells what has happened to it, for a failure's message.
	steps []string
}

var innermostChoice = regexp.MustCompile(`<[^<>]*>`)

func (h *history) manifest() string {
	text, at := h.template, 0
	for strings.Contains(text, "<") {
		text = innermostChoice.ReplaceAllStringFunc(text, func(choice string) string {
			options := strings.Split(strings.Trim(choice, "<>"), "|")
			at++
			return options[h.choices[at-1]%len(options)]
		})
	}
	return strings.Join(strings.Fields(strings.ReplaceAll(text, "NAME", h.name)), " ")
}

// edit makes about one in so many choices anew, until kubectl takes the result.
func (h *history) edit(t *testing.T, oneIn int, kubectl func(string) error) {
	before := h.choices
	var err error
	for range 20 {
		h.choices = slices.Clone(before)
		for i := range h.choices {
			if h.random.IntN(oneIn) == 0 {
				h.choices[i] = h.random.Int()
			}
		}
		err = kubectl(h.manifest())
		if err == nil {
			h.steps = append(h.steps, h.manifest())
			return
		}
	}
	t.Fatalf("kubectl takes no edit of %s: %v", h.name, err)
}

// newHistories returns one for each seed, and the CRD of the custom kind among them.
func newHistories(w *world) (histories []*history, crd string) {
	archive, err := txtar.ParseFile("testdata/edits.txtar")
	must(w.t, err)
	meta, pod, kinds := archive.Files[0], archive.Files[1], archive.Files[2:len(archive.Files)-1]
	parts := strings.NewReplacer(meta.Name, string(meta.Data), pod.Name, string(pod.Data))
	version, err := discovery.NewDiscoveryClientForConfigOrDie(w.cluster.Config).ServerVersion()
	must(w.t, err)
	for seed := *firstSeed; seed < *firstSeed+seeds; seed++ {
		kind := kinds[seed%uint64(len(kinds))]
		resource, _, _ := strings.Cut(w.expand(kind.Name), ",")
		h := &history{random: rand.New(rand.NewPCG(seed, 0)), name: fmt.Sprint("seed-", seed), resource: resource, template: parts.Replace(string(kind.Data))}
		if version.Minor == "22" && resource == "configmaps" {
			// That server stores a null as empty text if kubectl's patch adds the whole mapping, and only then.
			h.template = strings.ReplaceAll(h.template, "|a: null,", "")
		}
		h.choices = make([]int, strings.Count(h.template, "<"))
		histories = append(histories, h)
	}
	return histories, w.expand(string(archive.Files[len(archive.Files)-1].Data))
}

var allocated = regexp.MustCompile(`("(?:nodePort|healthCheckNodePort|clusterIPs?)":)(\d+|\[?"[\d.]+"\]?)`)

// content returns a live object without what differs between any two.
func content(k *testenv.Kube, ref string) string {
	var fields map[string]any
	_ = json.Unmarshal([]byte(k.Get(ref, "{@}")), &fields) // one that is absent is null
	o := &object.Object{Object: fields}
	annotations := o.GetAnnotations()
	delete(annotations, "kubectl.kubernetes.io/last-applied-configuration")
	delete(annotations, "deployment.kubernetes.io/revision")
	delete(annotations, "deprecated.daemonset.template.generation")
	metadata := fmt.Sprint(o.GetLabels(), annotations)
	delete(fields, "metadata")
	delete(fields, "status")
	text, _ := json.Marshal(fields)
	return metadata + " " + allocated.ReplaceAllString(string(text), `$1"allocated"`)
}

func TestEditsEndInTheSameObjectsAsWithKubectlApply(t *testing.T) {
	w := newWorld(t) // it keeps the server too busy for other tests to run beside it
	theirs := w.In(w.Namespace + "-kubectl")
	histories, crd := newHistories(w)
	w.Create("{apiVersion: v1, kind: Namespace, metadata: {name: " + theirs.Namespace + "}}")
	w.Create("{apiVersion: v1, kind: Namespace, metadata: {name: " + w.Namespace + "}}")
	w.Create(crd)
	w.Create(w.expand(custom("Gadget", "proof-that-it-is-served")))
	kubectl, kubectlHere := w.kubectl(theirs.Namespace), w.kubectl(w.Namespace)

	for round := range editsPerSeed + 1 {
		var manifests []string
		for _, h := range histories {
			ref := h.resource + "/" + h.name
			switch {
			case round == 0 && h.random.IntN(3) == 0:
				h.edit(t, 1, kubectl)
				must(t, kubectlHere(h.manifest()))
				h.steps = append(h.steps, "(kubectl apply has made that one on both sides)")
				h.edit(t, 4, kubectl)
			case round == 0:
				h.edit(t, 1, kubectl)
				if h.random.IntN(2) == 0 {
					w.Create(withoutNulls(t, w.expand(h.manifest())))
					h.steps = append(h.steps, "(someone has created that one before deck)")
				}
			case h.random.IntN(4) == 0:
				const byHand = `{"metadata": {"labels": {"team": "changed", "added": "yes"}}}`
				w.Patch(ref, byHand)
				theirs.Patch(ref, byHand)
				h.steps = append(h.steps, "(patched with "+byHand+")")
				fallthrough
			default:
				h.edit(t, 4, kubectl)
			}
			manifests = append(manifests, h.manifest())
		}
		archive := "- {type: file, ref: all.yaml}\n-- all.yaml --\n---\n" + strings.Join(manifests, "\n---\n") + "\n"
		// These edits are also the hardest for a diff to foresee.
		before, predicted := map[string]string{}, map[string]bool{}
		for _, h := range histories {
			before[h.name] = content(w.Kube, h.resource+"/"+h.name)
		}
		for _, change := range w.diff(archive).Changes {
			predicted[change.Name] = true
			testenv.Equal(t, change.Problem, "")
		}
		w.install(archive)
		w.expectChanges(w.diff(archive))
		for _, h := range histories {
			ref := h.resource + "/" + h.name
			if after := content(w.Kube, ref); predicted[h.name] != (after != before[h.name]) {
				t.Errorf("the diff names %s: %v, after\n%s\n\nbefore: %s\nafter:  %s", h.name, predicted[h.name], strings.Join(h.steps, "\n"), before[h.name], after)
			}
			if got, want := content(w.Kube, ref), content(theirs, ref); got != want {
				t.Errorf("%s after\n%s\n\ndeck:    %s\nkubectl: %s", h.name, strings.Join(h.steps, "\n"), got, want)
			}
		}
		if t.Failed() {
			return
		}
	}
}

func withoutNulls(t *testing.T, text string) string {
	objects, err := manifest.Parse("manifest", []byte(text), nil)
	must(t, err)
	encoded, err := patch.WithoutNulls(objects[0]).MarshalJSON()
	must(t, err)
	return string(encoded)
}
