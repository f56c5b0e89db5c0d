# A target needs only Go and make, unless its description says more.

PACKAGES     ?= ./...
VARVE_SHARED ?= ../shared
# Absolute, because go test runs each package in its own folder.
override VARVE_SHARED := $(shell cd "$(VARVE_SHARED)" 2>/dev/null && pwd || echo "$(VARVE_SHARED)")
export VARVE_SHARED

# Tests tagged shared read VARVE_SHARED; those tagged peers run kcat and other real programs.
TAGS ?=
# Those tagged kafka and s3 start real servers. Only test-kafka and test-s3 run them.
CHECKED_TAGS := shared,peers,kafka,s3

# The product has no cgo, and one setting lets every target share what is compiled.
export CGO_ENABLED := 0
# Only a debugger reads DWARF: stack traces and profiles have their names without it. Your own GOFLAGS come last, and win.
export GOFLAGS := -gcflags=all=-dwarf=false -ldflags=-w $(shell go env GOFLAGS)
# The compiler spends less time collecting garbage. What it writes is the same, so the cache is still shared.
COMPILER_GC := GOGC=400 GOMEMLIMIT=1GiB

APIDIFF      := golang.org/x/exp/cmd/apidiff@v0.0.0-20261121134650-e1094eeca1b5
API_BASELINE := api/baseline.apidiff

VERSION   ?= $(patsubst v%,%,$(shell git describe --tags --always --dirty 2>/dev/null || echo dev))
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64

