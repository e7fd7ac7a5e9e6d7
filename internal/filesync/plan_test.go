package filesync

import (
	"fmt"
	"io/fs"
	"strings"
	"testing"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/internal/build"
	"github.com/getdeck/deck/internal/testenv"
)

// snapshot takes paths. A folder ends with a slash, and a file that has been edited with a plus.
func snapshot(paths string) *build.Snapshot {
	s := &build.Snapshot{Files: map[string]build.File{}}
	for path := range strings.FieldsSeq(paths) {
		var file build.File
		if strings.HasSuffix(path, "/") {
			file.Mode = fs.ModeDir
		} else if strings.HasSuffix(path, "+") {
			file.Sum[0] = 1
		}
		s.Files[strings.TrimRight(path, "/+")] = file
	}
	s.Recipe = s.Files["Dockerfile"].Sum
	return s
}

func TestPlan(t *testing.T) {
	rules := []deckfile.Sync{{From: "www", To: "/srv/"}, {From: "lock", To: "/app/", Run: []string{"install"}}, {From: "conf", To: "/etc/app.conf"}}
	for _, test := range []struct {
		rules          []deckfile.Sync
		from, to, want string
	}{
		{rules, "www/ www/a lock", "www/ www/a+ lock", "rm [] rmdir [] copy [/srv/a] run []"},
		{rules, "www/ www/d/ www/d/e/ www/d/e/a", "www/", "rm [/srv/d/e/a] rmdir [/srv/d/e /srv/d] copy [] run []"},
		{rules, "www/ www/a", "www/ www/a/ www/a/b", "rm [/srv/a] rmdir [] copy [/srv/a /srv/a/b] run []"},
		{rules, "lock conf", "lock+ conf+", "rm [] rmdir [] copy [/etc/app.conf /app/lock] run [[install]]"},
		{rules, "www/ www/a main.go", "www/ www/a+ main.go+", "build"},
		{rules, "www/", "www/ www2", "build"},
		{[]deckfile.Sync{{From: ".", To: "/app"}}, "a Dockerfile", "a+ Dockerfile", "rm [] rmdir [] copy [/app/a] run []"},
		{[]deckfile.Sync{{From: ".", To: "/app"}}, "a Dockerfile", "a Dockerfile+", "build"},
	} {
		got := "build"
		if w, possible := plan(test.rules, snapshot(test.from), snapshot(test.to)); possible {
			var copies []string
			for _, c := range w.copies {
				copies = append(copies, c.to)
			}
			got = fmt.Sprint("rm ", w.files, " rmdir ", w.folders, " copy ", copies, " run ", w.commands)
		}
		testenv.Equal(t, got, test.want)
	}
}
