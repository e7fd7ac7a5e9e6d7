package build

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"time"

	"github.com/getdeck/deck/internal/words"
)

const (
	// commandTimeout bounds a build or a push.
	commandTimeout = time.Hour
	// tailLines is how much of a failed command's output its error holds.
	tailLines = 30
	// slowStep is how long a step of a build takes before it is worth a line.
	slowStep = 2 * time.Second
)

var errTooLong = errors.New("it hasn't ended after an hour")

// Log is where a build's messages go. Both are called from several goroutines.
type Log struct{ Info, Debug func(message string) }

// step matches the line with which BuildKit, or the builder before it, begins an instruction.
var step = regexp.MustCompile(`^(?:#\d+ (\[.*\d+/\d+\] .*)|Step (\d+/\d+ .*))`)

// bookkeeping matches the lines of BuildKit's that say nothing of a failure.
var bookkeeping = regexp.MustCompile(`^#\d+ (DONE |CACHED$|sha256:|transferring |resolve |extracting |\[internal\] |\.\.\.$)`)

// docker runs the user's docker command in a folder. The subject begins its messages, as in "building shop".
func (l Log) docker(ctx context.Context, subject, folder string, args ...string) error {
	ctx, cancel := context.WithTimeoutCause(ctx, commandTimeout, errTooLong)
	defer cancel()
	output, writer := io.Pipe()
	tail := make(chan []string, 1)
	go func() { tail <- l.follow(subject, output) }()

	command := exec.CommandContext(ctx, "docker", args...)
	command.Dir = folder
	command.Stdout = writer
	command.Stderr = writer
	// An attestation has the time in it, and would make each build a new image.
	command.Env = append(os.Environ(), "BUILDX_NO_DEFAULT_ATTESTATIONS=1", "BUILDKIT_PROGRESS=plain")
	// Killed outright, docker would leave its buildx plugin running. Windows has no such signal, and kills after the delay.
	command.Cancel = func() error { return command.Process.Signal(os.Interrupt) }
	command.WaitDelay = time.Second
	err := command.Run()
	_ = writer.Close()
	last := <-tail
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, exec.ErrNotFound):
		return errors.New("it needs the docker command, which isn't on your PATH")
	case len(last) == 0:
		return err
	}
	return fmt.Errorf("docker %s ends with:\n    %s", args[0], strings.Join(last, "\n    "))
}

// follow reads a command's output, names each step that takes long, and returns the last lines.
func (l Log) follow(subject string, output io.Reader) (tail []string) {
	slow := time.NewTimer(0)
	defer func() { slow.Stop() }()
	for lines := bufio.NewScanner(output); lines.Scan(); {
		line := lines.Text()
		if strings.TrimSpace(words.Printable(line)) == "" {
			continue
		}
		l.Debug(subject + ": " + line)
		if !bookkeeping.MatchString(line) {
			tail = append(tail[max(0, len(tail)-tailLines+1):], line)
		}
		if m := step.FindStringSubmatch(line); m != nil {
			slow.Stop()
			slow = time.AfterFunc(slowStep, func() { l.Info(subject + ": " + m[1] + m[2]) })
		}
	}
	_, _ = io.Copy(io.Discard, output) // what follows a line that is too long
	return tail
}
