package imagename

import "testing"

func TestARegistryNeedsAHost(t *testing.T) {
	for text, want := range map[string]bool{
		"registry.example.com/team": true, "localhost:5000": true, "docker.io/team": true,
		"team": false, "https://registry.example.com": false, "registry.example.com/Team": false, "registry.example.com/team:1": false,
	} {
		if IsPrefix(text) != want {
			t.Errorf("%s: got %v", text, !want)
		}
	}
}
