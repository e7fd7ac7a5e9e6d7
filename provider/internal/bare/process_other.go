//go:build !unix

package bare

import (
	"context"
	"errors"
)

// process can't run here, where Kubernetes has no control plane.
type process struct{ pidFile, logFile string }

func (process) start(string, string, []string) error {
	return errors.New("the bare provider needs Linux or macOS. Use WSL, or pass --provider k3d")
}

func (process) running() bool                    { return false }
func (process) stop(context.Context, bool) error { return nil }
