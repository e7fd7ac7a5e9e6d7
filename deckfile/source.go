package deckfile

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/getdeck/deck/internal/suggest"
)

const maxSources = 1000

var (
	commonKeys = []string{"name", "type", "namespace", "dependsOn", "waitFor", "sleep", "timeout", "when"}
	typeKeys   = map[string][]string{
		"file":      {"ref", "path", "targetRevision", "content"},
		"directory": {"ref", "path", "targetRevision", "recursive"},
		"inline":    {"content"},
		"kustomize": {"ref", "path", "targetRevision"},
		"helm": {
			"ref", "chart", "version", "path", "targetRevision", "releaseName",
			"valueFiles", "values", "parameters", "helmArgs", "helmPlugins", "templateOnly",
		},
		"wait": {},
	}
	parameterKeys = []string{"name", "value"}

	releaseName = regexp.MustCompile(`^[a-z0-9]([-a-z0-9.]{0,51}[a-z0-9])?$`)
	// setSyntax escapes what means something to Helm's --set.
	setSyntax = strings.NewReplacer(`\`, `\\`, `,`, `\,`, `{`, `\{`, `}`, `\}`)
)

// sourceKeys returns the keys that a source of any type may have.
func sourceKeys() []string {
	keys := slices.Clone(commonKeys)
	for _, more := range typeKeys {
		keys = append(keys, more...)
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

func (p *parser) source(n *yaml.Node) Source {
	s := Source{Pos: p.position(n)}
	if n.Kind != yaml.MappingNode {
		p.errorf(n, "a source must be a mapping with a type, but is %s.", shape(n))
		return s
	}
	s.Type = p.sourceType(n)
	s.Name, s.Namespace = p.text(n, "name"), p.namespace(n)
	s.Ref, s.Path, s.TargetRevision = p.text(n, "ref"), p.text(n, "path"), p.text(n, "targetRevision")
	s.Recursive = p.flag(n, "recursive", false)
	s.DependsOn = p.texts(n, "dependsOn")
	s.Sleep, s.Timeout = p.duration(n, "sleep"), p.duration(n, "timeout")
	s.Skip = !p.flag(n, "when", true)
	for _, entry := range oneOrMany(child(n, "waitFor")) {
		s.WaitFor = append(s.WaitFor, p.waitFor(entry))
	}
	if timeout := child(n, "timeout"); timeout != nil {
		if d, err := ParseDuration(timeout.Value); err == nil && d == 0 {
			p.errorf(timeout, "timeout must be above zero. Leave it out to use --timeout.")
		}
	}
	if strings.HasPrefix(s.TargetRevision, "-") {
		p.errorf(child(n, "targetRevision"), "targetRevision can't begin with a dash. Name a branch, a tag or a commit.")
	}

	content := child(n, "content")
	switch {
	case s.Type == "":
	case s.Type == Inline, s.Type == File && content != nil:
		if s.Type == File && s.Ref != "" {
			p.errorf(content, "a file source takes ref or content, not both. Make it two sources.")
		}
		s.Type = Inline
		p.require(n, "content", "an inline source needs content: an object, a list of them, or YAML text.")
		if content != nil {
			s.Content = p.content(content)
		}
	case s.Type == Wait:
		if len(s.WaitFor) == 0 && child(n, "sleep") == nil && s.DependsOn == nil {
			p.require(n, "waitFor", "a wait source needs waitFor or sleep.")
		}
	default:
		p.require(n, "ref", fmt.Sprintf("a %s source needs a ref that says where it is.", s.Type))
	}
	if s.Type == Helm {
		p.helm(n, &s)
	}
	return s
}

// sourceType checks the type and the keys that go with it. It returns "" for an unknown type.
func (p *parser) sourceType(n *yaml.Node) Type {
	types := slices.Sorted(maps.Keys(typeKeys))
	name := strings.ToLower(p.text(n, "type"))
	own, ok := typeKeys[name]
	if !ok {
		p.require(n, "type", "a source needs a type, one of: "+strings.Join(types, ", ")+".")
		if name != "" {
			p.errorf(child(n, "type"), "there is no source type %q.%s", name, suggest.HintOrList(name, types))
		}
		p.mapping(n, "a source", sourceKeys())
		return ""
	}
	known := slices.Concat(commonKeys, own)
	for key := range entries(n) {
		if slices.Contains(known, key.Value) {
			continue
		}
		takers := slices.DeleteFunc(slices.Clone(types), func(t string) bool { return !slices.Contains(typeKeys[t], key.Value) })
		if len(takers) > 0 {
			p.errorf(key, "%s is for sources of type %s, and this one is of type %s.", key.Value, strings.Join(takers, " or "), name)
		} else {
			p.errorf(key, "a source of type %s has no key %q.%s", name, key.Value, suggest.HintOrList(key.Value, known))
		}
	}
	return Type(name)
}

func (p *parser) helm(n *yaml.Node, s *Source) {
	s.Chart, s.Version, s.ReleaseName = p.text(n, "chart"), p.text(n, "version"), p.text(n, "releaseName")
	s.ValueFiles, s.HelmArgs, s.HelmPlugins = p.texts(n, "valueFiles"), p.texts(n, "helmArgs"), p.texts(n, "helmPlugins")
	s.TemplateOnly = p.flag(n, "templateOnly", false)
	if s.ReleaseName != "" && !releaseName.MatchString(s.ReleaseName) {
		p.errorf(child(n, "releaseName"), "%q can't name a Helm release. Use up to 53 lower-case letters, digits and dashes.", s.ReleaseName)
	}
	if s.ReleaseName == "" && releaseName.MatchString(s.Name) {
		s.ReleaseName = s.Name
	}
	for _, plugin := range oneOrMany(child(n, "helmPlugins")) {
		if !strings.EqualFold(plugin.Value, "secrets") {
			p.errorf(plugin, "deck can't run the Helm plugin %q. It knows only secrets.", plugin.Value)
		}
	}
	if values := child(n, "values"); values != nil {
		if values.Kind != yaml.MappingNode {
			p.errorf(values, "values must be a mapping, but is %s. Files go under valueFiles.", shape(values))
		}
		s.Values = p.encode(values)
	}
	for _, entry := range p.list(n, "parameters") {
		if p.mapping(entry, "a parameter", parameterKeys) {
			s.Parameters = append(s.Parameters, p.parameter(entry))
		}
	}
}

func (p *parser) parameter(n *yaml.Node) Parameter {
	p.require(n, "name", "a parameter needs a name.")
	parameter := Parameter{Name: p.text(n, "name")}
	for key, value := range entries(n) {
		if key.Value != "value" {
			continue
		}
		if value.Kind != yaml.ScalarNode {
			p.errorf(value, `a parameter's value must be a single value, but is %s. Quote a list as "{a,b}", or use values.`, shape(value))
		}
		parameter.Value = value.Value
		if typed, ok := p.typed[value]; ok && value.Tag == "!!str" {
			if parameter.Literal = !strings.HasPrefix(typed, "{"); !parameter.Literal {
				parameter.Value = p.replace(value, typed, setSyntax.Replace)
			}
		}
	}
	return parameter
}
