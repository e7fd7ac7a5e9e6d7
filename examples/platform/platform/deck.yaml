# What every team needs. It is installed once, however many decks include it.
version: "1"

vars:
  env: dev
  replicas: "${{ vars.env == 'ci' ? 2 : 1 }}"

cluster:
  name: company

decks:
  - name: platform
    namespace: platform
    sources:
      - name: store
        type: helm
        ref: store
        values:
          replicas: ${{ vars.replicas }}
          motto: Served by ${{ namespace }} for ${{ vars.env }}

      - name: sample-data
        type: inline
        when: ${{ vars.env in ['dev', 'preview'] }}
        content:
          apiVersion: v1
          kind: ConfigMap
          metadata: {name: sample-data}
          data: {orders: "1, 2, 3"}
