package deckfile

import (
	"fmt"
	"regexp"
	"strings"

	"gopkg.in/yaml.v3"
)

const maxSources = 1000

var (
	parameterKeys = []string{"name", "value"}

	releaseName = regexp.MustCompile(`^[a-z0-9]([-a-z0-9.]{0,51}[a-z0-9])?$`)
	// setSyntax escapes what means something to Helm's --set.
	setSyntax = strings.NewReplacer(`\`, `\\`, `,`, `\,`, `{`, `\{`, `}`, `\}`)
)

func (p *parser) source(n *yaml.Node) Source {
	s := Source{Pos: p.position(n)}
	if n.Kind != yaml.MappingNode {
		p.errorf(n, "a source must be a mapping with a type, but is %s.", shape(n))
		return s
	}
	row := p.sourceType(n)
	s.Type = row.name
	s.Name = p.text(n, "name")
	s.Namespace = p.namespace(n)
	s.Ref = p.text(n, "ref")
	s.Path = p.text(n, "path")
	s.TargetRevision = p.text(n, "targetRevision")
	s.Recursive = p.flag(n, "recursive", false)
	s.DependsOn = p.texts(n, "dependsOn")
	s.Sleep = p.duration(n, "sleep")
	s.Timeout = p.duration(n, "timeout")
	s.Skip = !p.flag(n, "when", true)
	s.NoRestartOnChange = !p.flag(n, "restartOnChange", true)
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

	s.Patches = p.patches(n)
	if row.takes("deck") {
		p.includeFields(n, &s)
	} else {
		p.refOrContent(n, row, &s)
	}
	p.chartFields(row.ownFields(n), &s)
	if row.takes("releaseName") && s.ReleaseName == "" && releaseName.MatchString(s.Name) {
		s.ReleaseName = s.Name
	}
	waitsForNothing := len(s.WaitFor) == 0 && child(n, "sleep") == nil && s.DependsOn == nil
	if s.Type == Wait && waitsForNothing {
		p.require(n, "waitFor", "a wait source needs waitFor or sleep.")
	}
	return s
}

// refOrContent checks that a source says what it installs, in a way that its type takes.
func (p *parser) refOrContent(n *yaml.Node, row sourceType, s *Source) {
	content := child(row.ownFields(n), "content")
	if content == nil && row.takes("ref") {
		p.require(n, "ref", fmt.Sprintf("a %s source needs a ref that says where it is.", row.name))
		return
	}
	if !row.takes("content") {
		return
	}
	if row.takes("ref") && s.Ref != "" {
		p.errorf(content, "a %s source takes ref or content, not both. Make it two sources.", row.name)
	}
	if s.Type == File {
		s.Type = Inline
	}
	p.require(n, "content", "an inline source needs content: an object, a list of them, or YAML text.")
	if content != nil {
		s.Content = p.content(content)
	}
}

// chartFields reads helm's keys, which the row of another type may list too.
func (p *parser) chartFields(n *yaml.Node, s *Source) {
	s.Chart = p.text(n, "chart")
	s.Version = p.text(n, "version")
	s.ReleaseName = p.text(n, "releaseName")
	s.ValueFiles = p.texts(n, "valueFiles")
	s.HelmArgs = p.helmArgs(n)
	s.HelmPlugins = p.texts(n, "helmPlugins")
	s.TemplateOnly = p.flag(n, "templateOnly", false)
	if s.ReleaseName != "" && !releaseName.MatchString(s.ReleaseName) {
		p.errorf(child(n, "releaseName"), "%q can't name a Helm release. Use up to 53 lower-case letters, digits and dashes.", s.ReleaseName)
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
			parameter.Literal = !strings.HasPrefix(typed, "{")
			if !parameter.Literal {
				parameter.Value = p.replace(value, typed, setSyntax.Replace)
			}
		}
	}
	return parameter
}
