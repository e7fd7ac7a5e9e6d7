package deckfile

import (
	"cmp"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/util/jsonpath"

	"github.com/getdeck/deck/internal/expression"
)

// WaitFor is one condition of a source. Exactly one of Resource, HTTP and TCP is set.
type WaitFor struct {
	// Resource is a type as kubectl takes it, such as sts or cluster.example.com. Name or Selector goes with it.
	Resource  string
	Name      string
	Selector  string
	Namespace string
	// Condition, if set, must have the status ConditionStatus.
	Condition       string
	ConditionStatus string
	// JSONPath, if set, must yield Value, or anything but "" if Value is nil.
	JSONPath string
	Value    *string
	// Expression, if set, is CEL over self that must be true.
	Expression string
	// typedExpression is Expression before its variables were replaced, if it has any.
	typedExpression string

	HTTP string
	// Status is 0 for any 2xx.
	Status int

	TCP string
}

// String describes the condition for people. It holds no password, no expected value and no value of an expression's
// variable, which may be secrets.
func (w WaitFor) String() string {
	switch {
	case w.TCP != "":
		return "tcp " + w.TCP
	case w.HTTP != "":
		address, err := url.Parse(w.HTTP)
		if err != nil {
			return "http"
		}
		address.User, address.RawQuery = nil, ""
		return address.String()
	}
	text := w.Resource + "/" + w.Name
	if w.Name == "" {
		text = w.Resource + " with " + w.Selector
	}
	if w.Condition != "" {
		text += " " + w.Condition + "=" + w.ConditionStatus
	}
	if w.JSONPath != "" {
		text += " " + w.JSONPath
	}
	if w.Expression != "" {
		text += " " + strings.Join(strings.Fields(cmp.Or(w.typedExpression, w.Expression)), " ")
	}
	return text
}

var (
	waitKeys = []string{"resource", "selector", "namespace", "condition", "jsonPath", "value", "expression", "http", "status", "tcp"}
	// waitForms maps the key that picks a form to the keys that go with it.
	waitForms = map[string][]string{
		"resource": {"selector", "namespace", "condition", "jsonPath", "value", "expression"},
		"http":     {"status"},
		"tcp":      {},
	}
	resourceAndName = regexp.MustCompile(`^([A-Za-z][-A-Za-z0-9.]*)(?:/([^/\s%]+))?$`)
)

func (p *parser) waitFor(n *yaml.Node) WaitFor {
	if n.Kind == yaml.ScalarNode {
		key := &yaml.Node{Kind: yaml.ScalarNode, Value: "resource"}
		n = &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{key, n}, Line: n.Line, Column: n.Column}
	}
	before := len(p.errors)
	if !p.mapping(n, "waitFor", waitKeys) {
		return WaitFor{}
	}
	forms := slices.DeleteFunc([]string{"resource", "http", "tcp"}, func(key string) bool { return child(n, key) == nil })
	if len(forms) != 1 {
		if len(p.errors) == before {
			p.errorf(n, "each entry of waitFor needs exactly one of resource, http and tcp.")
		}
		return WaitFor{}
	}
	form := forms[0]
	fits := func(key string) bool { return key == form || slices.Contains(waitForms[form], key) }
	p.refuseKeys(n, form, slices.DeleteFunc(slices.Clone(waitKeys), fits))
	switch form {
	case "http":
		return p.waitForHTTP(n)
	case "tcp":
		w := WaitFor{TCP: p.text(n, "tcp")}
		_, port, err := net.SplitHostPort(w.TCP)
		if number, _ := strconv.Atoi(port); err != nil || number < 1 || number > 65535 {
			p.errorf(child(n, "tcp"), "tcp must be a host and a port, such as localhost:5432, but is %q.", w.TCP)
		}
		return w
	}
	return p.waitForResource(n)
}

func isHTTPURL(text string) bool {
	address, err := url.Parse(text)
	return err == nil && address.Host != "" && (address.Scheme == "http" || address.Scheme == "https")
}

func (p *parser) waitForHTTP(n *yaml.Node) WaitFor {
	w := WaitFor{HTTP: p.text(n, "http")}
	if !isHTTPURL(w.HTTP) {
		p.errorf(child(n, "http"), "http must be a URL, such as http://localhost:8080/healthz.")
	}
	if status := child(n, "status"); status != nil {
		w.Status, _ = strconv.Atoi(status.Value)
		if w.Status < 100 || w.Status > 599 {
			p.errorf(status, "status must be an HTTP status, such as 200, but is %s.", shape(status))
		}
	}
	return w
}

func (p *parser) waitForResource(n *yaml.Node) WaitFor {
	w := WaitFor{Selector: p.text(n, "selector"), Namespace: p.namespace(n), JSONPath: p.text(n, "jsonPath")}
	resource := child(n, "resource")
	m := resourceAndName.FindStringSubmatch(p.text(n, "resource"))
	switch {
	case m == nil:
		p.errorf(resource, "%s isn't a resource. Write type/name, such as deployment/web, or {http: URL}, or {tcp: HOST:PORT}.", shape(resource))
	case m[2] == "" && w.Selector == "":
		p.errorf(resource, "%q names no object. Write %s/NAME, or add a selector.", m[1], m[1])
	case m[2] != "" && w.Selector != "":
		p.errorf(resource, "a name and a selector don't go together. Remove one.")
	default:
		w.Resource, w.Name = m[1], m[2]
	}
	if _, err := labels.Parse(w.Selector); err != nil {
		p.errorf(child(n, "selector"), "%q isn't a label selector, such as app=db: %v.", w.Selector, err)
	}
	if condition := p.text(n, "condition"); condition != "" {
		name, status, _ := strings.Cut(condition, "=")
		w.Condition = strings.TrimSpace(name)
		w.ConditionStatus = cmp.Or(strings.TrimSpace(status), "True")
		if w.Condition == "" || !slices.Contains([]string{"true", "false", "unknown"}, strings.ToLower(w.ConditionStatus)) {
			p.errorf(child(n, "condition"), "condition must be a type, such as Ready or Ready=False, but is %q.", condition)
		}
	}
	if w.JSONPath != "" {
		if !strings.Contains(w.JSONPath, "{") {
			w.JSONPath = "{." + strings.TrimPrefix(strings.TrimPrefix(w.JSONPath, "$"), ".") + "}"
		}
		if err := jsonpath.New("").Parse(w.JSONPath); err != nil {
			p.errorf(child(n, "jsonPath"), "%q isn't a JSONPath, such as \"{.status.phase}\": %v.", w.JSONPath, err)
		}
	}
	if value := child(n, "value"); value != nil {
		w.Value = new(p.scalar(value, "value"))
		if child(n, "jsonPath") == nil {
			p.errorf(value, "value needs a jsonPath that says where to look.")
		}
	}
	w.Expression = p.expression(child(n, "expression"), "expression", expression.Bool)
	w.typedExpression = p.typed[child(n, "expression")]
	return w
}
