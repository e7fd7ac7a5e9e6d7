package images

import (
	"strings"
	"testing"
)

func TestAnImportNamesItsPlatformWhereCtrCan(t *testing.T) {
	for usage, want := range map[string]string{
		"--all-platforms  ...\n--platform value  ...": "ctr --namespace k8s.io images import --platform linux/arm64/v8 -",
		"--all-platforms  ...":                        "ctr --namespace k8s.io images import -",
	} {
		if got := strings.Join(importCommand(usage, "linux/arm64/v8"), " "); got != want {
			t.Errorf("with %q: got %s", usage, got)
		}
	}
}
