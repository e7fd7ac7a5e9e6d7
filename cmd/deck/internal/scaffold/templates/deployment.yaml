      - name: NAME
        type: inline
        content:
          - apiVersion: apps/v1
            kind: Deployment
            metadata: {name: NAME}
            spec:
              selector:
                matchLabels: {app: NAME}
              template:
                metadata:
                  labels: {app: NAME}
                spec:
                  terminationGracePeriodSeconds: 1
                  containers:
                    - name: app
                      image: IMAGE
