// Bench runs deck and its peers in turn on this machine, and prints the medians and their ratios.
// It needs Docker, and deck, k3d, kubectl, helm and helmfile on PATH.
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
)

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
	}{{"startup", b.startup}, {"cold", b.coldStart}, {"charts", b.charts}, {"chain", b.chain}, {"objects", b.objects}, {"scale", b.scale}} {
		if regexp.MustCompile(*only).MatchString(work.name) && b.err == nil {
			work.measure()
		}
	}
	if _ = os.RemoveAll(dir); b.err != nil {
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
	command.Dir, command.Env = b.dir, append(os.Environ(), "KUBECONFIG="+filepath.Join(b.dir, "kubeconfig"), "DECK_HOME="+b.dir, "HELMFILE_UPGRADE_NOTICE_DISABLED=1")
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

// inTurn runs each contender once per round, so that a change in the machine's load falls on all alike.
func (b *bench) inTurn(contenders ...func(round int) time.Duration) []time.Duration {
	times := make([][]time.Duration, len(contenders))
	for round := range *runs {
		for i, contender := range contenders {
			times[i] = append(times[i], contender(round))
		}
	}
	var medians []time.Duration
	for _, list := range times {
		medians = append(medians, median(list))
	}
	return medians
}

func median(times []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)/2]
}

func (b *bench) row(work string, deck time.Duration, beside string, peer time.Duration) {
	show := func(d time.Duration) string {
		if d < time.Second {
			return fmt.Sprintf("%d ms", d.Milliseconds())
		}
		return fmt.Sprintf("%.1f s", d.Seconds())
	}
	if b.err == nil && peer == 0 {
		fmt.Printf("| %s | %s | %s | | |\n", work, show(deck), beside)
	} else if b.err == nil {
		fmt.Printf("| %s | %s | %s | %s | %.2f× |\n", work, show(deck), beside, show(peer), deck.Seconds()/peer.Seconds())
	}
}
