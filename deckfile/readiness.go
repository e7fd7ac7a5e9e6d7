package deckfile

import (
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/getdeck/deck/internal/expression"
)

// ReadinessRule says when the custom objects of one kind are ready. Its expressions are CEL over self.
type ReadinessRule struct {
	Pos Position
	// Kind is written Kind.group, as in Cluster.postgresql.cnpg.io.
	Kind string
	// Ready is empty if the rule only names Secrets.
	Ready string
	// Failed, if set, says that the object will never be ready.
	Failed string
	// Message, if set, says why it isn't.
	Message string
	// Secrets each give the name of a Secret that the object's controller makes, or a list of names. It is nil if the field is absent.
	Secrets []string
}

// maxRules bounds the time that compiling takes.
const maxRules = 1000

var (
	ruleKeys = []string{"kind", "ready", "failed", "message", "secrets"}

	kindAndGroup = regexp.MustCompile(`^[A-Za-z][-A-Za-z0-9]*(\.[a-z0-9][-a-z0-9]*)+$`)
	versionFirst = regexp.MustCompile(`^v[0-9]+((alpha|beta)[0-9]+)?\.[^.]+\.`)

	// builtInGroups lists those of Kubernetes' own groups that have a dot, which a custom group must have.
	builtInGroups = strings.Fields(`admissionregistration.k8s.io apiextensions.k8s.io apiregistration.k8s.io authentication.k8s.io
		authorization.k8s.io certificates.k8s.io coordination.k8s.io discovery.k8s.io events.k8s.io flowcontrol.apiserver.k8s.io
		internal.apiserver.k8s.io lifecycle.k8s.io networking.k8s.io node.k8s.io rbac.authorization.k8s.io resource.k8s.io
		scheduling.k8s.io storage.k8s.io storagemigration.k8s.io`)
)

// ParseReadiness reads a file that has only a Deckfile's readiness block. Unlike Parse, it compiles no expression.
// Any error is of type Errors.
func ParseReadiness(name string, text []byte) ([]ReadinessRule, error) {
	p := newParser(name, Options{})
	p.skipCompiling = true
	var rules []ReadinessRule
	if root := p.read(text); root != nil && p.mapping(root, "a file of rules", []string{"readiness"}) {
		rules = p.readiness(root)
	}
	if len(p.errors) > 0 {
		return nil, p.sortedErrors()
	}
	return rules, nil
}

func (p *parser) readiness(root *yaml.Node) []ReadinessRule {
	nodes := p.list(root, "readiness")
	if len(nodes) > maxRules {
		p.errorf(child(root, "readiness"), "readiness has %d rules, over the limit of %d. Keep those for the kinds that the decks install.", len(nodes), maxRules)
		return nil
	}
	var rules []ReadinessRule
	lines := map[string]int{}
	for _, n := range nodes {
		if !p.mapping(n, "a readiness rule", ruleKeys) {
			continue
		}
		rule := p.rule(n)
		if line, taken := lines[strings.ToLower(rule.Kind)]; taken && rule.Kind != "" {
			p.errorf(child(n, "kind"), "the rule on line %d is also for %s. Keep one.", line, rule.Kind)
		}
		lines[strings.ToLower(rule.Kind)] = n.Line
		rules = append(rules, rule)
	}
	return rules
}

func (p *parser) rule(n *yaml.Node) ReadinessRule {
	rule := ReadinessRule{
		Pos:     p.position(n),
		Kind:    p.customKind(n),
		Ready:   p.expression(child(n, "ready"), "ready", expression.Bool),
		Failed:  p.expression(child(n, "failed"), "failed", expression.Bool),
		Message: p.expression(child(n, "message"), "message", expression.Text),
	}
	secrets := child(n, "secrets")
	if secrets != nil {
		rule.Secrets = []string{}
	}
	for _, entry := range oneOrMany(secrets) {
		rule.Secrets = append(rule.Secrets, p.expression(entry, "this entry of secrets", expression.Texts))
	}
	switch {
	case child(n, "ready") != nil:
	case secrets == nil:
		p.require(n, "ready", `a readiness rule needs ready, such as self.status.phase == "Running", or secrets.`)
	case rule.Failed != "" || rule.Message != "":
		p.require(n, "ready", "a readiness rule with failed or message needs ready too.")
	}
	return rule
}

func (p *parser) customKind(rule *yaml.Node) string {
	const example = "Cluster.postgresql.cnpg.io"
	p.require(rule, "kind", "a readiness rule needs a kind with its group, such as "+example+".")
	kind, at := p.text(rule, "kind"), child(rule, "kind")
	_, group, hasGroup := strings.Cut(kind, ".")
	switch {
	case kind == "":
	case !hasGroup && !strings.Contains(kind, "/"):
		p.errorf(at, "the kind %q has no group. Add that of its apiVersion, as in %s. For a kind of Kubernetes itself, use waitFor with an expression.", kind, example)
	case !kindAndGroup.MatchString(kind) || versionFirst.MatchString(group):
		p.errorf(at, "%q isn't a kind with its group and no version, such as %s.", kind, example)
	case !strings.Contains(group, ".") || slices.Contains(builtInGroups, group):
		p.errorf(at, "readiness rules are for custom kinds, and %q isn't a custom group. For a kind of Kubernetes itself, use waitFor with an expression.", group)
	}
	return kind
}
