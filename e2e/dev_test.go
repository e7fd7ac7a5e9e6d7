//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/getdeck/deck/internal/testenv"
)

const webProject = `
builds: [{image: NS-web, context: app, SYNC}]
forwards: [{resource: service/web, port: 80, local: PORT1}]
sources: [{name: web, type: file, ref: web.yaml}]
-- app/Dockerfile --
` + webDockerfile + `-- app/www/index.html --
first
-- web.yaml --
`

func TestDevNoticesEveryKindOfEdit(t *testing.T) {
	p := newProject(t, strings.Replace(webProject, "SYNC", "", 1)+web(1, "")+"-- app/.dockerignore --\n**/*.log\ncache\n")
	git := func(args ...string) {
		p.run("git", append([]string{"-C", p.dir, "-c", "user.name=test", "-c", "user.email=test@example.test"}, args...)...)
	}
	git("init", "--initial-branch", "few")
	git("add", ".")
	git("commit", "-m", "few")
	git("checkout", "-b", "many")
	for i := range 10000 {
		p.write(fmt.Sprintf("app/www/many/%d/%d", i/100, i), "x")
	}
	git("add", ".")
	git("commit", "-qm", "many")
	git("checkout", "few")
	dev := p.start("dev", p.dir)
	dev.await(ready)

	// What is ignored comes first, and would have been named with the next change.
	p.write("app/www/debug.log", "x")
	p.write("app/cache/deep/file", "x")
	p.write("app/www/.index.html.swp", "x")
	p.write("saved", "renamed")
	must(t, os.Rename(p.path("saved"), p.path("app/www/index.html")))
	lacks(t, dev.await("changed: ", "index.html\n", ready), "debug.log", "cache", "swp")
	awaitPage(t, p.url(""), "renamed")

	p.write("app/www/new/deep/page", "new")
	awaitPage(t, p.url("new/deep/page"), "new")
	p.write("app/www/new/deep/page", "edited")
	awaitPage(t, p.url("new/deep/page"), "edited")
	must(t, os.RemoveAll(p.path("app/www/new")))
	awaitPage(t, p.url("new/deep/page"), "404")

	p.replace("app/Dockerfile", "CMD", "RUN sleep 3 && echo NS\nCMD")
	dev.await("Dockerfile", "building")
	p.write("app/www/index.html", "during a build")
	awaitPage(t, p.url(""), "during a build")
	git("commit", "-qam", "edits")

	git("merge", "-q", "--no-edit", "many")
	awaitPage(t, p.url("many/99/9999"), "x")
	out := dev.await("and 10098 more", ready)
	_, out, _ = strings.Cut(out, "many")
	testenv.Equal(t, strings.Count(out, "built "), 1)
	lacks(t, out, "changed: ")
	dev.interrupt()
}

func TestDevSyncsIntoEveryReplica(t *testing.T) {
	rule := `sync: [{from: www, to: /www, run: [sh, -c, "cp /www/index.html /tmp/copy && ! grep fails /tmp/copy"]}]`
	p := newProject(t, strings.Replace(webProject, "SYNC", rule, 1)+web(2, "")+"-- app/www/old/page --\nold\n")
	dev := p.start("dev", p.dir)
	dev.await(ready)
	first := p.pods("web")

	const command = "cd /www; echo $(cat index.html /tmp/copy) $(ls) $(stat -c %a new/tool) $(readlink link)"
	p.write("app/www/index.html", "this fails\n")
	dev.await("has failed to run", "this fails")
	p.write("app/www/index.html", "second\n")
	p.write("app/www/new/tool", "")
	must(t, os.Chmod(p.path("app/www/new/tool"), 0o751))
	must(t, os.Symlink("index.html", p.path("app/www/link")))
	must(t, os.RemoveAll(p.path("app/www/old")))
	p.awaitInPods("web", 2, command, "second second index.html link new 751 index.html")
	must(t, os.Chmod(p.path("app/www/new/tool"), 0o600))
	const want = "second second index.html link new 600 index.html"
	p.awaitInPods("web", 2, command, want)
	testenv.Equal(t, fmt.Sprint(p.pods("web")), fmt.Sprint(first))

	p.Delete("pod/" + first[0])
	p.Patch("deployment/web", `{"spec": {"replicas": 3}}`)
	p.awaitInPods("web", 3, command, want)
	testenv.Equal(t, strings.Count(dev.String(), "built "), 1)
	dev.interrupt()

	// The context is again what the image was built from, and the containers are not.
	for _, name := range []string{"new", "link"} {
		must(t, os.RemoveAll(p.path("app/www/"+name)))
	}
	p.write("app/www/index.html", "first\n")
	p.write("app/www/old/page", "old\n")
	p.replace("web.yaml", "replicas: 2", "replicas: 1")
	lacks(t, p.deck("get", p.dir), "building")
	p.awaitInPods("web", 1, "cat /www/index.html", "first")
}

