package plan

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/installer/internal/health"
	"github.com/getdeck/deck/internal/manifest"
	"github.com/getdeck/deck/internal/testenv"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "500")
	_ = flag.Set("rapid.shrinktime", "3s")
	os.Exit(m.Run())
}

const rbac = "apiVersion: rbac.authorization.k8s.io/v1, "

func webhook(name, policy, rule, more string) string {
	return fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: %s%s}, webhooks: [{name: %[1]s.test,
		failurePolicy: %[3]s, clientConfig: {service: {namespace: ns, name: hook}}, rules: [{operations: [CREATE], %[4]s}]}]}`, name, more, policy, rule)
}

func deployment(name, pod string) string {
	return fmt.Sprintf("{apiVersion: apps/v1, kind: Deployment, metadata: {name: %s}, spec: {template: {metadata: {labels: {app: %[1]s}}, spec: {%s}}}}", name, pod)
}

func crd(group, kind string) string {
	return fmt.Sprintf("{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %s}, spec: {group: %s, names: {kind: %s}, versions: [{name: v1, served: true}]}}", strings.ToLower(kind), group, kind)
}

// pool holds objects by a short name.
var pool = map[string]string{
	"namespace":    "{apiVersion: v1, kind: Namespace, metadata: {name: other}}",
	"elsewhere":    "{apiVersion: v1, kind: ConfigMap, metadata: {name: elsewhere, namespace: other}}",
	"crd":          crd("x.test", "Widget"),
	"widget":       "{apiVersion: x.test/v1, kind: Widget, metadata: {name: w}}",
	"role":         "{" + rbac + "kind: Role, metadata: {name: r}}",
	"binding":      "{" + rbac + "kind: RoleBinding, metadata: {name: b}, roleRef: {kind: Role, name: r}, subjects: [{kind: ServiceAccount, name: sa}]}",
	"writer":       "{" + rbac + "kind: Role, metadata: {name: r}, rules: [{apiGroups: [x.test], verbs: [update]}]}",
	"adminBinding": "{" + rbac + "kind: ClusterRoleBinding, metadata: {name: b}, roleRef: {kind: ClusterRole, name: cluster-admin}, subjects: [{kind: ServiceAccount, name: sa}]}",
	"account":      "{apiVersion: v1, kind: ServiceAccount, metadata: {name: sa}}",
	"config":       "{apiVersion: v1, kind: ConfigMap, metadata: {name: c}}",
	"app":          deployment("app", "serviceAccountName: sa, volumes: [{configMap: {name: c}}]"),
	"optional":     deployment("optional", "volumes: [{configMap: {name: c, optional: true}}]"),
	"certs":        crd("cert-manager.io", "Certificate"),
	"issuer":       deployment("issuer", ""),
	"cert":         "{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: cert}, spec: {secretName: tls}}",
	"external":     "{apiVersion: external-secrets.io/v1, kind: ExternalSecret, metadata: {name: external}, spec: {target: {name: tls}}}",
	"sealed":       "{apiVersion: bitnami.com/v1alpha1, kind: SealedSecret, metadata: {name: tls}}",
	"backend":      deployment("backend", "volumes: [{secret: {secretName: tls}}]"),
	"service":      "{apiVersion: v1, kind: Service, metadata: {name: hook}, spec: {selector: {app: backend}}}",
	"widgetHook":   webhook("widgets", "Fail", "apiGroups: [x.test], resources: ['*']", ""),
	"injector":     webhook("injector", "Ignore", "apiGroups: [''], resources: [pods]", ", annotations: {ca-from: ns/cert}"),
	"podGuard":     webhook("guard", "Fail", "apiGroups: [''], resources: [pods]", ""),
	"choosy":       strings.Replace(webhook("choosy", "Ignore", "apiGroups: [''], resources: [pods]", ""), "rules:", "matchConditions: [{name: never, expression: 'false'}], rules:", 1),
	"catchAll":     webhook("all", "Fail", "apiGroups: ['*'], resources: ['*']", ""),
	"patchJob":     "{apiVersion: batch/v1, kind: Job, metadata: {name: patch}, spec: {template: {spec: {containers: [{args: [--webhook=widgets]}]}}}}",
}

var phases = map[string]Phase{"": Plain, "crds": ChartCRD, "pre": PreHook, "main": Main, "post": PostHook}

// source builds a source from words: a name of the pool, phase:name in a chart, <dependency, or ?deployment to wait for.
func source(name, words string) Source {
	s := Source{Source: deckfile.Source{Name: name, Namespace: "ns"}}
	for word := range strings.FieldsSeq(words) {
		phase, short, inChart := strings.Cut(word, ":")
		switch {
		case word[0] == '<':
			s.DependsOn = append(s.DependsOn, word[1:])
			continue
		case word[0] == '?':
			s.WaitFor = append(s.WaitFor, deckfile.WaitFor{Resource: "deploy", Name: word[1:]})
			continue
		case !inChart:
			phase, short = "", word
		}
		objects, err := manifest.Parse(short, []byte(strings.ReplaceAll(pool[short], "\t", " ")), nil)
		if err != nil {
			panic(err)
		}
		s.Entries, s.IsChart = append(s.Entries, Entry{Object: objects[0], Phase: phases[phase]}), s.IsChart || inChart
	}
	return s
}

func describe(p *Plan) string {
	var text strings.Builder
	for _, s := range p.Stages {
		if s.Follows != nil {
			fmt.Fprintf(&text, "%s follows %s %s\n", s.Name, s.Follows.Name, s.GaveWay)
		}
	}
	for _, n := range p.Nodes {
		for _, need := range n.Needs {
			fmt.Fprintf(&text, "%s %s -> %s\n", n.Kind, n.Name, need)
		}
		for _, need := range n.Dropped {
			fmt.Fprintf(&text, "%s %s -/> %s\n", n.Kind, n.Name, need)
		}
	}
	return text.String()
}

func TestRules(t *testing.T) {
	for _, test := range []struct{ sources, has, lacks string }{
		{"elsewhere | namespace", "ConfigMap elsewhere -> Namespace other", ""},
		{"widget | crd", "Widget w -> kind Widget (x.test/v1) to be served\n", ""},
		{"widget", "to be served, which no CRD in the deck defines", ""},
		{"binding role", "RoleBinding b -> Role ns/r", ""},
		{"app optional | config account binding", "app -> ServiceAccount ns/sa\nDeployment app -> ConfigMap ns/c\nDeployment app -> RoleBinding ns/b", "optional -> ConfigMap"},
		{"backend cert | certs", "backend -> Secret ns/tls, which Certificate cert will produce", ""},
		{"backend external", "backend -> Secret ns/tls, which ExternalSecret external will produce", ""},
		{"backend sealed", "backend -> Secret ns/tls, which SealedSecret tls will produce", ""},
		{"choosy | app", "Deployment app -> webhook choosy.test to answer", ""},
		{"backend cert certs", "backend -> Secret ns/tls", "-/>"},
		{"widget | crd widgetHook service backend", "Widget w -> webhook widgets.test to answer", ""},
		{"widgetHook service backend", "widgets -> Service ns/hook, which is its backend\nMutatingWebhookConfiguration widgets -> Deployment ns/backend", ""},
		{"injector service backend | app", "Deployment app -> webhook injector.test to answer", "backend -> webhook"},
		{"app | injector service backend", "", "app -> webhook"},
		{"podGuard service backend", "guard -> the pods of Deployment ns/backend to exist", ""},
		{"crd catchAll service backend", "all -> CustomResourceDefinition widget, which it would otherwise intercept", ""},
		{"injector service backend cert | certs issuer", "Deployment issuer -/> webhook injector.test", ""},
		{"main:crd main:widgetHook main:widget main:service main:backend", "Widget w -> webhook widgets.test", ""},
		{"main:crd main:widgetHook main:widget post:patchJob", "widgets -> Widget ns/w", "Widget w -> webhook"},
		{"crd | main:config", "chart s1 -> kind Widget", ""},
		{"optional config", "optional -> ConfigMap ns/c, which it reads if it exists", ""},
		{"widgetHook | service backend <s0 | widget crd <s0", "widgets -/> Service ns/hook", "Widget w -/>"},
		{"app ?app | account", `s1 follows s0 it doesn't wait for the waitFor of "s0"`, ""},
		{"config <s2 | role | account", "s1 follows s0", "s2 follows"},
		{"app | account <s0", "app -/> ServiceAccount ns/sa", ""},
		{"config ?app | app <s0", `source "s0" has waitFor deploy/app, but Deployment ns/app of source "s1" can't come until "s0" is ready`, ""},
		{"widget | crd <s0", `source "s1" depends on "s0", but Widget ns/w of source "s0" needs CustomResourceDefinition widget from source "s1" first`, ""},
	} {
		input := Input{Produces: health.New(nil).Secrets}
		for i, words := range strings.Split(test.sources, "|") {
			input.Sources = append(input.Sources, source(fmt.Sprint("s", i), words))
		}
		p, err := New(input)
		got := fmt.Sprintln(test.sources, err) + describe(p)
		testenv.Contains(t, got, test.has)
		if test.lacks != "" {
			testenv.Lacks(t, got, test.lacks)
		}
	}
}

