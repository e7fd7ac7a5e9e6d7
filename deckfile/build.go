package deckfile

import (
	"cmp"
	"path"
	"regexp"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/getdeck/deck/internal/imagename"
)

// Build is an image that deck builds for a deck.
type Build struct {
	Pos Position
	// Image is a name without a tag. Whatever the deck calls by it, with any tag, runs this build.
	Image string
	// Context is relative to the Deckfile, and Dockerfile to the context.
	Context, Dockerfile string
	Target              string
	Args                map[string]string
	// Secrets holds values of docker build's --secret.
	Secrets []string
	Sync    []Sync
	// IncludedFrom is set when a deck is composed. It is NAMESPACE/NAME of the included deck that lists the build, if any.
	IncludedFrom string
}

// Sync is a part of a build's context that can be copied into running containers.
type Sync struct {
	// From is a clean path in the context, with slashes. To is absolute, and ends with a slash only if it was written so.
	From, To string
	// Run, if set, is a command that follows a copy.
	Run []string
}

var (
	buildKeys = []string{"image", "context", "dockerfile", "target", "args", "secrets", "sync"}
	syncKeys  = []string{"from", "to", "run"}

	argName       = regexp.MustCompile(`^[^\s=]+$`)
	remoteContext = regexp.MustCompile(`^([a-z][a-z+]+://|git@)`)
)

func (p *parser) builds(deck *yaml.Node) (builds []Build) {
	lines := map[string]int{}
	for _, n := range p.list(deck, "builds") {
		if !p.mapping(n, "a build", buildKeys) {
			continue
		}
		build := p.build(n)
		if line, taken := lines[build.Image]; taken && build.Image != "" {
			p.errorf(child(n, "image"), "the build on line %d is also for %s. Rename one.", line, build.Image)
		}
		lines[build.Image] = n.Line
		builds = append(builds, build)
	}
	return builds
}

func (p *parser) build(n *yaml.Node) Build {
	p.require(n, "context", "a build needs a context: the folder to build from, such as ./app.")
	build := Build{
		Pos: p.position(n), Image: p.builtImage(n), Context: p.text(n, "context"), Dockerfile: cmp.Or(p.text(n, "dockerfile"), "Dockerfile"),
		Target: p.text(n, "target"), Args: p.buildArgs(child(n, "args")), Secrets: p.texts(n, "secrets"),
	}
	if remoteContext.MatchString(build.Context) {
		p.errorf(child(n, "context"), "a build's context must be a folder, and not an address. Clone it beside the Deckfile.")
	}
	for _, entry := range p.list(n, "sync") {
		if p.mapping(entry, "an entry of sync", syncKeys) {
			build.Sync = append(build.Sync, p.sync(entry))
		}
	}
	return build
}

// builtImage returns a build's image in its shortest spelling, so that equal names compare equal.
func (p *parser) builtImage(n *yaml.Node) string {
	p.require(n, "image", "a build needs an image: the name by which the manifests call it, such as shop.")
	written := p.text(n, "image")
	name := imagename.Of(written)
	switch {
	case written == "":
	case name == "":
		p.errorf(child(n, "image"), "%q isn't an image's name, such as shop or registry.example.com/shop. It must be in lower case.", written)
	case strings.ContainsAny(path.Base(written), ":@"):
		p.errorf(child(n, "image"), "a build's image takes no tag, since it stands for every tag. Write %s.", name)
	}
	return name
}

func (p *parser) buildArgs(n *yaml.Node) map[string]string {
	if n == nil {
		return nil
	}
	if n.Kind != yaml.MappingNode {
		p.errorf(n, "args must be a mapping of names to values, but is %s.", shape(n))
	}
	args := map[string]string{}
	for key, value := range entries(n) {
		if !argName.MatchString(key.Value) {
			p.errorf(key, "a name in args can't be empty, or hold a space or an equals sign. Write NAME: VALUE.")
		} else if isNull(value) {
			p.errorf(key, `the build argument %s has no value. Write "" for an empty one.`, key.Value)
		}
		args[key.Value] = p.scalar(value, "the build argument "+key.Value)
	}
	return args
}

func (p *parser) sync(n *yaml.Node) Sync {
	p.require(n, "from", "an entry of sync needs from: a file or folder in the context.")
	p.require(n, "to", "an entry of sync needs to: its path in the container.")
	sync := Sync{From: path.Clean(strings.ReplaceAll(p.text(n, "from"), `\`, "/")), To: p.text(n, "to"), Run: p.texts(n, "run")}
	switch {
	case path.IsAbs(sync.From) || sync.From == ".." || strings.HasPrefix(sync.From, "../"):
		p.errorf(child(n, "from"), "from must be a path within the build's context, such as www.")
	case strings.Contains(sync.From, "*"):
		p.errorf(child(n, "from"), "from takes no pattern. Name a file or a folder.")
	}
	if sync.To != "" && !path.IsAbs(sync.To) {
		p.errorf(child(n, "to"), "to must be an absolute path in the container, such as /www.")
	}
	if run := child(n, "run"); run != nil && run.Kind == yaml.ScalarNode {
		sync.Run = []string{"sh", "-c", run.Value}
	}
	return sync
}
