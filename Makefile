VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo unknown)
COMMIT  ?= $(shell git rev-parse HEAD 2>/dev/null)
LDFLAGS := -X fleetdeck/internal/cli.version=$(VERSION) -X fleetdeck/internal/cli.commit=$(COMMIT)
SEED ?= 1
GOLANGCI_LINT ?= go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.12.2

.PHONY: build install demo bench test lint

build:
	go build -ldflags '$(LDFLAGS)' -o fleetdeck .

install:
	go install -ldflags '$(LDFLAGS)' .

demo: build
	go build -o .tools/demo ./internal/tools/demo
	@exec .tools/demo ./fleetdeck

bench: build
	go run ./internal/tools/bench ./fleetdeck $(PARTS)
	go test ./ui ./reconcile/manifest -run '^$$' -bench .

# One package at a time: each starts API servers of its own.
test:
	RAPID_SEED=$(SEED) go test -race -p 1 -parallel 4 -timeout 40m $(TESTFLAGS) ./...

lint:
	go vet ./...
	$(GOLANGCI_LINT) run ./...
