package k3d

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/k3d-io/k3d/v5/pkg/config/v1alpha5"
	k3dlog "github.com/k3d-io/k3d/v5/pkg/logger"
	"gopkg.in/yaml.v3"

	"github.com/getdeck/deck/provider/internal/driver"
)

// logTo returns a log that appends to lines.
func logTo(lines *[]string) driver.Log {
	add := func(message string) { *lines = append(*lines, message) }
	return driver.Log{Progress: add, Warn: add, Debug: add}
}

func TestConfigOfEachVersion(t *testing.T) {
	t.Setenv("AGENTS", "2")
	for _, version := range apiVersions {
		text := "apiVersion: " + version + "\nkind: Simple\nagents: $AGENTS\ntoken: t\nports: [{port: '8080-8081:80-81', nodeFilters: [loadbalancer]}]"
		var document yaml.Node
		if err := yaml.Unmarshal([]byte(text), &document); err != nil {
			t.Fatal(err)
		}
		checker := &driver.Checker{Root: document.Content[0]}
		config := ReadConfig(checker, logTo(new([]string)))
		if len(checker.Errors) > 0 {
			t.Fatal(checker.Errors)
		}
		simple := config.Native.(v1alpha5.SimpleConfig)
		got := fmt.Sprintf("%q %d %d %s %s %v", config.Name, simple.Servers, simple.Agents, simple.ClusterToken, simple.Image, config.Ports)
		if got != `"" 1 2 t rancher/k3s:v1.34.3-k3s1 [{ 8080 tcp} { 8081 tcp}]` {
			t.Errorf("%s: %s", version, got)
		}
	}
}

func TestK3dLogsOnlyToThoseWhoAreCallingIt(t *testing.T) {
	var first, second []string
	leaveFirst := useLibrary(logTo(&first))
	k3dlog.Log().Info("a")
	leaveSecond := useLibrary(logTo(&second))
	k3dlog.Log().Info("b")
	leaveSecond()
	k3dlog.Log().Info("c")
	leaveFirst()
	k3dlog.Log().Info("d")
	if got := fmt.Sprint(first, second); got != "[k3d: a k3d: b k3d: c] [k3d: b]" {
		t.Errorf("got %s", got)
	}
}

func TestTheFallbackFromAQuickStart(t *testing.T) {
	avoidable := quickStartError{errors.New("stuck")}
	const warning = "starting the nodes together failed, so they are started one after another: stuck"
	for _, c := range []struct {
		name, setting                    string
		servers                          int
		cancelled                        bool
		quickErr, undoErr, sequentialErr error
		want                             string
	}{
		{name: "a quick start works", servers: 1, want: "quick; <nil>"},
		{name: "several servers", servers: 3, want: "sequential; <nil>"},
		{name: "switched on", servers: 1, setting: "1", want: "sequential; <nil>"},
		{name: "switched off", servers: 1, setting: "false", want: "quick; <nil>"},
		{name: "a second try", servers: 1, quickErr: avoidable, want: "quick; " + warning + "; undo; sequential; <nil>"},
		{name: "no third try", servers: 1, quickErr: avoidable, sequentialErr: avoidable, want: "quick; " + warning + "; undo; sequential; stuck"},
		{name: "undoing fails", servers: 1, quickErr: avoidable, undoErr: errors.New("busy"), want: "quick; " + warning + "; undo; busy"},
		{name: "order wouldn't help", servers: 1, quickErr: errors.New("no image"), want: "quick; no image"},
		{name: "cancelled", servers: 1, cancelled: true, quickErr: avoidable, want: "quick; stuck"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Setenv("DECK_K3D_SEQUENTIAL", c.setting)
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			if c.cancelled {
				cancel()
			}
			var steps []string
			attempt := func(quick bool) error {
				if quick {
					steps = append(steps, "quick")
					return c.quickErr
				}
				steps = append(steps, "sequential")
				return c.sequentialErr
			}
			undo := func(context.Context) error {
				steps = append(steps, "undo")
				return c.undoErr
			}
			err := startWithFallback(ctx, logTo(&steps), c.servers, attempt, undo)
			if got := strings.Join(append(steps, fmt.Sprint(err)), "; "); got != c.want {
				t.Errorf("got %s", got)
			}
		})
	}
}
