package health

import (
	"strings"
	"testing"

	"github.com/getdeck/deck/deckfile"
)

// ownRules reads rules.yaml as a Deckfile, which compiles every expression.
func ownRules(t *testing.T) []deckfile.ReadinessRule {
	t.Helper()
	file, err := parseRules("rules.yaml", string(ownText))
	if err != nil {
		t.Fatal(err)
	}
	return file.Readiness
}

func TestEveryOwnRuleCompilesAndTakesAnEmptyObject(t *testing.T) {
	for _, r := range ownRules(t) {
		o := custom(t, r.Kind, "spec: {}")
		_, err := own().find(o).secrets(o)
		if j := New(nil).Judge(o); err != nil || !j.Ready && j.Reason != "has no status yet" {
			t.Errorf("%s: got %+v, and for its Secrets %v", r.Kind, j, err)
		}
	}
}

func TestOwnRules(t *testing.T) {
	const (
		synced  = "health: {status: Healthy}, sync: {status: Synced}"
		canary  = "spec: {strategy: {canary: {steps: [{pause: {duration: 1m}}, {pause: {}}]}}}, "
		healthy = "phase: Cluster in healthy state"
	)
	status := func(fields ...string) string { return "status: {" + strings.Join(fields, ", ") + "}" }
	for kind, cases := range map[string]map[string]string{
		"Application.argoproj.io": {
			status(synced): ready,
			status(synced, "conditions: [{type: OrphanedResourceWarning}]"):            ready,
			status(synced, "conditions: [{type: ComparisonError, message: no repo}]"):  "no repo",
			status(synced, "operationState: {phase: Running, message: running hooks}"): "running hooks",
			status("health: {status: Degraded}, sync: {status: Synced}"):               "it is Degraded and Synced",
			status("health: {status: Healthy}, sync: {status: OutOfSync}"):             "it has no automated sync",
		},
		"AnalysisRun.argoproj.io": {status("phase: Failed, message: too slow"): "failed: its phase is Failed: too slow"},
		"Experiment.argoproj.io": {
			"spec: {}, " + status("phase: Running"):             ready,
			"spec: {duration: 1h}, " + status("phase: Running"): "its phase is Running",
		},
		"Rollout.argoproj.io": {
			canary + status("phase: Paused, currentStepIndex: 0"): "its phase is Paused",
			canary + status("phase: Paused, currentStepIndex: 1"): ready,
			"metadata: {annotations: {rollout.argoproj.io/workload-generation: '2'}}, " + status("phase: Healthy, workloadObservedGeneration: '1'"): "isn't ready",
			"metadata: {annotations: {rollout.argoproj.io/workload-generation: '2'}}, " + status("phase: Healthy, workloadObservedGeneration: '2'"): ready,
		},
		"Certificate.cert-manager.io": {status(with("Ready=True, observedGeneration: 1")): "earlier generation"},
		"Cluster.postgresql.cnpg.io": {
			"spec: {instances: 3}, " + status(healthy, "readyInstances: 3"):                                                    ready,
			"spec: {instances: 3}, " + status(healthy, "readyInstances: 2"):                                                    "its readyInstances is 2 of 3",
			status(healthy, with("Ready=False")):                                                                               "Ready is False",
			status("phase: Setting up primary, phaseReason: Creating one-1"):                                                   "Setting up primary: Creating one-1",
			"metadata: {annotations: {cnpg.io/hibernation: 'on'}}, " + status(with("Ready=False", "cnpg.io/hibernation=True")): ready,
		},
		"Function.pkg.crossplane.io": {
			status(with("Installed=True", "Healthy=True")):                   ready,
			status(with("Installed=False/UnpackingPackage", "Healthy=True")): "Installed is False: UnpackingPackage",
			status(with("Installed=True")):                                   "isn't ready",
		},
		"Elasticsearch.elasticsearch.k8s.elastic.co": {
			"spec: {nodeSets: [{count: 1}]}, " + status("phase: Ready, health: yellow, availableNodes: 1"):            ready,
			"spec: {nodeSets: [{count: 1}, {count: 2}]}, " + status("phase: Ready, health: green, availableNodes: 2"): "2 of 3 nodes",
		},
		"Kustomization.kustomize.toolkit.fluxcd.io": {
			"spec: {}, " + status("observedGeneration: -1"):                                  "hasn't been taken up",
			"spec: {suspend: true}, " + status("observedGeneration: 1", with("Ready=False")): ready,
			"spec: {}, " + status("observedGeneration: 1", with("Ready=True")):               "hasn't caught up",
		},
		"HelmRepository.source.toolkit.fluxcd.io": {
			"spec: {type: oci}, " + status("observedGeneration: -1"): ready,
			"spec: {type: default}":                                  "has no status yet",
		},
		"Alert.notification.toolkit.fluxcd.io":    {"spec: {}": ready, status(with("Ready=False")): "Ready is False"},
		"Provider.notification.toolkit.fluxcd.io": {status("observedGeneration: -1"): ready},
		"Certificate.networking.internal.knative.dev": {
			"metadata: {name: routing-serving-certs}":                                 ready,
			"metadata: {name: routing-serving-certs}, " + status(with("Ready=False")): "Ready is False",
			"spec: {}": "has no status yet",
		},
		"MongoDBCommunity.mongodbcommunity.mongodb.com": {
			"spec: {members: 3}, " + status("phase: Running, currentMongoDBMembers: 3"): ready,
			"spec: {members: 3}, " + status("phase: Running, currentMongoDBMembers: 1"): "isn't ready",
			status("phase: Failed, message: no password"):                               "isn't ready: its phase is \"Failed\": no password",
		},
		"RabbitmqCluster.rabbitmq.com": {
			status(with("AllReplicasReady=True", "ClusterAvailable=True", "NoWarnings=False", "ReconcileSuccess=True")):        ready,
			status(with("AllReplicasReady=False, message: 0/1 Pods ready", "ClusterAvailable=False", "ReconcileSuccess=True")): "0/1 Pods ready",
			"spec: {replicas: 0}, " + status(with("AllReplicasReady=False/ScaledToZero", "ReconcileSuccess=True")):             ready,
			"metadata: {labels: {rabbitmq.com/pauseReconciliation: 'true'}}, " + status("observedGeneration: 1"):               ready,
			"metadata: {deletionTimestamp: '2026-01-01T00:00:00Z'}":                                                            "is being deleted",
		},
		"Kafka.kafka.strimzi.io": {
			status(with("NotReady=True, message: no brokers")):                   "no brokers",
			"metadata: {annotations: {strimzi.io/pause-reconciliation: 'true'}}": ready,
		},
		"SqlJob.k8s.mariadb.com":   {status(with("Complete=True/JobFailed")): "failed: JobFailed", status(with("Complete=False/CronJobScheduled")): ready},
		"postgresql.acid.zalan.do": {status("PostgresClusterStatus: CreateFailed"): "its status is CreateFailed"},
	} {
		for fields, want := range cases {
			j := New(nil).Judge(custom(t, kind, fields))
			check(t, kind+" with "+fields, j, want)
			if j.ByDeckfile || j.Silent || j.LacksReady {
				t.Errorf("%s: got %+v", kind, j)
			}
		}
	}
}

