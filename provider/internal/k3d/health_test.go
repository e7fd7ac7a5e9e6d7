package k3d

import (
	"fmt"
	"strings"
	"testing"
)

func TestWhenANodeLacksK3s(t *testing.T) {
	const entrypoint = "1 (docker-init) S 0 1\n7 (k3d-entrypoint.) S 1 7\n"
	for _, c := range []struct {
		name, stats string
		want        bool
	}{
		{"running", entrypoint + "20 (k3s-agent) S 7 7\n90 (sleep) S 7 7", false},
		{"preparing", entrypoint + "9 (k3d-entrypoint-) R 7 7", false},
		{"retrying", entrypoint + "90 (kubectl) R 7 7", true},
		{"only its pods are left", entrypoint + "50 (containerd-shim) S 1 50\n60 (k3s) S 50 60\n90 (sleep) S 7 7", true},
		{"not yet reaped", entrypoint + "20 (k3s) Z 7 7", true},
		{"no entrypoint of k3d's", "1 (k3s) S 0 1", false},
		{"other nodes in sight", entrypoint + "8 (k3d-entrypoint.) S 1 8", false},
	} {
		if got := lacksK3s(c.stats); got != c.want {
			t.Errorf("%s: got %t", c.name, got)
		}
	}
}

func TestLastWordsAreK3ssOwn(t *testing.T) {
	var log strings.Builder
	for i := range 12 {
		fmt.Fprintln(&log, i)
	}
	log.WriteString("level=fatal msg=\"s3cret is wrong\"\n")
	log.WriteString(strings.Repeat("E0101 memcache.go:265] couldn't get current server API group list: refused\nThe connection to the server localhost:8080 was refused\n", 50))
	if got := fmt.Sprint(lastWords(strings.NewReader(log.String()), "s3cret")); got != `[3 4 5 6 7 8 9 10 11 level=fatal msg="[hidden] is wrong"]` {
		t.Errorf("got %s", got)
	}
}
