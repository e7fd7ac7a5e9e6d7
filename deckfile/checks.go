package deckfile

import (
	"cmp"
	"slices"
	"time"

	"gopkg.in/yaml.v3"
)

// Check is something that has to hold for the running deck. Either WaitFor or Exec is set.
type Check struct {
	Pos Position
	// Name is never empty, and no other check of the deck has it.
	Name string
	// Namespace is empty if the deck's applies. It counts in place of WaitFor's.
	Namespace string
	WaitFor   *WaitFor
	Exec      *Exec
	// Timeout is zero if the default applies.
	Timeout time.Duration
}

// Exec is a command to run in a pod.
type Exec struct {
	// Resource and Name lead to the pod, as those of a Forward do.
	Resource, Name string
	// Container is empty for the pod's default one.
	Container string
	Command   []string
}

var (
	execKeys  = []string{"exec", "command", "container"}
	checkKeys = slices.Concat([]string{"name", "timeout"}, execKeys, waitKeys)
)

func (p *parser) checks(deck *yaml.Node) (checks []Check) {
	lines := map[string]int{}
	for _, n := range p.list(deck, "checks") {
		before := len(p.errors)
		check := p.check(n)
		if len(p.errors) > before {
			continue
		}
		if line, taken := lines[check.Name]; taken {
			p.errorf(n, "the check on line %d is also called %q. Give one of them another name.", line, check.Name)
		}
		lines[check.Name] = n.Line
		checks = append(checks, check)
	}
	return checks
}

func (p *parser) check(n *yaml.Node) Check {
	if n.Kind == yaml.ScalarNode {
		w := p.waitFor(n)
		return Check{Pos: p.position(n), Name: w.String(), WaitFor: &w}
	}
	before := len(p.errors)
	if !p.mapping(n, "a check", checkKeys) {
		return Check{}
	}
	forms := slices.DeleteFunc([]string{"resource", "http", "tcp", "exec"}, func(key string) bool { return child(n, key) == nil })
	if len(forms) != 1 {
		if len(p.errors) == before {
			p.errorf(n, "a check needs exactly one of resource, http, tcp and exec. A command runs only in a pod, which exec names.")
		}
		return Check{}
	}
	check := Check{Pos: p.position(n), Name: p.text(n, "name"), Timeout: p.duration(n, "timeout")}
	if forms[0] == "exec" {
		p.refuseKeys(n, "exec", slices.DeleteFunc(slices.Clone(waitKeys), func(key string) bool { return key == "namespace" }))
		check.Exec = p.exec(n)
		check.Namespace = p.namespace(n)
		check.Name = cmp.Or(check.Name, "exec "+check.Exec.Resource+"/"+check.Exec.Name)
		return check
	}
	p.refuseKeys(n, forms[0], execKeys)
	check.WaitFor = new(p.waitFor(withOnly(n, waitKeys)))
	check.Namespace = check.WaitFor.Namespace
	check.Name = cmp.Or(check.Name, check.WaitFor.String())
	return check
}

func (p *parser) exec(n *yaml.Node) *Exec {
	exec := &Exec{Container: p.text(n, "container"), Command: p.texts(n, "command")}
	exec.Resource, exec.Name = podSource(p.text(n, "exec"))
	if exec.Resource == "" {
		p.errorf(child(n, "exec"), "exec must name where the command runs, but is %s. %s", shape(child(n, "exec")), podSourceAdvice)
	}
	switch command := child(n, "command"); {
	case len(exec.Command) == 0:
		p.errorf(n, `exec needs a command, such as [sh, -c, "test -s /data/orders"].`)
	case command.Kind == yaml.ScalarNode:
		p.errorf(command, "command must be a list, since no shell splits it. For a shell, write [sh, -c, \"...\"].")
	}
	return exec
}

// refuseKeys reports each of some keys that a mapping of one form has.
func (p *parser) refuseKeys(n *yaml.Node, form string, refused []string) {
	for key, value := range entries(n) {
		if slices.Contains(refused, key.Value) && !isNull(value) {
			p.errorf(key, "%s doesn't go with %s.", key.Value, form)
		}
	}
}

// withOnly returns a mapping without its other keys.
func withOnly(n *yaml.Node, keys []string) *yaml.Node {
	narrowed := *n
	narrowed.Content = nil
	for key, value := range entries(n) {
		if slices.Contains(keys, key.Value) {
			narrowed.Content = append(narrowed.Content, key, value)
		}
	}
	return &narrowed
}
