package main

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
)

const (
	idleTime = time.Minute
	// manyEdits of which each fourth is a rebuild, each fourth an edit of the manifest, and the rest syncs.
	manyEdits = 200
	// warmEdits bring the heap to its working size.
	warmEdits = 20
)

// lasting measures deck dev's memory over many edits, and its CPU at rest with 10,000 files to watch. It needs Linux.
func (b *bench) lasting() {
	const name = "lasting"
	b.write(name+"/deck.yaml", editCluster+"decks: [{name: d, builds: [{image: lasting, context: app, sync: [{from: www, to: /www}]}], sources: [{type: file, ref: app.yaml}]}]\n")
	b.write(name+"/app/Dockerfile", "FROM busybox:1.37\nCOPY www /www\nCOPY built /www/\n"+serveWWW)
	b.write(name+"/app/built", "first")
	b.write(name+"/app/www/index.html", "first")
	objects := strings.ReplaceAll(editObjects, "NAME", name)
	b.write(name+"/app.yaml", objects)
	for i := range 10000 {
		b.write(fmt.Sprintf("%s/app/src/%d/%d", name, i/10, i), "x")
	}
	defer b.command("deck remove --cluster -y " + name).Run() //nolint:errcheck // it mustn't hide an earlier error
	pid, stop := b.background(name, "deck dev")
	defer stop()
	b.awaitPage(name, "", "first")

	var early int
	for i := 1; i <= manyEdits && b.err == nil; i++ {
		text := fmt.Sprint("edit ", i)
		switch i % 4 {
		case 0:
			b.write(name+"/app/built", text)
			b.awaitPage(name, "built", text)
		case 1:
			b.write(name+"/app.yaml", fmt.Sprintf("%s---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: edits}, data: {edit: e%d}}\n", objects, i))
			b.run("kubectl wait --for=create configmap/edits", fmt.Sprintf("kubectl wait --for=jsonpath={.data.edit}=e%d configmap/edits", i))
		default:
			b.write(name+"/app/www/index.html", text)
			b.awaitPage(name, "", text)
		}
		if i == warmEdits {
			_, early = b.usage(pid)
		}
	}
	_, late := b.usage(pid)
	time.Sleep(editPause)
	before, _ := b.usage(pid)
	time.Sleep(idleTime)
	after, _ := b.usage(pid)
	if b.err == nil {
		fmt.Printf("| `deck dev` after %d edits | %d MB | itself after %d | %d MB | %.3f× |\n", manyEdits, late/1e6, warmEdits, early/1e6, float64(late)/float64(early))
		fmt.Printf("| `deck dev` at rest | %.2f%% of a core | | | |\n", 100*(after-before).Seconds()/idleTime.Seconds())
	}
}

// usage returns the CPU time and the resident bytes of a running process.
func (b *bench) usage(pid int) (time.Duration, int) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		b.fail(err)
		return 0, 0
	}
	// They are numbered as in proc(5).
	field := func(number int) int {
		value, _ := strconv.Atoi(strings.Fields(string(stat))[number-1])
		return value
	}
	const tick = 10 * time.Millisecond
	return time.Duration(field(14)+field(15)) * tick, field(24) * os.Getpagesize()
}
