// Deck takes a Deckfile and gives a running Kubernetes environment. This package holds the commands' flags and exit
// statuses, and hands the work to package deck. Nothing outside it prints or exits.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"

	"github.com/getdeck/deck"
	"github.com/getdeck/deck/cmd/deck/internal/ui"
	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/internal/redact"
	"github.com/getdeck/deck/internal/words"
)

// The exit statuses.
const (
	exitFailed      = 1
	exitUsage       = 2
	exitChanges     = 3
	exitInterrupted = 130
)

func main() {
	// Helm's warnings quote values, and client-go's repeat what deck reports in its own words.
	log.SetOutput(io.Discard)
	klog.SetLogger(logr.Discard())

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // so that a second Ctrl-C ends the process at once
	os.Exit(run(ctx, ui.NewConsole(os.Stdin, os.Stdout, os.Stderr), os.Args[1:]))
}

// invocation is one run of one command.
type invocation struct {
	*ui.Console
	settings
	args []string
	// result is what -o json prints, also after a failure. It encodes as an object.
	result any
	// replay, if set, is the last thing that is printed, after any error.
	replay *deck.Replay
}

func run(ctx context.Context, console *ui.Console, args []string) int {
	c := &invocation{Console: console, result: struct{}{}}
	c.learnArguments(args)
	err := c.dispatch(redact.With(ctx, c.Mask), args)

	status := exitFailed
	switch {
	case err == nil:
		status = 0
	case errors.Is(err, errChanges):
		status = exitChanges
		err = nil
	case ctx.Err() != nil:
		status = exitInterrupted
		err = errors.New("interrupted. Run the same command again to carry on")
	case errors.Is(err, deck.ErrUsage):
		status = exitUsage
	}
	if err != nil {
		c.Say(words.Sentence(err.Error()))
	}
	if c.replay != nil {
		c.Print("\n%s", c.replay)
	}
	if c.JSON {
		c.printJSON(err)
	}
	return status
}

// learnArguments has the mask learn what the user has typed, before a mistake in that can be quoted.
func (c *invocation) learnArguments(args []string) {
	c.Mask.LearnEnvironment(os.Environ())
	c.Mask.LearnArguments(args)
	for _, flag := range sortArguments(args, c.flags()).flags {
		if pair, isVariable := strings.CutPrefix(strings.TrimLeft(flag, "-"), "var="); isVariable {
			name, value, _ := strings.Cut(pair, "=")
			c.Mask.Variable(name, value)
		}
	}
}

// problem is one mistake in a Deckfile, as JSON.
type problem struct {
	File    string `json:"file"`
	Line    int    `json:"line"`
	Column  int    `json:"column"`
	Message string `json:"message"`
}

// printJSON prints the result and the outcome as one document.
func (c *invocation) printJSON(err error) {
	outcome := struct {
		OK       bool      `json:"ok"`
		Error    string    `json:"error,omitempty"`
		Problems []problem `json:"problems,omitempty"`
		Warnings []string  `json:"warnings,omitempty"`
	}{OK: err == nil, Warnings: c.Warnings()}
	if err != nil {
		outcome.Error = err.Error()
	}
	mistakes, _ := errors.AsType[deckfile.Errors](err)
	for _, m := range mistakes {
		outcome.Problems = append(outcome.Problems, problem{m.Pos.File, m.Pos.Line, m.Pos.Column, m.Message})
	}
	document := map[string]json.RawMessage{}
	for _, part := range []any{c.result, outcome} {
		// Both are structs of plain fields.
		encoded, _ := json.Marshal(part)
		_ = json.Unmarshal(encoded, &document)
	}
	c.PrintJSON(document)
}
