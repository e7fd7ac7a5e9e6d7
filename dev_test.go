package deck_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/getdeck/deck"
	"github.com/getdeck/deck/installer"
	"github.com/getdeck/deck/internal/testenv"
)

func TestDevConvergesOnEachSourceAndWaitsForAWriter(t *testing.T) {
	t.Parallel()
	configMap := func(name, value string) string {
		return fmt.Sprintf("---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, data: {key: %s}}\n", name, value)
	}
	dir := write(t, `{cluster: {provider: bare, name: dev}, decks: [{name: d, sources: [{type: directory, ref: k8s}, {type: helm, ref: chart}, {type: kustomize, ref: overlay}]}]}
-- k8s/a.yaml --
`+configMap("a", "one")+`-- chart/Chart.yaml --
{apiVersion: v2, name: c, version: 1.0.0}
-- chart/templates/b.yaml --
`+configMap("b", "one")+`-- overlay/kustomization.yaml --
resources: [../base]
-- base/kustomization.yaml --
resources: [c.yaml]
-- base/c.yaml --
`+configMap("c", "one"))

	type outcome struct {
		env *deck.Environment
		err error
	}
	rounds, ended := make(chan outcome, 100), make(chan error, 1)
	options := deck.Options{Location: dir, LeaveKubeconfig: true, Converged: func(env *deck.Environment, err error) { rounds <- outcome{env, err} }}
	var saidStopped atomic.Bool
	options.Progress = func(s installer.SourceStatus) {
		saidStopped.Store(strings.Contains(s.Detail, "cluster dev is stopped"))
	}
	ctx, stop := context.WithCancel(t.Context())
	defer deck.RemoveCluster(t.Context(), options) //nolint:errcheck // the test is over
	defer stop()
	go func() { ended <- deck.Dev(ctx, options) }()
	next := func() (round outcome) {
		select {
		case round = <-rounds:
		case err := <-ended:
			t.Fatalf("Dev has ended: %v", err)
		case <-time.After(2 * time.Minute):
			t.Fatal("no round has ended")
		}
		return round
	}
	first := next()
	must(t, first.err)
	kube := testenv.NewKube(t, first.env.Config, "default")

	for file, name := range map[string]string{"k8s/new.yaml": "new", "chart/templates/b.yaml": "b", "base/c.yaml": "c"} {
		testenv.Write(t, dir, "-- "+file+" --\n"+configMap(name, "two"))
		must(t, next().err)
		testenv.Equal(t, kube.Get("configmap/"+name, "{.data.key}"), "two")
	}

	// A chart may well have a template that renders nothing.
	testenv.Write(t, dir, "-- chart/templates/b.yaml --\n")
	contains(t, next().err, "b.yaml has become empty, so nothing is pruned")
	testenv.Equal(t, kube.Has("configmap/b"), true)
	testenv.Write(t, dir, "-- chart/templates/b.yaml --\n"+configMap("b", "two"))
	must(t, next().err)

	// What is written so far is valid, so only the open file says that more is to come.
	uid := kube.Get("configmap/a", "{.metadata.uid}")
	file, err := os.Create(filepath.Join(dir, "k8s", "a.yaml"))
	must(t, err)
	for _, part := range []string{configMap("first", "one"), configMap("a", "two")} {
		_, err = file.WriteString(part)
		must(t, err)
		time.Sleep(500 * time.Millisecond)
	}
	must(t, file.Close())
	must(t, next().err)
	testenv.Equal(t, kube.Get("configmap/a", "{.metadata.uid} {.data.key}"), uid+" two")

	_, err = deck.Stop(t.Context(), options)
	must(t, err)
	testenv.Eventually(t, "Dev tells of the stop", func() bool { return saidStopped.Load() })

	stop()
	must(t, <-ended)
}
