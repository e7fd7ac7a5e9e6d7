package location

import (
	"path/filepath"
	"testing"

	"github.com/getdeck/deck/sources/internal/fetch"
)

func TestASubmodulesURLResolvesAsInGit(t *testing.T) {
	for _, test := range []struct {
		parent, url, want string
		onDisk            bool
	}{
		{"https://me:pw@example.test/o/r.git", "../s.git", "https://me:pw@example.test/o/s.git", false},
		{"https://example.test/o/r.git/", "./s", "https://example.test/o/r.git/s", false},
		{"ssh://git@example.test:22/o/r.git", "../../p/s.git", "ssh://git@example.test:22/p/s.git", false},
		{"git@example.test:o/r.git", "../../p/s.git", "git@example.test:p/s.git", false},
		{"git@example.test:/srv/r.git", "../s.git", "git@example.test:/srv/s.git", false},
		{"https://example.test/r.git", "../../other.test/s.git", "", false},
		{"https://example.git", "./.other.test/s.git", "", false},
		{"https://example.test/r.git", "", "", false},
		{"/srv/r.git", "git+ssh://example.test/s.git", "git+ssh://example.test/s.git", false},
		{"/srv/r.git", "../s.git", filepath.FromSlash("/srv/s.git"), true},
		{"file:///srv/r.git", "../s.git", filepath.FromSlash("/srv/s.git"), true},
		{"https://example.test/r.git", "file:///srv/s.git", "file:///srv/s.git", true},
		{"https://example.test/r.git", "~/s", "~/s", true},
	} {
		got, err := submoduleRemote(fetch.Remote{Address: test.parent, Name: test.parent}, test.url)
		if got.Address != test.want || (err != nil) != (test.want == "") || err == nil && got.Restricted == test.onDisk {
			t.Errorf("%s in %s: got %+v and %v", test.url, test.parent, got, err)
		}
	}
}
