package k3d

import (
	"fmt"
	"testing"

	"github.com/k3d-io/k3d/v5/pkg/config/v1alpha5"
)

func TestMirrorsAreAskedAsANodeAsksThem(t *testing.T) {
	d := &Driver{simple: v1alpha5.SimpleConfig{Registries: v1alpha5.SimpleConfigRegistries{Config: `mirrors:
  docker.io: {endpoint: ["https://corp.test/v2/hub", "http://host.k3d.internal:5111"], rewrite: {"^library/(.*)": "base/$1"}}
  "*": {endpoint: [all.test]}
`}}}
	for host, want := range map[string]string{
		"docker.io": "[https://corp.test/hub/base/app http://127.0.0.1:5111/base/app]",
		"r.test":    "[https://all.test/library/app]",
	} {
		if got := fmt.Sprint(d.Mirrors(t.Context(), host, "library/app")); got != want {
			t.Errorf("%s: got %s, want %s", host, got, want)
		}
	}
}
