# Installs drivers, ORMs and tools, and runs each against Postgres, the embedded server and the sidecar proxy.
# CLIENTS names groups from scripts/client-tools.sh, as in `make clients CLIENTS="python node"`; empty means all.
.PHONY: clients
clients: build
	env=$$(scripts/test-tools.sh) && eval "$$env" && YODA_TEST_BINARY="$(CURDIR)/bin/yoda-proxy" \
		go test -tags clients -count 1 -timeout 60m -v ./clients -run TestClients -groups "$(CLIENTS)"

# Installs pg-boss, River, Miniflux and Gitea, and runs each against Postgres and the embedded server: make apps APPS="river gitea"
.PHONY: apps
apps: build
	env=$$(scripts/test-tools.sh) && eval "$$env" && YODA_TEST_BINARY="$(CURDIR)/bin/yoda-proxy" \
		go test -tags clients -count 1 -timeout 60m -v ./clients -run TestApplications -groups "$(APPS)"
