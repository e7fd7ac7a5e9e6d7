package imageuse

import (
	"strings"
	"testing"
)

func TestWhatIsWrittenForAPin(t *testing.T) {
	digest := "sha256:" + strings.Repeat("a", 64)
	pins := Pins{
		"docker.io/library/app:1": {Digest: digest}, "docker.io/library/app:latest": {Digest: digest},
		"r.test:5000/held:latest": {Digest: digest, Carried: true}, "r.test:5000/held:1": {Digest: digest, Carried: true},
		"r.test:5000/held@" + digest: {Digest: digest, Carried: true},
	}
	for written, want := range map[string]string{
		"app:1":                             "app:1@" + digest,
		"docker.io/library/app:1":           "docker.io/library/app:1@" + digest,
		"app":                               "app:latest@" + digest,
		"app:2":                             "app:2",
		"NOT A NAME":                        "NOT A NAME",
		"r.test:5000/held":                  "r.test:5000/held@" + digest,
		"r.test:5000/held:latest":           "r.test:5000/held@" + digest,
		"r.test:5000/held:1":                "r.test:5000/held:1@" + digest,
		"r.test:5000/held:latest@" + digest: "r.test:5000/held@" + digest,
	} {
		if got := pins.Ref(written); got != want {
			t.Errorf("%s gives %s, want %s", written, got, want)
		}
	}
}
