# The functions and types beside another major version of Postgres: make version-test PGBIN=/usr/lib/postgresql/17/bin
.PHONY: version-test
version-test:
	env=$$(scripts/test-tools.sh) && eval "$$env" && YODA_TEST_PGBIN="$(or $(PGBIN),$$YODA_TEST_PGBIN18)" \
		go test ./internal/pg/pgfunc/... ./internal/pg/pgtypes ./internal/pg/datetime ./internal/testkit/functest ./internal/sql/bind

# The reads of Postgres 15's regression SQL on both engines: make regress-test YODA_TEST_REGRESS=postgresql/src/test/regress/sql
.PHONY: regress-test
regress-test:
	env=$$(scripts/test-tools.sh) && eval "$$env" && YODA_TEST_REGRESS="$(abspath $(YODA_TEST_REGRESS))" go test -v -timeout 0 ./conformance -run TestRegressionReads

# Every statement of that SQL on the embedded server, with the share that gives Postgres's result.
.PHONY: regress
regress: YODA_TEST_REGRESS ?= ../shared/regress
regress:
	env=$$(scripts/test-tools.sh) && eval "$$env" && YODA_TEST_REGRESS="$(abspath $(YODA_TEST_REGRESS))" go test -v -timeout 0 ./conformance -run TestRegressionShare

# Writes docs/refusals.md from the source.
.PHONY: refusals
refusals:
	go test ./conformance -run TestTheManualListsEveryRefusal -write-refusals
