# Runs the tests that are about concurrency under the race detector, the server's binary too.
.PHONY: race
race:
	go build -race -o bin/yoda-proxy-race ./cmd/yoda-proxy
	env=$$(scripts/test-tools.sh) && eval "$$env" && export YODA_TEST_BINARY="$(CURDIR)/bin/yoda-proxy-race" && \
		go test -race -timeout 60m . ./cdc/... ./internal/engine/duck ./olap/... ./oltp ./router/local ./wire && \
		go test -count 1 -timeout 60m ./conformance/... -skip 'Reads|Writes|RandomQueries|Chinook|Dumps|Browser'
