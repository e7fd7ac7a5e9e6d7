# An app, its database and a migration. deck dev builds them and keeps them up to date. The only base image is busybox:1.37.
version: "1"

cluster:
  name: counter
  nativeConfig:
    apiVersion: k3d.io/v1alpha5
    kind: Simple
    ports:
      - port: 127.0.0.1:8080:80
        nodeFilters: [loadbalancer]

decks:
  - name: counter
    namespace: counter
    notes: |
      Edit app/www/index.html, which is synced, or app/Dockerfile, which is rebuilt.
      To start with an empty database: deck remove --only db -y && deck get

    builds:
      - image: counter
        context: ./app
        sync: [{from: www, to: /www}]
      - image: counter-db
        context: ./db

    forwards:
      - {resource: service/db, port: 5000, local: 15000}

    sources:
      - name: db
        type: file
        ref: k8s/db.yaml

      # It runs again when its image changes, and when db is made anew.
      - name: migrate
        type: file
        ref: k8s/migrate.yaml
        dependsOn: db

      - name: web
        type: file
        ref: k8s/web.yaml
        dependsOn: migrate
