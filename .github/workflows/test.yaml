name: test

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

env:
  CGO_ENABLED: "0"

jobs:
  test:
    name: make ${{ matrix.target }}
    runs-on: ubuntu-latest
    timeout-minutes: 40
    strategy:
      fail-fast: false
      matrix:
        target: [test, race, apidiff, cross]
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # apidiff needs the released commits
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - run: make ${{ matrix.target }}

  lint:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - run: go vet ./...
      - uses: golangci/golangci-lint-action@v8

  e2e:
    name: e2e on ${{ matrix.nodes }}
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        include:
          - {nodes: k3s, provider: k3d, tests: "."}
          # The other tests are about k3d itself.
          - {nodes: kind, provider: kind, tests: "Kind|Operator|Stalls|Report|Parallel"}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - name: Allow the file watches that several clusters need
        run: sudo sysctl fs.inotify.max_user_instances=512 fs.inotify.max_user_watches=524288
      - run: make e2e ARGS="-v -run '$TESTS'"
        env:
          DECK_TEST_PROVIDER: ${{ matrix.provider }}
          TESTS: ${{ matrix.tests }}
