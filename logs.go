package deck

import (
	"context"
	"sync"
	"time"

	"github.com/getdeck/deck/internal/pods"
	"github.com/getdeck/deck/provider"
)

// Container is a container of one of a deck's pods.
type Container struct {
	Source string `json:"source"`
	// Workload names the deck's object that owns the pod, at any depth.
	Workload  string `json:"workload"`
	Namespace string `json:"namespace"`
	Pod       string `json:"pod"`
	Name      string `json:"container"`
	// Label names the pod, and the container too if the pod has several.
	Label string `json:"-"`
}

// LogLine is a line that a container has printed.
type LogLine struct {
	Container
	Text string `json:"text"`
}

// Crash is a container that has failed, or in which a sync's command has. Its Reason is empty once that is over.
type Crash struct {
	Container
	// Reason is such as "exited with status 1", and Lines holds the last few that it printed.
	Reason string
	Lines  []string
}

func containerOf(c pods.Container) Container {
	return Container{Source: c.Pod.Source, Workload: c.Pod.Workload, Namespace: c.Pod.Namespace, Pod: c.Pod.Name, Name: c.Status.Name, Label: c.String()}
}

// Logs tells Options.Log each line of the deck's pods, those that its operators run included. With Options.Follow, it
// goes on until ctx ends, through new pods and restarts, and then returns nil. It reads none of the deck's sources.
func Logs(ctx context.Context, options Options) (err error) {
	ctx, end := begin(ctx)
	defer end(&err)
	j, err := openInstalled(ctx, options)
	if err != nil {
		return err
	}
	defer j.Close()
	cluster, err := j.connectToPods(ctx)
	if err != nil {
		return err
	}
	running, stop := context.WithCancel(ctx)
	var background sync.WaitGroup
	defer background.Wait()
	defer stop()
	live, err := j.track(running, &background, cluster)
	if err != nil {
		return err
	}
	if err := j.awaitInventory(ctx, live); err != nil {
		return err
	}
	var since time.Time
	if options.Since > 0 {
		since = time.Now().Add(-options.Since)
	}
	logs := j.logs(live, j.OnlyPatterns(), since)
	if options.Follow {
		logs.Follow(ctx, j.crashed)
		return nil
	}
	count, err := logs.Print(ctx)
	if err == nil && count == 0 {
		j.options.Warn("there are no pods, and so no logs. deck status shows how far each source is.")
	}
	return err
}

func (j *job) connectToPods(ctx context.Context) (*provider.Cluster, error) {
	cluster, err := j.Provider.Connect(ctx)
	if err == nil && cluster.NoPods {
		j.options.Warn("this cluster runs no pods.")
	}
	return cluster, err
}

func (j *job) logs(live *liveDeck, sources []string, since time.Time) pods.Logs {
	line := func(c pods.Container, text string) { j.options.Log(LogLine{containerOf(c), text}) }
	return pods.Logs{Tracker: live.tracker, Sources: sources, Since: since, Line: line}
}

func (j *job) crashed(c pods.Container, crash *pods.Crash) {
	told := Crash{Container: containerOf(c)}
	if crash != nil {
		told.Reason = crash.Reason
		told.Lines = crash.Lines
	}
	j.options.Crash(told)
}
