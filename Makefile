export CGO_ENABLED := 0

# Evaluated by the shell, so that a failure to get the programs stops the recipe.
KUBE = DECK_KUBE_BIN=$$(scripts/kube-tools $(KUBERNETES)) && export DECK_KUBE_BIN &&
PACKAGES = ./...
K3D_VERSION = -X github.com/k3d-io/k3d/v5/version.Version=$$(go list -m -f '{{.Version}}' github.com/k3d-io/k3d/v5)

.PHONY: build demo test race e2e lint apidiff cross fuzz bench vuln k3d

build:
	go build -o bin/deck ./cmd/deck

demo: build
	@if docker info >/dev/null 2>&1; then \
		flags=; \
	else \
		echo "Docker doesn't answer, so the demo runs on the bare provider, where no pod runs."; \
		$(KUBE) flags=" --provider bare" || exit; \
	fi; \
	bin/deck get examples/demo --wait$$flags && \
	printf '\nTo take it all down:\n  bin/deck remove --cluster examples/demo%s\n' "$$flags"

# The tests mostly wait, so more run at once than there are cores. make lint runs go vet.
test:
	$(KUBE) go test -vet=off -parallel 6 $(ARGS) $(PACKAGES)

# The race detector needs a C compiler. The two seeded comparisons are long, and have no concurrency of their own.
race:
	$(KUBE) CGO_ENABLED=1 go test -race -vet=off -parallel 6 -skip 'AsWithKubectlApply|ADiffNamesWhat' $(ARGS) . ./decktest ./installer/...

e2e: build k3d
	GOOS=linux go build -ldflags '-s -w' -o bin/operator ./e2e/operator
	go test -vet=off -tags e2e -count 1 -parallel 12 -timeout 40m $(ARGS) ./e2e

k3d:
	go build -ldflags "$(K3D_VERSION)" -o bin/k3d github.com/k3d-io/k3d/v5

lint:
	go vet ./...
	golangci-lint run

# Each commit that counts as released.
RELEASES = dd28af1
apidiff:
	scripts/apidiff $(RELEASES)

TARGETS = linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64
cross:
	go run ./scripts/typecheck
	for target in $(TARGETS); do \
		GOOS=$${target%/*} GOARCH=$${target#*/} go build -ldflags '-s -w' -o /dev/null ./cmd/deck && echo $$target compiles || exit; \
	done

FUZZTIME = 30s
fuzz:
	go test -run - -fuzz FuzzParse -fuzztime $(FUZZTIME) -fuzzminimizetime 1s ./deckfile
	go test -run - -fuzz FuzzWaitFor -fuzztime $(FUZZTIME) -fuzzminimizetime 1s ./deckfile
	go test -run - -fuzz FuzzLock -fuzztime $(FUZZTIME) -fuzzminimizetime 1s ./sources/internal/fetch
	go test -run - -fuzz FuzzBundle -fuzztime $(FUZZTIME) -fuzzminimizetime 1s ./sources/internal/bundle

bench: build k3d
	PATH="$(CURDIR)/bin:$$PATH" go run ./e2e/bench $(ARGS)

vuln:
	go run golang.org/x/vuln/cmd/govulncheck@latest ./cmd/deck