func TestOwnSecrets(t *testing.T) {
	const certificates, zalando = "one-ca one-server one-replication", ".one.credentials.postgresql.acid.zalan.do"
	for kind, cases := range map[string]map[string]string{
		"Certificate.cert-manager.io":        {"secretName: tls": "tls"},
		"SealedSecret.bitnami.com":           {"": "one"},
		"ExternalSecret.external-secrets.io": {"": "one", "target: {name: db}": "db", "target: {creationPolicy: Merge}": ""},
		"Cluster.postgresql.cnpg.io": {
			"":                            "one-app " + certificates,
			"enableSuperuserAccess: true": "one-app one-superuser " + certificates,
			"bootstrap: {initdb: {secret: {name: mine}}}, enableSuperuserAccess: true, superuserSecret: {name: root}": certificates,
			"bootstrap: {initdb: {import: {type: monolith}}}":                                                         certificates,
			"bootstrap: {recovery: {}}":                               "one-app " + certificates,
			"bootstrap: {recovery: {}}, replica: {enabled: true}":     certificates,
			"bootstrap: {pg_basebackup: {}}, replica: {primary: far}": certificates,
			"certificates: {serverCASecret: a, serverTLSSecret: b}":   "one-app one-ca one-replication",
		},
		"RabbitmqCluster.rabbitmq.com": {
			"": "one-default-user one-erlang-cookie",
			"secretBackend: {vault: {defaultUserPath: a}}": "one-erlang-cookie",
			"secretBackend: {externalSecret: {name: a}}":   "one-erlang-cookie",
		},
		"User.rabbitmq.com":          {"": "one-user-credentials"},
		"Kafka.kafka.strimzi.io":     {"": "one-cluster-ca-cert one-clients-ca-cert", "clientsCa: {generateCertificateAuthority: false}": "one-cluster-ca-cert"},
		"KafkaUser.kafka.strimzi.io": {"": "", "authentication: {type: scram-sha-512}": "one", "authentication: {type: tls-external}": ""},
		"Elasticsearch.elasticsearch.k8s.elastic.co": {
			"":                                 "one-es-elastic-user one-es-http-certs-public one-es-transport-certs-public",
			"auth: {disableElasticUser: true}": "one-es-http-certs-public one-es-transport-certs-public",
		},
		"Kibana.kibana.k8s.elastic.co": {"": "one-kb-http-certs-public", "http: {tls: {selfSignedCertificate: {disabled: true}}}": ""},
		"MongoDBCommunity.mongodbcommunity.mongodb.com": {
			"users: [{name: my_app}, {name: b, connectionStringSecretName: url, connectionStringSecretNamespace: far}]": "one-admin-my-app Secret far/url",
		},
		"postgresql.acid.zalan.do": {
			"users: {my_app: [], group: [NOLOGIN], far.user: []}": "postgres" + zalando + " standby" + zalando + " my-app" + zalando,
			"preparedDatabases: {a: {defaultUsers: true}, b: {}}": "postgres" + zalando + " standby" + zalando +
				" a-owner-user" + zalando + " a-reader-user" + zalando + " a-writer-user" + zalando,
		},
	} {
		for spec, want := range cases {
			if got := secretNames(nil, custom(t, kind, "spec: {"+spec+"}")); got != want {
				t.Errorf("%s with {%s}:\n got %s\nwant %s", kind, spec, got, want)
			}
		}
	}
}
