package decktest_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/getdeck/deck"
	"github.com/getdeck/deck/decktest"
	"github.com/getdeck/deck/installer"
	"github.com/getdeck/deck/internal/testenv"
	"github.com/getdeck/deck/provider"
)

// failing is set for a test binary that another test has started, in order to see it fail.
const failing = "DECK_TEST_FAILING"

func TestMain(m *testing.M) {
	if os.Getenv(failing) != "" {
		os.Exit(m.Run())
	}
	os.Exit(testenv.Isolate(m.Run))
}

func deckWith(t *testing.T, more string) string {
	return testenv.Write(t, t.TempDir(), "{vars: {who: nobody}, cluster: {provider: bare}, decks: [{name: d, namespace: shop, sources: ["+
		"{name: s, type: inline, content: {apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {who: '${{ vars.who }}'}}, "+more+"}]}]}")
}

// inParallel runs a test for each of two names, which all have their environments at once.
func inParallel(t *testing.T, options deck.Options) (places []string) {
	var mutex sync.Mutex
	var allUp, done sync.WaitGroup
	for _, who := range []string{"first", "second"} {
		allUp.Add(1)
		done.Go(func() {
			t.Run(who, func(t *testing.T) {
				arrive := sync.OnceFunc(allUp.Done)
				defer arrive()
				options := options
				options.Vars = map[string]string{"who": who}
				env := decktest.Get(t, options)
				arrive()
				allUp.Wait()
				testenv.Equal(t, testenv.NewKube(t, env.Config, env.Namespace).Get("configmap/c", "{.data.who}"), who)
				mutex.Lock()
				defer mutex.Unlock()
				places = append(places, env.Namespace)
			})
		})
	}
	done.Wait()
	return places
}

func leftOver(t *testing.T) (names []string) {
	for _, e := range provider.List(t.Context(), func(string) {}) {
		if e.Provider == "bare" || e.Deck != "" {
			names = append(names, e.Name)
		}
	}
	return names
}

func TestEachTestHasAClusterOfItsOwnThatLeavesNoTrace(t *testing.T) {
	t.Setenv("KUBECONFIG", filepath.Join(t.TempDir(), "config"))
	testenv.Equal(t, len(inParallel(t, deck.Options{Location: deckWith(t, "")})), 2)
	testenv.Equal(t, len(leftOver(t)), 0)
	_, err := os.Stat(os.Getenv("KUBECONFIG"))
	testenv.Equal(t, os.IsNotExist(err), true)
}

func TestInASharedClusterEachHasANamespace(t *testing.T) {
	p, cluster, err := testenv.Bare("shared")
	testenv.Must(t, err)
	defer func() { testenv.Must(t, p.Delete(t.Context())) }()
	namespaces := inParallel(t, deck.Options{Location: deckWith(t, ""), Context: cluster.Context, Instance: "mine"})
	testenv.Equal(t, len(namespaces), 2)
	for _, namespace := range namespaces {
		testenv.Equal(t, strings.HasPrefix(namespace, "shop-mine-"), true)
		testenv.Equal(t, testenv.NewKube(t, cluster.Config, "").Has("namespace/"+namespace), false)
	}
	testenv.Equal(t, strings.Join(leftOver(t), " "), "shared")
}

func TestWhatInstancesShareLastsAsLongAsAnyOfThem(t *testing.T) {
	p, cluster, err := testenv.Bare("shared")
	testenv.Must(t, err)
	defer func() { testenv.Must(t, p.Delete(t.Context())) }()
	options := deck.Options{Context: cluster.Context, Location: testenv.Write(t, t.TempDir(),
		"decks: [{name: d, sources: [{type: inline, content: {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: common}}}]}]")}
	kube := testenv.NewKube(t, cluster.Config, "")

	// Each test begins just as the one before it cleans up.
	var tests sync.WaitGroup
	for range 4 {
		ending := make(chan struct{})
		tests.Go(func() {
			t.Run("next", func(t *testing.T) {
				defer close(ending)
				env := decktest.Get(t, options)
				again := options
				again.Instance = env.Instance
				now, err := deck.Status(t.Context(), again)
				testenv.Must(t, err)
				testenv.Equal(t, now.Sources[0].State, installer.Ready)
			})
		})
		<-ending
	}
	tests.Wait()
	testenv.Equal(t, kube.Has("clusterrole/common"), false)
}

func TestAFailureLogsTheDiagnosisAndStillCleansUp(t *testing.T) {
	if os.Getenv(failing) != "" {
		t.Run("never up", func(t *testing.T) {
			t.Parallel()
			decktest.Get(t, deck.Options{Location: deckWith(t, "waitFor: cm/never"), Timeout: 2 * time.Second})
			t.Log("the test went on")
		})
		t.Run("broken later", func(t *testing.T) {
			t.Parallel()
			env := decktest.Get(t, deck.Options{Location: deckWith(t, "")})
			testenv.NewKube(t, env.Config, env.Namespace).Delete("configmap/c")
			t.Fail()
		})
		return
	}
	command := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	command.Env = append(os.Environ(), failing+"=1")
	out, err := command.CombinedOutput()
	testenv.Contains(t, err, "exit status 1")
	testenv.Contains(t, string(out), "waitFor cm/never doesn't exist in namespace shop", "when the test ended", "ConfigMap shop/c isn't in the cluster")
	testenv.Lacks(t, string(out), "the test went on", "The cluster is still running")
	testenv.Equal(t, len(leftOver(t)), 0)
}
