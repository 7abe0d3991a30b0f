# `make test` runs each fuzzer's seeds. This runs the fuzzers themselves, one after another.
FUZZTIME ?= 1m

.PHONY: fuzz
fuzz:
	go test ./router/local -run '^$$' -fuzz FuzzProtocol -fuzztime $(FUZZTIME)
	go test ./router/skim -run '^$$' -fuzz FuzzSkim -fuzztime $(FUZZTIME)
	go test ./internal/pg/copyfmt -run '^$$' -fuzz FuzzCopy -fuzztime $(FUZZTIME)
	go test ./internal/pg/charset -run '^$$' -fuzz FuzzValues -fuzztime $(FUZZTIME)
	go test ./internal/sql/parse -run '^$$' -fuzz FuzzTimeTravelSyntax -fuzztime $(FUZZTIME)
	go test ./internal/sql/plpgsql -run '^$$' -fuzz FuzzParse -fuzztime $(FUZZTIME)
	go test ./internal/server/config -run '^$$' -fuzz FuzzConfig -fuzztime $(FUZZTIME)
	go test ./internal/pg/pgtypes -run '^$$' -fuzz FuzzSearchAndRangeValues -fuzztime $(FUZZTIME)