// finishes plays a plan through by the rules of order alone, and reports whether everything gets done.
func finishes(p *Plan) bool {
	written, started := map[*Node]bool{}, map[*Stage]bool{}
	all := func(nodes []*Node, keep func(*Node) bool) bool {
		return !slices.ContainsFunc(nodes, func(n *Node) bool { return keep(n) && !written[n] })
	}
	every := func(*Node) bool { return true }
	held := func(s *Stage) bool { return started[s] && all(slices.Concat(s.Targets...), every) }
	for moved := true; moved; {
		moved = false
		for _, s := range p.Stages {
			blocked := slices.ContainsFunc(s.Dependencies, func(d *Stage) bool { return !started[d] || !all(d.Nodes, every) })
			if !started[s] && !blocked && (s.Follows == nil || started[s.Follows] && (s.IgnoresWaitFor || held(s.Follows))) {
				started[s], moved = true, true
			}
			for _, n := range s.Nodes {
				inTurn := n.Phase < PreHook || all(s.Nodes, func(other *Node) bool { return other.Phase >= Render && other.Phase < n.Phase })
				met := !slices.ContainsFunc(n.Needs, func(need Need) bool {
					return need.On != nil && (!written[need.On] || need.Kind == Answers && !all(need.On.Backends, func(b *Node) bool {
						return slices.ContainsFunc(need.On.Needs, func(own Need) bool { return own.On == b })
					}))
				})
				if started[s] && !written[n] && inTurn && met {
					written[n], moved = true, true
				}
			}
		}
	}
	return len(written) == len(p.Nodes) && len(started) == len(p.Stages)
}

