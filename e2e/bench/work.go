package main

import (
	"bufio"
	"fmt"
	"slices"
	"strings"
	"time"
)

const cluster = "cluster: {name: deck-bench, nativeConfig: {apiVersion: k3d.io/v1alpha5, kind: Simple, agents: 1}}\n"

func deckfile(namespace string, sources ...string) string {
	return cluster + "decks: [{name: d, namespace: " + namespace + ", sources: [" + strings.Join(sources, ", ") + "]}]\n"
}

func configMaps(prefix string, count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, "---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: %s-%d\ndata:\n  key: value-%[2]d\n", prefix, i)
	}
	return text.String()
}

func (b *bench) removeCluster() {
	b.write("empty.yaml", deckfile("default"))
	_ = b.command("deck remove --cluster -y empty.yaml").Run() // also after an error, which it mustn't hide
}

// onCluster measures on a new cluster that has come to rest.
func (b *bench) onCluster(measure func()) {
	b.write("empty.yaml", deckfile("default"))
	defer b.removeCluster()
	b.run("deck get empty.yaml", "kubectl wait --for=condition=Ready node --all", "sleep 10")
	measure()
}

func (b *bench) startup() {
	b.write("deck.yaml", deckfile("default", "{type: file, ref: app.yaml}"))
	for _, command := range []string{"version", "validate"} {
		times := inTurn(forBuilds(func(deck build) contender {
			return func(int) time.Duration { return b.run(deck.program + " " + command) }
		}))
		b.rows("`deck "+command+"`", times[0], "", 0)
	}
}

func (b *bench) coldStart() {
	b.write("app.yaml", "---\n{apiVersion: apps/v1, kind: Deployment, metadata: {name: app}, spec: {selector: {matchLabels: {a: b}}, "+
		"template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: 'busybox:1.37', command: [sleep, '3600']}]}}}}\n")
	b.write("deck.yaml", deckfile("default", "{type: file, ref: app.yaml}"))
	fromNothing := func(lines ...string) contender {
		return func(int) time.Duration {
			defer b.removeCluster()
			return b.run(lines...)
		}
	}
	k3d := fromNothing("k3d cluster create deck-bench --agents 1 --image rancher/k3s:v1.34.3-k3s1", "kubectl apply -f app.yaml", "kubectl rollout status deployment/app")
	times := inTurn(forBuilds(func(deck build) contender { return fromNothing(deck.program + " get --wait") }), []contender{k3d})
	b.rows("nothing to two nodes and a ready Deployment", times[0], "`k3d cluster create`, `kubectl apply`, `rollout status`", times[1][0])
}

// get returns a contender that installs sources into a namespace of the round's own.
func (b *bench) get(deck build, prefix string, sources ...string) contender {
	return func(round int) time.Duration {
		b.write("deck.yaml", deckfile(fmt.Sprint(prefix, deck.name, round), sources...))
		return b.run(deck.program + " get")
	}
}

func (b *bench) objects() {
	b.write("objects.yaml", configMaps("c", 2000))
	install := func(deck build) contender { return b.get(deck, "", "{type: file, ref: objects.yaml}") }
	kubectl := func(round int) time.Duration {
		return b.run(fmt.Sprintf("kubectl apply --server-side --force-conflicts -n kubectl%d -f objects.yaml", round))
	}
	// Each second run has one object to repair.
	drifted := func(prefix string, repair contender) contender {
		return func(round int) time.Duration {
			b.run(fmt.Sprintf(`kubectl patch -n %s%d configmap c-7 -p {"data":{"key":"drifted"}}`, prefix, round))
			defer b.run(fmt.Sprintf("kubectl wait -n %s%d configmap/c-7 --for=jsonpath={.data.key}=value-7 --timeout=1s", prefix, round))
			return repair(round)
		}
	}
	b.onCluster(func() {
		for round := range *runs {
			b.run(fmt.Sprint("kubectl create namespace kubectl", round))
		}
		repair := func(deck build) contender { return drifted(deck.name, install(deck)) }
		times := inTurn(forBuilds(install), []contender{kubectl}, forBuilds(repair), []contender{drifted("kubectl", kubectl)})
		b.rows("2,000 ConfigMaps", times[0], "`kubectl apply --server-side`", times[1][0])
		b.rows("the same again, with one drifted", times[2], "the same", times[3][0])
	})
}

