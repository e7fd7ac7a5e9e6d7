version: 2
project_name: deck

builds:
  - main: ./cmd/deck
    env: [CGO_ENABLED=0]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    ldflags: ["-s -w -X main.release={{ .Version }}"]
    flags: [-trimpath]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - files: [LICENSE, README.md, docs/*, examples/**/*]
    format_overrides:
      - {goos: windows, formats: [zip]}

release:
  github: {owner: getdeck, name: deck}
