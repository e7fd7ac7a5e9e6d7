package build

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/internal/redact"
	"github.com/getdeck/deck/internal/testenv"
)

func imageIn(t *testing.T, archive string) *Image {
	folder := testenv.Write(t, t.TempDir(), "-- Dockerfile --\nFROM scratch\n"+archive)
	return &Image{Spec: Spec{Folder: folder, DockerfilePath: filepath.Join(folder, "Dockerfile")}}
}

func scanned(t *testing.T, image *Image) *Snapshot {
	t.Helper()
	snapshot, err := image.Scan()
	testenv.Must(t, err)
	return snapshot
}

func TestASnapshotLeavesOutWhatIsIgnored(t *testing.T) {
	files := "-- a.log --\n-- src/b.log --\n-- src/.b.swp --\n-- src/b~ --\n-- .git/index --\n-- modules/m/x --\n-- docs/keep.md --\n-- docs/other/drop.md --\n"
	for rules, want := range map[string]string{
		"-- .dockerignore --\n# a comment\n*.log\n/modules/\ndocs\n!docs/keep.md\n.*\n": "[Dockerfile docs/keep.md src src/b.log] in 3 folders",
		"-- .dockerignore --\n*\n!**/*.log\n":                                           "[a.log src/b.log] in 6 folders",
		"-- .dockerignore --\n*\n-- Dockerfile.dockerignore --\n*\n!src\n":              "[src src/b.log] in 2 folders",
	} {
		snapshot := scanned(t, imageIn(t, rules+files))
		testenv.Equal(t, fmt.Sprint(slices.Sorted(maps.Keys(snapshot.Files)), " in ", len(snapshot.Folders), " folders"), want)
	}
}

func TestWhatCountsAsAChange(t *testing.T) {
	for name, test := range map[string]struct {
		change func(page string) error
		want   string
	}{
		"a new time":       {func(page string) error { return os.Chtimes(page, time.Time{}, time.Unix(1, 0)) }, "[]"},
		"the same size":    {func(page string) error { return os.WriteFile(page, []byte("two\n"), 0) }, "[www/page]"},
		"a mode":           {func(page string) error { return os.Chmod(page, 0o755) }, "[www/page]"},
		"a link":           {func(page string) error { return os.Symlink("nowhere", page+"2") }, "[www/page2]"},
		"a renamed folder": {func(page string) error { return os.Rename(filepath.Dir(page), filepath.Dir(page)+"2") }, "[www www/page www2 www2/page]"},
	} {
		t.Run(name, func(t *testing.T) {
			image := imageIn(t, "-- www/page --\none\n")
			before := scanned(t, image)
			testenv.Must(t, test.change(filepath.Join(image.Folder, "www", "page")))
			after := scanned(t, image)
			testenv.Equal(t, fmt.Sprint(after.ChangesSince(before)), test.want)
			testenv.Equal(t, after.Digest == before.Digest, test.want == "[]")
		})
	}
}

func TestBases(t *testing.T) {
	spec := Spec{Build: deckfile.Build{Args: map[string]string{"TAG": "given"}}}
	dockerfile := `ARG TAG=default
ARG BASE="golang"
FROM --platform=$BUILDPLATFORM ${BASE}:$TAG AS tools
from tools as app
# FROM comment
COPY --chown=1 --from=assets:1 /a /b
COPY --from=tools /a /b
RUN --mount=type=bind,from=${CACHE:-cache},target=/c true
FROM shop AS shop
FROM scratch`
	testenv.Equal(t, fmt.Sprint(spec.bases([]byte(dockerfile))), "[golang:given assets:1 cache shop]")
}

func TestBuildsThatStartFromEachOtherAreAnError(t *testing.T) {
	builder := NewBuilder(t.Context(), Log{})
	defer builder.Close()
	var specs []Spec
	for name, base := range map[string]string{"a": "b", "b": "a:1"} {
		spec := imageIn(t, "-- Dockerfile --\nFROM "+base+"\n").Spec
		spec.Image = name
		specs = append(specs, spec)
	}
	builder.Define(specs)
	_, err := builder.NewRound(t.Context(), nil, false).Await(t.Context(), "a")
	testenv.Contains(t, err, "a -> b -> a")
}

func TestABuildsSecretsAreHidden(t *testing.T) {
	t.Setenv("NPM", "Xk2fromTheEnvironment")
	spec := imageIn(t, "-- token --\nZq8vFromAFile\n").Spec
	spec.Secrets = []string{"id=a,src=token", "id=NPM"}
	mask := redact.NewMask()
	spec.learnSecrets(mask)
	testenv.Equal(t, mask.Text("#7 Zq8vFromAFile and Xk2fromTheEnvironment"), "#7 [hidden] and [hidden]")
}
