package main

import (
	"crypto/rand"
	"fmt"
	"io"
	mathrand "math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"
)

const (
	editCluster = `cluster:
  name: deck-bench
  nativeConfig:
    apiVersion: k3d.io/v1alpha5
    kind: Simple
    ports: [{port: "127.0.0.1:28080:80", nodeFilters: [loadbalancer]}]
    registries: {create: {name: deck-bench-registry, host: 127.0.0.1, hostPort: "28500"}}
`
	editObjects = `---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: NAME}, spec: {selector: {matchLabels: {app: NAME}},
  template: {metadata: {labels: {app: NAME}}, spec: {terminationGracePeriodSeconds: 1, containers: [{name: c, image: NAME}]}}}}
---
{apiVersion: v1, kind: Service, metadata: {name: NAME}, spec: {selector: {app: NAME}, ports: [{port: 80, targetPort: 8080}]}}
---
{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: NAME}, spec: {rules: [{host: NAME.test,
  http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: NAME, port: {number: 80}}}}]}}]}}
`
	serveWWW = `CMD ["httpd", "-f", "-p", "8080", "-h", "/www"]`
	// editsPerRun is high, since the kubelet and the ingress controller each add a delay that varies by a second.
	editsPerRun = 5
	// editPause lets the old pod go, and the ingress controller's throttle of 2 s run out.
	editPause = 6 * time.Second
)

// edits times a one-line edit until the Ingress serves it. Each tool watches a copy of the app, on one cluster.
func (b *bench) edits(way string) {
	blob := make([]byte, 100e6)
	_, _ = rand.Read(blob) // it never fails
	b.write("base/blob", string(blob))
	b.write("base/Dockerfile", "FROM busybox:1.37\nCOPY blob /\n")
	b.write("edits.yaml", editCluster+"decks: [{name: none}]\n")
	defer b.command("docker image remove deck-bench-base").Run() //nolint:errcheck // it mustn't hide an earlier error
	defer b.command("deck remove --cluster -y edits.yaml").Run() //nolint:errcheck
	b.run("docker build --tag deck-bench-base base", "deck get edits.yaml")
	b.editsBy(way)
}

func (b *bench) editsBy(way string) {
	var stops []func()
	start := func(name, command string) contender {
		b.write(name+"/app/Dockerfile", "FROM deck-bench-base\nCOPY www /www\n"+serveWWW)
		b.write(name+"/app.yaml", strings.ReplaceAll(editObjects, "NAME", name))
		b.write(name+"/app/www/index.html", "first")
		_, stop := b.background(name, command)
		stops = append(stops, stop)
		b.awaitPage(name, "", "first")
		return func(round int) time.Duration { return b.edit(name, fmt.Sprint("edit ", round)) }
	}
	sync, liveUpdate := "", ""
	if way == "sync" {
		sync, liveUpdate = ", sync: [{from: www, to: /www}]", ", live_update=[sync('app/www', '/www')]"
	}
	decks := forBuilds(func(deck build) contender {
		name := deck.name + "-" + way
		b.write(name+"/deck.yaml", fmt.Sprintf("%sdecks: [{name: %s, builds: [{image: %[2]s, context: app%s}], sources: [{type: file, ref: app.yaml}]}]\n", editCluster, name, sync))
		return start(name, deck.program+" dev")
	})
	name := "tilt-" + way
	b.write(name+"/Tiltfile", fmt.Sprintf("default_registry('127.0.0.1:28500', host_from_cluster='deck-bench-registry:5000')\n"+
		"docker_build('%s', 'app'%s)\nk8s_yaml('app.yaml')\n", name, liveUpdate))
	tilt := start(name, "tilt up --stream --port 0")

	times := inRounds(*runs*editsPerRun, decks, []contender{tilt})
	b.rows("an edit to the page through the Ingress, by "+way, times[0], "`tilt up`, with k3d's registry", times[1][0])
	for _, stop := range stops {
		stop()
	}
}

// background starts a command in a folder, with its output in a file beside that.
func (b *bench) background(folder, line string) (pid int, stop func()) {
	command := b.command(line)
	command.Dir = filepath.Join(b.dir, folder)
	output, err := os.Create(command.Dir + ".log")
	if err == nil {
		defer output.Close()
		command.Stdout, command.Stderr = output, output
		err = command.Start()
	}
	if err != nil {
		b.err = err
		return 0, func() {}
	}
	return command.Process.Pid, func() {
		_ = command.Process.Signal(os.Interrupt)
		_ = command.Wait()
	}
}

func (b *bench) edit(name, text string) time.Duration {
	if b.err != nil {
		return 0
	}
	// The random part keeps the edits from falling in step with the kubelet's look at its containers.
	time.Sleep(editPause + mathrand.N(time.Second))
	began := time.Now()
	b.write(name+"/app/www/index.html", text)
	b.awaitPage(name, "", text)
	return time.Since(began)
}

func (b *bench) awaitPage(name, path, text string) {
	request, _ := http.NewRequest(http.MethodGet, "http://127.0.0.1:28080/"+path, nil)
	request.Host = name + ".test"
	// A request that the ingress controller has sent to a pod which has gone would hang.
	client := &http.Client{Timeout: 200 * time.Millisecond}
	for deadline := time.Now().Add(2 * time.Minute); b.err == nil; time.Sleep(20 * time.Millisecond) {
		if response, err := client.Do(request); err == nil {
			body, _ := io.ReadAll(response.Body)
			_ = response.Body.Close()
			if string(body) == text {
				return
			}
		}
		if time.Now().After(deadline) {
			output, _ := os.ReadFile(filepath.Join(b.dir, name+".log"))
			b.err = fmt.Errorf("%s doesn't serve %q:\n%s", name, text, output)
		}
	}
}
