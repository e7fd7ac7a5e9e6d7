version: "1"

HEAD
cluster:
  provider: k3d
  name: NAME
  nativeConfig:
    apiVersion: k3d.io/v1alpha5
    kind: Simple
    ports:
      # An Ingress answers at http://localhost:8080.
      - port: 127.0.0.1:8080:80
        nodeFilters: [loadbalancer]

decks:
  - name: NAME
BUILDS
    sources:
SOURCES
