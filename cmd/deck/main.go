// Deck takes a Deckfile and gives a running Kubernetes environment. This package holds the flags, the order of
// the steps, and the output. It is the only one that prints or exits.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"

	"github.com/getdeck/deck/deckfile"
)

// The exit statuses.
const (
	exitFailed      = 1
	exitUsage       = 2
	exitInterrupted = 130
)

func main() {
	// Helm's warnings quote values, and client-go's repeat what deck reports in its own words.
	log.SetOutput(io.Discard)
	klog.SetLogger(logr.Discard())

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // so that a second Ctrl-C ends the process at once
	os.Exit(run(ctx, newConsole(os.Stdin, os.Stdout, os.Stderr), os.Args[1:]))
}

// invocation is one run of one command.
type invocation struct {
	*console
	settings
	args []string
	// result is what -o json prints, also after a failure. It encodes as an object.
	result any
}

// usageError is a mistake in the command line or the Deckfile, found before anything was touched.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

func usage(err error) error {
	if err == nil {
		return nil
	}
	return usageError{err}
}

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func run(ctx context.Context, console *console, args []string) int {
	c := &invocation{console: console, result: struct{}{}}
	err := c.dispatch(ctx, args)
	c.endProgress()

	status := 0
	if _, isUsage := errors.AsType[usageError](err); err != nil && ctx.Err() != nil {
		status, err = exitInterrupted, errors.New("interrupted. Run the same command again to carry on")
	} else if isUsage {
		status = exitUsage
	} else if err != nil {
		status = exitFailed
	}
	if err != nil {
		c.say(sentence(err.Error()))
	}
	if c.json {
		c.printJSON(err)
	}
	return status
}

// sentence ends a message of one line with a full stop.
func sentence(message string) string {
	if strings.Contains(message, "\n") || strings.HasSuffix(message, ".") || strings.HasSuffix(message, "?") {
		return message
	}
	return message + "."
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
	}{OK: err == nil, Warnings: c.warnings}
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
	encoded, _ := json.MarshalIndent(document, "", "  ")
	c.write(c.out, string(encoded)+"\n")
}
