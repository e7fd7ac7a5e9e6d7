package installer

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/getdeck/deck/installer/internal/inventory"
	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/internal/testenv"
)

// web returns a Deployment with more fields in its container.
func web(container string) string {
	return strings.Replace(deployment("web", ""), "image: i", "image: i, "+container, 1)
}

func only(objects ...string) string { return inline("app", "", objects...) }

// variables returns the sorted variables of that Deployment, as name=value.
func (w *world) variables() string {
	pairs := strings.Fields(w.Get("deployment/web", "{range .spec.template.spec.containers[0].env[*]}{.name}={.value} {end}"))
	slices.SortStableFunc(pairs, func(a, b string) int { return int(a[0]) - int(b[0]) })
	return strings.Join(pairs, " ")
}

// worldWithNamespace is for objects that are there before deck.
func worldWithNamespace(t *testing.T) *world {
	w := parallelWorld(t)
	w.Create(w.expand("{apiVersion: v1, kind: Namespace, metadata: {name: NS}}"))
	return w
}

func TestDroppedFieldsLeaveAnObjectThatAnotherToolMade(t *testing.T) {
	first := web("env: [{name: A}, {name: LATER}, {name: OLD}], readinessProbe: {httpGet: {port: 80}}")
	for name, test := range map[string]struct {
		create func(w *world)
		// stays is what deck never had, and doesn't know to have been in the same file.
		stays string
	}{
		"create":                      {func(w *world) { w.Create(first) }, " OLD="},
		"Getdeck":                     {func(w *world) { w.CreateAs("OpenAPI-Generator", first) }, ""},
		"kubectl apply":               {func(w *world) { must(w.t, w.kubectl(w.Namespace)(first)) }, ""},
		"kubectl apply --server-side": {func(w *world) { must(w.t, w.kubectl(w.Namespace, "--server-side")(first)) }, ""},
	} {
		t.Run(name, func(t *testing.T) {
			w := worldWithNamespace(t)
			test.create(w)
			w.Patch("deployment/web", `{"spec": {"template": {"metadata": {"labels": {"added": "by-hand"}}}}}`)
			w.install(only(web("env: [{name: A}, {name: LATER}], readinessProbe: {httpGet: {port: 80}}")))
			testenv.Equal(t, w.variables(), "A= LATER="+test.stays)
			lacks(t, w.Get("deployment/web", "{.metadata.annotations}"), "last-applied")
			testenv.Equal(t, strings.Contains(w.log(), "web loses spec.template.spec.containers[c].env[OLD], which only"), test.stays == "")

			w.install(only(web("env: [{name: A}], readinessProbe: {tcpSocket: {port: 80}}")))
			testenv.Equal(t, w.variables(), "A="+test.stays)
			testenv.Equal(t, w.Get("deployment/web", "{.spec.template.metadata.labels.added} {..tcpSocket.port} {..httpGet}"), "by-hand 80 ")
		})
	}
}

func TestTakingOverFromGetdeckRestartsNothing(t *testing.T) {
	w := worldWithNamespace(t)
	manifest := web("ports: [{containerPort: 80}], readinessProbe: {httpGet: {port: 80}}")
	w.CreateAs("OpenAPI-Generator", manifest)
	w.restarts("", only(manifest))
	lacks(t, w.log(), "loses")
}

func TestATakeoverThatCanRemoveNothingIsAWarning(t *testing.T) {
	w := worldWithNamespace(t)
	set := func(spec, container string) string {
		return strings.NewReplacer("Deployment", "StatefulSet", "spec: {selector", "spec: {"+spec+"serviceName: s, selector").Replace(web(container))
	}
	must(t, w.kubectl(w.Namespace)(set("podManagementPolicy: Parallel, ", "workingDir: /old")))
	w.install(only(set("", "")))
	contains(t, w.log(), "web keeps all that another tool's manifest had")
}

func TestAnInjectedCAOutlivesATakeover(t *testing.T) {
	w := worldWithNamespace(t)
	const ref, path = "validatingwebhookconfigurations/NS", "{.webhooks[0].clientConfig.caBundle}"
	manifest := "{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: NS}, webhooks: [" +
		"{name: a.b.test, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {url: 'https://127.0.0.1:1', caBundle: Cg==}}]}"
	must(t, w.kubectl(w.Namespace)(manifest))
	ca := base64.StdEncoding.EncodeToString(w.cluster.Config.CAData)
	w.Patch(w.expand(ref), `{"webhooks": [{"name": "a.b.test", "sideEffects": "None", "admissionReviewVersions": ["v1"], `+
		`"clientConfig": {"url": "https://127.0.0.1:1", "caBundle": "`+ca+`"}}]}`)
	w.install(only(manifest))
	contains(t, w.Get(w.expand(ref), path), "LS0tLS1CRUdJTi") // -----BEGIN
}

