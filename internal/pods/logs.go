package pods

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/getdeck/deck/internal/podsecrets"
	"github.com/getdeck/deck/internal/redact"
	"github.com/getdeck/deck/internal/sourcename"
)

// logTimeout bounds the reading of a log that isn't followed. A pager at the other end may take its time.
const logTimeout = time.Hour

// Logs reads the logs of a tracker's pods. The run's mask learns what each pod can see before its first line.
type Logs struct {
	*Tracker
	// Sources, if not empty, limits it to the pods of those that these patterns match.
	Sources []string
	// Since, if not zero, leaves out what is older.
	Since time.Time
	// Line is called from several goroutines.
	Line func(c Container, text string)
}

func (l Logs) containersIn(view View) (containers []Container) {
	for _, pod := range view.Pods {
		if len(l.Sources) == 0 || sourcename.Matches(l.Sources, pod.Source) {
			containers = append(containers, pod.Containers()...)
		}
	}
	return containers
}

// Print reads each container's log once, with that of its run before if it has had one. It returns how many there are.
func (l Logs) Print(ctx context.Context) (count int, err error) {
	view := l.View()
	for timeout := time.After(requestTimeout); !view.Known; view = l.View() {
		select {
		case <-view.Changed:
		case <-timeout:
			return 0, errors.New("the cluster doesn't list the deck's pods. deck status may say why")
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	}
	containers := l.containersIn(view)
	for _, c := range containers {
		log := &containerLog{Logs: l}
		if err := log.catchUp(ctx, c, false); ctx.Err() != nil {
			return 0, ctx.Err()
		} else if err != nil {
			l.warn(fmt.Sprintf("the log of %s can't be read: %v", c, err))
		}
	}
	return len(containers), nil
}

// containerLog is how far one container's log has been read, across its runs.
type containerLog struct {
	Logs
	// until is the time of the latest line. A request that has to be repeated brings earlier ones again.
	until time.Time
	// finished is the ID of the latest run that has been read to its end.
	finished string
	// withheld says that the log mustn't be shown.
	withheld bool
}

// catchUp reads what is new: the run that has ended unseen, if any, and then the present one.
func (l *containerLog) catchUp(ctx context.Context, c Container, follow bool) error {
	previous := c.Status.LastTerminationState.Terminated
	missedPrevious := previous != nil && previous.ContainerID != l.finished && c.Status.ContainerID != l.finished
	hasNews := c.hasStarted() && c.Status.ContainerID != l.finished
	if !missedPrevious && !hasNews {
		return nil
	}
	if err := l.learnSecrets(ctx, c); err != nil || l.withheld {
		return err
	}
	if missedPrevious {
		_ = l.read(ctx, c, corev1.PodLogOptions{Previous: true}) // the kubelet may have deleted it
		l.finished = previous.ContainerID
	}
	if !hasNews {
		return nil
	}
	err := l.read(ctx, c, corev1.PodLogOptions{Follow: follow})
	if err == nil && c.Status.State.Terminated != nil {
		l.finished = c.Status.ContainerID
	}
	return err
}

func (l *containerLog) learnSecrets(ctx context.Context, c Container) error {
	learning, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	secrets := l.cluster.client.CoreV1().Secrets(c.Pod.Namespace)
	// Its name and status are left out, since the mask would keep those of every pod that there has been.
	reason := podsecrets.LearnNamespace(learning, secrets, redact.From(ctx)).LearnPod(learning, withSpecAlone(c.Pod.Pod))
	if reason != "" {
		// A cluster that is down is no reason to give the log up.
		_, err := l.cluster.client.CoreV1().Pods(c.Pod.Namespace).Get(learning, c.Pod.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
	}
	if reason != "" && !l.withheld && ctx.Err() == nil {
		l.warn(fmt.Sprintf("the log of %s is left out, since %s.", c, reason))
	}
	l.withheld = reason != ""
	return ctx.Err()
}

func withSpecAlone(pod *corev1.Pod) *corev1.Pod {
	bare := &corev1.Pod{Spec: pod.Spec}
	bare.Namespace = pod.Namespace
	return bare
}

func (l *containerLog) read(ctx context.Context, c Container, options corev1.PodLogOptions) error {
	options.Timestamps = true
	if !l.until.IsZero() {
		options.SinceTime = &metav1.Time{Time: l.until}
	} else if !l.Since.IsZero() {
		// An age holds even if the node's clock differs from this machine's.
		options.SinceSeconds = new(int64(math.Ceil(time.Since(l.Since).Seconds())))
	}
	seen := l.until
	return l.cluster.readLog(ctx, c, options, func(line string) {
		stamp, text, _ := strings.Cut(line, " ")
		at, err := time.Parse(time.RFC3339Nano, stamp)
		if err != nil || !at.After(seen) {
			return // a line without a time is the kubelet's excuse for a log that has gone
		}
		if at.After(l.until) {
			l.until = at
		}
		l.Line(c, text)
	})
}

func (c *Cluster) readLog(ctx context.Context, of Container, options corev1.PodLogOptions, line func(string)) error {
	if !options.Follow {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, logTimeout)
		defer cancel()
	}
	options.Container = of.Status.Name
	stream, err := c.client.CoreV1().Pods(of.Pod.Namespace).GetLogs(of.Pod.Name, &options).Stream(ctx)
	if err != nil {
		return err
	}
	defer stream.Close()
	for reader := bufio.NewReader(stream); ; {
		text, err := reader.ReadString('\n')
		if text != "" && (err == nil || errors.Is(err, io.EOF)) {
			line(strings.TrimRight(text, "\r\n"))
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}
