package scaffold

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/getdeck/deck/internal/imagename"
	"github.com/getdeck/deck/internal/words"
)

// build is a Dockerfile with the name that its image gets.
type build struct {
	// folder is the context, with slashes, and name is what it is called: after that, or after the project.
	folder, name, image string
	// port is the first that it exposes, or "".
	port string
}

var (
	exposed = regexp.MustCompile(`(?im)^\s*EXPOSE\s+(\d+)(/tcp)?(\s|$)`)
	// imageValue finds the images of manifests, kustomizations and values, without rendering any.
	imageValue = regexp.MustCompile(`\b(?:image|repository|newName)"?:[ \t]*["']?([\w][-\w./:@]*)`)
	// notOurs holds the images that projects commonly run beside their own.
	notOurs = strings.Fields("alpine busybox curl kubectl mariadb memcached minio mongo mysql nats postgres postgresql rabbitmq redis valkey")
)

// walk calls visit with the files of a project's first levels, apart from hidden folders and other people's code.
func walk(dir string, depth int, visit func(name string)) {
	// What can't be read is left out.
	_ = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
		case !entry.IsDir():
			visit(name)
		case strings.HasPrefix(entry.Name(), "."), strings.Count(name, "/") >= depth,
			slices.Contains([]string{"node_modules", "vendor", "testdata", "third_party", "venv"}, entry.Name()):
			return fs.SkipDir
		}
		return nil
	})
}

// findBuilds returns a build for each Dockerfile, named after the image that the project's YAML seems to mean by it.
func findBuilds(dir, project string) (builds []build) {
	walk(dir, 2, func(name string) {
		if path.Base(name) != "Dockerfile" {
			return
		}
		b := build{folder: path.Dir(name), name: project}
		if b.folder != "." {
			b.name = cmp.Or(nameFrom(path.Base(b.folder)), "app")
		}
		for base, n := b.name, 2; slices.ContainsFunc(builds, func(other build) bool { return other.name == b.name }); n++ {
			b.name = fmt.Sprintf("%s-%d", base, n)
		}
		text, _ := os.ReadFile(filepath.Join(dir, name))
		if m := exposed.FindSubmatch(text); m != nil {
			b.port = string(m[1])
		}
		builds = append(builds, b)
	})
	unclaimed := namedImages(dir)
	for i, b := range builds {
		builds[i].image = imageFor(b, unclaimed, len(builds) == 1)
		unclaimed = slices.DeleteFunc(unclaimed, func(image string) bool { return image == builds[i].image })
	}
	return builds
}

func namedImages(dir string) (images []string) {
	walk(dir, 4, func(name string) {
		if !isManifestName(name) || strings.Contains(path.Base(name), "compose") || strings.HasPrefix(path.Base(name), "package") {
			return
		}
		text, _ := os.ReadFile(filepath.Join(dir, name))
		for _, m := range imageValue.FindAllStringSubmatch(string(text), -1) {
			if image := imagename.Of(m[1]); image != "" && !slices.Contains(images, image) {
				images = append(images, image)
			}
		}
	})
	return images
}

func imageFor(b build, named []string, onlyBuild bool) string {
	for _, matches := range []func(last string) bool{
		func(last string) bool { return last == b.name },
		func(last string) bool { return strings.HasSuffix(last, "-"+b.name) },
	} {
		if at := slices.IndexFunc(named, func(image string) bool { return matches(words.Slug(path.Base(image))) }); at >= 0 {
			return named[at]
		}
	}
	own := slices.DeleteFunc(slices.Clone(named), func(image string) bool { return slices.Contains(notOurs, path.Base(image)) })
	if onlyBuild && len(own) == 1 {
		return own[0]
	}
	return b.name
}

// buildsBlock returns the builds as a deck lists them.
func buildsBlock(builds []build) (block string) {
	for i, b := range builds {
		block += fmt.Sprintf("      - image: %s\n        context: %s\n", strconv.Quote(b.image), strconv.Quote(strings.TrimSuffix("./"+b.folder, "/.")))
		if b.folder == "." {
			block += "        # List this file, and all else that the image doesn't need, in .dockerignore. Their edits then build nothing.\n"
		}
		if i == 0 {
			block = "    builds:\n      # Whatever the deck calls by this name, with any tag, runs the build.\n" + block +
				"        # deck dev can copy edits into the running containers, in place of a build:\n        # sync: [{from: src, to: /app/src}]\n"
		}
	}
	return block
}

// sourcesFor returns sources that run the builds, for a project that has no manifests. The first with a port gets the Ingress.
func sourcesFor(builds []build) (entries string) {
	hasIngress := false
	for _, b := range builds {
		text := deploymentSource
		if b.port != "" {
			text += serviceObject
		}
		if b.port != "" && !hasIngress {
			text += ingressObject
			hasIngress = true
		}
		// A Service's name must begin with a letter.
		name := b.name
		if name[0] <= '9' {
			name = "app-" + name
		}
		entries += strings.NewReplacer("NAME", strconv.Quote(name), "IMAGE", strconv.Quote(b.image), "PORT", b.port).Replace(text)
	}
	return entries
}