func TestDevGivesAJobTheSyncedFilesAndLetsItEnd(t *testing.T) {
	job := `---
{apiVersion: batch/v1, kind: Job, metadata: {name: migrate}, spec: {backoffLimit: 0, template: {spec: {restartPolicy: Never,
  containers: [{name: c, image: NS-web, command: [sh, -c, "page=$(cat /www/index.html); echo began $page; sleep 5; echo ended $page; test $page != broken # one"]}]}}}}
`
	p := newProject(t, strings.Replace(webProject, "SYNC", "sync: [{from: www, to: /www}]", 1)+web(1, "")+job)
	dev := p.start("dev", p.dir)
	dev.await(ready)
	p.write("app/www/index.html", "broken")
	dev.await("synced 1 file")
	p.replace("web.yaml", "# one", "# two")
	dev.await("ended broken", "the next save tries again")

	p.write("app/www/index.html", "mended")
	dev.await("began mended")
	p.replace("web.yaml", "# two", "# three")
	dev.await("ended mended", ready)
}

func TestDevRebuildsWhereItCantSync(t *testing.T) {
	for name, test := range map[string]struct{ step, container, reason string }{
		"no tar":    {"RUN rm /bin/tar\n", "", "lacks tar"},
		"read-only": {"", "securityContext: {readOnlyRootFilesystem: true}", "Read-only file system"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t, strings.NewReplacer("SYNC", "sync: [{from: www, to: /www}]", "COPY", test.step+"COPY").Replace(webProject)+web(1, test.container))
			dev := p.start("dev", p.dir)
			dev.await(ready)
			for _, text := range []string{"second", "third"} {
				p.write("app/www/index.html", text)
				dev.await("building", ready)
				awaitPage(t, p.url(""), text)
			}
			contains(t, dev, test.reason)
			testenv.Equal(t, strings.Count(dev.String(), "can't be synced"), 1)
		})
	}
}

func TestDevSurvivesMistakesAndPrunesOnlyWhatIsWhole(t *testing.T) {
	const extra = "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: extra}}\n"
	p := newProject(t, strings.Replace(webProject, "SYNC", "", 1)+web(1, "")+extra)
	dev := p.start("dev", p.dir)
	dev.await(ready)
	state := func() string { return fmt.Sprint(p.pods("web"), p.Get("configmap/extra", "{.metadata.uid}")) }
	before := state()

	for _, mistake := range []struct{ file, old, broken, want string }{
		{"app/Dockerfile", "COPY", "RUN echo no compiler && false\nCOPY", "no compiler"},
		{"web.yaml", "{name: extra}", "{name: extra", "web.yaml"},
		{"web.yaml", p.read("web.yaml"), "", "is empty"},
		{"deck.yaml", "sources:", "sorces:", `Did you mean "sources"?`},
		{"deck.yaml", "cluster:", "x-cluster:", "start deck dev again"},
	} {
		whole := p.read(mistake.file)
		p.replace(mistake.file, mistake.old, mistake.broken)
		dev.await(mistake.want, "the next save tries again")
		contains(t, page(p.url("")), "first")
		p.write(mistake.file, whole)
		dev.await(ready)
		testenv.Equal(t, state(), before)
	}

	// A save in two steps, with a file between them that is valid.
	p.write("web.yaml", web(1, ""))
	dev.await(p.expand("unless a file changes: ConfigMap NS/extra"))
	p.write("web.yaml", web(1, "")+extra)
	dev.await(ready)
	testenv.Equal(t, state(), before)
	p.write("web.yaml", web(1, ""))
	dev.await("Pruned 1 object", ready)
	testenv.Equal(t, p.Has("configmap/extra"), false)

	// Between rounds, other commands have the deck to themselves, and what they do shows.
	lacks(t, p.deck("remove", "--only", "web", p.dir), "waiting for process")
	dev.await("web: pending")
	p.deck("get", p.dir)
	dev.await("web: ready")
	dev.interrupt()
	p.awaitInPods("web", 1, "cat /www/index.html", "first")
}
