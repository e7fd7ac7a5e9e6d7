package deckfile

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/getdeck/deck/internal/sourcename"
	"github.com/getdeck/deck/internal/suggest"
)

// nameSources gives each source without a name one that no other has.
func (p *parser) nameSources(sources []Source, nodes []*yaml.Node) {
	lines := map[string]int{}
	for i, s := range sources {
		if s.Name == "" {
			continue
		}
		if line, taken := lines[s.Name]; taken {
			p.errorf(child(nodes[i], "name"), "the source on line %d is also named %q. Rename one.", line, s.Name)
		}
		lines[s.Name] = s.Pos.Line
	}
	for i := range sources {
		s := &sources[i]
		if s.Name != "" {
			continue
		}
		base := cmp.Or(s.ReleaseName, stem(s), string(s.Type), "source")
		s.Name = base
		for n := 2; lines[s.Name] != 0; n++ {
			s.Name = fmt.Sprintf("%s-%d", base, n)
		}
		lines[s.Name] = s.Pos.Line
	}
}

func stem(s *Source) string {
	if s.Type == Include {
		return includeName(s)
	}
	if s.Type != File {
		return ""
	}
	file := cmp.Or(s.Path, s.Ref)
	if strings.Contains(file, "://") {
		file, _, _ = strings.Cut(file, "?")
	}
	file, _, _ = strings.Cut(file, "#")
	// Only the last element is used, and what stands before an @ there is a user and password.
	file = path.Base(strings.ReplaceAll(file, `\`, "/"))
	file = file[strings.LastIndex(file, "@")+1:]
	return strings.Trim(strings.TrimSuffix(file, path.Ext(file)), "./")
}

func (p *parser) checkDependencies(sources []Source, nodes []*yaml.Node) {
	index := map[string]int{}
	names := make([]string, len(sources))
	for i, s := range sources {
		index[s.Name] = i
		names[i] = s.Name
	}
	var trail []string
	visited := make([]bool, len(sources))
	var visit func(i int)
	visit = func(i int) {
		if visited[i] {
			return
		}
		visited[i] = true
		trail = append(trail, names[i])
		for _, entry := range oneOrMany(child(nodes[i], "dependsOn")) {
			next, known := index[entry.Value]
			if !known {
				// Whether that deck has such a source shows only once it is read.
				next = includeOf(sources, entry.Value)
				known = next >= 0
			}
			switch at := slices.IndexFunc(trail, func(name string) bool { return known && name == names[next] }); {
			case entry.Kind != yaml.ScalarNode || isNull(entry) || len(p.errors) >= maxErrors:
			case !known:
				hint := suggest.HintOrList(entry.Value, names)
				if deck := slices.IndexFunc(sources, func(s Source) bool { return s.Type == Include }); deck >= 0 {
					hint += sourcename.Hint(sourcename.Within(names[deck]))
				}
				p.errorf(entry, "source %q depends on %q, which isn't in this deck.%s", names[i], entry.Value, hint)
			case at >= 0:
				p.errorf(entry, "dependsOn makes a cycle: %s -> %s. Remove one of these links.", strings.Join(trail[at:], " -> "), entry.Value)
			default:
				visit(next)
			}
		}
		trail = trail[:len(trail)-1]
	}
	for i := range sources {
		visit(i)
	}
}
