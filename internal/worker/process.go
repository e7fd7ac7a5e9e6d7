package worker

import (
	"bufio"
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strings"
	"time"
)

// startTime bounds the init functions that run in the child before Serve does.
const startTime = time.Minute

// errRecursion is the limit of a stack.
const errRecursion LimitError = "goes over the limit on nesting, as something refers to itself"

// process is the parent's end of a child.
type process struct {
	command *exec.Cmd
	orders  *gob.Encoder
	replies *gob.Decoder
	stderr  head
	// tokens is where its place in the pool is held.
	tokens chan struct{}
}

// executable returns this program. On Linux that holds even after an upgrade has replaced its file.
func executable() (string, error) {
	const self = "/proc/self/exe"
	if _, err := os.Stat(self); err == nil && runtime.GOOS == "linux" {
		return self, nil
	}
	return os.Executable()
}

// start returns once the child is ready for its first order.
func start(ctx context.Context, task string) (*process, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, startTime, errors.New("a child process of this program doesn't answer"))
	defer cancel()
	p := &process{}
	stdout, err := p.launch(task)
	if err != nil {
		return nil, fmt.Errorf("can't start a child process of this program: %w", err)
	}
	spare := context.AfterFunc(ctx, p.kill)
	// An init function of the program may have printed something first.
	for line := ""; err == nil && !strings.HasSuffix(line, greeting); {
		line, err = stdout.ReadString('\n')
	}
	killed := !spare()
	if err == nil && !killed {
		p.replies = gob.NewDecoder(stdout)
		return p, nil
	}
	p.end()
	return nil, cmp.Or(context.Cause(ctx), fmt.Errorf("a child process of this program ended as it started: %s", p.command.ProcessState))
}

func (p *process) launch(task string) (*bufio.Reader, error) {
	path, err := executable()
	if err != nil {
		return nil, err
	}
	p.command = &exec.Cmd{
		Path: path, Args: []string{"deck-worker", task}, Env: append(os.Environ(), taskVariable+"="+task, "GOTRACEBACK=none"),
		Stderr: &p.stderr, WaitDelay: time.Second,
	}
	stdin, err := p.command.StdinPipe()
	if err != nil {
		return nil, err
	}
	p.orders = gob.NewEncoder(stdin)
	stdout, err := p.command.StdoutPipe()
	if err != nil {
		return nil, err
	}
	return bufio.NewReader(stdout), p.command.Start()
}

// kill fails only if the process has ended already.
func (p *process) kill() { _ = p.command.Process.Kill() }

// end kills the process and waits for it. It may be called twice.
func (p *process) end() {
	p.kill()
	_ = p.command.Wait()
}

// outOfMemory matches how Go's runtime says so. With the race detector, it runs out of addresses first.
var outOfMemory = regexp.MustCompile(`out of memory|cannot allocate memory|address space collisions|failed to create new OS thread|pthread_create failed`)

// causeOfDeath says why a child has stopped answering. It never quotes the child, whose last words may hold any value.
func (p *process) causeOfDeath(memory int64) error {
	p.end()
	limit := fmt.Sprintf("the limit of %d MiB", memory>>20)
	switch said := string(p.stderr); {
	case p.command.ProcessState.ExitCode() == exitOverMemory:
		return LimitError("takes more memory than " + limit)
	case strings.Contains(said, "stack overflow"):
		return errRecursion
	case outOfMemory.MatchString(said):
		return LimitError("takes more memory than the system gives, or than " + limit)
	}
	return LimitError(fmt.Sprintf("ended the process that did it (%s), perhaps for lack of memory", p.command.ProcessState))
}

// head keeps the start of what is written to it.
type head []byte

func (h *head) Write(data []byte) (int, error) {
	const size = 64 << 10
	*h = append(*h, data[:min(len(data), size-len(*h))]...)
	return len(data), nil
}
