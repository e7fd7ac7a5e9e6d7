package deck_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"log/slog"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	k3dlog "github.com/k3d-io/k3d/v5/pkg/logger"
	"github.com/sirupsen/logrus"
	"github.com/spf13/pflag"
	"k8s.io/klog/v2"

	"github.com/getdeck/deck"
	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/installer"
	"github.com/getdeck/deck/internal/testenv"
)

var must, contains = testenv.Must, testenv.Contains

// atStart is what the program had once its imports were initialised.
var atStart = globals()

func globals() string {
	var flags []string
	flag.VisitAll(func(f *flag.Flag) { flags = append(flags, f.Name) })
	pflag.VisitAll(func(f *pflag.Flag) { flags = append(flags, f.Name) })
	untouched := func(l *logrus.Logger) bool {
		return l.Out == io.Writer(os.Stderr) && l.Level == logrus.InfoLevel && len(l.Hooks) == 0
	}
	return fmt.Sprintf("flags %v, log %v %q %d, slog %T, klog %v, logrus %v, k3d %v", flags, log.Writer() == io.Writer(os.Stderr), log.Prefix(), log.Flags(),
		slog.Default().Handler(), klog.Background().Enabled(), untouched(logrus.StandardLogger()), untouched(k3dlog.Log()))
}

func TestMain(m *testing.M) { os.Exit(testenv.Isolate(m.Run)) }

func TestImportingDeckChangesNoLoggerAndAddsNoFlag(t *testing.T) {
	testenv.Equal(t, atStart, `flags [], log true "" 3, slog *slog.defaultHandler, klog true, logrus true, k3d true`)
}

func TestAWholeLifePrintsNothing(t *testing.T) {
	t.Parallel()
	const inner = "DECK_TEST_INNER"
	if os.Getenv(inner) != "" {
		options := deck.Options{Location: "testdata/deck.yaml", Instance: "quiet"}
		env, err := deck.Get(t.Context(), options)
		must(t, err)
		_, err = deck.Status(t.Context(), options)
		must(t, errors.Join(err, env.Delete(t.Context())))
		return
	}
	command := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	command.Env = append(os.Environ(), inner+"=1")
	out, err := command.CombinedOutput()
	must(t, err)
	printed, _, _ := strings.Cut(string(out), "PASS\n")
	testenv.Equal(t, printed, "")
}

func write(t *testing.T, text string) string { return testenv.Write(t, t.TempDir(), text) }

func oneSource(name, more string) string {
	return fmt.Sprintf("{name: %s, namespace: %[1]s, sources: [{name: s, type: inline, content: {apiVersion: v1, kind: ConfigMap, metadata: {name: c}}, %s}]}", name, more)
}

func TestDeleteTakesTheClusterOnlyIfGetMadeIt(t *testing.T) {
	t.Parallel()
	dir := write(t, "{cluster: {provider: bare, name: shared}, decks: ["+oneSource("first", "")+", "+oneSource("second", "")+"]}")
	var events []string
	options := deck.Options{Location: dir, Name: "first", Progress: func(s installer.SourceStatus) { events = append(events, string(s.State)) }}
	first, err := deck.Get(t.Context(), options)
	must(t, err)
	testenv.Equal(t, events[0]+" "+events[len(events)-1], "pending ready")
	second, err := deck.Get(t.Context(), deck.Options{Location: dir, Name: "second"})
	must(t, err)

	// A Get that was refused, one that never began to install, and a Status may not delete anything.
	refused, err := deck.Get(t.Context(), deck.Options{Location: dir, Name: "first", Recreate: true})
	testenv.Equal(t, errors.Is(err, deck.ErrUsage), true)
	must(t, refused.Delete(t.Context()))
	cancelled, cancel := context.WithCancel(t.Context())
	cutShort, err := deck.Get(cancelled, deck.Options{Location: dir, Name: "first", Progress: func(installer.SourceStatus) { cancel() }})
	testenv.Equal(t, errors.Is(err, context.Canceled), true)
	must(t, cutShort.Delete(t.Context()))
	contains(t, first.Delete(cancelled), "nothing was deleted")
	looked, err := deck.Status(t.Context(), options)
	must(t, err)
	contains(t, looked.Delete(t.Context()), "Use Remove")

	must(t, second.Delete(t.Context()))
	kube := testenv.NewKube(t, first.Config, "first")
	testenv.Equal(t, kube.Has("configmap/c"), true)
	testenv.Equal(t, kube.In("second").Has("configmap/c"), false)

	must(t, errors.Join(first.Delete(t.Context()), first.Delete(t.Context())))
	_, err = deck.Status(t.Context(), options)
	contains(t, err, "the bare cluster shared doesn't exist")
}

func TestAFailedGetSaysWhyAndCanBeCleanedUp(t *testing.T) {
	t.Parallel()
	options := deck.Options{Location: write(t, "{cluster: {provider: bare}, decks: ["+oneSource("stuck", "waitFor: cm/never")+"]}"), Timeout: 2 * time.Second}
	env, err := deck.Get(t.Context(), options)
	contains(t, err, "waitFor cm/never doesn't exist")
	testenv.Equal(t, errors.Is(err, deck.ErrUsage), false)
	testenv.Equal(t, env.Sources[0].State, installer.Failed)
	must(t, env.Delete(t.Context()))
	change, err := deck.RemoveCluster(t.Context(), options)
	must(t, err)
	testenv.Equal(t, change.Changed, false)
}

func TestMistakesAndUnansweredQuestionsTouchNothing(t *testing.T) {
	server := testenv.Serve(t, "{cluster: {provider: bare}, decks: [{name: d, sources: [{type: file, ref: /etc/passwd}]}]}")
	t.Setenv("KUBECONFIG", write(t, "-- config --\n{apiVersion: v1, kind: Config, current-context: production, "+
		"contexts: [{name: production, context: {cluster: c}}], clusters: [{name: c, cluster: {server: '"+server.URL+"'}}]}\n")+"/config")
	noCluster := write(t, "decks: [{name: d}]")
	for want, options := range map[string]deck.Options{
		"holds no Deckfile":                 {Location: t.TempDir()},
		"can't name an instance":            {Location: noCluster, Instance: "PR 1"},
		"can't be negative":                 {Location: noCluster, Timeout: -1},
		"Drop one":                          {Location: noCluster, Provider: "bare", Context: "production"},
		"--context production to agree":     {Location: noCluster},
		"and asks to read /etc/passwd. If ": {Location: server.URL + "/deck.yaml"},
	} {
		env, err := deck.Get(t.Context(), options)
		contains(t, err, want)
		testenv.Equal(t, errors.Is(err, deck.ErrUsage), true)
		must(t, env.Delete(t.Context()))
	}
	testenv.Equal(t, server.Requests.Load(), 1)

	_, err := deck.Plan(t.Context(), deck.Options{Location: write(t, "decks: [{title: d}]")})
	mistakes, _ := errors.AsType[deckfile.Errors](err)
	contains(t, mistakes, "deck.yaml:1:10")
}
