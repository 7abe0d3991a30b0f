# The functions and types beside another major version of Postgres: make version-test PGBIN=/usr/lib/postgresql/17/bin
.PHONY: version-test
version-test:
	env=$$(scripts/test-tools.sh) && eval "$$env" && YODA_TEST_PGBIN="$(or $(PGBIN),$$YODA_TEST_PGBIN18)" \
		go test ./internal/pg/pgfunc/... ./internal/pg/pgtypes ./internal/pg/datetime ./internal/testkit/functest ./internal/sql/bind
