{apiVersion: v1, kind: ConfigMap, metadata: {name: web}, data: {size: "{{ .Values.size }}"}}
