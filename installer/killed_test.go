package installer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"

	"github.com/getdeck/deck/installer/internal/inventory"
	"github.com/getdeck/deck/internal/testenv"
)

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

// intercept puts a function between the world's runs and the server.
func (w *world) intercept(between func(request *http.Request, next http.RoundTripper) (*http.Response, error)) {
	w.cluster.Config = rest.CopyConfig(sharedConfig)
	w.cluster.Config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(request *http.Request) (*http.Response, error) { return between(request, next) })
	})
}

// writeLog holds the method, path and body of each write that reached the server.
type writeLog struct {
	mutex  sync.Mutex
	writes []string
}

// runUntil is a kill as the server sees it: once last is true of the writes so far, no other request arrives.
func (w *world) runUntil(log *writeLog, last func(writes []string) bool, run func(context.Context) error) error {
	ctx, cancel := context.WithCancel(w.t.Context())
	defer cancel()
	w.intercept(func(request *http.Request, next http.RoundTripper) (*http.Response, error) {
		if request.Method == http.MethodGet {
			return next.RoundTrip(request)
		}
		log.mutex.Lock()
		defer log.mutex.Unlock()
		if ctx.Err() != nil {
			return nil, errors.New("killed")
		}
		var body []byte
		if request.GetBody != nil {
			reader, _ := request.GetBody()
			body, _ = io.ReadAll(reader)
		}
		log.writes = append(log.writes, fmt.Sprintf("%s %s %s", request.Method, request.URL.Path, body))
		response, err := next.RoundTrip(request)
		if last(log.writes) {
			cancel()
			return nil, errors.New("killed")
		}
		return response, err
	})
	err := run(ctx)
	w.cluster.Config = sharedConfig
	// This process lives on, so its lease would hold the next run up.
	if lease := "lease/" + inventory.Name(w.deck.Name, ""); ctx.Err() != nil && w.Has(lease) && w.isAlive("namespace/NS") {
		w.Delete(lease)
	}
	return err
}

func (w *world) removeUntil(log *writeLog, last func(writes []string) bool) error {
	return w.runUntil(log, last, func(ctx context.Context) error {
		_, err := Remove(ctx, w.cluster, w.deck, w.options)
		return err
	})
}

// killInstallAt kills an install after its first write that has some text.
func (w *world) killInstallAt(text, archive string) {
	w.t.Helper()
	p := w.plan(archive)
	isLast := func(writes []string) bool { return strings.Contains(writes[len(writes)-1], w.expand(text)) }
	err := w.runUntil(&writeLog{}, isLast, func(ctx context.Context) error {
		_, err := Install(ctx, w.cluster, p, w.options)
		return err
	})
	if err == nil {
		w.t.Fatalf("no write had %q", text)
	}
}

// isAlive reports whether an object exists and isn't on its way out.
func (w *world) isAlive(ref string) bool {
	ref = w.expand(ref)
	return w.Has(ref) && w.Get(ref, "{.metadata.deletionTimestamp}") == ""
}

func hookMap(name, annotations string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, annotations: {%s}}}", name, annotations)
}

func statefulSet(name string) string {
	return strings.NewReplacer("Deployment", "StatefulSet", "selector:", "serviceName: s, volumeClaimTemplates: ["+claim+"], selector:").Replace(deployment(name, ""))
}

// removeKilledAfter removes a deck with a kill after so many writes, if there are that many, and returns their number.
func removeKilledAfter(t *testing.T, count int) int {
	w := newWorld(t)
	w.options.DeleteClaims = true
	w.cluster.NoControllers = true // so that no run waits for a namespace
	w.install(inline("kinds", "namespace: NS-other", crd("Widget", "Namespaced", ""), custom("Widget", "w")) + helmSource + chartFiles(
		configMap("main", ""), statefulSet("db"), hookMap("before", "helm.sh/hook: pre-delete"), hookMap("after", "helm.sh/hook: post-delete"),
		hookMap("brief", "helm.sh/hook: 'pre-install,pre-delete', helm.sh/hook-delete-policy: hook-succeeded")))
	w.Await("persistentvolumeclaim/data-db-0")

	log := &writeLog{}
	if err := w.removeUntil(log, func(writes []string) bool { return len(writes) == count }); len(log.writes) != count {
		must(t, err)
	}
	first := len(log.writes)
	// A namespace on its way out takes its lease along by itself.
	if w.isAlive("namespace/NS") {
		must(t, w.removeUntil(log, func([]string) bool { return false }))
	}

	for _, ref := range []string{
		"namespace/NS", "namespace/NS-other", "customresourcedefinition/widgets.NS.test", "statefulset/db", "persistentvolumeclaim/data-db-0",
		"configmap/main", "configmap/before", "configmap/after", "configmap/brief", "secret/sh.helm.release.v1.r.v1",
	} {
		if w.isAlive(ref) {
			t.Errorf("%s is left", ref)
		}
	}
	var order []string
	for _, write := range log.writes {
		for step, text := range map[string]string{"pre": `"name":"before"`, "main": "/configmaps/main", "post": `"name":"after"`} {
			if strings.Contains(write, text) && !strings.Contains(write, "/secrets") && (len(order) == 0 || order[len(order)-1] != step) {
				order = append(order, step)
			}
		}
	}
	testenv.Equal(t, strings.Join(order, " "), "pre main post")
	return first
}

func TestTheNextRemoveFinishesAfterAKillAtAnyWrite(t *testing.T) {
	t.Parallel()
	writes := removeKilledAfter(t, 0)
	var group errgroup.Group
	group.SetLimit(4)
	for count := 1; count <= writes; count++ {
		group.Go(func() error {
			t.Run(fmt.Sprint(count), func(t *testing.T) { removeKilledAfter(t, count) })
			return nil
		})
	}
	must(t, group.Wait())
}

func TestAKilledInstallForgetsNothingThatItMade(t *testing.T) {
	t.Parallel()
	deck := inline("a", "namespace: NS-other", configMap("empty", "")) + "- {name: r, type: helm, ref: c, dependsOn: a}" +
		chartFiles(hookMap("hook", "helm.sh/hook: pre-install"), configMap("main", ""))
	for _, last := range []string{"/namespaces/NS {", "/namespaces/NS-other {", "/configmaps/empty", "sh.helm.release", `"name":"hook"`, `"name":"main"`} {
		t.Run(last, func(t *testing.T) {
			w := parallelWorld(t)
			w.cluster.NoControllers = true
			w.killInstallAt(last, deck)
			removal, err := w.remove()
			must(t, err)
			if len(removal.Kept) > 0 || w.isAlive("namespace/NS") || w.isAlive("namespace/NS-other") {
				t.Errorf("got %+v", removal)
			}
		})
	}
}
