package deck_test

import (
	"context"
	"errors"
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

func configMap(name, value string) string {
	return fmt.Sprintf("---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, data: {key: %s}}\n", name, value)
}

// devSession is a call of Dev, which ends with its test.
type devSession struct {
	t      *testing.T
	kube   *testenv.Kube
	rounds chan roundEnd
	ended  chan error
}

type roundEnd struct {
	env *deck.Environment
	err error
}

// startDev returns when the first round has succeeded.
func startDev(t *testing.T, options deck.Options) *devSession {
	dev := &devSession{t: t, rounds: make(chan roundEnd, 100), ended: make(chan error, 1)}
	options.LeaveKubeconfig = true
	options.Converged = func(env *deck.Environment, err error) { dev.rounds <- roundEnd{env, err} }
	go func() {
		dev.ended <- deck.Dev(t.Context(), options)
		close(dev.ended)
	}()
	t.Cleanup(func() {
		ended := <-dev.ended
		_, err := deck.RemoveCluster(context.Background(), options)
		must(t, errors.Join(ended, err))
	})
	first := dev.next()
	must(t, first.err)
	dev.kube = testenv.NewKube(t, first.env.Config, "default")
	return dev
}

func (d *devSession) next() (round roundEnd) {
	select {
	case round = <-d.rounds:
	case err := <-d.ended:
		d.t.Fatalf("Dev has ended: %v", err)
	case <-time.After(2 * time.Minute):
		d.t.Fatal("no round has ended")
	}
	return round
}

func TestDevConvergesOnEachSourceAndWaitsForAWriter(t *testing.T) {
	t.Parallel()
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

	options := deck.Options{Location: dir}
	var saidStopped atomic.Bool
	options.Progress = func(s installer.SourceStatus) {
		saidStopped.Store(strings.Contains(s.Detail, "cluster dev is stopped"))
	}
	dev := startDev(t, options)
	kube := dev.kube

	for file, name := range map[string]string{"k8s/new.yaml": "new", "chart/templates/b.yaml": "b", "base/c.yaml": "c"} {
		testenv.Write(t, dir, "-- "+file+" --\n"+configMap(name, "two"))
		must(t, dev.next().err)
		testenv.Equal(t, kube.Get("configmap/"+name, "{.data.key}"), "two")
	}

	// A chart may well have a template that renders nothing.
	testenv.Write(t, dir, "-- chart/templates/b.yaml --\n")
	contains(t, dev.next().err, "b.yaml has become empty, so nothing is pruned")
	testenv.Equal(t, kube.Has("configmap/b"), true)
	testenv.Write(t, dir, "-- chart/templates/b.yaml --\n"+configMap("b", "two"))
	must(t, dev.next().err)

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
	must(t, dev.next().err)
	testenv.Equal(t, kube.Get("configmap/a", "{.metadata.uid} {.data.key}"), uid+" two")

	_, err = deck.Stop(t.Context(), deck.Options{Location: dir, LeaveKubeconfig: true})
	must(t, err)
	testenv.Eventually(t, "Dev tells of the stop", func() bool { return saidStopped.Load() })
}

func TestDevLeavesRemoteSourcesAsTheyWereFetched(t *testing.T) {
	t.Parallel()
	server := testenv.Serve(t, "")
	publish := func(value string) {
		testenv.Write(t, server.Dir, "-- url.yaml --\n"+configMap("url", value)+"-- later.yaml --\n"+configMap("later", value))
		server.Commit(t, "repo.git", "-- git.yaml --\n"+configMap("git", value))
	}
	deckfile := func(more string) string {
		return fmt.Sprintf(`{cluster: {provider: bare, name: dev-remote}, decks: [{name: d, sources: [{type: file, ref: local.yaml},
  {type: file, ref: "%[1]s/url.yaml"}, {type: directory, ref: "%[1]s/repo.git"}, %s]}]}`+"\n", server.URL, more)
	}
	withLater := deckfile(`{type: file, ref: "` + server.URL + `/later.yaml"}`)
	publish("old")
	dir := write(t, withLater+"-- local.yaml --\n"+configMap("local", "one"))
	_, err := deck.Plan(t.Context(), deck.Options{Location: dir})
	must(t, err)

	publish("one")
	testenv.Write(t, dir, "-- deck.yaml --\n"+deckfile(""))
	dev := startDev(t, deck.Options{Location: dir})
	values := func() string { return dev.kube.Get("configmaps", "{.items[*].data.key}") }
	publish("two")
	_, err = deck.Plan(t.Context(), deck.Options{Location: dir}) // which brings the cache up to date
	must(t, err)

	requests := server.Requests.Load()
	testenv.Write(t, dir, "-- local.yaml --\n{")
	contains(t, dev.next().err, "local.yaml")
	testenv.Write(t, dir, "-- local.yaml --\n"+configMap("local", "mended"))
	must(t, dev.next().err)
	testenv.Equal(t, values(), "one mended one")
	testenv.Equal(t, server.Requests.Load(), requests)

	// A new source is fetched, whatever an earlier run has left in the cache, and moves no other.
	testenv.Write(t, dir, "-- deck.yaml --\n"+withLater)
	must(t, dev.next().err)
	testenv.Equal(t, values(), "one two mended one")
}

func TestDevWatchesTheLocalFilesOfADeckfileFromElsewhere(t *testing.T) {
	t.Parallel()
	dir, server := write(t, "\n-- mine.yaml --\n"+configMap("mine", "one")), testenv.Serve(t, "")
	text := fmt.Sprintf("-- deck.yaml --\n{cluster: {provider: bare, name: dev-foreign}, decks: [{name: d, sources: [{type: file, ref: %q}]}]}\n", filepath.Join(dir, "mine.yaml"))
	testenv.Write(t, server.Dir, text)
	server.Commit(t, "repo.git", text)
	for _, location := range []string{"deck.yaml", "repo.git"} {
		t.Run(location, func(t *testing.T) {
			dev := startDev(t, deck.Options{Location: server.URL + "/" + location, Trust: true})
			testenv.Write(t, dir, "-- mine.yaml --\n"+configMap("mine", location))
			must(t, dev.next().err)
			testenv.Equal(t, dev.kube.Get("configmap/mine", "{.data.key}"), location)
		})
	}
}

func TestDevWatchesIncludedDecksPatchesAndVariableFiles(t *testing.T) {
	t.Parallel()
	platform := func(name string) string {
		return "-- platform/deck.yaml --\nvars: {word: }\ndecks: [{name: p, sources: [{type: file, ref: a.yaml}, {type: inline, content: " +
			strings.TrimPrefix(configMap(name, `"${{ vars.word }}"`), "---\n") + " }]}]\n"
	}
	patch := func(value string) string {
		return "-- patch.yaml --\n{kind: ConfigMap, metadata: {name: a}, data: {patched: " + value + "}}\n"
	}
	dir := write(t, `vars: {word: default}
cluster: {provider: bare, name: dev-included}
decks: [{name: d, sources: [{type: deck, ref: platform, vars: {word: "${{ vars.word }}"}, patches: [patch.yaml]}]}]
-- vars.yaml --
word: one
-- platform/a.yaml --
`+configMap("a", "one")+platform("b")+patch("one"))
	dev := startDev(t, deck.Options{Location: dir, VarFiles: []string{filepath.Join(dir, "vars.yaml")}})
	for _, edit := range []struct{ files, object, want string }{
		{"-- vars.yaml --\nword: two\n", "b", `{"key":"two"}`},
		{patch("two"), "a", `{"key":"one","patched":"two"}`},
		{"-- platform/a.yaml --\n" + configMap("a", "two"), "a", `{"key":"two","patched":"two"}`},
		{platform("c"), "c", `{"key":"two"}`},
	} {
		testenv.Write(t, dir, edit.files)
		must(t, dev.next().err)
		testenv.Equal(t, dev.kube.Get("configmap/"+edit.object, "{.data}"), edit.want)
	}
}
