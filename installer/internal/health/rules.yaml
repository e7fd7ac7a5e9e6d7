readiness:
  - kind: Certificate.cert-manager.io
    ready: self.holds("Ready")
    secrets: [self.spec.secretName]
  - kind: ExternalSecret.external-secrets.io
    ready: self.holds("Ready")
    secrets: ['self.?spec.target.name.orValue(self.metadata.name)']
  - kind: SealedSecret.bitnami.com
    secrets: [self.metadata.name]
  - kind: RabbitmqCluster.rabbitmq.com
    ready: self.holds("AllReplicasReady") && self.holds("ClusterAvailable") && self.holds("ReconcileSuccess")
    secrets: ['self.metadata.name + "-default-user"']
