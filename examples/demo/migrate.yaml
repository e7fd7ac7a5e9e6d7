apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: migrate
          image: busybox:1.37
          # The Service's address comes from the environment, so this doesn't depend on the cluster's DNS being up.
          command: [sh, -c, "timeout 20 wget -q -O- http://$STORE_SERVICE_HOST:5000"]
