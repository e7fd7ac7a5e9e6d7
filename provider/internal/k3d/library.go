package k3d

import (
	"io"
	"slices"
	"sync"

	k3dlog "github.com/k3d-io/k3d/v5/pkg/logger"
	"github.com/k3d-io/k3d/v5/pkg/runtimes"
	"github.com/k3d-io/k3d/v5/pkg/types/fixes"
	k3dversion "github.com/k3d-io/k3d/v5/version"
	"github.com/sirupsen/logrus"

	"github.com/getdeck/deck/provider/internal/driver"
)

// k3d keeps its version, its logger and its workarounds in globals. Only this file touches them,
// and not before a k3d config is read, so that importing deck changes nothing.

var (
	setUpOnce, fixesOnce sync.Once
	hook                 logHook
)

// useLibrary readies k3d, and sends what it logs to log until leave is called.
func useLibrary(log driver.Log) (leave func()) {
	setUpOnce.Do(func() {
		// k3d's own build sets these with linker flags, which go install can't.
		k3dversion.Version = "v" + Version
		k3dversion.K3sVersion = k3sTag
		k3dlog.Log().SetOutput(io.Discard)
		k3dlog.Log().AddHook(&hook)
	})
	return hook.add(&log)
}

// chooseFixes has k3d decide on its workarounds, which it would otherwise do unlocked as each node starts.
func chooseFixes() { fixesOnce.Do(func() { fixes.GetFixes(runtimes.Docker) }) }

// logHook hands k3d's lines to all who are in a call to k3d, since a line doesn't say which call it is from.
type logHook struct {
	// mutex is held while a line is handed on, so that none arrives after its receiver has left.
	mutex sync.RWMutex
	logs  []*driver.Log
}

func (h *logHook) add(log *driver.Log) (remove func()) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.logs = append(h.logs, log)
	return func() {
		h.mutex.Lock()
		defer h.mutex.Unlock()
		h.logs = slices.DeleteFunc(h.logs, func(other *driver.Log) bool { return other == log })
	}
}

// Levels stops at Info, since k3d's debug lines hold tokens and kubeconfigs.
func (*logHook) Levels() []logrus.Level { return logrus.AllLevels[:logrus.DebugLevel] }

func (h *logHook) Fire(entry *logrus.Entry) error {
	h.mutex.RLock()
	defer h.mutex.RUnlock()
	for _, log := range h.logs {
		if entry.Level <= logrus.FatalLevel {
			log.Warn("k3d: " + entry.Message)
		} else {
			log.Debug("k3d: " + entry.Message)
		}
	}
	return nil
}
