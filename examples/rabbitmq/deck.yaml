# Two operators that need cert-manager, with cert-manager listed between them. deck works out the order.
version: "1"

cluster:
  name: rabbitmq

decks:
  - name: rabbitmq
    sources:
      - type: file
        ref: https://github.com/rabbitmq/cluster-operator/releases/latest/download/cluster-operator.yml
      - type: file
        ref: https://github.com/cert-manager/cert-manager/releases/latest/download/cert-manager.yaml
      - name: topology-operator
        type: file
        ref: https://github.com/rabbitmq/messaging-topology-operator/releases/latest/download/messaging-topology-operator-with-certmanager.yaml
