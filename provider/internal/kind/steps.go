package kind

import (
	"fmt"
	"strings"

	"sigs.k8s.io/kind/pkg/log"
)

// steps follows a creation through its log, which is all that kind tells of one.
type steps struct {
	log.NoopLogger
	log.NoopInfoLogger
	canPull func()
}

func (s steps) V(level log.Level) log.InfoLogger {
	if level > 0 {
		return s.NoopInfoLogger
	}
	return s
}

// Infof looks for the step after the one that gives containerd its mirrors and restarts it.
func (s steps) Infof(format string, args ...any) {
	if strings.Contains(fmt.Sprintf(format, args...), "Starting control-plane") {
		s.canPull()
	}
}
