package docker

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/client"
	"github.com/docker/docker/pkg/stdcopy"
)

// Execute runs a command in a container, with input if that isn't nil, and returns its output.
func Execute(ctx context.Context, engine client.APIClient, id string, input io.Reader, command ...string) (string, error) {
	var output bytes.Buffer
	err := execute(ctx, engine, id, input, &output, &output, command)
	return output.String(), err
}

// Stream is Execute for a command whose standard output is too large to hold.
func Stream(ctx context.Context, engine client.APIClient, id string, output io.Writer, command ...string) error {
	return execute(ctx, engine, id, nil, output, &bytes.Buffer{}, command)
}

// execute leaves the command running if ctx ends first, with its input at an end. Docker has no way to stop it.
func execute(ctx context.Context, engine client.APIClient, id string, input io.Reader, stdout io.Writer, stderr *bytes.Buffer, command []string) error {
	created, err := engine.ContainerExecCreate(ctx, id, container.ExecOptions{
		Cmd: command, Privileged: true, AttachStdin: input != nil, AttachStdout: true, AttachStderr: true,
	})
	if err != nil {
		return err
	}
	stream, err := engine.ContainerExecAttach(ctx, created.ID, container.ExecAttachOptions{})
	if err != nil {
		return err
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
	if _, err := stdcopy.StdCopy(stdout, stderr, stream.Reader); err != nil {
		return errors.Join(ctx.Err(), err)
	}
	result, err := engine.ContainerExecInspect(ctx, created.ID)
	if err == nil && result.ExitCode != 0 {
		err = fmt.Errorf("%s failed: %s", command[0], strings.TrimSpace(stderr.String()))
	}
	return err
}
