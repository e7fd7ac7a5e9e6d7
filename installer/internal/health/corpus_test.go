package health

import (
	"bytes"
	"os"
	"testing"

	"k8s.io/apimachinery/pkg/util/json"

	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/internal/testenv"
)

// sample is a real status, with the verdict of Argo CD's contributors.
type sample struct {
	Case   string         `json:"case"`
	Health string         `json:"health"`
	Object map[string]any `json:"object"`
}

func readCorpus(t *testing.T) []sample {
	text, err := os.ReadFile(testenv.Corpus(t, "statuses.jsonl")[0])
	if err != nil {
		t.Fatal(err)
	}
	var samples []sample
	for line := range bytes.Lines(text) {
		var s sample
		if err := json.Unmarshal(line, &s); err != nil {
			t.Fatal(err)
		}
		samples = append(samples, s)
	}
	return samples
}

// Run it with -v to see the figures and each status that is misjudged.
func TestTheCorpusIsJudgedWithinBounds(t *testing.T) {
	samples := readCorpus(t)
	for _, test := range []struct {
		name                   string
		judge                  func(*object.Object) Judgement
		mostReady, mostWaiting float64
	}{
		{"with deck's own rules", New(nil).Judge, 5, 3},
		{"by the general rule alone", judgeGenerally, 35, 6},
	} {
		t.Run(test.name, func(t *testing.T) {
			var unhealthy, ready, silent, healthy, waiting float64
			for _, s := range samples {
				j := test.judge(&object.Object{Object: s.Object})
				if s.Health == "Healthy" {
					healthy++
				} else {
					unhealthy++
				}
				switch {
				case s.Health == "Healthy" && !j.Ready:
					waiting++
					t.Logf("waits: %s %s", s.Case, j.Reason)
				case s.Health != "Healthy" && j.Ready && j.Silent:
					ready++
					silent++
				case s.Health != "Healthy" && j.Ready:
					ready++
					t.Logf("reads ready: %s", s.Case)
				}
			}
			readyShare, waitingShare := 100*ready/unhealthy, 100*waiting/healthy
			t.Logf("%v of %v unhealthy statuses read ready (%.1f%%), of which %v are empty", ready, unhealthy, readyShare, silent)
			t.Logf("%v of %v healthy statuses wait (%.1f%%)", waiting, healthy, waitingShare)
			if !(readyShare <= test.mostReady && waitingShare <= test.mostWaiting) {
				t.Errorf("want at most %v%% and %v%%", test.mostReady, test.mostWaiting)
			}
		})
	}
}
