// Bench runs deck and its peers in turn on this machine, and prints the medians and their ratios.
// It needs Docker, and deck, k3d, kubectl, helm, helmfile and tilt on PATH.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

var (
	runs = flag.Int("runs", 3, "how often each contender runs")
	only = flag.String("only", "", "a regular expression for the work to measure")
	// A figure from another day says little, since machines differ by more than most changes do.
	baseline = flag.String("baseline", "", "the absolute path of another deck binary, to measure in turn with this one")
)

// contender does its work once, and returns how long that took.
type contender func(round int) time.Duration

// build is a deck binary. Its name keeps its namespaces apart from another's.
type build struct{ name, program string }

var ownBuild = build{"deck", "deck"}

// builds returns this deck, and the baseline if there is one.
func builds() []build {
	if *baseline == "" {
		return []build{ownBuild}
	}
	return []build{ownBuild, {"baseline", *baseline}}
}

// forBuilds returns a contender for each build.
func forBuilds(contenderOf func(build) contender) (contenders []contender) {
	for _, deck := range builds() {
		contenders = append(contenders, contenderOf(deck))
	}
	return contenders
}

// bench is the folder that holds the inputs and the kubeconfig. Its first error ends all work, so that cleaning up still happens.
type bench struct {
	dir string
	err error
	// last is the latest command that ran.
	last *os.ProcessState
}

func main() {
	flag.Parse()
	dir, err := os.MkdirTemp("", "deck-bench-")
	if err != nil {
		log.Fatal(err)
	}
	b := &bench{dir: dir}
	fmt.Printf("| Work | deck | Beside | Peer | Ratio |\n|---|---|---|---|---|\n")
	for _, work := range []struct {
		name    string
		measure func()
	}{
		{"startup", b.startup}, {"cold", b.coldStart}, {"charts", b.charts}, {"chain", b.chain}, {"objects", b.objects}, {"diff", b.diff}, {"scale", b.scale},
		{"rebuild", func() { b.edits("rebuild") }}, {"sync", func() { b.edits("sync") }}, {"lasting", b.lasting},
		{"pulls", b.pulls}, {"bundle", b.largeBundle}, {"snapshot", b.snapshots}, {"gigabytes", b.largeSnapshot},
	} {
		if regexp.MustCompile(*only).MatchString(work.name) && b.err == nil {
			work.measure()
		}
	}
	_ = os.RemoveAll(dir)
	if b.err != nil {
		log.Fatal(b.err)
	}
}

func (b *bench) write(name, text string) {
	path := filepath.Join(b.dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		b.err = err
	} else if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		b.err = err
	}
}

func (b *bench) command(line string) *exec.Cmd {
	words := strings.Fields(line)
	command := exec.Command(words[0], words[1:]...)
	command.Dir = b.dir
	command.Env = append(os.Environ(), "KUBECONFIG="+filepath.Join(b.dir, "kubeconfig"), "DECK_HOME="+b.dir, "HELMFILE_UPGRADE_NOTICE_DISABLED=1")
	// Tilt builds with BuildKit, as docker build does by itself from Docker 23 on.
	command.Env = append(command.Env, "DOCKER_BUILDKIT=1", "TILT_DISABLE_ANALYTICS=1", "TILT_DEV_DIR="+filepath.Join(b.dir, "tilt"))
	return command
}

// run runs commands one after another, and returns how long they took together.
func (b *bench) run(lines ...string) time.Duration {
	began := time.Now()
	for _, line := range lines {
		if b.err != nil {
			break
		}
		command := b.command(line)
		if out, err := command.CombinedOutput(); err != nil {
			b.err = fmt.Errorf("%s: %w\n%s", line, err, out)
		}
		b.last = command.ProcessState
	}
	return time.Since(began)
}

// inTurn runs each contender once per round, so that a change in the machine's load falls on all alike. It returns
// their medians, grouped as they were.
func inTurn(groups ...[]contender) [][]time.Duration { return inRounds(*runs, groups...) }

func inRounds(rounds int, groups ...[]contender) [][]time.Duration {
	times := map[[2]int][]time.Duration{}
	for round := range rounds {
		for g, group := range groups {
			for turn := range group {
				// Whoever goes first meets what the group before has left the server to do, so that changes each round.
				i := (turn + round) % len(group)
				times[[2]int{g, i}] = append(times[[2]int{g, i}], group[i](round))
			}
		}
	}
	medians := make([][]time.Duration, len(groups))
	for g, group := range groups {
		for i := range group {
			medians[g] = append(medians[g], median(times[[2]int{g, i}]))
		}
	}
	return medians
}

func median(times []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)/2]
}

// rows prints a row for each build. The peer is zero if there is none.
func (b *bench) rows(work string, builds []time.Duration, beside string, peer time.Duration) {
	if b.err != nil {
		return
	}
	for i, took := range builds {
		if i > 0 {
			work, beside = "(the baseline)", ""
		}
		if peer == 0 {
			fmt.Printf("| %s | %s | %s | | |\n", work, show(took), beside)
		} else {
			fmt.Printf("| %s | %s | %s | %s | %.3f× |\n", work, show(took), beside, show(peer), took.Seconds()/peer.Seconds())
		}
	}
}

func show(d time.Duration) string {
	if d < time.Second {
		return fmt.Sprintf("%d ms", d.Milliseconds())
	}
	return fmt.Sprintf("%.2f s", d.Seconds())
}
