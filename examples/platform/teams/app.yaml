# A stand-in for an upstream manifest, which each team patches. Its pod is ready once the platform's store answers.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: app
spec:
  replicas: 1
  selector:
    matchLabels: {app: app}
  template:
    metadata:
      labels: {app: app}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: app
          image: busybox:1.37
          command: [sh, -c, 'until wget -O /tmp/index.html http://store.platform.svc.cluster.local:5000; do sleep 1; done; exec httpd -f -p 8080 -h /tmp']
          readinessProbe:
            httpGet: {port: 8080}
            periodSeconds: 1
