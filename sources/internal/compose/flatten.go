package compose

import (
	"cmp"
	"errors"
	"reflect"
	"slices"
	"strings"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/internal/sourcename"
)

// Flat is a deck with the sources and builds of those that it includes.
type Flat struct {
	Deck      *deckfile.Deck
	Readiness []deckfile.ReadinessRule

	tree *tree
}

// Flatten puts each included deck's sources in the place of the source that includes it. That source stays only if it
// is switched off, wasn't read, or has something to wait for. The result is never nil.
func Flatten(options Options) (*Flat, error) {
	t := read(options, false)
	for _, s := range t.includers {
		s.passOn()
	}
	flat := &Flat{Deck: new(*options.Deck), Readiness: t.readiness(), tree: t}
	flat.Deck.Builds = t.builds()
	flat.Deck.Images = t.images()
	flat.Deck.Checks = t.checks()
	if options.Deck.Sources != nil {
		flat.Deck.Sources = t.root.flatten()
	}
	t.addDirectNeeds(flat.Deck.Sources)
	t.checkNames(flat.Deck.Sources)
	return flat, t.problems()
}

// Find returns the sources that a name means: one, or all those of an included deck. It returns nil if there is none.
func (f *Flat) Find(name string) []string {
	if s := f.tree.find(f.tree.root, name); s != nil {
		return namesOfLeaves([]*source{s})
	}
	return nil
}

// Names returns every name that Find knows.
func (f *Flat) Names() []string { return f.tree.root.names() }

// problems returns deckfile.Errors, unless a Deckfile couldn't be fetched.
func (t *tree) problems() error {
	var failures []error
	t.root.walk(func(_ string, s *source) {
		mistakes, _ := errors.AsType[deckfile.Errors](s.err)
		t.mistakes = append(t.mistakes, slices.DeleteFunc(mistakes, func(m deckfile.Error) bool { return slices.Contains(t.mistakes, m) })...)
		if mistakes == nil && s.err != nil && !errors.Is(s.err, ErrLeftUnread) {
			failures = append(failures, s.err)
		}
	})
	if len(t.mistakes) > 0 {
		return t.mistakes
	}
	return errors.Join(failures...)
}

// passOn gives the sources of an included deck what holds for all of them.
func (s *source) passOn() {
	s.included.walk(func(name string, inner *source) {
		// A deck that is there in two namespaces passes its patches on twice.
		isRepeat := func(patch deckfile.Patch) bool {
			return slices.ContainsFunc(inner.Patches, func(other deckfile.Patch) bool { return reflect.DeepEqual(patch, other) })
		}
		inner.Patches = slices.Concat(inner.Patches, slices.DeleteFunc(slices.Clone(s.Patches), isRepeat))
		inner.Timeout = cmp.Or(inner.Timeout, s.Timeout)
		inner.NoRestartOnChange = inner.NoRestartOnChange || s.NoRestartOnChange
		if alias := sourcename.Within(s.Name) + name; alias != inner.Name && !slices.Contains(inner.Included.Aliases, alias) {
			inner.Included.Aliases = append(inner.Included.Aliases, alias)
		}
	})
}

func (d *deck) flatten() []deckfile.Source {
	flat := []deckfile.Source{}
	for _, s := range d.sources {
		if s.included != nil && s.included.includers[0] == s {
			flat = append(flat, s.flattenIncluded()...)
		}
		if s.included == nil || s.staysToWait() {
			flat = append(flat, s.flat())
		}
	}
	return flat
}

func (s *source) flattenIncluded() []deckfile.Source {
	inner := s.included.flatten()
	if s.DependsOn == nil {
		return inner
	}
	// With dependsOn, the first of them doesn't follow the source above either.
	for i := range inner {
		if inner[i].DependsOn == nil && !inner[i].Skip {
			inner[i].DependsOn = []string{}
		}
		if !inner[i].Skip {
			break
		}
	}
	return inner
}

// staysToWait reports whether a source whose deck has been read is needed in its own right.
func (s *source) staysToWait() bool {
	return len(s.WaitFor) > 0 || s.Sleep > 0 || len(s.included.activeLeaves()) == 0
}

