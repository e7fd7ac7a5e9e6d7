package deck_test

import (
	"strings"
	"testing"

	"github.com/getdeck/deck"
	"github.com/getdeck/deck/internal/testenv"
)

func TestPlanWarnsOfTraefikOnlyForWhatIsInstalledOnK3d(t *testing.T) {
	t.Parallel()
	dir := testenv.Write(t, t.TempDir(), `cluster: {provider: k3d}
decks:
  - name: d
    sources:
      - {name: edge, type: helm, ref: ./chart}
      - {name: other, type: inline, dependsOn: [], content: {apiVersion: v1, kind: ConfigMap, metadata: {name: c}}}
-- chart/Chart.yaml --
{apiVersion: v2, name: edge, version: 1.0.0}
-- chart/templates/service.yaml --
{apiVersion: v1, kind: Service, metadata: {name: edge}, spec: {type: LoadBalancer, ports: [{port: 80}]}}
`)
	warnings := func(options deck.Options) string {
		var said []string
		options.Location = dir
		options.Warn = func(message string) { said = append(said, message) }
		_, err := deck.Plan(t.Context(), options)
		must(t, err)
		return strings.Join(said, "\n")
	}
	contains(t, warnings(deck.Options{}), "Service edge needs port 80 or 443", "--disable=traefik")
	testenv.Equal(t, warnings(deck.Options{Only: []string{"other"}}), "")
	testenv.Equal(t, warnings(deck.Options{Provider: "bare"}), "")
}
