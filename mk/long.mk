# The long runs of two tests that CI runs briefly.
KILLS ?= 100
TILE_SEEDS ?= 10
.PHONY: kill-test tiles-test
kill-test:
	env=$$(scripts/test-tools.sh) && eval "$$env" && go test -v -timeout 0 ./conformance -run TestKillingTheMirror -mirror-kills $(KILLS)

tiles-test:
	env=$$(scripts/test-tools.sh) && eval "$$env" && go test -timeout 0 ./conformance/summary -run TestRandomTiles -seeds $(TILE_SEEDS) -steps 100
