# Four sources that show dependsOn, waitFor and sleep. The only image is busybox:1.37.
version: "1"

vars:
  port: 8080

cluster:
  name: demo
  nativeConfig:
    apiVersion: k3d.io/v1alpha5
    kind: Simple
    ports:
      - port: 127.0.0.1:${{ vars.port }}:80
        nodeFilters: [loadbalancer]

decks:
  - name: demo
    namespace: demo
    notes: "This is deck's demo. examples/demo/deck.yaml says what it is made of."
    sources:
      # A stand-in for a database. Whatever depends on it starts 2 s after it is ready.
      - name: store
        type: file
        ref: store.yaml
        waitFor: {resource: pods, selector: app=store}
        sleep: 2s

      # This needs nothing, so it starts at once.
      - name: settings
        type: inline
        dependsOn: []
        content:
          apiVersion: v1
          kind: ConfigMap
          metadata: {name: settings}
          data: {greeting: Hello from deck}
        waitFor: {resource: configmap/settings, jsonPath: "{.data.greeting}"}

      # The Job has one try, so it fails unless the store answers.
      - name: migrate
        type: file
        ref: migrate.yaml
        dependsOn: store
        waitFor: job/migrate

      - name: web
        type: helm
        ref: web
        dependsOn: [migrate, settings]
        waitFor: {http: "http://localhost:${{ vars.port }}"}