func (s *source) flat() deckfile.Source {
	flat := s.Source
	if s.DependsOn != nil {
		flat.DependsOn = namesOfLeaves(s.needs)
	}
	if len(s.in.includers) > 0 {
		flat.Included.Namespace = s.in.namespace
		flat.Included.DependsOn = s.in.inherits()
	}
	if s.included != nil {
		flat.Type = deckfile.Wait
		flat.Ref = ""
		flat.Namespace = s.included.namespace
		flat.DependsOn = namesOfLeaves(slices.Concat(s.needs, s.included.activeLeaves()))
	}
	return flat
}

// activeLeaves leaves out what is switched off, which would switch off all that depends on the deck.
func (d *deck) activeLeaves() []*source {
	if d.leaves == nil {
		d.leaves = leavesOf(slices.DeleteFunc(slices.Clone(d.sources), func(s *source) bool { return s.off }))
	}
	return d.leaves
}

// leavesOf returns the sources of the flat list that some sources stand for, each once.
func leavesOf(sources []*source) []*source {
	leaves, seen := []*source{}, map[*source]bool{}
	for _, s := range sources {
		own := []*source{s}
		if s.included != nil && s.staysToWait() {
			own = slices.Concat(s.included.activeLeaves(), own)
		} else if s.included != nil {
			own = s.included.activeLeaves()
		}
		for _, leaf := range own {
			if !seen[leaf] {
				seen[leaf] = true
				leaves = append(leaves, leaf)
			}
		}
	}
	return leaves
}

func namesOfLeaves(sources []*source) []string {
	names := []string{}
	for _, leaf := range leavesOf(sources) {
		names = append(names, leaf.Name)
	}
	return names
}

// readiness returns the first rule for each kind, so that a deck overrules those that it includes.
func (t *tree) readiness() (rules []deckfile.ReadinessRule) {
	seen := map[string]bool{}
	for _, d := range t.decks {
		for _, rule := range d.file.Readiness {
			if kind := strings.ToLower(rule.Kind); !seen[kind] {
				seen[kind] = true
				rules = append(rules, rule)
			}
		}
	}
	return rules
}

// builds returns one for each image. A deck's own takes the place of those within it.
func (t *tree) builds() (builds []deckfile.Build) {
	var owners []*deck
	for _, d := range t.decks {
		for _, build := range d.Builds {
			at := slices.IndexFunc(builds, func(other deckfile.Build) bool { return other.Image == build.Image })
			if at < 0 {
				if d != t.root {
					build.IncludedFrom = d.namespace + "/" + d.Name
				}
				builds = append(builds, build)
				owners = append(owners, d)
				continue
			}
			build.IncludedFrom = builds[at].IncludedFrom
			if !owners[at].includes(d) && !reflect.DeepEqual(build, builds[at]) {
				t.mistakes = append(t.mistakes, mistake(build.Pos, "the build at %s is also for %s. Rename one, or build it in the deck that includes both", builds[at].Pos, build.Image)...)
			}
		}
	}
	return builds
}

func (t *tree) images() (images []string) {
	for _, d := range t.decks {
		images = append(images, d.Images...)
	}
	return images
}

// checks names those of an included deck as its sources are named, and gives them its namespace.
func (t *tree) checks() (checks []deckfile.Check) {
	for _, d := range t.decks {
		for _, check := range d.Checks {
			if d != t.root {
				check.Name = sourcename.Within(d.includers[0].Name) + check.Name
				check.Namespace = cmp.Or(check.Namespace, d.namespace)
			}
			checks = append(checks, check)
		}
	}
	return checks
}

func (d *deck) includes(other *deck) (found bool) {
	d.walk(func(_ string, s *source) { found = found || s.included == other })
	return found
}

func (t *tree) checkNames(sources []deckfile.Source) {
	places := map[string]deckfile.Position{}
	for _, s := range sources {
		if place, taken := places[s.Name]; taken {
			t.mistakes = append(t.mistakes, mistake(s.Pos, "this source and the one at %s are both called %q. Rename one", place, s.Name)...)
		}
		places[s.Name] = s.Pos
	}
}
