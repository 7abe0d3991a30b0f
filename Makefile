.PHONY: build test lint

build:
	go build -o bin/yoda-proxy ./cmd/yoda-proxy

# The black-box tests share one build of the binary. The two longest packages start first.
test: build
	env=$$(scripts/test-tools.sh) && eval "$$env" && YODA_TEST_BINARY="$(CURDIR)/bin/yoda-proxy" go test -timeout 15m ./conformance/proxy ./conformance ./...

lint:
	scripts/lint.sh

# The long run of the random queries; CI runs two seeds.
SEEDS ?= 200
.PHONY: random-test
random-test:
	env=$$(scripts/test-tools.sh) && eval "$$env" && go test -timeout 0 ./conformance ./conformance/proxy -run TestRandomQueries -query-seeds $(SEEDS)

-include mk/*.mk
