vars:
  greeting: hello
cluster:
  provider: bare
  name: example
decks:
  - name: shop
    namespace: shop
    sources:
      - name: settings
        type: inline
        content: {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {greeting: "${{ vars.greeting }}"}}
      - name: account
        type: inline
        dependsOn: settings
        content: {apiVersion: v1, kind: ServiceAccount, metadata: {name: shop}}
