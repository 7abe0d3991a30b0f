# The long run of random schema changes and writes, judged by snapshots of the source. CI runs four short seeds.
HISTORY_SEEDS ?= 40
HISTORY_STEPS ?= 250
.PHONY: history-test
history-test:
	env=$$(scripts/test-tools.sh) && eval "$$env" && \
		go test -timeout 0 ./conformance/logical -run TestRandomHistory -seeds $(HISTORY_SEEDS) -steps $(HISTORY_STEPS)
