package deckfile

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"
)

// Forward is a port in the cluster that is to be reached on this machine's loopback.
type Forward struct {
	Pos Position
	// Resource is service, pod, deployment, statefulset, daemonset or replicaset.
	Resource, Name string
	// Namespace is empty if the deck's applies.
	Namespace   string
	Port, Local int
}

var (
	forwardKeys = []string{"resource", "namespace", "port", "local"}
	// podSourceTypes maps each type that leads to a pod to its short name in kubectl.
	podSourceTypes = map[string]string{"service": "svc", "pod": "po", "deployment": "deploy", "statefulset": "sts", "daemonset": "ds", "replicaset": "rs"}
)

func (p *parser) forwards(deck *yaml.Node) (forwards []Forward) {
	lines := map[int]int{}
	for _, n := range p.list(deck, "forwards") {
		if !p.mapping(n, "a forward", forwardKeys) {
			continue
		}
		forward := p.forward(n)
		if line, taken := lines[forward.Local]; taken && forward.Local != 0 {
			p.errorf(n, "the forward on line %d also takes the local port %d. Give one of them another with local.", line, forward.Local)
		}
		lines[forward.Local] = n.Line
		forwards = append(forwards, forward)
	}
	return forwards
}

func (p *parser) forward(n *yaml.Node) Forward {
	p.require(n, "resource", "a forward needs a resource, such as service/db.")
	p.require(n, "port", "a forward needs a port, such as 5432.")
	forward := Forward{Pos: p.position(n), Namespace: p.namespace(n), Port: p.port(n, "port")}
	forward.Local = cmp.Or(p.port(n, "local"), forward.Port)

	written := p.text(n, "resource")
	forward.Resource, forward.Name = podSource(written)
	if written != "" && forward.Resource == "" {
		p.errorf(child(n, "resource"), "%q can't be forwarded to. %s", written, podSourceAdvice)
	}
	return forward
}

const podSourceAdvice = "Write service/NAME, deployment/NAME, statefulset/NAME, daemonset/NAME or pod/NAME."

// podSource reads the name of something that leads to a pod. It returns the type in full, or "" for any other text.
func podSource(written string) (resource, name string) {
	m := resourceAndName.FindStringSubmatch(written)
	if m == nil || m[2] == "" {
		return "", ""
	}
	for full, short := range podSourceTypes {
		if slices.Contains([]string{full, full + "s", short}, strings.ToLower(m[1])) {
			return full, m[2]
		}
	}
	return "", ""
}

// port returns 0 if the field is absent or wrong.
func (p *parser) port(n *yaml.Node, key string) int {
	node := child(n, key)
	if node == nil {
		return 0
	}
	number, err := strconv.Atoi(node.Value)
	if err != nil || number < 1 || number > 65535 {
		p.errorf(node, "%s must be a number from 1 to 65535, but is %s.", key, shape(node))
		return 0
	}
	return number
}
