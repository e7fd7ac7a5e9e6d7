decks:
  - name: shop
    namespace: released
    sources:
      - name: app
        type: inline
        content:
          - {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {greeting: hello}}
          - apiVersion: apps/v1
            kind: Deployment
            metadata: {name: app}
            spec:
              selector: {matchLabels: {app: app}}
              template:
                metadata: {labels: {app: app}}
                spec:
                  containers: [{name: c, image: "busybox:1.37", envFrom: [{configMapRef: {name: settings}}]}]
      - {name: web, type: helm, ref: c, values: {size: 2}}
