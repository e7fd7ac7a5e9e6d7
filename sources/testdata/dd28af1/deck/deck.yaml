version: "1"
vars: {apiToken: from-a-variable}
decks:
  - name: shop
    sources:
      - {name: url, type: file, ref: "http://127.0.0.1:18473/m.yaml"}
      - {name: git, type: file, ref: "http://127.0.0.1:18473/r.git", path: m.yaml, targetRevision: v1}
      - name: web
        type: helm
        ref: http://127.0.0.1:18473/charts
        chart: web
        version: ^1
        valueFiles: [web.yaml]
        parameters: [{name: token, value: "${{ vars.apiToken }}"}]
        helmArgs: [--set-file, motd=motd.txt]
      - {name: local, type: directory, ref: manifests, recursive: true}
      - {name: inline, type: inline, content: {apiVersion: v1, kind: ConfigMap, metadata: {name: inline}}}