// diff has each tool compare with objects that it has applied itself, after an edit of one. Without --server-side,
// kubectl takes over ten times as long.
func (b *bench) diff() {
	b.write("objects.yaml", configMaps("c", 2000))
	finding := func(line string, status int) []contender {
		return []contender{func(int) time.Duration {
			began, command := time.Now(), b.command(line)
			out, _ := command.CombinedOutput() // both say by their status that something differs
			if command.ProcessState.ExitCode() != status || strings.Count(string(out), "\n+  key: ") != 1 {
				b.err = fmt.Errorf("%s hasn't found the one edit:\n%.2000s", line, out)
			}
			return time.Since(began)
		}}
	}
	b.onCluster(func() {
		b.write("deck.yaml", deckfile("deck", "{type: file, ref: objects.yaml}"))
		b.run("deck get", "kubectl create namespace kubectl", "kubectl apply --server-side -n kubectl -f objects.yaml")
		b.write("objects.yaml", strings.Replace(configMaps("c", 2000), "value-7\n", "edited\n", 1))
		times := inTurn(finding("deck diff --exit-code", 3), finding("kubectl diff --server-side -n kubectl -f objects.yaml", 1))
		b.rows("a diff of 2,000 ConfigMaps, with one edited", times[0], "`kubectl diff --server-side`", times[1][0])
	})
}

func (b *bench) charts() {
	var sources []string
	helmfile := "releases:\n"
	for i := range 10 {
		b.write(fmt.Sprintf("c%d/Chart.yaml", i), fmt.Sprintf("{apiVersion: v2, name: c%d, version: 1.0.0}", i))
		b.write(fmt.Sprintf("c%d/templates/all.yaml", i), configMaps("{{ .Release.Name }}", 10))
		sources = append(sources, fmt.Sprintf("{type: helm, ref: c%d}", i))
		helmfile += fmt.Sprintf("- {name: c%d, chart: ./c%[1]d}\n", i)
	}
	b.write("helmfile.yaml", helmfile)
	loop := func(round int) (total time.Duration) {
		for i := range 10 {
			total += b.run(fmt.Sprintf("helm install c%d ./c%[1]d --create-namespace -n helm%d", i, round))
		}
		return total
	}
	b.onCluster(func() {
		sync := func(round int) time.Duration { return b.run(fmt.Sprint("helmfile sync -n helmfile", round)) }
		times := inTurn(forBuilds(func(deck build) contender { return b.get(deck, "", sources...) }), []contender{loop, sync})
		beside := []string{"a `helm install` loop, the faster of that and `helmfile sync`", "`helmfile sync`, the faster of that and a `helm install` loop"}
		faster := slices.Index(times[1], slices.Min(times[1]))
		b.rows("ten charts of ten objects", times[0], beside[faster], times[1][faster])
	})
}

// chain times the gaps between the objects as a watch sees them, which include each source's own write.
func (b *bench) chain() {
	sources := []string{"{name: s0, type: wait, sleep: 2s}"}
	for i := 1; i <= 20; i++ {
		sources = append(sources, fmt.Sprintf("{name: s%d, type: inline, dependsOn: s%d, waitFor: cm/link-%[1]d, content: {apiVersion: v1, kind: ConfigMap, metadata: {name: link-%[1]d}}}", i, i-1))
	}
	slowest := func(deck build, round int) time.Duration {
		watch := b.command(fmt.Sprint("kubectl get configmaps --watch -o name -n chain", deck.name, round))
		out, err := watch.StdoutPipe()
		if err == nil {
			err = watch.Start()
		}
		if err != nil {
			b.err = err
			return 0
		}
		longest := make(chan time.Duration)
		go func() {
			var last time.Time
			var gap time.Duration
			for lines := bufio.NewScanner(out); lines.Scan(); {
				if now := time.Now(); strings.Contains(lines.Text(), "link-") {
					if !last.IsZero() {
						gap = max(gap, now.Sub(last))
					}
					last = now
				}
			}
			longest <- gap
		}()
		b.get(deck, "chain", sources...)(round)
		_ = watch.Process.Kill()
		defer watch.Wait() //nolint:errcheck // it was killed
		return <-longest
	}
	b.onCluster(func() {
		times := inTurn(forBuilds(func(deck build) contender {
			return func(round int) time.Duration { return slowest(deck, round) }
		}))
		b.rows("a chain of 20 sources: the longest step from one write to the next", times[0], "", 0)
	})
}

// scale leaves the baseline out, whose objects would double what the cluster holds.
func (b *bench) scale() {
	b.write("few.yaml", configMaps("c", 2000))
	b.write("many.yaml", configMaps("c", 20000))
	var peak int64
	many := func(round int) time.Duration {
		took := b.get(ownBuild, "many", "{type: file, ref: many.yaml}")(round)
		peak = max(peak, peakMemory(b.last))
		return took
	}
	b.onCluster(func() {
		times := inTurn([]contender{b.get(ownBuild, "few", "{type: file, ref: few.yaml}")}, []contender{many})
		b.rows(fmt.Sprintf("20,000 ConfigMaps, in at most %d MB", peak/1e6), times[1], "deck on 2,000", times[0][0])
	})
}
