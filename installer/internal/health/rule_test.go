package health

import (
	"strings"
	"testing"

	"k8s.io/client-go/kubernetes/scheme"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/installer/internal/object"
)

func parseRules(name, block string) (*deckfile.Deckfile, error) {
	return deckfile.Parse(name, []byte(block+"\ndecks: [{name: a}]"), deckfile.Options{})
}

func rulesOf(t *testing.T, rule string) *Rules {
	t.Helper()
	file, err := parseRules("deck.yaml", "readiness: [{"+rule+"}]")
	if err != nil {
		t.Fatal(err)
	}
	return New(file.Readiness)
}

func secretNames(r *Rules, o *object.Object) string {
	var names []string
	for _, key := range r.Secrets(o) {
		names = append(names, strings.TrimPrefix(key.String(), "Secret ns/"))
	}
	return strings.Join(names, " ")
}

func TestTheDeckfilesRule(t *testing.T) {
	const full = `ready: 'self.status.phase == "Full"'`
	for _, test := range []struct{ rule, status, want string }{
		{full, "phase: Full, " + with("Ready=False"), ready},
		{full, "", "has no status yet"},
		{full, "phase: Filling", `isn't ready: self.status.phase == "Full" isn't true; its phase is "Filling"`},
		{full, "level: 1", "isn't true, since there is no field phase"},
		{full + ", message: self.status.note", "phase: Low, note: wait a bit", "isn't ready: wait a bit"},
		{full + ", message: self.status.note", "phase: Low", "isn't true"},
		{full + ", message: self.status", "phase: Low", "message in the rule at deck.yaml:1:13 can't be evaluated"},
		{full + ", failed: self.status.leaks, message: self.status.note", "phase: Full, leaks: true, note: a hole", "failed: a hole"},
		{full + ", failed: self.status.leaks", "phase: Full", ready},
		{full + ", failed: self.status.leaks", "phase: Full, leaks: 3", "can't be judged by failed in the rule at deck.yaml:1:13: it gives a value of type int"},
		{full + ", secrets: self.status.level", "phase: Full, level: 3", "can't be judged by secrets"},
		{"ready: self.status.phase > 2", "phase: Full", "can't be judged by ready in the rule at deck.yaml:1:13: a field has a type"},

		{full, "phase: Full, observedGeneration: 1", "hasn't caught up"},
		{full + ", failed: self.status.leaks", "leaks: true, observedGeneration: 1", "hasn't caught up"},
		{"ready: true", "phase: Failed, observedGeneration: 1", ready},
		{"ready: self.status.observedGeneration > 0", "observedGeneration: 1", ready},
	} {
		j := rulesOf(t, "kind: Tank.example.com, "+test.rule).Judge(custom(t, "Tank.example.com", "status: {"+test.status+"}"))
		check(t, test.rule+" on "+test.status, j, test.want)
		if !j.ByDeckfile || j.Silent || j.LacksReady || j.Hint != "" {
			t.Errorf("%s: got %+v", test.rule, j)
		}
	}
}

func TestWhichRuleApplies(t *testing.T) {
	certificate := custom(t, "Certificate.cert-manager.io", "spec: {secretName: tls}")
	for _, test := range []struct {
		rule, secrets string
		applies       bool
	}{
		{"kind: Certificate.cert-manager.io, ready: true", "tls", true},
		{"kind: certificates.cert-manager.io, ready: true, secrets: []", "", true},
		{"kind: Certificate.example.com, ready: true, secrets: []", "tls", false},
		{`kind: Certificate.cert-manager.io, secrets: ['"a"', '["a", "", "far/b"]', self.spec.absent]`, "a Secret far/b", false},
	} {
		r := rulesOf(t, test.rule)
		if j := r.Judge(certificate); j.Ready != test.applies || j.ByDeckfile != test.applies || secretNames(r, certificate) != test.secrets {
			t.Errorf("%s: got %+v and the Secrets %q", test.rule, j, secretNames(r, certificate))
		}
	}
}

func TestNoRuleIsTakenForABuiltInGroup(t *testing.T) {
	groups := []string{object.CRD.Group, object.APIService.Group}
	for _, version := range scheme.Scheme.PrioritizedVersionsAllGroups() {
		groups = append(groups, version.Group)
	}
	for _, group := range groups {
		if _, err := parseRules("deck.yaml", "readiness: [{kind: Thing."+group+", ready: true}]"); err == nil {
			t.Errorf("deckfile takes a rule for the group %q", group)
		}
	}
}