GO_STATEMENT      := ^[[:space:]]*go [a-zA-Z]|\.(Go|AfterFunc)[(]
STARTS_GOROUTINES = $(sort $(dir $(shell grep -rlE --include='*.go' --exclude='*_test.go' '$(GO_STATEMENT)' .)))
# The others are shared between goroutines, or test those that have no tests of their own.
RACE_PACKAGES ?= $(STARTS_GOROUTINES) ./runner ./statestore ./state/sqlstate ./topology/topologytest ./internal/kafka/kafkabatch \
	./internal/state/keyed ./internal/store/dirbucket ./internal/testrig/faults
# The tag keeps Pebble on the zstd that it uses without cgo. In GOFLAGS, both also reach the binaries that tests build.
WITH_RACE = CGO_ENABLED=1 GORACE=halt_on_error=1 GOFLAGS='$(GOFLAGS) -race -tags=pebblegozstd,$(TAGS)'

.DEFAULT_GOAL := help
.PHONY: help build install dist demo api api-baseline acceptance test test-race test-kafka test-s3 test-alerts simulate chaos chaos-race bench bench-peers bench-targets peers lint vet

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  make %-13s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build bin/runner
	$(COMPILER_GC) go build -ldflags=-s -o bin/runner ./cmd/runner

install: ## Install runner into GOBIN
	$(COMPILER_GC) go install -ldflags=-s ./cmd/runner

dist: ## Write archives and checksums to dist/; VERSION and PLATFORMS change them
	$(COMPILER_GC) scripts/dist "$(VERSION)" $(PLATFORMS)

demo: build ## Run the demo on bundled data and an embedded broker
	bin/runner demo

test: ## Run the tests that need only Go; TAGS=shared,peers adds those that need more
	go test -timeout 30m -tags "$(TAGS)" $(PACKAGES)

test-race: ## Run every package that starts goroutines under the race detector; needs a C compiler; RACE_PACKAGES=./... runs all
	$(WITH_RACE) go test -timeout 30m $(ARGS) $(RACE_PACKAGES)
	$(WITH_RACE) go test -run 'Demo|CutRestoreAndReset' $(ARGS) ./cmd/runner

chaos-race: ## Run the fault harness and its members under the race detector
	$(WITH_RACE) go run ./chaos $(ARGS)

acceptance: build ## Run the acceptance cases in VARVE_SHARED
	@test -x "$$VARVE_SHARED/acceptance/check" || { \
	echo "No acceptance cases in $$VARVE_SHARED: set VARVE_SHARED to the folder that holds acceptance/" >&2; exit 1; }
	"$$VARVE_SHARED/acceptance/check" bin/runner
	"$$VARVE_SHARED/acceptance/check" bin/runner "$$VARVE_SHARED/acceptance/producers" "$$VARVE_SHARED/acceptance/tables" "$$VARVE_SHARED/acceptance/sql"

# The suites are the packages whose tests take their brokers from internal/testrig/kafkatest.
test-kafka: ## Run the integration tests on Apache Kafka; needs Java, Maven and PostgreSQL; KAFKA_VERSION chooses the release
	KAFKA_VERSION="$(KAFKA_VERSION)" go run ./internal/testrig/apachekafka/withkafka go test -timeout 30m -count=1 -tags kafka $(ARGS) \
	$$(go list -tags kafka -f '{{.ImportPath}} {{.TestImports}} {{.XTestImports}}' $(PACKAGES) | awk '/internal\/testrig\/(kafkatest|apachekafka[] ])/ { print $$1 }')

test-s3: ## Run the S3 tests on SeaweedFS; needs micromamba, or VARVE_WEED
	@test -n "$$VARVE_WEED" || scripts/fetch-tool weed
	go test -tags s3 ./internal/testrig/seaweed ./internal/store/s3bucket ./statestore/s3store
	go test -tags s3 -run S3 ./cmd/runner

test-alerts: ## Test the Prometheus rules; needs promtool
	promtool test rules deploy/alerts_test.yaml

simulate: ## Run the protocol simulation with a fault at every step, and on more seeds
	go test -timeout 30m ./internal/protocol/commit -stride 1 -seeds 100 $(ARGS)

chaos: ## Run real members on Apache Kafka under faults; needs Java, Maven and PostgreSQL; pass its flags in ARGS
	go run ./chaos $(ARGS)

bench: ## Run the benchmark; pass its flags in ARGS
	go run ./bench $(ARGS)

bench-peers: peers ## Compare with Kafka Streams and Flink; needs Linux, Java and Maven; ARGS=-quick runs a subset
	go run ./bench/peers -out bin/peers $(ARGS)

# A miss must not keep the comparison from running.
bench-targets: peers ## Measure all that has a headline target, going on from the rows in bin/peers; ARGS are those of bench-peers
	-go run ./bench -only 'lookups|watermarks' -publish
	go run ./bench/peers -out bin/peers -resume -skip 'recovery|lean' $(ARGS)

peers: ## Compile the peers' jobs, with warnings as errors; needs Java and Maven
	for peer in streams flink; do mvn -B -q -f bench/peers/$$peer/pom.xml package || exit 1; done

# The linter's cache holds absolute paths, and its exclusions read those files, so checkouts must not share one.
lint: export GOLANGCI_LINT_CACHE := $(CURDIR)/bin/lint-cache
lint: ## Check formatting and run golangci-lint; PACKAGES narrows it
	@unformatted=$$("$$(go env GOROOT)/bin/gofmt" -l $(patsubst %/...,%,$(PACKAGES))) || exit 1; \
	test -z "$$unformatted" || { printf 'Run gofmt -w on:\n%s\n' "$$unformatted" >&2; exit 1; }
	lint=$$(scripts/fetch-tool golangci-lint) && "$$lint" run --build-tags $(CHECKED_TAGS) $(PACKAGES)

vet: ## Run go vet
	go vet $(PACKAGES)

api: ## Fail if the exported API no longer keeps the baseline's promises
	@broken=$$(go run $(APIDIFF) -m -incompatible $(API_BASELINE) $$(go list -m)) || exit 1; \
	test -z "$$broken" || { printf 'These changes would break programs:\n%s\n' "$$broken" >&2; exit 1; }

api-baseline: ## Make today's API the baseline, at a release
	GOFLAGS="$$(go env GOFLAGS) -trimpath" go run $(APIDIFF) -m -w $(API_BASELINE) $$(go list -m)
