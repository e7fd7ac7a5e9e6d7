package pods

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/utils/buffer"

	"github.com/getdeck/deck/deckfile"
)

// keptOutput is how many bytes of each of a command's two streams are kept.
const keptOutput = 16 << 10

// ContainerFor returns where a check's command is to run, as soon as there is a ready pod.
func (c *Cluster) ContainerFor(ctx context.Context, namespace string, exec deckfile.Exec) (Container, error) {
	found, err := c.awaitEndpoint(ctx, deckfile.Forward{Resource: exec.Resource, Name: exec.Name, Namespace: namespace})
	if err != nil {
		return Container{}, err
	}
	pod, err := c.client.CoreV1().Pods(namespace).Get(ctx, found.pod, metav1.GetOptions{})
	if err != nil {
		return Container{}, err
	}
	name := cmp.Or(exec.Container, pod.Annotations["kubectl.kubernetes.io/default-container"], pod.Spec.Containers[0].Name)
	containers := Pod{Pod: pod}.Containers()
	at := slices.IndexFunc(containers, func(c Container) bool { return c.Status.Name == name })
	if at < 0 {
		return Container{}, fmt.Errorf("its pod has no container %q", name)
	}
	return containers[at], nil
}

// Execute runs a command in a container, with input if that isn't nil. Its error holds the end of what the command printed.
func (c *Cluster) Execute(ctx context.Context, in Container, input io.Reader, command ...string) error {
	options := &corev1.PodExecOptions{Container: in.Status.Name, Command: command, Stdin: input != nil, Stdout: true, Stderr: true}
	address := c.subresource(in.Pod.Namespace, in.Pod.Name, "exec").VersionedParams(options, scheme.ParameterCodec).URL()
	newer, err := remotecommand.NewWebSocketExecutor(c.config, http.MethodGet, address.String())
	if err != nil {
		return err
	}
	older, err := remotecommand.NewSPDYExecutor(c.config, http.MethodPost, address)
	if err != nil {
		return err
	}
	executor, err := remotecommand.NewFallbackExecutor(newer, older, needsSPDY)
	if err != nil {
		return err
	}
	stdout, _ := buffer.NewTypedRingFixed[byte](keptOutput) // only a size below 1 is refused
	stderr, _ := buffer.NewTypedRingFixed[byte](keptOutput)
	err = executor.StreamWithContext(ctx, remotecommand.StreamOptions{Stdin: input, Stdout: stdout, Stderr: stderr})
	if ctx.Err() != nil {
		return context.Cause(ctx) // the buffers may still be written to
	}
	if output := strings.TrimSpace(wholeLines(stdout) + wholeLines(stderr)); err != nil && output != "" {
		const most = 20
		lines := strings.Split(output, "\n")
		return fmt.Errorf("%w: %s", err, strings.Join(lines[max(0, len(lines)-most):], "\n    "))
	}
	return err
}

// wholeLines leaves out a line that has lost its start, since a part of a secret wouldn't be recognised.
func wholeLines(output *buffer.TypedRingFixed[byte]) string {
	text := string(output.Slice())
	if output.TotalWritten() > keptOutput {
		_, text, _ = strings.Cut(text, "\n")
	}
	return text
}