func TestAFieldOfACustomObjectThatTheServerRefusesStays(t *testing.T) {
	w := parallelWorld(t)
	if !w.Has("apiservices/v1.resource.k8s.io") {
		t.Skip("this Kubernetes may be too old for validation rules in CRDs")
	}
	definition := strings.Replace(widgets("size", "backup"), "spec: {type: object,",
		`spec: {type: object, x-kubernetes-validations: [{rule: "!has(self.backup) || self.size == 'small'", fieldPath: .backup}],`, 1)
	widget := func(size string) string {
		return only(definition, "{apiVersion: NS.test/v1, kind: Widget, metadata: {name: w}, spec: {size: "+size+"}}")
	}
	w.install(widget("small"))
	w.Patch(w.expand("widgets.NS.test/w"), `{"spec": {"backup": "daily"}}`)
	w.fails(widget("large"), "spec.backup")
	testenv.Equal(t, w.Get(w.expand("widgets.NS.test/w"), "{.spec.size} {.spec.backup}"), "small daily")
}

func TestAManifestThatIsOnlyAPartTakesNothingAway(t *testing.T) {
	w := worldWithNamespace(t)
	kubectl := w.kubectl(w.Namespace)
	must(t, kubectl(secret("creds", "password: real")))
	must(t, kubectl(web("env: [{name: A}]")))
	must(t, kubectl("{apiVersion: v1, kind: Namespace, metadata: {name: NS, labels: {policy: strict}}}"))
	w.install(only(secret("creds", ""), "{apiVersion: v1, kind: Namespace, metadata: {name: NS}}",
		"{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 2}}"))
	testenv.Equal(t, w.Get("secret/creds", "{.data.password}"), "cmVhbA==")
	testenv.Equal(t, w.Get("namespace/"+w.Namespace, "{.metadata.labels.policy}"), "strict")
	testenv.Equal(t, w.Get("deployment/web", "{.spec.replicas} ")+w.variables(), "2 A=")
}

func TestAKeyThatLeavesStringDataLeavesTheSecret(t *testing.T) {
	w := parallelWorld(t)
	app := deployment("app", "volumes: [{name: v, secret: {secretName: s}}]")
	w.install(only(secret("s", "a: x, b: x, c: x"), app))
	w.Patch("secret/s", `{"stringData": {"b": "changed", "added": "x"}}`)
	w.restarts("app", only(secret("s", "a: x"), app))
	testenv.Equal(t, w.Get("secret/s", "{.data}"), `{"a":"eA==","added":"eA=="}`)
	w.restarts("app", only(secret("s", ""), app))
	testenv.Equal(t, w.Get("secret/s", "{.data}"), `{"added":"eA=="}`)
	w.restarts("", only(secret("s", ""), app))
}

func TestListsThatServerSideApplyRefusesFollowTheFile(t *testing.T) {
	w := parallelWorld(t)
	for _, step := range []struct{ container, want string }{
		{"env: [{name: A, value: a}, {name: B, value: b}], workingDir: /gone", "A=a B=b /gone"},
		{"env: [{name: A, value: a}, {name: C, value: c}, {name: A, value: again}]", "A=a A=again C=c "},
		{"env: [{name: A, value: a}, {name: A, value: other}], workingDir: /gone", "A=a A=other /gone"},
		{"env: [{name: A, value: a}, {name: A, value: other}, {name: D}], ports: [{containerPort: 1}, {containerPort: 1}]", "A=a A=other D= "},
		{"env: [{name: A, value: other}], workingDir: /gone", "A=other /gone"},
		{"env: []", " "},
	} {
		w.install(only(web(step.container)))
		testenv.Equal(t, w.variables()+" "+w.Get("deployment/web", "{..workingDir}"), step.want)
		w.Patch("deployment/web", fmt.Sprintf(`{"metadata": {"labels": {"touched": "%d"}}}`, len(step.container)))
		w.restarts("", only(web(step.container)))
	}
	w.install(only(deployment("keyless", "imagePullSecrets: [{name: null}]")))
	w.expect("deployment/keyless")
}

// kubectl apply fails or goes wrong on each of these, so the differential test can't have them.
func TestEditsThatKubectlGetsWrong(t *testing.T) {
	set := func(spec string) string {
		return strings.NewReplacer("Deployment", "StatefulSet", "spec: {selector", "spec: {"+spec+"serviceName: s, selector").Replace(deployment("o", ""))
	}
	service := func(ports string) string {
		return "{apiVersion: v1, kind: Service, metadata: {name: o}, spec: {ports: [" + ports + "]}}"
	}
	volumeClaim := func(label string) string {
		return strings.NewReplacer("name: data", "name: o, labels: {a: "+label+"}", "spec: {", "spec: {volumeName: null, ").Replace(claim)
	}
	const tcp, udp = "{name: tcp, port: 53}", "{name: udp, port: 53, protocol: UDP}"
	for name, test := range map[string]struct{ ref, before, patch, after, path, want string }{
		"a default that the new strategy forbids": {"statefulset/o", set(""), "{}", set("updateStrategy: {type: OnDelete}, "), "{.spec.updateStrategy}", `{"type":"OnDelete"}`},
		"a dropped account":                       {"deployment/o", deployment("o", "serviceAccountName: a"), "{}", deployment("o", ""), "{..serviceAccountName}", ""},
		"an account by its old name":              {"deployment/o", deployment("o", "serviceAccount: a"), "{}", deployment("o", "serviceAccount: b"), "{..serviceAccountName}", "b"},
		"one of two protocols on a port":          {"service/o", service(tcp + ", " + udp), "{}", service(udp), "{.spec.ports[*].name}", "udp"},
		"a null where a controller has a value":   {"persistentvolumeclaim/o", volumeClaim("b"), `{"spec": {"volumeName": "v"}}`, volumeClaim("c"), "{..volumeName} {..labels.a}", "v c"},
		"the last label, beside another's":        {"configmap/o", configMap("o, labels: {a: b}", ""), `{"metadata": {"labels": {"c": "d"}}}`, configMap("o", ""), "{..labels}", `{"c":"d"}`},
	} {
		t.Run(name, func(t *testing.T) {
			w := parallelWorld(t)
			w.install(only(test.before))
			w.Patch(test.ref, test.patch)
			w.install(only(test.after))
			testenv.Equal(t, w.Get(test.ref, test.path), test.want)
		})
	}
}

