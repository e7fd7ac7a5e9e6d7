//go:build unix

package main

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/getdeck/deck/internal/testenv"
)

// getUntil runs deck get, sends it a signal a while after it has printed some text, and returns its exit status.
func getUntil(t *testing.T, environment []string, text string, delay time.Duration, signal os.Signal, args ...string) (int, string) {
	t.Helper()
	command := exec.Command("deck", append([]string{"get", "-y", "-T", "60"}, args...)...)
	command.Env = append(os.Environ(), environment...)
	stderr, err := command.StderrPipe()
	must(t, err)
	must(t, command.Start())
	var said strings.Builder
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		said.WriteString(lines.Text() + "\n")
		if signal != nil && strings.Contains(lines.Text(), text) {
			pending := signal
			signal = nil
			time.AfterFunc(delay, func() { _ = command.Process.Signal(pending) })
		}
	}
	_ = command.Wait()
	return command.ProcessState.ExitCode(), said.String()
}

// busyDeck has a file source and a chart with hooks, all of whose content depends on the round.
func busyDeck(t *testing.T, dir, namespace string, round int) {
	var objects strings.Builder
	for i := range 60 {
		fmt.Fprintf(&objects, "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: r%d-%d}}\n", round, i)
	}
	hook := "---\n{apiVersion: v1, kind: Secret, metadata: {name: %s, annotations: {helm.sh/hook: '%[1]s-install,%[1]s-upgrade'}}, stringData: {round: '%d'}}\n"
	testenv.Write(t, dir, fmt.Sprintf("decks: [{name: d, namespace: %s, sources: [{type: file, ref: m.yaml}, {type: helm, ref: c}]}]\n", namespace)+
		"-- m.yaml --\n"+objects.String()+"-- c/Chart.yaml --\n{apiVersion: v2, name: c, version: 1.0.0}\n-- c/templates/a.yaml --\n"+
		fmt.Sprintf(hook, "pre", round)+fmt.Sprintf(hook, "post", round)+fmt.Sprintf("---\n{apiVersion: v1, kind: ServiceAccount, metadata: {name: r%d}}\n", round))
}

func TestTheNextGetFinishesAfterAKill(t *testing.T) {
	t.Parallel()
	cluster, err := shared()
	must(t, err)
	random, dir := rand.New(rand.NewPCG(1, 2)), t.TempDir()
	for round := range 24 {
		// Each namespace sees a first install, and then an upgrade that prunes.
		kube := testenv.NewKube(t, cluster.Config, fmt.Sprint("killed-", round/3))
		busyDeck(t, dir, kube.Namespace, 1000+round)
		getUntil(t, nil, []string{"using context", "m: applying", "helm: applying", "helm: ready"}[round%4], time.Duration(random.IntN(120))*time.Millisecond, syscall.SIGKILL, dir)

		// What the killed run made must be accounted for, even if the deck has moved on.
		busyDeck(t, dir, kube.Namespace, round)
		status, said := getUntil(t, nil, "", 0, nil, dir)
		testenv.Equal(t, status, 0)
		lacks(t, said, "which is working on this deck")
		names := kube.Get("configmaps", "{.items[*].metadata.name}")
		if strings.Count(names, fmt.Sprintf("r%d-", round)) != 60 || strings.Count(names, "-") > 62 {
			t.Errorf("round %d left %s\n%s", round, names, said)
		}
		testenv.Equal(t, strings.TrimPrefix(kube.Get("serviceaccounts", "{.items[*].metadata.name}"), "default "), fmt.Sprint("r", round))
		statuses := kube.Get("secrets", `{.items[?(@.metadata.labels.owner=="helm")].metadata.labels.status}`)
		if strings.Count(statuses, "deployed") != 1 || strings.Contains(statuses, "pending") {
			t.Errorf("round %d left the revisions %s", round, statuses)
		}
	}
}

func TestAKillWhileABareClusterIsMade(t *testing.T) {
	t.Parallel()
	home := t.TempDir()
	defer removeBareClusters(home)
	dir := testenv.Write(t, t.TempDir(), "{cluster: {provider: bare}, decks: [{name: d}]}")
	environment := []string{"DECK_HOME=" + filepath.Join(home, ".deck"), "KUBECONFIG=" + filepath.Join(home, "config")}
	for _, delay := range []time.Duration{0, 20 * time.Millisecond, 700 * time.Millisecond} {
		getUntil(t, environment, "creating bare cluster", delay, syscall.SIGKILL, dir)
	}
	status, said := getUntil(t, environment, "", 0, nil, dir)
	testenv.Equal(t, status, 0)
	contains(t, said, "removing what an interrupted run left")
	for _, file := range []string{"config", ".deck/bare/d/admin.key", ".deck/bare/d/etcd.key", ".deck/bare/d/accounts.key"} {
		info, err := os.Stat(filepath.Join(home, file))
		must(t, err)
		testenv.Equal(t, info.Mode().Perm(), 0o600)
	}
}

func TestAnInterruptInAHookLeavesAStateToCarryOnFrom(t *testing.T) {
	t.Parallel()
	cluster, err := shared()
	must(t, err)
	for signal, want := range map[syscall.Signal]int{syscall.SIGINT: exitInterrupted, syscall.SIGKILL: -1} {
		kube := testenv.NewKube(t, cluster.Config, fmt.Sprintf("hook-%d", signal))
		dir := testenv.Write(t, t.TempDir(), "decks: [{name: d, namespace: "+kube.Namespace+", sources: [{type: helm, ref: c}]}]\n-- c/Chart.yaml --\n{apiVersion: v2, name: c, version: 1.0.0}\n"+
			"-- c/templates/a.yaml --\n{apiVersion: batch/v1, kind: Job, metadata: {name: h, annotations: {helm.sh/hook: pre-install}}, spec: {template: {spec: {restartPolicy: Never, containers: [{name: c, image: i}]}}}}\n")
		// From another home, deck doesn't know that this cluster runs no pods, and waits for the hook.
		environment := []string{"DECK_HOME=" + t.TempDir()}
		status, _ := getUntil(t, environment, "hasn't completed", 0, signal, dir)
		testenv.Equal(t, status, want)

		first, done := kube.Get("job/h", "{.metadata.uid}"), make(chan int)
		go func() { status, _ := getUntil(t, environment, "", 0, nil, dir); done <- status }()
		testenv.Eventually(t, "the hook runs again", func() bool { return kube.Get("job/h", "{.metadata.uid}") != first })
		kube.EndPodOf("h", "Succeeded")
		testenv.Equal(t, <-done, 0)
	}
}
