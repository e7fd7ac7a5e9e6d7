package worker

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

var (
	task = Task[string, string]{Name: "test", Time: time.Minute, Memory: 128 << 20, Do: act}
	held [][]byte
)

func init() {
	if os.Getenv(taskVariable) != "" {
		fmt.Print("an init function\nprints")
	}
	task.Serve()
}

func recurse(depth int) int { return recurse(depth+1) + 1 } //nolint:staticcheck // it is meant not to end

// mebibyte fills its block, so that memory is taken at the pace of real work, which the guard is made for.
func mebibyte() []byte {
	block := make([]byte, 1<<20)
	_, _ = rand.Read(block) // it never fails
	return block
}

func act(what string, ask Ask) (string, error) {
	switch what {
	case "spin":
		_, _ = ask(strconv.Itoa(os.Getpid()))
		for { //nolint:staticcheck // it is meant not to end
		}
	case "grow":
		// It ends at four times the limit, so that a broken guard can't exhaust the machine.
		for range 512 {
			held = append(held, mebibyte())
		}
	case "litter":
		for range 512 {
			held = [][]byte{mebibyte()}
		}
	case "recurse":
		return strconv.Itoa(recurse(0)), nil
	case "panic":
		panic("hunter2")
	case "ask":
		answer, err := ask("question")
		return string(answer), err
	case "nag":
		for {
			_, _ = ask("again")
		}
	}
	fmt.Println("a library prints")
	return strconv.Itoa(os.Getpid()), nil
}

func silent(string) ([]byte, error) { return nil, nil }

func TestWorkThatGoesTooFarIsStoppedAndTheNextCallWorks(t *testing.T) {
	defer Keep()()
	for _, c := range []struct {
		what    string
		timeout time.Duration
		want    string
	}{
		{"spin", 100 * time.Millisecond, "takes longer than the source's timeout of 100ms"},
		{"nag", 100 * time.Millisecond, "takes longer than the source's timeout of 100ms"},
		{"grow", 0, "takes more memory than the limit of 128 MiB"},
		{"recurse", 0, string(errRecursion)},
		{"panic", 0, "ended the process that did it (exit status 2), perhaps for lack of memory"},
	} {
		_, err := task.Call(t.Context(), c.what, c.timeout, silent)
		if limit, _ := errors.AsType[LimitError](err); string(limit) != c.want {
			t.Errorf("%s: got %v, want %s", c.what, err, c.want)
		}
		if _, err := task.Call(t.Context(), "", 0, silent); err != nil {
			t.Errorf("after %s: %v", c.what, err)
		}
	}
}

func TestGarbageDoesNotCountAgainstTheMemoryLimit(t *testing.T) {
	if _, err := task.Call(t.Context(), "litter", 0, silent); err != nil {
		t.Error(err)
	}
}

func TestAnswersReachTheWorkAndASlowOneIsNotItsFault(t *testing.T) {
	slow := func(question string) ([]byte, error) {
		time.Sleep(1200 * time.Millisecond)
		return []byte(question + " answered"), errors.New("in part")
	}
	got, err := task.Call(t.Context(), "ask", time.Second, slow)
	if fmt.Sprint(got, ", ", err) != "question answered, in part" {
		t.Errorf("got %q and %v", got, err)
	}
}

func processes() int { return len(task.pool.first) + len(task.pool.others) }

func TestProcessesAreSharedUntilTheLastRelease(t *testing.T) {
	release := Keep()
	var ids sync.Map
	var group sync.WaitGroup
	for range 30 {
		group.Go(func() {
			id, err := task.Call(t.Context(), "", 0, silent)
			if err != nil {
				t.Error(err)
			}
			ids.Store(id, true)
		})
	}
	group.Wait()
	count := 0
	for range ids.Range {
		count++
	}
	if count > maxProcesses || count != processes() {
		t.Errorf("%d processes worked, and %d are kept", count, processes())
	}
	release()
	if processes() != 0 {
		t.Errorf("%d processes are left", processes())
	}
}

func running(id string) bool {
	stat, err := os.ReadFile("/proc/" + id + "/stat")
	return err == nil && !strings.Contains(string(stat), ") Z ")
}

func TestACancelledCallLeavesNoProcess(t *testing.T) {
	defer Keep()()
	ctx, cancel := context.WithCancel(t.Context())
	var id string
	_, err := task.Call(ctx, "spin", 0, func(question string) ([]byte, error) {
		id = question
		time.AfterFunc(20*time.Millisecond, cancel)
		return nil, nil
	})
	if !errors.Is(err, context.Canceled) || running(id) || processes() != 0 {
		t.Errorf("got %v with %d processes", err, processes())
	}
}

func TestTheChildEndsWithItsParent(t *testing.T) {
	if os.Getenv("BE_THE_PARENT") != "" {
		_, err := task.Call(t.Context(), "spin", 0, func(id string) ([]byte, error) {
			time.AfterFunc(20*time.Millisecond, func() { fmt.Println(id) })
			return nil, nil
		})
		t.Fatal(err)
	}
	if !running("self") {
		t.Skip("this needs /proc")
	}
	parent := exec.Command(os.Args[0], "-test.run="+t.Name())
	parent.Env = append(os.Environ(), "BE_THE_PARENT=1")
	stdout, err := parent.StdoutPipe()
	if err = errors.Join(err, parent.Start()); err != nil {
		t.Fatal(err)
	}
	lines := bufio.NewScanner(stdout)
	if !lines.Scan() || !running(lines.Text()) {
		t.Errorf("no child runs: %s", lines.Text())
	}
	_ = parent.Process.Kill()
	_ = parent.Wait()
	for giveUp := time.Now().Add(30 * time.Second); running(lines.Text()); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(giveUp) {
			t.Fatal("the child outlives its parent")
		}
	}
}
