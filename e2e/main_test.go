//go:build e2e

package e2e

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/getdeck/deck/internal/testenv"
)

var must, contains, lacks = testenv.Must, testenv.Contains, testenv.Lacks

// providerUnderTest makes the clusters of the tests that any provider with pods must pass.
var providerUnderTest = cmp.Or(os.Getenv("DECK_TEST_PROVIDER"), "k3d")

// binary returns the path of a program that make e2e has built.
func binary(name string) string {
	path, _ := filepath.Abs(filepath.Join("..", "bin", name))
	return path
}

func TestMain(m *testing.M) {
	os.Exit(testenv.Isolate(func() int {
		if exec.Command("docker", "image", "inspect", "busybox:1.37").Run() != nil {
			if out, err := exec.Command("docker", "pull", "busybox:1.37").CombinedOutput(); err != nil {
				fmt.Fprintf(os.Stderr, "these tests need Docker and busybox:1.37: %s", out)
				return 1
			}
		}
		defer func() {
			if sharedDir != "" {
				_ = exec.Command(binary("deck"), "remove", "--cluster", "-y", sharedDir).Run()
			}
		}()
		return m.Run()
	}))
}

// user is someone with a home and a kubeconfig of their own.
type user struct {
	t           *testing.T
	kubeconfig  string
	environment []string
}

func newUser(t *testing.T) *user {
	home := t.TempDir()
	u := &user{t: t, kubeconfig: filepath.Join(home, "kubeconfig")}
	u.environment = []string{"KUBECONFIG=" + u.kubeconfig, "DECK_HOME=" + home, "K3D_CONFIG_DIR=" + home}
	return u
}

func (u *user) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, program, args...)
	command.Env = append(os.Environ(), u.environment...)
	return command
}

// try runs a program, and returns its stdout, and an error that holds its stderr.
func (u *user) try(program string, args ...string) (string, string, error) {
	var out, progress bytes.Buffer
	command := u.command(context.Background(), program, args...)
	command.Stdout, command.Stderr = &out, &progress
	err := command.Run()
	return out.String(), progress.String(), err
}

// run runs a program that must succeed, and returns all that it printed.
func (u *user) run(program string, args ...string) string {
	u.t.Helper()
	out, progress, err := u.try(program, args...)
	if err != nil {
		u.t.Fatalf("%s %v: %v\n%s%s", filepath.Base(program), args, err, progress, out)
	}
	return progress + out
}

func (u *user) deck(args ...string) string {
	u.t.Helper()
	return u.run(binary("deck"), args...)
}

// outcome is the part of deck's JSON that the tests read.
type outcome struct {
	Error   string
	URLs    []string
	Cluster struct {
		Context string
		Ports   []struct{ Host, Container int }
	}
	Replay   struct{ Reproduced bool }
	progress string
}

func (u *user) get(args ...string) (result outcome) {
	u.t.Helper()
	out, progress, err := u.try(binary("deck"), append([]string{"get", "-o", "json"}, args...)...)
	if problem := json.Unmarshal([]byte(out), &result); problem != nil || (err == nil) != (result.Error == "") {
		u.t.Errorf("%v\n%s%s", errors.Join(err, problem), progress, out)
	}
	result.progress = progress
	return result
}

// owning removes a Deckfile's cluster when the test ends.
func (u *user) owning(location string, args ...string) string {
	u.t.Cleanup(func() { u.deck(append([]string{"remove", "--cluster", "-y", location}, args...)...) })
	return location
}

func (u *user) files(archive string) string {
	return u.owning(testenv.Write(u.t, u.t.TempDir(), archive))
}

func (u *user) kube(context, namespace string) *testenv.Kube {
	u.t.Helper()
	rules := &clientcmd.ClientConfigLoadingRules{ExplicitPath: u.kubeconfig}
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: context}).ClientConfig()
	must(u.t, err)
	return testenv.NewKube(u.t, config, namespace)
}

// traces returns the containers, networks, volumes and contexts whose names have the cluster's in them.
func (u *user) traces(cluster string) (found []string) {
	kubeconfig, _ := os.ReadFile(u.kubeconfig)
	all := u.run("docker", "ps", "-a", "--format", "{{.Names}}") + u.run("docker", "network", "ls", "--format", "{{.Name}}") + u.run("docker", "volume", "ls", "-q") + string(kubeconfig)
	for line := range strings.Lines(all) {
		if strings.Contains(line, cluster) {
			found = append(found, line)
		}
	}
	return found
}

// awaitPage waits until an address serves some text.
func awaitPage(t *testing.T, address, text string) {
	t.Helper()
	testenv.Eventually(t, address+" says "+text, func() bool { return strings.Contains(page(address), text) })
}

func page(address string) string {
	response, err := http.Get(address)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return string(body)
}

var (
	sharedDir  string
	sharedOnce sync.Once
)

func sharedCluster() string {
	return "{provider: " + providerUnderTest + ", name: e2e-shared, images: 'deck-e2e-operator:1'}"
}

// sharedUser returns a user whose current context is a cluster that has the fixture operator's image.
func sharedUser(t *testing.T) *user {
	u := &user{t: t, kubeconfig: os.Getenv("KUBECONFIG")}
	sharedOnce.Do(func() {
		image, err := os.ReadFile(binary("operator"))
		must(t, err)
		dir := testenv.Write(t, t.TempDir(), "-- Dockerfile --\nFROM busybox:1.37\nCOPY operator /\nENTRYPOINT [\"/operator\"]\n")
		must(t, os.WriteFile(filepath.Join(dir, "operator"), image, 0o755))
		u.run("docker", "build", "--tag", "deck-e2e-operator:1", dir)
		sharedDir = testenv.Write(t, filepath.Dir(u.kubeconfig), "{cluster: "+sharedCluster()+", decks: [{name: none}]}")
		u.deck("get", sharedDir)
	})
	return u
}
