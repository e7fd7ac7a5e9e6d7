package provider

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/docker/cli/cli/command"
	"github.com/docker/cli/cli/config"
	"github.com/docker/cli/cli/flags"
	"github.com/docker/docker/api/types"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/client"
	"github.com/docker/docker/pkg/stdcopy"
	"github.com/spf13/pflag"
)

// pingTimeout is how long a Docker that is starting, or hung, keeps the user waiting for a plain answer.
const pingTimeout = 2 * time.Second

// docker returns a client for the engine that the docker command would use, once it has answered.
// k3d's own lookup exits the process on a bad context, so this one always comes first.
var docker = sync.OnceValues(func() (client.APIClient, error) {
	const advice = "Start Docker, or pass --provider bare for an API server without it"
	options, set := flags.NewClientOptions(), pflag.NewFlagSet("docker", pflag.ContinueOnError)
	options.InstallFlags(set)
	options.SetDefaultOptions(set)
	engine, err := command.NewAPIClientFromFlags(options, config.LoadDefaultConfigFile(io.Discard))
	if err != nil {
		return nil, fmt.Errorf("Docker isn't running: its context can't be used (%w). %s", err, advice)
	}
	timeout := pingTimeout
	if !isLocal(engine.DaemonHost()) {
		timeout *= 5
	}
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	ping, err := engine.Ping(ctx)
	if err != nil && strings.Contains(err.Error(), "permission denied") {
		return nil, fmt.Errorf("you may not use Docker at %s. Join the docker group, or pass --provider bare for an API server without it", engine.DaemonHost())
	} else if err != nil {
		return nil, fmt.Errorf("Docker isn't running: nothing answers at %s. %s", engine.DaemonHost(), advice)
	}
	engine.NegotiateAPIVersionPing(ping)
	return engine, nil
})

func isLocal(host string) bool {
	return strings.HasPrefix(host, "unix://") || strings.HasPrefix(host, "npipe://")
}

func dockerIsLocal() bool {
	engine, err := docker()
	return err == nil && isLocal(engine.DaemonHost())
}

func withLabel(label string) filters.Args {
	if label == "" {
		return filters.NewArgs()
	}
	return filters.NewArgs(filters.Arg("label", label))
}

// listContainers returns the containers, running or not, that have a label (NAME or NAME=VALUE), or all for "".
func listContainers(ctx context.Context, label string) ([]types.Container, error) {
	engine, err := docker()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, changeTimeout)
	defer cancel()
	return engine.ContainerList(ctx, container.ListOptions{All: true, Filters: withLabel(label)})
}

func containerName(c types.Container) string { return strings.TrimPrefix(cmp.Or(c.Names...), "/") }

// removeContainer removes a container with its anonymous volumes, and waits if another request is doing so.
func removeContainer(ctx context.Context, engine client.APIClient, id string) error {
	err := engine.ContainerRemove(ctx, id, container.RemoveOptions{Force: true, RemoveVolumes: true})
	if err != nil && strings.Contains(err.Error(), "already in progress") {
		removed, failed := engine.ContainerWait(ctx, id, container.WaitConditionRemoved)
		select {
		case <-removed:
			return nil
		case err = <-failed:
		}
	}
	if client.IsErrNotFound(err) {
		return nil
	}
	return err
}

// execute runs a command in a container, with input if that isn't nil, and returns its output.
func execute(ctx context.Context, engine client.APIClient, id string, input io.Reader, command ...string) (string, error) {
	created, err := engine.ContainerExecCreate(ctx, id, container.ExecOptions{Cmd: command, Privileged: true, AttachStdin: input != nil, AttachStdout: true, AttachStderr: true})
	if err != nil {
		return "", err
	}
	stream, err := engine.ContainerExecAttach(ctx, created.ID, container.ExecAttachOptions{})
	if err != nil {
		return "", err
	}
	defer stream.Close()
	defer context.AfterFunc(ctx, stream.Close)()
	if input != nil {
		go func() {
			// Input that is cut short makes the command fail, which is what gets reported.
			_, _ = io.Copy(stream.Conn, input)
			_ = stream.CloseWrite()
		}()
	}
	var output bytes.Buffer
	if _, err := stdcopy.StdCopy(&output, &output, stream.Reader); err != nil {
		return "", errors.Join(ctx.Err(), err)
	}
	result, err := engine.ContainerExecInspect(ctx, created.ID)
	if err == nil && result.ExitCode != 0 {
		err = fmt.Errorf("%s failed: %s", command[0], strings.TrimSpace(output.String()))
	}
	return output.String(), err
}
