GOLANGCI_LINT_VERSION := v2.15.0
GOLANGCI_LINT := .tools/golangci-lint-$(GOLANGCI_LINT_VERSION)/golangci-lint
APIDIFF_VERSION := v0.0.0-20261211212107-2c960c75c82f
APIDIFF := .tools/apidiff-$(APIDIFF_VERSION)/apidiff

INTEROP := go test -count=1 ./interop -tools=$(abspath .tools/interop)

.PHONY: test lint interop interop-artemis bench

# The suites that drive the product from outside run without the race detector, which would mostly watch their own code.
# Each keeps two cores busy, so they take turns. Go's cache of results cannot see the binaries that they build.
OUTSIDE := /(interop|packaging)(/|$$)

test:
	go test -race -timeout=20m $$(go list ./... | grep -Ev '$(OUTSIDE)')
	go test -count=1 -p 1 -timeout=20m $$(go list ./... | grep -E '$(OUTSIDE)' | grep -v '/interop$$')
	$(MAKE) --no-print-directory interop

# Runs the stock client libraries against the broker. ARGS goes to go test.
interop:
	interop/tools.sh install
	$(INTEROP) $(ARGS)

# Runs the cases that use no extension against ActiveMQ Artemis.
interop-artemis:
	interop/tools.sh install
	interop/tools.sh artemis
	$(INTEROP) -artemis $(ARGS)

# Measures JPMQ beside RabbitMQ and Artemis. Without ARGS it runs everything and rewrites docs/performance.md.
bench:
	go run ./interop/bench $(or $(ARGS),-publish)

# Kills the broker and cuts its power hundreds of times. See docs/guarantees.md.
.PHONY: durability
durability:
	JPMQ_LONG=1 go test -count=1 -timeout=1h -v ./interop/durability $(ARGS)

.PHONY: go-tools
go-tools: $(GOLANGCI_LINT) $(APIDIFF)

lint: $(GOLANGCI_LINT)
	@unformatted=$$(git ls-files '*.go' | xargs gofmt -l); \
	if [ -n "$$unformatted" ]; then echo "gofmt would change:"; echo "$$unformatted"; exit 1; fi
	go vet ./...
	$(GOLANGCI_LINT) run
	interop/tools.sh lint

$(GOLANGCI_LINT):
	GOBIN=$(abspath $(@D)) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)

# Fails if a Go name, command, flag, variable, route, JSON field or metric of the last release is gone.
.PHONY: compat compat-record
compat: $(APIDIFF)
	interop/compat/api.sh $(APIDIFF) check
	go test -count=1 ./interop/compat

# Run at a release: makes the working tree the baseline of compat.
compat-record: compat
	interop/compat/api.sh $(APIDIFF) record
	go test -count=1 ./interop/compat -record

$(APIDIFF):
	GOBIN=$(abspath $(@D)) go install golang.org/x/exp/cmd/apidiff@$(APIDIFF_VERSION)

# Moves 100,000 messages from RabbitMQ and from Artemis to JPMQ and back, through kills. See docs/shovel.md.
.PHONY: migration
migration:
	go run ./interop/migration $(ARGS)

# Builds the release archives in dist/. VERSION defaults to what git describe says.
.PHONY: dist
dist:
	go run ./packaging/dist -version='$(VERSION)' $(ARGS)
