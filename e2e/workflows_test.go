//go:build e2e

package e2e

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/getdeck/deck/internal/testenv"
	"github.com/getdeck/deck/internal/testregistry"
)

func TestTheDemoAndAFirstDeckfileRun(t *testing.T) {
	u := newUser(t)
	first := t.TempDir()
	u.deck("init", first)
	for _, location := range []string{"../examples/demo", first} {
		result := u.get(u.owning(location), "--wait", "--instance", "e2e")
		if result.Error != "" {
			t.Fatal(result.progress)
		}
		awaitPage(t, result.URLs[0], "Hello from deck")
		u.deck("remove", "--cluster", location, "--instance", "e2e")
	}
}

func TestTwoPreviewsAtOnce(t *testing.T) {
	const example = "../examples/preview"
	u := newUser(t)
	get := func(instance, page, ttl string) outcome {
		return u.get(example, "--wait", "--instance", instance, "--var", "page="+page, "--ttl", ttl)
	}
	builds := func() int {
		return len(strings.Fields(u.run("docker", "image", "list", "--format", "{{.Tag}}", "preview-site")))
	}
	instances, results := []string{"e2e-1", "e2e-2"}, make([]outcome, 2)
	for _, instance := range instances {
		u.owning(example, "--instance", instance)
	}
	var group sync.WaitGroup
	for i, instance := range instances {
		group.Go(func() { results[i] = get(instance, "built for "+instance, "1h") })
	}
	group.Wait()
	for i, result := range results {
		if result.Error != "" {
			t.Fatal(result.progress)
		}
		awaitPage(t, fmt.Sprintf("http://localhost:%d", result.Cluster.Ports[0].Host), "built for "+instances[i])
		testenv.Equal(t, u.kube(result.Cluster.Context, "default").Has("deployment/site"), true)
	}

	lacks(t, get("e2e-1", "built for e2e-1", "1ms").progress, "loading")
	contains(t, get("e2e-2", "built again", "1h").progress, "loading")
	awaitPage(t, results[1].URLs[0], "built again")

	contains(t, u.deck("test", example, "--instance", "e2e-2"), "2 checks passed")

	contains(t, u.deck("ps"), "preview-e2e-1", "expired", "preview-e2e-2")
	before := builds()
	u.deck("gc")
	testenv.Equal(t, builds(), before-2)
	testenv.Equal(t, len(u.traces("preview-e2e-1")), 0)
	awaitPage(t, results[1].URLs[0], "built again")
}

// upstream starts a registry that holds busybox, and returns an address of it that containers can reach,
// where it counts the layers that are downloaded.
func upstream(u *user) (server *httptest.Server, layers *atomic.Int64) {
	const id = "deck-e2e-upstream"
	u.run("docker", "run", "--detach", "--name", id, "--publish", "127.0.0.1::5000", "registry:2")
	u.t.Cleanup(func() { u.run("docker", "rm", "--force", "--volumes", id) })
	address := strings.TrimSpace(u.run("docker", "port", id, "5000"))
	awaitPage(u.t, "http://"+address+"/v2/", "{}")
	// A layer of its own, since a node may have busybox already.
	u.run("docker", "build", "--tag", address+"/app:1", "--build-arg", "PAGE=from the registry", "../examples/preview")
	u.run("docker", "push", address+"/app:1")

	layers = &atomic.Int64{}
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address})
	server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet && strings.Contains(r.URL.Path, "/blobs/") {
			layers.Add(1)
		}
		proxy.ServeHTTP(w, r)
	}))
	ip, err := testregistry.BridgeAddress()
	must(u.t, err)
	server.Listener, err = net.Listen("tcp", ip+":0")
	must(u.t, err)
	server.Start()
	u.t.Cleanup(server.Close)
	return server, layers
}

func TestImagesSurviveTheCluster(t *testing.T) {
	u := newUser(t)
	server, layers := upstream(u)
	u.environment = append(u.environment, "DECK_IMAGE_CACHE_REGISTRIES=images.test="+server.URL+",down.test=http://127.0.0.1:1,mine.test")
	cache := func(host string) string {
		return strings.TrimSpace(u.run("docker", "ps", "-aq", "--filter", "label=deck.getdeck.dev/image-cache="+host))
	}
	t.Cleanup(func() {
		// Only this test's own caches: the developer's stay.
		for _, host := range []string{"images.test", "down.test"} {
			if id := cache(host); id != "" {
				u.run("docker", "rm", "--force", id)
				u.run("docker", "volume", "prune", "--force", "--filter", "label=deck.getdeck.dev/image-cache="+host)
			}
		}
	})
	pod := "{apiVersion: v1, kind: Pod, metadata: {name: %s}, spec: {containers: [{name: c, image: 'images.test/app:1', imagePullPolicy: Always}]}}"
	dir := u.files("cluster: {name: e2e-cached, imageCache: true, nativeConfig: {registries: {config: \"mirrors: {mine.test: {endpoint: ['http://mirror.test']}}\\n\"}}}\n" +
		"decks: [{name: d, sources: [{type: inline, content: " + fmt.Sprintf(pod, "first") + "}]}]")

	u.deck("get", dir, "--wait")
	if layers.Load() == 0 || cache("mine.test") != "" {
		t.Fatalf("%d layers came from the registry, and the user's own mirror has the cache %q", layers.Load(), cache("mine.test"))
	}
	contains(t, u.run("docker", "exec", "k3d-e2e-cached-server-0", "cat", "/etc/rancher/k3s/registries.yaml"), "http://mirror.test")
	u.run(binary("k3d"), "cluster", "delete", "e2e-cached")
	layers.Store(0)
	u.deck("get", dir, "--wait")
	testenv.Equal(t, layers.Load(), 0)
	contains(t, u.deck("cache"), "images.test")

	u.run("docker", "stop", "--time", "0", cache("images.test"))
	kube := u.kube("", "default")
	kube.Create(fmt.Sprintf(pod, "second"))
	testenv.Eventually(t, "a pod runs with the cache stopped", func() bool { return kube.Get("pod/second", "{.status.phase}") == "Running" })
	u.deck("get", dir)
	contains(t, u.run("docker", "inspect", "--format", "{{.State.Status}}", cache("images.test")), "running")

	u.deck("remove", "--cluster", dir)
	testenv.Equal(t, len(u.traces("e2e-cached")), 0)
	if strings.Count(u.deck("cache"), "images ") == 2 {
		u.deck("cache", "clear")
		testenv.Equal(t, len(u.traces("deck-cache")), 0)
	}
}
