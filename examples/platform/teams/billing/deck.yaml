version: "1"

vars:
  env: dev

cluster:
  name: company

decks:
  - name: billing
    namespace: billing
    sources:
      - type: deck
        ref: ../../platform
        vars:
          env: ${{ vars.env }}

      - type: file
        ref: ../app.yaml
        dependsOn: platform/store
        patches:
          - path: audited.yaml
