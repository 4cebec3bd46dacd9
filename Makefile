VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo unknown)
COMMIT  ?= $(shell git rev-parse --verify --quiet HEAD 2>/dev/null)
LDFLAGS := -X fleetdeck/internal/app/cli.version=$(VERSION) -X fleetdeck/internal/app/cli.commit=$(COMMIT)
BINARY  := fleetdeck
# It takes the arguments of `go build` or `go install`, and shows a count of the packages and the time left.
GO_WITH_PROGRESS := go run ./internal/dev/tools/build

BINDIR        ?= $(or $(shell go env GOBIN),$(firstword $(subst :, ,$(shell go env GOPATH)))/bin)
PLATFORMS     ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64
GOLANGCI_LINT ?= go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.12.2
GOVULNCHECK   ?= go run golang.org/x/vuln/cmd/govulncheck@v1.11.0
ENVTEST_INDEX ?= https://raw.githubusercontent.com/kubernetes-sigs/controller-tools/HEAD/envtest-releases.yaml
SEED          ?= 1
SOAK          ?= 20m
FUZZ          ?= 10m
# One worker, since each worker of the first target starts an API server.
FUZZFLAGS     ?= -fuzztime $(FUZZ) -fuzzminimizetime 1x -parallel 1
# The race detector needs a C compiler, which a machine with only Go lacks.
RACE          ?= $(if $(filter 1,$(shell go env CGO_ENABLED)),-race)

.PHONY: build install dist describe-release demo picture test lint vulncheck fuzz soak bench

build:
	@go build -ldflags '$(LDFLAGS)' -o '$(BINARY)' .

install:
	@GOBIN='$(abspath $(BINDIR))' $(GO_WITH_PROGRESS) install -ldflags '$(LDFLAGS)' .
	ln -sf fleetdeck '$(BINDIR)/kubectl-fleetdeck'
	ln -sf fleetdeck '$(BINDIR)/kubectl_complete-fleetdeck'
	@command -v fleetdeck >/dev/null || echo 'Installed. Add $(BINDIR) to your PATH.'

dist:
	go run ./internal/dev/tools/dist '$(VERSION)' '$(LDFLAGS)' $(PLATFORMS)

# Run it on the commit that is released. From then on `make test` holds the code to what that commit promised.
describe-release:
	go run ./internal/dev/compat/describe 'internal/dev/compat/releases/$(or $(RELEASE),$(error give RELEASE=NAME))'

# MEMBERS=200 shows a large fleet, whose members share the three servers.
# Without micromamba or KUBEBUILDER_ASSETS, the servers come from ENVTEST_INDEX, and are compiled if that fails or is empty.
demo:
	@$(GO_WITH_PROGRESS) build -ldflags '$(LDFLAGS)' -o .tools/ . ./internal/dev/tools/demo
	@ENVTEST_INDEX='$(ENVTEST_INDEX)' exec .tools/demo $(if $(MEMBERS),-members $(MEMBERS)) .tools/fleetdeck

picture: build
	go run ./internal/dev/tools/picture ./fleetdeck docs/demo.svg

# One package at a time: each starts API servers of its own.
test:
	RAPID_SEED=$(SEED) go test $(RACE) -p 1 -parallel 4 -timeout 60m $(TESTFLAGS) ./...

lint:
	go vet -tags soak ./...
	$(GOLANGCI_LINT) run --build-tags soak ./...

# It reads the database at vuln.go.dev, unless VULNFLAGS='-db URL' names another.
vulncheck:
	$(GOVULNCHECK) $(VULNFLAGS) ./...

fuzz:
	go test ./internal/dev/leaks -run '^$$' -fuzz FuzzSecretValues $(FUZZFLAGS)
	go test ./internal/k8s/secret -run '^$$' -fuzz FuzzScrub $(FUZZFLAGS)
	go test ./reconcile/manifest -run '^$$' -fuzz FuzzRead $(FUZZFLAGS)

soak:
	SOAK=$(SOAK) go test -tags soak -count 1 -timeout 0 -v -run Soak ./ui

bench: build
	go run ./internal/dev/tools/bench ./fleetdeck $(PARTS)
	go test -p 1 ./ui ./reconcile/manifest -run '^$$' -bench .
