apiVersion: v1
kind: Secret
metadata: {name: local}
stringData: {a: very-secret-word}
