package deck

import (
	"fmt"
	"strings"
	"testing"

	"github.com/getdeck/deck/internal/testenv"
)

func TestImagesComeInTheOrderOfNeed(t *testing.T) {
	pod := func(name, more string) string {
		return fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {name: %s}, spec: {%s containers: [{name: c, image: %[1]s}]}}", name, more)
	}
	dir := testenv.Write(t, t.TempDir(), `cluster: {name: c, images: local}
decks:
- name: d
  images: [listed]
  builds: [{image: built, context: .}]
  sources:
  - {name: third, type: inline, dependsOn: second, content: `+pod("third", "")+`}
  - {name: second, type: inline, dependsOn: first, content: `+pod("second", "")+`}
  - {name: first, type: inline, dependsOn: [], content: `+pod("first", "initContainers: [{name: i, image: init}, {name: l, image: local}, {name: b, image: built}],")+`}
  - {name: unused, type: inline, when: false, content: `+pod("unused", "")+`}
  - {name: account, type: inline, dependsOn: [], content: {apiVersion: v1, kind: ServiceAccount, metadata: {name: sa}, imagePullSecrets: [{name: s}]}}
  - {name: beside, type: inline, dependsOn: account, content: `+pod("beside", "serviceAccountName: sa,")+`}
`)
	j, err := open(t.Context(), Options{Location: dir})
	testenv.Must(t, err)
	defer j.Close()
	plan, err := j.readAndPlan(t.Context())
	testenv.Must(t, err)
	var got []string
	for _, use := range j.imagesOf(plan) {
		if use.HasPullSecret {
			use.Ref += " with a secret"
		}
		got = append(got, use.Ref)
	}
	testenv.Equal(t, strings.Join(got, ", "), "init, first, beside with a secret, second, third, listed")
}
