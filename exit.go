package deck

import (
	"context"
	"os"

	"github.com/getdeck/deck/installer"
	"github.com/getdeck/deck/internal/redact"
	"github.com/getdeck/deck/internal/words"
	"github.com/getdeck/deck/internal/workspace"
)

// Words leave this package in errors, callbacks and statuses. This file puts the run's mask before each of the three.

// begin gives a call its mask, unless the caller's context has one. The call defers end, with its error.
func begin(ctx context.Context) (_ context.Context, end func(*error)) {
	mask := redact.From(ctx)
	return redact.With(quiet(ctx), mask), func(err *error) { *err = workspace.Hide(mask, *err) }
}

// behind returns options whose callbacks hear no secret, and has the mask learn the variables among them.
func (o Options) behind(mask *redact.Redactor) Options {
	mask.LearnEnvironment(os.Environ())
	mask.LearnArguments([]string{o.Location})
	for name, value := range o.Vars {
		mask.Variable(name, value)
	}
	masked := o
	masked.Info = func(message string) { o.Info(mask.Text(message)) }
	masked.Warn = func(message string) { o.Warn(mask.Text(message)) }
	masked.Debug = func(message string) { o.Debug(mask.Text(message)) }
	masked.Progress = func(status installer.SourceStatus) { o.Progress(hideStatus(mask, status)) }
	masked.Confirm = func(question string) bool { return o.Confirm(mask.Text(question)) }
	// An escape sequence may stand in the middle of a secret.
	hideLine := func(line string) string { return mask.Text(words.Printable(line)) }
	masked.Log = func(line LogLine) { o.Log(LogLine{line.Container, hideLine(line.Text)}) }
	masked.Crash = func(crash Crash) {
		for i, line := range crash.Lines {
			crash.Lines[i] = hideLine(line)
		}
		o.Crash(crash)
	}
	masked.Converged = func(env *Environment, err error) { o.Converged(env, workspace.Hide(mask, err)) }
	if o.ConfirmTrust != nil {
		masked.ConfirmTrust = func(deckfile string, requests []string) bool {
			return o.ConfirmTrust(mask.Text(deckfile), mask.Lines(requests))
		}
	}
	return masked
}

func hideStatus(mask *redact.Redactor, status installer.SourceStatus) installer.SourceStatus {
	status.Detail = mask.Text(status.Detail)
	status.Diagnosis = mask.Lines(status.Diagnosis)
	status.Skipped = mask.Lines(status.Skipped)
	return status
}

func hidePlanned(mask *redact.Redactor, source installer.PlannedSource) installer.PlannedSource {
	source.Error = mask.Text(source.Error)
	source.WaitFor = mask.Lines(source.WaitFor)
	return source
}
