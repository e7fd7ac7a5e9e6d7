package load

import (
	"testing"
	"time"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/internal/testenv"
)

func TestAKustomizationsChartsShareItsLimits(t *testing.T) {
	for want, each := range map[string]struct {
		size          int
		took, timeout time.Duration
	}{
		"gives more than the limit of 128 MiB":         {size: 50 << 20},
		"takes longer than the limit of 5m":            {took: 2 * time.Minute, timeout: time.Hour},
		"takes longer than the source's timeout of 5s": {took: 2 * time.Second, timeout: 5 * time.Second},
	} {
		charts := kustomizeCharts{source: deckfile.Source{Timeout: each.timeout}}
		testenv.Must(t, charts.spend(each.size, each.took))
		testenv.Must(t, charts.spend(each.size, each.took))
		testenv.Contains(t, charts.spend(each.size, each.took), "with the charts before it, it "+want)
	}
}
