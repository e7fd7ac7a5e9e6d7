      - name: page
        type: inline
        waitFor: {http: "http://localhost:8080"}
        content:
          - apiVersion: apps/v1
            kind: Deployment
            metadata: {name: page}
            spec:
              selector:
                matchLabels: {app: page}
              template:
                metadata:
                  labels: {app: page}
                spec:
                  terminationGracePeriodSeconds: 1
                  containers:
                    - name: web
                      image: busybox:1.37
                      command: [sh, -c, "echo Hello from deck > /tmp/index.html && exec httpd -f -p 8080 -h /tmp"]
          - apiVersion: v1
            kind: Service
            metadata: {name: page}
            spec:
              selector: {app: page}
              ports: [{port: 80, targetPort: 8080}]
          - apiVersion: networking.k8s.io/v1
            kind: Ingress
            metadata: {name: page}
            spec:
              rules:
                - http:
                    paths:
                      - path: /
                        pathType: Prefix
                        backend:
                          service: {name: page, port: {number: 80}}
