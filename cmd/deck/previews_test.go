package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/getdeck/deck/internal/testenv"
)

const crowdedDeck = `decks:
- name: crowd
  namespace: crowd
  sources:
  - {type: helm, ref: chart}
  - type: inline
    content:
    - {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: crowd}}
    - apiVersion: rbac.authorization.k8s.io/v1
      kind: ClusterRoleBinding
      metadata: {name: crowd}
      roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: crowd}
      subjects: [{kind: ServiceAccount, name: default, namespace: crowd}]
    - {apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: web}, spec: {rules: [{host: "${{ instance }}.crowd.test",
        http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}]}}
-- chart/Chart.yaml --
{apiVersion: v2, name: chart, version: 1.0.0}
-- chart/templates/c.yaml --
{apiVersion: v1, kind: ConfigMap, metadata: {name: c}}
`

func TestFiftyPreviewsAtOnce(t *testing.T) {
	cluster, err := shared()
	must(t, err)
	dir := testenv.Write(t, t.TempDir(), crowdedDeck)
	// Each run has a home of its own, as a CI job has.
	deck := func(args ...string) []byte {
		command := exec.Command("deck", append(args, "--context", cluster.Context, "-o", "json")...)
		command.Env = append(os.Environ(), "DECK_HOME="+t.TempDir())
		out, err := command.Output()
		if err != nil {
			t.Errorf("deck %v: %v\n%s", args, err, out)
		}
		return out
	}
	var all, expired, kept []string
	var group sync.WaitGroup
	for i := range 50 {
		instance, ttl := fmt.Sprintf("pr-%02d", i), "1ms"
		if i%5 == 0 {
			ttl = "1h"
			kept = append(kept, "crowd-"+instance)
		} else {
			expired = append(expired, "crowd-"+instance)
		}
		all = append(all, "crowd-"+instance)
		group.Go(func() { deck("get", dir, "--instance", instance, "--ttl", ttl) })
	}
	group.Wait()
	kube := testenv.NewKube(t, cluster.Config, "default")
	bound := func() string {
		return fmt.Sprint(slices.Sorted(strings.FieldsSeq(kube.Get("clusterrolebinding/crowd", "{.subjects[*].namespace}"))))
	}
	testenv.Equal(t, bound(), fmt.Sprint(all))

	var result struct{ Removed []struct{ Namespace string } }
	must(t, json.Unmarshal(deck("gc"), &result))
	var removed []string
	for _, environment := range result.Removed {
		removed = append(removed, environment.Namespace)
	}
	testenv.Equal(t, fmt.Sprint(removed), fmt.Sprint(expired))
	testenv.Equal(t, bound(), fmt.Sprint(kept))
	for _, namespace := range all {
		testenv.Equal(t, kube.Has("namespace/"+namespace), slices.Contains(kept, namespace))
	}

	// Of those that go at once, the last takes what they shared.
	for _, namespace := range kept {
		group.Go(func() { deck("remove", namespace+"/crowd") })
	}
	group.Wait()
	testenv.Equal(t, kube.Has("clusterrolebinding/crowd") || kube.Has("clusterrole/crowd"), false)
}
