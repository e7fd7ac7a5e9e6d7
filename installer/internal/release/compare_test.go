package release

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/getdeck/deck/internal/testenv"
)

func TestWhatCountsAsADifference(t *testing.T) {
	// In a row, + separates objects, and ? is a random word. An object is its name and its data.
	read := func(text, random string) content {
		var found content
		for item := range strings.SplitSeq(strings.ReplaceAll(text, "?", random), " + ") {
			item, isHook := strings.CutPrefix(item, "hook ")
			name, data, _ := strings.Cut(item, " ")
			if plain, encode := strings.CutPrefix(data, "base64 "); encode {
				data = "k: " + base64.StdEncoding.EncodeToString([]byte(plain))
			}
			objects, err := parse("", fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, data: {%s}}", name, data))
			testenv.Must(t, err)
			if isHook {
				found.hooks = append(found.hooks, objects...)
			} else {
				found.objects = append(found.objects, objects...)
			}
		}
		return found
	}
	for _, c := range []struct {
		stored, now string
		want        difference
	}{
		{"a + b", "b + a", same},
		{"a + b", "a", less},
		{"a", "a + b", more},
		{"a + b", "a + c", other},
		{"a x: 1, z: 2", "a x: 1", less},
		{"a x: [1, 2]", "a x: [1]", less},
		{"a x: [1, 2]", "a x: [1, 3]", other},
		{"a x: 1", "a x: one", other},
		{"a + hook h", "a", less},
		{"a", "a + hook h", less},
		{"hook h x: 1", "hook h x: 2", less},
		{"hook h-? x: ?", "hook h-? x: ?", same},
		{"a x: ?", "a x: ?", same},
		{"a ?: 1", "a ?: 1", same},
		{"a ?: 1, z: 2", "a ?: 1", less},
		{"a-? + b + c-? x: 1", "a-? + b + c-? x: 1", same},
		{"a-? + c-?", "a-?", less},
		{"a-?", "a-? + c-?", more},
		{"a-? x: 1", "a-? x: 2", other},
		{"a x: ?, z: 1", "a x: ?, z: 2", other},
		{"a x: ?, z: 1", "a x: ?", less},
		{`a x: "p: ?\nhost: one"`, `a x: "p: ?\nhost: one"`, same},
		{`a x: "p: ?\nhost: one"`, `a x: "p: ?\nhost: two"`, other},
		{`a x: "p: ?\nhost: one"`, `a x: "p: ?"`, less},
		{"a base64 db://me:?@one", "a base64 db://me:?@one", same},
		{"a base64 db://me:?@one", "a base64 db://me:?@two", other},
		{"a base64 db://me:?@one", "a base64 db://you:?@one", other},
		{"a base64 db://me:?@one:5432;?", "a base64 db://me:?@one:5432;?", same},
		{"a base64 db://me:?@one:5432;?", "a base64 db://me:?@two:5432;?", other},
		{"a base64 db://me:?@one.svc:5432;?", "a base64 db://me:?@two:5432;?", other},
		{"a base64 ?;?", "a base64 ?.?.?", same},
		{"a x: MIIEow?", "a x: MIIEpA?", same},
		{`a x: "-----BEGIN K-----\n?\n?\n-----END K-----"`, `a x: "-----BEGIN K-----\n?\n-----END K-----"`, same},
	} {
		if got := read(c.stored, "old").compare([]content{read(c.now, "first"), read(c.now, "second")}); got != c.want {
			t.Errorf("from %s to %s: got %d, want %d", c.stored, c.now, got, c.want)
		}
	}
}
