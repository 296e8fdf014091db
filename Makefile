# Tests and the demo use redis-server or valkey-server from PICKET_SERVER_DIR or PATH, and fetch one otherwise.

# Real-process tests mostly wait, so a few more of them run at once than there are cores.
TEST = go test -race -count=1 -parallel 4 -timeout 30m
SERVERS = redis-server=6.2 redis-server=7.0 redis-server=8.8.0 valkey-server=9.1.0
NODE_MODULES = sentinel/web/node_modules/.package-lock.json
BENCH_SERVER = redis-server=8.8.0

.PHONY: build demo test test-netns test-browser test-all-servers lint lint-web bench bench-shards simulate mutate chaos clients dist

build:
	CGO_ENABLED=0 go build -o bin/picket ./cmd/picket

demo: build
	@scripts/with-server bin/picket demo $(ARGS)

test:
	scripts/with-server $(TEST) $(ARGS) ./...

# Needs Linux, root, iproute2 and nftables.
test-netns:
	scripts/with-server $(TEST) -tags netns -run "$$(scripts/netns-tests)" $(ARGS) ./integration/...

# Needs Node.js and chromium.
test-browser: $(NODE_MODULES)
	scripts/with-server $(TEST) -tags browser -run InABrowser $(ARGS) ./integration

# As root, ARGS='-tags netns' adds the tests that need it.
test-all-servers:
	@set -e; for server in $(SERVERS); do \
		dir=$$(scripts/conda-tool $$server); \
		echo "Testing with $$server"; \
		PICKET_SERVER_DIR=$$dir $(TEST) $(ARGS) ./...; \
	done

# golangci-lint caches findings with their paths, so a cache shared between checkouts reports another one's files.
lint: lint-web
	@files=$$(gofmt -l $$(git ls-files --cached --others --exclude-standard '*.go')) && \
		{ [ -z "$$files" ] || { echo "Not formatted by gofmt:" $$files; exit 1; }; }
	go vet -tags netns,browser ./...
	GOLANGCI_LINT_CACHE=$(CURDIR)/.tools/lint-cache golangci-lint run

# Needs Node.js and promtool.
lint-web: $(NODE_MODULES)
	npm --prefix sentinel/web run --silent lint
	promtool check rules --lint-fatal deploy/prometheus/alerts.yml
	promtool test rules deploy/prometheus/alerts_test.yml

$(NODE_MODULES): sentinel/web/package-lock.json
	npm --prefix sentinel/web ci

# ARGS=-h lists the rows and flags.
bench:
	@dir=$${PICKET_SERVER_DIR:-$$(scripts/conda-tool $(BENCH_SERVER))} && \
		PICKET_SERVER_DIR=$$dir go run ./integration/bench $(ARGS)

bench-shards:
	@dir=$${PICKET_SERVER_DIR:-$$(scripts/conda-tool $(BENCH_SERVER))} && \
		PICKET_SERVER_DIR=$$dir go run ./integration/bench/shards $(ARGS)

# About 45 minutes of one core. ARGS=-h lists the flags.
simulate:
	go run ./failover/sim/simulate -count 1000000 $(ARGS)

mutate:
	go run ./failover/sim/mutate $(ARGS)

# Needs Linux, root, iproute2 and nftables. For example: make chaos DURATION=30m SEED=7 KIND=sentinel
# CONFIRMED=0 turns picket-confirmed-replicas off, and ARGS=-h lists the flags.
chaos:
	@scripts/with-server go run ./integration/chaos $(DURATION:%=-duration %) $(SEED:%=-seed %) \
		$(KIND:%=-kind %) $(CONFIRMED:%=-confirmed-replicas %) $(ARGS)

# Needs Debian, npm and micromamba, and installs the clients on its first run. ARGS=-h lists the flags.
clients:
	@scripts/install-clients
	@dir=$${PICKET_SERVER_DIR:-$$(scripts/conda-tool $(BENCH_SERVER))} && \
		PICKET_SERVER_DIR=$$dir go run ./integration/clients $(ARGS)

# Needs GNU tar and dpkg-deb. For example: make dist VERSION=v1.2.3 TARGETS=linux/amd64
TARGETS = linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
dist:
	scripts/dist dist $(TARGETS)
