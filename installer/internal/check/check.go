// Package check takes one of a deck's checks and a running cluster, and says whether the check passes.
package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"k8s.io/client-go/util/exec"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/installer/internal/engine"
	"github.com/getdeck/deck/installer/internal/explain"
	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/readiness"
	"github.com/getdeck/deck/internal/outcome"
	"github.com/getdeck/deck/internal/pods"
	"github.com/getdeck/deck/internal/podsecrets"
	"github.com/getdeck/deck/internal/redact"
	"github.com/getdeck/deck/internal/words"
)

// patience is how long a condition gets to hold, and a command to find a ready pod. An Ingress lags behind its pods.
const patience = 10 * time.Second

// Runner runs checks in one cluster.
type Runner struct {
	Client *kube.Client
	Pods   *pods.Cluster
	// Facts is what is known of the cluster before anything is watched.
	Facts readiness.Facts
	// Published holds the TCP ports on this machine that lead into the cluster.
	Published []int
	// Timeout bounds a command that has none of its own.
	Timeout time.Duration
}

// Outside returns the address of a check if that isn't one of the cluster's own ports, and else "".
func (r Runner) Outside(c deckfile.Check) string {
	if c.WaitFor == nil {
		return ""
	}
	address := readiness.AddressOf(*c.WaitFor)
	if _, isOwn := r.Facts.HostPorts.Own(address, r.Published); isOwn || r.Facts.HostPorts.Lacks(address) {
		return ""
	}
	return address
}

// Run runs a check whose namespace is set. One that is confined connects to nothing but the cluster's own ports.
func (r Runner) Run(ctx context.Context, c deckfile.Check, confined bool) outcome.Check {
	var result outcome.Check
	switch {
	case c.Exec != nil:
		result = r.runCommand(ctx, c)
	case c.WaitFor.Resource != "":
		result = r.awaitObject(ctx, c)
	default:
		result = r.awaitAddress(ctx, c, confined)
	}
	result.Name = c.Name
	return result
}

var (
	passed = outcome.Check{State: outcome.Passed}
	noPods = outcome.Check{State: outcome.Skipped, Detail: outcome.NoPods}
)

func failed(symptom, format string, args ...any) outcome.Check {
	return outcome.Check{State: outcome.Failed, Symptom: symptom, Detail: fmt.Sprintf(format, args...)}
}

func (r Runner) awaitAddress(ctx context.Context, c deckfile.Check, confined bool) outcome.Check {
	w, ports := *c.WaitFor, r.Facts.HostPorts
	if ports.Lacks(readiness.AddressOf(w)) {
		return outcome.Check{State: outcome.Skipped, Detail: "this cluster doesn't publish that port"}
	}
	route := func(address string) (string, error) {
		if !confined {
			return ports.Actual(address), nil
		}
		if loopback, isOwn := ports.Own(address, r.Published); isOwn {
			return loopback, nil
		}
		return "", fmt.Errorf("it leads to %s, which isn't one of the cluster's ports and so needs --trust", address)
	}
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(c.Timeout, patience))
	defer cancel()
	err := engine.AwaitAddress(ctx, readiness.AddressAnswers{HTTP: w.HTTP, TCP: w.TCP, Status: w.Status}, route)
	if err == nil {
		return passed
	}
	if wrong, answered := errors.AsType[engine.StatusError](err); answered {
		return failed(fmt.Sprintf("answers %d", wrong.Code), "%s %v", w, err)
	}
	return failed("can't be reached", "%s %v", w, err)
}

func (r Runner) awaitObject(ctx context.Context, c deckfile.Check) outcome.Check {
	w := readiness.Wait{WaitFor: *c.WaitFor}
	w.Namespace = c.Namespace
	facts := r.Facts
	waiting, cancel := context.WithTimeout(ctx, cmp.Or(c.Timeout, patience))
	defer cancel()
	var short readiness.Shortfall
	// If time runs out, the last shortfall says why.
	_ = engine.Observe(waiting, r.Client, &facts, func() bool {
		short = facts.CheckWait(w)
		return short.Reason == "" || short.Hopeless != ""
	})
	switch {
	case short.Skipped:
		return noPods
	case short.Reason == "":
		return passed
	case short.About.Name == "":
		return failed("finds no object", "%s %s", w, cmp.Or(short.Hopeless, short.Reason))
	}
	trail := explain.About(short.About, w.String()+" "+cmp.Or(short.Hopeless, short.Reason))
	lines := explain.Follow(ctx, r.Client, redact.From(ctx), []explain.Trail{trail})
	return failed("doesn't hold", "%s", strings.Join(lines, "\n"))
}

// runCommand runs it once, since it may change something.
func (r Runner) runCommand(ctx context.Context, c deckfile.Check) outcome.Check {
	if r.Facts.NoPods {
		return noPods
	}
	where := c.Exec.Resource + "/" + c.Exec.Name
	finding, stop := context.WithTimeout(ctx, patience)
	defer stop()
	container, err := r.Pods.ContainerFor(finding, c.Namespace, *c.Exec)
	if err != nil {
		return failed("finds no pod", "%s in namespace %s can't run it: %v", where, c.Namespace, err)
	}
	timeout := cmp.Or(c.Timeout, r.Timeout)
	running, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err = r.Pods.Execute(running, container, nil, c.Exec.Command...)
	exit, exited := errors.AsType[exec.CodeExitError](err)
	switch {
	case err == nil:
		return passed
	case running.Err() != nil:
		return failed("doesn't end in time", "the command in %s hasn't ended after %s", where, words.Duration(timeout))
	case !exited && strings.Contains(c.Exec.Command[0], " ") && strings.Contains(err.Error(), c.Exec.Command[0]):
		return failed("can't be started", "%s has no program %q. Make each word an item of the list, or use [sh, -c, \"...\"]", where, c.Exec.Command[0])
	case !exited:
		return failed("can't be started", "the command can't be run in %s: %v", where, err)
	}
	symptom := fmt.Sprintf("exits with %d", exit.Code)
	secrets := podsecrets.LearnNamespace(ctx, r.Client.Secrets(c.Namespace), redact.From(ctx))
	if withheld := secrets.LearnPod(ctx, container.Pod.Pod); withheld != "" {
		return failed(symptom, "in %s, the %v. Its output is left out, since %s", where, exit, withheld)
	}
	return failed(symptom, "in %s, the %v", where, err)
}
