version: "1"

vars:
  env: dev

cluster:
  name: company

decks:
  - name: search
    namespace: search
    sources:
      - type: deck
        ref: ../../platform
        vars:
          env: ${{ vars.env }}

      - type: file
        ref: ../app.yaml
        dependsOn: platform/store
        patches:
          # A strategic merge patch, which finds the container by its name.
          - patch: |
              kind: Deployment
              metadata: {name: app}
              spec:
                template:
                  spec:
                    containers:
                      - name: app
                        env:
                          - name: INDEX
                            value: ${{ namespace }}-${{ vars.env }}
