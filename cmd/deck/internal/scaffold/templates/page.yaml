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
