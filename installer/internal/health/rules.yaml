# deck's own readiness rules, in the format of a Deckfile's readiness block. docs/readiness.md says how to add one.
#
# A kind belongs here if the general rule misjudges it, if its controller is sure to report, so that no status means "not yet",
# or if it makes Secrets. A missing field counts as false beside ||, which is how a rule begins with the ways to pause its kind.
readiness:
  # Argo CD, Events and Rollouts

  - kind: Application.argoproj.io
    # Its conditions have no status: one is there while it applies.
    ready: >-
      self.metadata.annotations["argocd.argoproj.io/skip-reconcile"] == "true" ||
      self.status.health.status in ["Healthy", "Suspended"] && self.status.sync.status == "Synced" &&
      !(self.status.?operationState.phase.orValue("") in ["Running", "Terminating"]) &&
      !self.status.?conditions.orValue([]).exists(c, c.type.endsWith("Error"))
    message: >-
      (["it is " + self.status.?health.status.orValue("Unknown") + " and " + self.status.?sync.status.orValue("Unknown")] +
      self.status.?conditions.orValue([]).filter(c, c.type.endsWith("Error")).map(c, c.?message.orValue(c.type)) +
      [?self.status.?operationState.message] +
      (self.?spec.syncPolicy.automated.hasValue() ? [] : ["it has no automated sync"])).join("; ")
  - kind: ApplicationSet.argoproj.io
    ready: self.holds("ResourcesUpToDate") && !self.holds("ErrorOccurred") && !self.holds("RolloutProgressing")
  - kind: EventBus.argoproj.io
    ready: self.holds("Configured") && self.holds("Deployed")
  - kind: AnalysisRun.argoproj.io
    ready: self.status.phase == "Successful"
    failed: &run-is-over self.status.phase in ["Failed", "Error", "Inconclusive"]
    message: &phase-and-message '(["its phase is " + self.status.phase] + [?self.status.?message]).join(": ")'
  - kind: Experiment.argoproj.io
    # With no duration and no analysis that it must finish, it runs until it is stopped.
    ready: >-
      self.status.phase == "Successful" ||
      self.status.phase == "Running" && !has(self.spec.duration) &&
      !self.spec.?analyses.orValue([]).exists(a, a.?requiredForCompletion.orValue(false))
    failed: *run-is-over
    message: *phase-and-message
  - kind: Rollout.argoproj.io
    # A pause with no end waits for a person. The controller reports no phase before 1.0.
    ready: >-
      self.spec.paused || (has(self.status.phase)
      ? self.status.phase == "Healthy" &&
        self.metadata.?annotations["rollout.argoproj.io/workload-generation"].optMap(
          wanted, wanted == self.status.?workloadObservedGeneration.orValue(wanted)).orValue(true) ||
        self.status.phase == "Paused" &&
        !self.?spec.strategy.canary.steps[?self.status.?currentStepIndex.orValue(0)].pause.duration.hasValue() &&
        !self.?spec.strategy.blueGreen.autoPromotionSeconds.hasValue()
      : self.holds("Available") && !self.holds("InvalidSpec") &&
        !self.status.conditions.exists(c, c.type == "Progressing" && c.status == "False") &&
        ["replicas", "updatedReplicas", "availableReplicas"].all(count, self.status[?count].orValue(0) == self.spec.?replicas.orValue(1)))
    message: *phase-and-message

  # cert-manager

  - kind: Certificate.cert-manager.io
    ready: &ready self.holds("Ready")
    secrets: ['self.?spec.secretName.orValue(self.metadata.name)']
  - {kind: Issuer.cert-manager.io, ready: *ready}
  - {kind: ClusterIssuer.cert-manager.io, ready: *ready}

  # ClickHouse (Altinity)

  - kind: ClickHouseInstallation.clickhouse.altinity.com
    ready: string(self.spec.suspend).lowerAscii() in ["true", "yes", "on", "1"] || self.status.status == "Completed"

  # CloudNativePG

  - kind: Cluster.postgresql.cnpg.io
    ready: >-
      self.metadata.annotations["cnpg.io/reconciliationLoop"] == "disabled" ||
      self.metadata.annotations["cnpg.io/hibernation"] == "on" && self.holds("cnpg.io/hibernation") ||
      self.status.phase == "Cluster in healthy state" &&
      !self.status.?conditions.orValue([]).exists(c, c.type == "Ready" && c.status != "True") &&
      (!has(self.status.readyInstances) || self.status.readyInstances >= self.?spec.instances.orValue(1))
    message: 'self.status.phase == "Cluster in healthy state" ? "" : ([self.status.phase] + [?self.status.?phaseReason]).join(": ")'
    secrets:
      # There is no application user in a copy that follows another cluster, or in an import of a whole server.
      - >-
        ["initdb", "recovery", "pg_basebackup"].exists(way, self.?spec.bootstrap[?way].secret.name.orValue("") != "") ||
        self.?spec.bootstrap.initdb["import"].type.orValue("") == "monolith" && !has(self.spec.bootstrap.initdb.database) ||
        ["recovery", "pg_basebackup"].exists(way, self.?spec.bootstrap[?way].hasValue()) && has(self.spec.replica) &&
        self.spec.replica.?enabled.orValue(self.spec.replica.?self.orValue(self.metadata.name) != self.spec.replica.?primary.orValue(""))
        ? "" : self.metadata.name + "-app"
      - 'self.spec.enableSuperuserAccess && !has(self.spec.superuserSecret) ? self.metadata.name + "-superuser" : ""'
      - >-
        self.?spec.certificates.serverCASecret.hasValue() && self.?spec.certificates.clientCASecret.hasValue()
        ? "" : self.metadata.name + "-ca"
      - 'self.?spec.certificates.serverTLSSecret.hasValue() ? "" : self.metadata.name + "-server"'
      - 'self.?spec.certificates.replicationTLSSecret.hasValue() ? "" : self.metadata.name + "-replication"'

  # Contour

  - {kind: HTTPProxy.projectcontour.io, ready: &valid 'self.holds("Valid")', message: &first-error 'self.condition("Valid").errors[0].message'}
  - {kind: ExtensionService.projectcontour.io, ready: *valid, message: *first-error}

  # Crossplane

  - kind: Provider.pkg.crossplane.io
    # Under manual activation, a new revision stays inactive until a person activates it.
    ready: &crossplane-package >-
      self.metadata.annotations["crossplane.io/paused"] == "true" ||
      self.holds("Installed") && self.holds("Healthy") ||
      self.spec.revisionActivationPolicy == "Manual" && self.condition("Installed").reason == "InactivePackageRevision"
    message: &first-untrue >-
      self.status.conditions.filter(c, c.status != "True").map(c, c.type + " is " + c.status + ": " + c.?message.orValue(c.reason))[0]
  - {kind: Configuration.pkg.crossplane.io, ready: *crossplane-package, message: *first-untrue}
  - {kind: Function.pkg.crossplane.io, ready: *crossplane-package, message: *first-untrue}

  # Elastic Cloud on Kubernetes

  - kind: Elasticsearch.elasticsearch.k8s.elastic.co
    # One node has nowhere to put a replica of a shard, so it stays yellow.
    ready: >-
      self.metadata.annotations["eck.k8s.elastic.co/managed"] == "false" ||
      self.status.phase == "Ready" &&
      self.status.?availableNodes.orValue(0) >= self.?spec.nodeSets.orValue([]).map(set, set.?count.orValue(0)).sum() &&
      (self.status.health == "green" || self.status.health == "yellow" && self.status.availableNodes == 1)
    message: >-
      "its phase is " + self.status.phase + " and its health " + self.status.?health.orValue("unknown") +
      ", with " + string(self.status.?availableNodes.orValue(0)) + " of " +
      string(self.spec.nodeSets.map(set, set.?count.orValue(0)).sum()) + " nodes"
    secrets:
      # A file realm of the user's may define the elastic user, and then the operator doesn't.
      - >-
        self.?spec.auth.disableElasticUser.orValue(false) || self.?spec.auth.fileRealm.hasValue()
        ? "" : self.metadata.name + "-es-elastic-user"
      - self.metadata.name + "-es-http-certs-public"
      - self.metadata.name + "-es-transport-certs-public"
  - kind: Kibana.kibana.k8s.elastic.co
    ready: &elastic-green >-
      self.metadata.annotations["eck.k8s.elastic.co/managed"] == "false" || self.spec.count == 0 || self.status.health == "green"
    secrets:
      - >-
        self.?spec.http.tls.selfSignedCertificate.disabled.orValue(false) && !self.?spec.http.tls.certificate.secretName.hasValue()
        ? "" : self.metadata.name + "-kb-http-certs-public"
  - kind: ApmServer.apm.k8s.elastic.co
    ready: *elastic-green
    secrets: ['self.metadata.name + "-apm-token"']

  # External Secrets

  - kind: ExternalSecret.external-secrets.io
    ready: *ready
    secrets:
      - >-
        self.?spec.target.creationPolicy.orValue("") in ["Merge", "None"] || self.?spec.target.manifest.hasValue() ? "" :
        self.?spec.target.name.orValue("") != "" ? self.spec.target.name : self.metadata.name
  - kind: ClusterExternalSecret.external-secrets.io
    # Older releases leave NotReady and PartiallyReady true, and put the present state last.
    ready: self.holds("Ready") && self.status.conditions[size(self.status.conditions) - 1].type == "Ready"
  - {kind: SecretStore.external-secrets.io, ready: *ready}
  - {kind: ClusterSecretStore.external-secrets.io, ready: *ready}
  - {kind: PushSecret.external-secrets.io, ready: *ready}

  # Flink

  - kind: FlinkDeployment.flink.apache.org
    # A session cluster has no job. An upgrade suspends the job on its way.
    ready: >-
      self.spec.job.state == "suspended" && self.status.lifecycleState == "SUSPENDED" ||
      !(self.status.?reconciliationStatus.state.orValue("") in ["UPGRADING", "ROLLING_BACK", "ROLLED_BACK"]) &&
      (self.status.jobStatus.state in ["FINISHED", "SUSPENDED"] ||
      self.status.jobManagerDeploymentStatus == "READY" && (self.status.jobStatus.state == "RUNNING" || !has(self.spec.job)))

  # Flux

  - kind: Kustomization.kustomize.toolkit.fluxcd.io
    ready: &flux self.spec.suspend || self.holds("Ready") && !self.holds("Reconciling")
  - {kind: HelmRelease.helm.toolkit.fluxcd.io, ready: *flux}
  - {kind: GitRepository.source.toolkit.fluxcd.io, ready: *flux}
  - {kind: OCIRepository.source.toolkit.fluxcd.io, ready: *flux}
  - {kind: Bucket.source.toolkit.fluxcd.io, ready: *flux}
  - {kind: HelmChart.source.toolkit.fluxcd.io, ready: *flux}
  - {kind: Receiver.notification.toolkit.fluxcd.io, ready: *flux}
  - kind: HelmRepository.source.toolkit.fluxcd.io
    # One of type oci is only data, which no controller takes up.
    ready: self.spec.type == "oci" || self.spec.suspend || self.holds("Ready") && !self.holds("Reconciling")
  - kind: Alert.notification.toolkit.fluxcd.io
    # From v1beta3 it is only data, though the CRD's older versions print a Ready column.
    ready: &flux-data size(self.?status.conditions.orValue([])) == 0 || self.spec.suspend || self.holds("Ready")
  - {kind: Provider.notification.toolkit.fluxcd.io, ready: *flux-data}

  # Gateway API

  - {kind: GatewayClass.gateway.networking.k8s.io, ready: 'self.holds("Accepted")'}

  # Grafana

  - kind: Grafana.grafana.integreatly.org
    ready: self.spec.suspend || self.status.stage == "complete" && self.status.stageStatus == "success"
    message: '(["its stage is " + self.status.stage] + [?self.status.?stageStatus, ?self.status.?lastMessage]).join(": ")'
  - kind: GrafanaDashboard.grafana.integreatly.org
    # Releases without conditions store a hash of what they have applied.
    ready: &grafana-content >-
      self.spec.suspend ||
      !self.status.?NoMatchingInstances.orValue(false) && !self.holds("NoMatchingInstance") && !self.holds("InvalidSpec") &&
      (has(self.status.conditions)
      ? self.status.conditions.exists(c, c.type.endsWith("Synchronized") && self.holds(c.type))
      : self.status.hash != "" && self.status.?lastMessage.orValue("") == "")
    message: &grafana-message >-
      self.status.?NoMatchingInstances.orValue(false) || self.holds("NoMatchingInstance")
      ? "no Grafana matches its instanceSelector" : self.status.lastMessage
  - {kind: GrafanaDatasource.grafana.integreatly.org, ready: *grafana-content, message: *grafana-message}
  - {kind: GrafanaFolder.grafana.integreatly.org, ready: *grafana-content, message: *grafana-message}

  # Jaeger

  - {kind: Jaeger.jaegertracing.io, ready: 'self.status.phase == "Running"'}

  # KEDA

  - kind: ScaledObject.keda.sh
    ready: &keda self.holds("Paused") || self.holds("Ready") && !self.holds("Fallback")
  - {kind: ScaledJob.keda.sh, ready: *keda}

  # Keycloak

  - kind: Keycloak.k8s.keycloak.org
    ready: self.holds("Ready") && !self.holds("HasErrors") && !self.holds("RollingUpdate")

  # Knative

  - {kind: Service.serving.knative.dev, ready: *ready}
  - {kind: KnativeServing.operator.knative.dev, ready: *ready}
  - {kind: KnativeEventing.operator.knative.dev, ready: *ready}
  - kind: Certificate.networking.internal.knative.dev
    # Serving ships this one, but runs its controller only while a TLS feature is on.
    ready: self.holds("Ready") || self.metadata.name == "routing-serving-certs" && size(self.?status.conditions.orValue([])) == 0

  # Kyverno

  - {kind: Policy.kyverno.io, ready: &kyverno 'self.holds("Ready") || self.status.ready'}
  - {kind: ClusterPolicy.kyverno.io, ready: *kyverno}

  # MariaDB

  - {kind: MariaDB.k8s.mariadb.com, ready: 'self.spec.suspend || self.holds("Ready")'}
  - {kind: Database.k8s.mariadb.com, ready: *ready}
  - {kind: User.k8s.mariadb.com, ready: *ready}
  - {kind: Grant.k8s.mariadb.com, ready: *ready}
  - kind: Backup.k8s.mariadb.com
    # Complete is true of a failed Job too. One with a schedule is in place long before its first run.
    ready: &mariadb-job >-
      self.spec.schedule.suspend ||
      self.holds("Complete") && self.condition("Complete").?reason.orValue("") != "JobFailed" ||
      self.condition("Complete").reason in ["CronJobScheduled", "CronJobRunning", "JobSuspended"]
    failed: &mariadb-job-failed self.condition("Complete").reason == "JobFailed"
  - {kind: SqlJob.k8s.mariadb.com, ready: *mariadb-job, failed: *mariadb-job-failed}

  # MinIO

  - kind: Tenant.minio.min.io
    ready: self.status.currentState == "Initialized" && self.status.?healthStatus.orValue("") != "red"
    message: '([self.status.currentState] + [?self.status.?healthMessage]).join(": ")'

  # MongoDB Community

  - kind: MongoDBCommunity.mongodbcommunity.mongodb.com
    # The operator tries again after the phase Failed, as when a user's password Secret comes late.
    ready: >-
      self.status.phase == "Running" &&
      (!has(self.status.currentMongoDBMembers) || !self.?spec.members.hasValue() || self.status.currentMongoDBMembers == self.spec.members)
    secrets:
      - >-
        self.spec.users.map(user, user.?connectionStringSecretNamespace.optMap(other, other + "/").orValue("") +
        user.?connectionStringSecretName.orValue(
        [self.metadata.name, user.?db.orValue("admin"), user.name].join("-").lowerAscii().replace("_", "-").replace("$", "")))

  # OpenTelemetry

  - kind: OpenTelemetryCollector.opentelemetry.io
    # statusReplicas is written ready/all. A sidecar has no pods of its own.
    ready: >-
      self.spec.managementState == "unmanaged" || self.spec.mode == "sidecar" ||
      has(self.status.version) && [self.status.?scale.statusReplicas.orValue("0/0").split("/")].all(counts, counts[0] == counts[1])

  # Operator Lifecycle Manager

  - kind: Subscription.operators.coreos.com
    # An upgrade that waits for approval leaves the installed version at work.
    ready: >-
      self.status.installedCSV != "" && !self.holds("InstallPlanFailed") && !self.holds("ResolutionFailed") &&
      (self.status.state == "AtLatestKnown" || self.condition("InstallPlanPending").reason == "RequiresApproval")

  # Percona

  - kind: PerconaXtraDBCluster.pxc.percona.com
    ready: &percona 'self.status.state == (self.?spec.pause.orValue(false) ? "paused" : "ready")'
  - {kind: PerconaServerMongoDB.psmdb.percona.com, ready: *percona}

  # RabbitMQ

  - kind: RabbitmqCluster.rabbitmq.com
    # ReconcileSuccess says only that the StatefulSet was written. AllReplicasReady is false for good at zero replicas.
    ready: >-
      self.metadata.labels["rabbitmq.com/pauseReconciliation"] == "true" ||
      self.holds("ReconcileSuccess") && (self.holds("AllReplicasReady") && self.holds("ClusterAvailable") || self.spec.replicas == 0)
    secrets:
      - >-
        self.?spec.secretBackend.vault.defaultUserPath.orValue("") != "" || self.?spec.secretBackend.externalSecret.name.orValue("") != ""
        ? "" : self.metadata.name + "-default-user"
      - self.metadata.name + "-erlang-cookie"
  - kind: User.rabbitmq.com
    ready: *ready
    secrets: ['self.metadata.name + "-user-credentials"']
  - {kind: Binding.rabbitmq.com, ready: *ready}
  - {kind: Exchange.rabbitmq.com, ready: *ready}
  - {kind: Permission.rabbitmq.com, ready: *ready}
  - {kind: Policy.rabbitmq.com, ready: *ready}
  - {kind: Queue.rabbitmq.com, ready: *ready}
  - {kind: Shovel.rabbitmq.com, ready: *ready}
  - {kind: Vhost.rabbitmq.com, ready: *ready}

  # Sealed Secrets

  - kind: SealedSecret.bitnami.com
    ready: self.holds("Synced")
    secrets: [self.metadata.name]

  # Strimzi

  - kind: Kafka.kafka.strimzi.io
    ready: &strimzi self.metadata.annotations["strimzi.io/pause-reconciliation"] == "true" || self.holds("Ready")
    secrets:
      - 'self.?spec.clusterCa.generateCertificateAuthority.orValue(true) ? self.metadata.name + "-cluster-ca-cert" : ""'
      - 'self.?spec.clientsCa.generateCertificateAuthority.orValue(true) ? self.metadata.name + "-clients-ca-cert" : ""'
  - kind: KafkaUser.kafka.strimzi.io
    ready: *strimzi
    secrets: ['self.spec.authentication.type in ["tls", "scram-sha-512"] ? self.metadata.name : ""']
  - kind: KafkaTopic.kafka.strimzi.io
    ready: self.metadata.annotations["strimzi.io/pause-reconciliation"] == "true" || self.holds("Unmanaged") || self.holds("Ready")
  - {kind: KafkaConnect.kafka.strimzi.io, ready: *strimzi}
  - {kind: KafkaBridge.kafka.strimzi.io, ready: *strimzi}

  # Zalando's Postgres

  - kind: postgresql.acid.zalan.do
    ready: self.status.PostgresClusterStatus == "Running"
    message: '"its status is " + self.status.PostgresClusterStatus'
    # These are the names under the operator's default secret_name_template. A user with a dot may get its Secret in another namespace.
    secrets:
      - >-
        (["postgres", "standby"] +
        self.?spec.users.orValue({}).filter(user, !user.contains(".") && !self.spec.users[user].exists(flag, flag.lowerAscii() == "nologin")))
        .map(user, user.replace("_", "-") + "." + self.metadata.name + ".credentials.postgresql.acid.zalan.do")
      - >-
        self.spec.preparedDatabases.filter(db,
        self.spec.preparedDatabases[db].?defaultUsers.orValue(false) && !has(self.spec.preparedDatabases[db].secretNamespace))
        .map(db, ["owner", "reader", "writer"].map(role,
        db.replace("_", "-") + "-" + role + "-user." + self.metadata.name + ".credentials.postgresql.acid.zalan.do"))
