package k3d

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"time"

	"github.com/docker/docker/api/types"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/client"
	"github.com/docker/docker/pkg/stdcopy"
	k3dtypes "github.com/k3d-io/k3d/v5/pkg/types"

	"github.com/getdeck/deck/provider/internal/docker"
)

// A node's container runs k3d's entrypoint, which starts k3s and then retries kubectl uncordon until that works. On an
// agent it never does. If k3s ends meanwhile, the container runs on; if it ends later, Docker restarts the container.

const (
	// checkInterval is how often a node is looked into during a wait. Docker has no event for a process that ends inside.
	checkInterval = 3 * time.Second
	// maxRestarts is how often a node may end during a wait. Servers of several end while another is joining.
	maxRestarts, maxRestartsJoining = 3, 10
	// steadyAfter is how long a node that Docker has restarted must stay up to be trusted.
	steadyAfter = 30 * time.Second
	logLines    = 10
	logTimeout  = 20 * time.Second
)

var (
	// processLine is the start of /proc/PID/stat: ID, name, state and the parent's ID.
	processLine = regexp.MustCompile(`(?m)^(\d+) \((.*)\) (\S) (\d+) `)
	// retryNoise is what the entrypoint's kubectl prints every 3 s, long after k3s's last words.
	retryNoise = regexp.MustCompile(`couldn't get current server API group list|^The connection to the server |^Unable to connect to the server|^Error from server|^error: `)
)

// deadError names a node whose k3s has ended.
type deadError struct {
	node string
	log  []string
}

func (e deadError) summary() string { return "k3s has died in node " + e.node }

func (e deadError) Error() string {
	if len(e.log) == 0 {
		return e.summary() + ", and its log can't be read"
	}
	return e.summary() + ". Its last log lines:\n  " + strings.Join(e.log, "\n  ")
}

// lacksK3s reports whether a list of processes has an entrypoint that does nothing but retry.
func lacksK3s(stats string) bool {
	const entrypointName = "k3d-entrypoint." // the kernel keeps 15 characters
	processes := processLine.FindAllStringSubmatch(stats, -1)
	var entrypoints []string
	for _, p := range processes {
		if p[2] == entrypointName {
			entrypoints = append(entrypoints, p[1])
		}
	}
	// With hostPidMode, a node also sees those of the others.
	if len(entrypoints) != 1 {
		return false
	}
	for _, p := range processes {
		name, state, parent := p[2], p[3], p[4]
		if parent == entrypoints[0] && state != "Z" && name != "kubectl" && name != "sleep" {
			return false
		}
	}
	return true
}

// lookInto returns a running node's /etc/hosts, or a deadError.
func lookInto(ctx context.Context, engine client.APIClient, node types.Container) (hosts string, err error) {
	const separator = "-- processes --"
	// An entrypoint that is still preparing has no child for an instant, so it takes two looks to be sure.
	for range 2 {
		output, err := docker.Execute(ctx, engine, node.ID, nil, "sh", "-c", "cat /etc/hosts; echo "+separator+"; cat /proc/[0-9]*/stat 2>/dev/null; true")
		hosts, stats, _ := strings.Cut(output, separator)
		if err != nil || !lacksK3s(stats) {
			return hosts, err
		}
	}
	return "", dead(ctx, engine, node, "")
}

// dead reads a node's log, as far as a time if that isn't empty.
func dead(ctx context.Context, engine client.APIClient, node types.Container, until string) deadError {
	ctx, cancel := context.WithTimeout(ctx, logTimeout)
	defer cancel()
	report := deadError{node: docker.Name(node)}
	stream, err := engine.ContainerLogs(ctx, node.ID, container.LogsOptions{ShowStdout: true, ShowStderr: true, Until: until})
	if err != nil {
		return report
	}
	defer stream.Close()
	reader, writer := io.Pipe()
	defer reader.Close()
	go func() {
		_, err := stdcopy.StdCopy(writer, writer, stream)
		writer.CloseWithError(err)
	}()
	report.log = lastWords(reader, node.Labels[k3dtypes.LabelClusterToken])
	return report
}

