package kind

import "testing"

// The lines are as kind's status writes them.
func TestNodesPullOnlyOnceTheirMirrorsAreSet(t *testing.T) {
	calls := 0
	log := steps{canPull: func() { calls++ }}
	log.V(0).Infof(" • %s  ...\n", "Writing configuration 📜")
	log.V(2).Infof("Starting control-plane")
	before := calls
	log.V(0).Infof(" • %s  ...\n", "Starting control-plane 🕹️")
	if before != 0 || calls != 1 {
		t.Errorf("it was called %d times before that step, and %d in all", before, calls)
	}
}
