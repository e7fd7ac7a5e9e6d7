apiVersion: apps/v1
kind: Deployment
metadata:
  name: store
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {app: store}
  template:
    metadata:
      labels: {app: store}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: store
          image: busybox:1.37
          command: [sh, -c, 'echo "$0" > /tmp/index.html && exec httpd -f -p 5000 -h /tmp', {{ quote .Values.motto }}]
          readinessProbe:
            httpGet: {port: 5000}
            periodSeconds: 1
---
apiVersion: v1
kind: Service
metadata:
  name: store
spec:
  selector: {app: store}
  ports:
    - port: 5000