// lastWords returns the last lines that k3s wrote in a node's log, without the cluster's token.
func lastWords(log io.Reader, token string) (last []string) {
	lines := bufio.NewScanner(log)
	lines.Buffer(nil, 1<<20)
	for lines.Scan() {
		line := strings.TrimSpace(lines.Text())
		if line == "" || retryNoise.MatchString(line) {
			continue
		}
		if token != "" {
			line = strings.ReplaceAll(line, token, "[hidden]")
		}
		last = append(last[max(0, len(last)-logLines+1):], line)
	}
	return last
}

// awaitSteady returns a deadError for a node that Docker has just restarted, and that ends again.
func awaitSteady(ctx context.Context, engine client.APIClient, node types.Container, progress func(string)) error {
	details, err := engine.ContainerInspect(ctx, node.ID)
	if err != nil || details.RestartCount == 0 {
		return err
	}
	if details.State.Restarting {
		return dead(ctx, engine, node, details.State.FinishedAt)
	}
	started, _ := time.Parse(time.RFC3339Nano, details.State.StartedAt)
	left := min(steadyAfter, time.Until(started.Add(steadyAfter)))
	if left <= 0 {
		return nil
	}
	progress("waiting to see whether node " + docker.Name(node) + " stays up, since k3s has just ended in it")
	waiting, cancel := context.WithTimeout(ctx, left)
	defer cancel()
	ended, over := engine.ContainerWait(waiting, node.ID, container.WaitConditionNextExit)
	select {
	case <-over:
		return ctx.Err()
	case <-ended:
	}
	details, err = engine.ContainerInspect(ctx, node.ID)
	if err != nil {
		return err
	}
	return dead(ctx, engine, node, details.State.FinishedAt)
}

// Watch runs do, and cuts it short if k3s dies in a node. If do fails by itself, such a death is the better reason.
func (d *Driver) Watch(ctx context.Context, do func(context.Context) error) error {
	watched, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		ticker := time.NewTicker(checkInterval)
		defer ticker.Stop()
		restarts := map[string]int{}
		for {
			select {
			case <-watched.Done():
				return
			case <-ticker.C:
			}
			if err := d.findDead(watched, restarts); err != nil {
				cancel(err)
			}
		}
	}()
	err := do(watched)
	if err == nil || ctx.Err() != nil {
		return err
	}
	if death, found := errors.AsType[deadError](context.Cause(watched)); found {
		return death
	}
	if death := d.findDead(ctx, nil); death != nil {
		return death
	}
	return err
}

// findDead returns a deadError or nil. It keeps in restarts how often each node had been restarted when first seen.
// If that is nil, a node that is between two runs, or has just been restarted, counts as dead.
func (d *Driver) findDead(ctx context.Context, restarts map[string]int) error {
	n, err := d.containers.Nodes(ctx)
	if err != nil {
		return nil // the wait itself will meet that
	}
	allowed := maxRestarts
	if n.Servers() > 1 {
		allowed = maxRestartsJoining
	}
	for _, node := range n.Kubelets {
		details, err := n.Engine.ContainerInspect(ctx, node.ID)
		if err != nil || !details.State.Running {
			continue
		}
		first, seen := restarts[node.ID]
		finished, _ := time.Parse(time.RFC3339Nano, details.State.FinishedAt)
		justEnded := details.RestartCount > 0 && time.Since(finished) < steadyAfter
		if restarts == nil && justEnded || seen && details.RestartCount-first >= allowed {
			return dead(ctx, n.Engine, node, details.State.FinishedAt)
		}
		if restarts != nil && !seen {
			restarts[node.ID] = details.RestartCount
		}
		_, err = lookInto(ctx, n.Engine, node)
		if death, found := errors.AsType[deadError](err); found {
			return death
		}
	}
	return nil
}

// withAdvice says what to do about a dead node of a cluster that exists.
func withAdvice(err error) error {
	if death, found := errors.AsType[deadError](err); found {
		return fmt.Errorf("%w\nRun deck stop and then deck get to start it afresh, or pass --recreate to make the cluster anew", death)
	}
	return err
}
