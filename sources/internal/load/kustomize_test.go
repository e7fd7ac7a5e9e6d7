package load

import "testing"

func TestRemoteBasesAreReadAsKubectlReadsThem(t *testing.T) {
	for ref, want := range map[string]remoteBase{
		"github.com/o/r/a/b?ref=v1":              {"https://github.com/o/r", "a/b", "v1"},
		"https://example.test/o/r//a?version=v2": {"https://example.test/o/r", "a", "v2"},
		"https://example.test/g/s/r.git/a":       {"https://example.test/g/s/r.git", "a", ""},
		"git@example.test:o/r/a":                 {"git@example.test:o/r", "a", ""},
		"ssh://git@example.test/o/r":             {"ssh://git@example.test/o/r", "", ""},
		"file:///tmp/r//a":                       {"file:///tmp/r", "a", ""},
		"../base":                                {},
	} {
		if got, _ := parseRemoteBase(ref); got != want {
			t.Errorf("%s: got %+v, want %+v", ref, got, want)
		}
	}
}
