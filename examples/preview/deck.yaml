# One environment for each pull request, from an image that deck builds from that request's files.
version: "1"

vars:
  page: Hello from a preview

cluster:
  name: preview
  nativeConfig:
    apiVersion: k3d.io/v1alpha5
    kind: Simple
    ports:
      - port: 127.0.0.1:8080:80 # with --instance, a free port takes the place of 8080
        nodeFilters: [loadbalancer]

decks:
  - name: site
    builds:
      - image: preview-site
        context: .
        args:
          PAGE: ${{ vars.page }}
    checks:
      - {name: home page, http: "http://localhost:8080"}
      - {name: built page, exec: deployment/site, command: [grep, -qF, --, "${{ vars.page }}", /www/index.html]}
    sources:
      - name: site
        type: inline
        waitFor: {http: "http://localhost:8080"}
        content:
          - apiVersion: apps/v1
            kind: Deployment
            metadata: {name: site}
            spec:
              selector:
                matchLabels: {app: site}
              template:
                metadata:
                  labels: {app: site}
                spec:
                  terminationGracePeriodSeconds: 1
                  containers:
                    - name: site
                      image: preview-site
          - apiVersion: v1
            kind: Service
            metadata: {name: site}
            spec:
              selector: {app: site}
              ports: [{port: 80, targetPort: 8080}]
          - apiVersion: networking.k8s.io/v1
            kind: Ingress
            metadata: {name: site}
            spec:
              rules:
                - http:
                    paths:
                      - path: /
                        pathType: Prefix
                        backend:
                          service: {name: site, port: {number: 80}}
