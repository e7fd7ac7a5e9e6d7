package deckfile

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/getdeck/deck/internal/suggest"
)

// Options is what a Deckfile can refer to outside itself.
type Options struct {
	// Vars overrides the defaults of declared variables.
	Vars map[string]string
	// LookupEnv finds DECK_VAR_<name>. If it is nil, the environment isn't read.
	LookupEnv func(name string) (string, bool)
	// Settings override the defaults too, but give way to the two above. The last for a variable counts.
	Settings []Setting
	// Earlier holds the values of an earlier run, or of a bundle. They give way to all of the above, and needn't be declared any more.
	Earlier map[string]string
	// Instance is the value of ${{ instance }}.
	Instance string
	// Namespace, if set, is the value of ${{ namespace }}, for a deck that is installed elsewhere than it says.
	Namespace string
}

// maxErrors keeps the report on a file that is wrong throughout short, and quick to make.
const maxErrors = 100

var (
	topKeys     = []string{"version", "vars", "cluster", "readiness", "decks"}
	clusterKeys = []string{"provider", "minVersion", "name", "nativeConfig", "images", "imageCache"}
	deckKeys    = []string{"name", "namespace", "hosts", "notes", "builds", "images", "forwards", "checks", "sources"}
	versions    = []string{"", "1", "1.0", "latest"}

	// providers lists what cluster.provider may be. The parser and the schema both follow it.
	providers = []string{"k3d", "kind", "bare", "kubectlctx", "beiboot"}

	label    = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$`)
	hostname = regexp.MustCompile(`^[A-Za-z0-9]([-A-Za-z0-9_.]{0,251}[A-Za-z0-9])?$`)
	image    = regexp.MustCompile(`^[A-Za-z0-9][-A-Za-z0-9_.:/@]*[A-Za-z0-9_]$|^[a-z0-9]$`)
)

func isKey(name string) bool {
	return slices.Contains(slices.Concat(topKeys, clusterKeys, deckKeys, sourceKeys(), waitKeys, ruleKeys, buildKeys, syncKeys, forwardKeys, checkKeys, patchKeys), name)
}

type parser struct {
	file    string
	options Options
	errors  Errors
	vars    map[string]variable
	// declaring is the vars block while its defaults are read, and ownNamespace the namespace of the deck that is being read.
	declaring    *yaml.Node
	ownNamespace string
	// computed holds the value of each expression, by its text and the namespace. Expressions counts the evaluations.
	computed    map[[2]string]variable
	expressions int
	// typed holds the text that a value had before its variables were replaced.
	typed map[*yaml.Node]string
	// deferred holds values whose variables are still to be replaced.
	deferred []*yaml.Node
	// unresolved marks values with an undeclared variable, about which any further error would be noise.
	unresolved  map[Position]bool
	nodes, size int
	overLimit   bool
	// decoded is the file in UTF-8, and lineStarts indexes it once an expression needs that.
	decoded       string
	lineStarts    []int
	skipCompiling bool
}

func newParser(name string, options Options) *parser {
	return &parser{
		file: name, options: options,
		vars: map[string]variable{}, computed: map[[2]string]variable{}, typed: map[*yaml.Node]string{}, unresolved: map[Position]bool{},
	}
}

// Parse checks the text of a Deckfile. The name appears in positions. Any error is of type Errors.
func Parse(name string, text []byte, options Options) (*Deckfile, error) {
	p := newParser(name, options)
	var file *Deckfile
	if root := p.read(text); root != nil {
		file = p.deckfile(root)
	}
	if len(p.errors) > 0 {
		return nil, p.sortedErrors()
	}
	return file, nil
}

func (p *parser) sortedErrors() Errors {
	slices.SortStableFunc(p.errors, func(a, b Error) int {
		return cmp.Or(cmp.Compare(a.Pos.File, b.Pos.File), cmp.Compare(a.Pos.Line, b.Pos.Line), cmp.Compare(a.Pos.Column, b.Pos.Column))
	})
	return p.errors
}

func (p *parser) position(n *yaml.Node) Position { return Position{p.file, n.Line, n.Column} }

func (p *parser) errorf(at *yaml.Node, format string, args ...any) {
	p.errorAt(at.Line, at.Column, format, args...)
}

func (p *parser) errorAt(line, column int, format string, args ...any) {
	p.errorIn(Position{p.file, line, column}, format, args...)
}

func (p *parser) errorIn(at Position, format string, args ...any) {
	if len(p.errors) >= maxErrors {
		return
	}
	e := Error{at, fmt.Sprintf(format, args...)}
	// An anchor's mistake would otherwise be reported once for each alias.
	if !p.unresolved[e.Pos] && !slices.Contains(p.errors, e) {
		p.errors = append(p.errors, e)
	}
}

func (p *parser) deckfile(root *yaml.Node) *Deckfile {
	known := *root
	if root.Kind == yaml.MappingNode {
		known.Content = nil
	}
	for key, value := range entries(root) {
		if !strings.HasPrefix(key.Value, "x-") {
			known.Content = append(known.Content, key, value)
		}
	}
	if !p.mapping(&known, "a Deckfile", topKeys) {
		return nil
	}
	if version := p.text(root, "version"); !slices.Contains(versions, strings.ToLower(version)) {
		p.errorf(child(root, "version"), "this deck reads Deckfiles of version 1, not %q. Change the version, or upgrade deck.", version)
	}
	given, computed := p.declare(root)
	for _, key := range []string{"cluster", "readiness"} {
		if n := child(root, key); n != nil {
			p.substitute(n)
		}
	}
	p.substituteDeferred(nil)

	file := &Deckfile{Vars: map[string]string{}, Given: given, Computed: computed, Cluster: p.cluster(child(root, "cluster")), Readiness: p.readiness(root)}
	for name, v := range p.vars {
		file.Vars[name] = v.value
	}
	p.require(root, "decks", "a Deckfile needs decks, a list with at least one deck.")
	if decks := child(root, "decks"); decks != nil && decks.Kind == yaml.SequenceNode && len(decks.Content) == 0 {
		p.errorf(decks, "decks is empty. Add a deck with a name and sources.")
	}
	lines := map[string]int{}
	for _, n := range p.list(root, "decks") {
		deck := p.deck(n)
		if line, taken := lines[strings.ToLower(deck.Name)]; taken && deck.Name != "" {
			p.errorf(n, "the deck on line %d is also named %q. Rename one.", line, deck.Name)
		}
		lines[strings.ToLower(deck.Name)] = n.Line
		file.Decks = append(file.Decks, deck)
	}
	return file
}

func (p *parser) cluster(n *yaml.Node) *Cluster {
	if n == nil || !p.mapping(n, "cluster", clusterKeys) {
		return nil
	}
	c := &Cluster{
		Pos:          p.position(n),
		Provider:     cmp.Or(strings.ToLower(p.text(n, "provider")), "k3d"),
		MinVersion:   p.text(n, "minVersion"),
		Name:         strings.ReplaceAll(strings.ToLower(p.text(n, "name")), " ", "-"),
		NativeConfig: child(n, "nativeConfig"),
		Images:       p.matching(n, "images", image, "an image's name, such as shop:dev"),
		ImageCache:   p.flag(n, "imageCache", false),
	}
	if !slices.Contains(providers, c.Provider) {
		p.errorf(child(n, "provider"), "there is no provider %q.%s", c.Provider, suggest.HintOrList(c.Provider, providers))
	}
	if c.MinVersion != "" {
		c.MinVersionPos = p.position(child(n, "minVersion"))
	}
	if c.NativeConfig != nil && c.NativeConfig.Kind != yaml.MappingNode {
		p.errorf(c.NativeConfig, "nativeConfig must be the content of the provider's config file, but is %s.", shape(c.NativeConfig))
	}
	return c
}

func (p *parser) deck(n *yaml.Node) Deck {
	if !p.mapping(n, "a deck", deckKeys) {
		return Deck{}
	}
	p.substituteDeck(n)
	p.require(n, "name", "a deck needs a name.")
	deck := Deck{
		Name:      p.text(n, "name"),
		Namespace: cmp.Or(p.namespace(n), "default"),
		Hosts:     p.matching(n, "hosts", hostname, "a host name, such as shop.local"),
		Notes:     p.scalar(child(n, "notes"), "notes"),
		Builds:    p.builds(n),
		Images:    p.images(n),
		Forwards:  p.forwards(n),
		Checks:    p.checks(n),
	}
	nodes := p.list(n, "sources")
	if len(nodes) > maxSources {
		p.errorf(n, "this deck has %d sources, over the limit of %d. Use a directory source for many files.", len(nodes), maxSources)
		return deck
	}
	if child(n, "sources") != nil {
		deck.Sources = []Source{}
	}
	for _, source := range nodes {
		deck.Sources = append(deck.Sources, p.source(source))
	}
	p.nameSources(deck.Sources, nodes)
	p.checkDependencies(deck.Sources, nodes)
	return deck
}

func (p *parser) namespace(n *yaml.Node) string {
	name := p.text(n, "namespace")
	if name != "" && !label.MatchString(name) {
		p.errorf(child(n, "namespace"), "%q can't name a namespace. Use up to 63 lower-case letters, digits and dashes, with no dash at either end.", name)
	}
	return name
}

// matching returns a list field, each entry of which must match pattern.
func (p *parser) matching(n *yaml.Node, key string, pattern *regexp.Regexp, want string) []string {
	values := p.texts(n, key)
	for _, item := range oneOrMany(child(n, key)) {
		if item.Kind == yaml.ScalarNode && !isNull(item) && !pattern.MatchString(item.Value) {
			p.errorf(item, "%q in %s isn't %s.", item.Value, key, want)
		}
	}
	return values
}