func TestNoShuffleLeavesACycle(t *testing.T) {
	var names []string
	for name := range pool {
		names = append(names, name)
	}
	slices.Sort(names)
	rapid.Check(t, func(t *rapid.T) {
		count := rapid.IntRange(1, 6).Draw(t, "sources")
		words, charts := make([][]string, count), rapid.SliceOfN(rapid.Bool(), count, count).Draw(t, "charts")
		for _, name := range append(rapid.Permutation(names).Draw(t, "order"), "namespace", "config") {
			i := rapid.IntRange(0, count-1).Draw(t, name)
			if charts[i] {
				name = rapid.SampledFrom([]string{"main", "main", "main", "pre", "post"}).Draw(t, "phase") + ":" + name
			}
			words[i] = append(words[i], name)
		}
		rank := rapid.Permutation([]int{0, 1, 2, 3, 4, 5}[:count]).Draw(t, "rank")
		var input Input
		for i := range count {
			slices.SortStableFunc(words[i], func(a, b string) int {
				return int(phases[strings.Split(a, ":")[0]] - phases[strings.Split(b, ":")[0]])
			})
			if other := rapid.IntRange(0, 2*count).Draw(t, "dependsOn"); other < count && rank[other] < rank[i] {
				words[i] = append(words[i], fmt.Sprint("<s", other))
			}
			words[i] = append(words[i], rapid.SampledFrom([]string{"", "", "?app", "?backend"}).Draw(t, "waitFor"))
			input.Sources = append(input.Sources, source(fmt.Sprint("s", i), strings.Join(words[i], " ")))
		}
		if p, _ := New(input); !finishes(p) {
			t.Fatalf("%v\n%s", words, describe(p))
		}
	})
}
