# Written by deck lock. To move the pins, run deck lock --update.
formatVersion: 1
pins:
  - repository: https://charts.example.test
    chart: web
    requested: ^1
    version: 1.2.0
    digest: sha256:1111111111111111111111111111111111111111111111111111111111111111
  - git: git@example.test:shop/env.git
    requested: HEAD
    commit: 2222222222222222222222222222222222222abc
  - url: https://example.test/releases/latest/download/m.yaml
    resolved: https://example.test/releases/download/v1/m.yaml
    digest: sha256:3333333333333333333333333333333333333333333333333333333333333333
