version: "1"

vars:
  env: dev

cluster:
  name: company

decks:
  - name: shop
    namespace: shop
    sources:
      - type: deck
        ref: ../../platform
        vars:
          env: ${{ vars.env }}

      - type: file
        ref: ../app.yaml
        dependsOn: platform/store
        patches:
          # A JSON patch.
          - target: {kind: Deployment}
            patch: |
              - op: replace
                path: /spec/replicas
                value: ${{ vars.env == 'ci' ? 2 : 1 }}