func TestAServiceThatStaysHeadlessIsAWarning(t *testing.T) {
	w := parallelWorld(t)
	const service = "{apiVersion: v1, kind: Service, metadata: {name: s}, spec: {%s}}"
	w.install(only(fmt.Sprintf(service, "clusterIP: None, ports: [{port: 1}]")))
	w.install(only(fmt.Sprintf(service, "clusterIP: None, ports: [{port: 2}]")))
	lacks(t, w.log(), "stays headless")
	w.install(only(fmt.Sprintf(service, "ports: [{port: 2}]")))
	contains(t, w.log(), w.expand("Service NS/s stays headless"))
}

func TestARefusedEditChangesNothing(t *testing.T) {
	w := parallelWorld(t)
	w.install(only(web("workingDir: /here, env: [{name: A}]")))
	w.fails(only(web("workinDir: /here, env: [{name: A}]")), "workinDir: field not declared")
	w.fails(only(web("imagePullPolicy: Sometimes")), `Unsupported value: "Sometimes"`)
	_, err := w.start(only(web("env: [{name: A}, {name: A}], resources: {limits: {cpu: lots}}")))()
	contains(t, err, "quantities must match")
	lacks(t, err, "managedFields")
	testenv.Equal(t, w.Get("deployment/web", "{..workingDir} ")+w.variables(), "/here A=")
}

func (w *world) openInventory(p *Plan) (*kube.Client, *inventory.Ledger, *kube.Existing) {
	c, err := connect(w.t.Context(), w.cluster, w.deck, p.mask, w.options)
	must(w.t, err)
	ledger, existing, err := c.readCluster(w.t.Context(), p, p.order)
	must(w.t, err)
	return c.client, ledger, existing
}

// asReleased applies objects as the release dd28af1 did, and leaves the inventory that it would have.
func (w *world) asReleased(archive string) {
	ctx, p := w.t.Context(), w.plan(archive)
	client, ledger, existing := w.openInventory(p)
	for _, n := range p.order.Nodes {
		if n.IsObject() {
			must(w.t, ledger.Record(ctx, inventory.Records{Entries: []inventory.Entry{inventory.EntryFor(n.Key, n.Stages[0].Name)}}, existing))
			meta, err := client.Apply(ctx, kube.Write{Object: n.Object, Manager: kube.DeckManager})
			must(w.t, err)
			ledger.Wrote(n.Key, object.Hash(n.Object), meta)
		}
	}
	must(w.t, ledger.Flush(ctx))
}

func TestWhatAReleasedDeckLeftBehindStaysUntilTheNextEdit(t *testing.T) {
	w := worldWithNamespace(t)
	must(t, w.kubectl(w.Namespace)(web("env: [{name: A}, {name: STALE}]")))
	withNull := strings.Replace(deployment("app", "serviceAccountName: a, volumes: [{name: v, secret: {secretName: s}}]"), "metadata: {labels", "metadata: {annotations: {a: null}, labels", 1)
	released := only(web("env: [{name: A}]"), withNull, secret("s", "a: x, b: x"))
	w.asReleased(released)
	w.PatchAs("OpenAPI-Generator", "deployment/app", `{"metadata": {"labels": {"by": "python"}}}`)
	for round := range 2 {
		for _, ref := range []string{"deployment/web", "deployment/app", "secret/s"} {
			w.Patch(ref, fmt.Sprintf(`{"metadata": {"labels": {"touched": "%d"}}}`, round))
		}
		w.restarts("", released)
	}

	w.install(only(web("env: [{name: A, value: a}]"), deployment("app", ""), secret("s", "a: x")))
	testenv.Equal(t, w.variables()+w.Get("deployment/app", " {.metadata.labels.by}"), "A=a python")
	testenv.Equal(t, w.Get("secret/s", "{.data}")+w.Get("deployment/app", "{..serviceAccountName}"), `{"a":"eA=="}`)
}
