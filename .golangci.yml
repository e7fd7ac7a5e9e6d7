version: "2"
run:
  build-tags: [e2e]
linters:
  default: standard
  enable: [errorlint, misspell, nolintlint, unconvert]
  settings:
    staticcheck:
      # ST1005: errors are sentences for users, and may begin with a name such as Docker.
      checks: [all, -ST1005, -QF1008]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
