package conformance

import (
	"testing"

	"github.com/yoda-proxy/yoda/internal/testkit/parity"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
)

func TestRandomQueries(t *testing.T) {
	judge, subject := embeddedPair(t)
	load := func(t *testing.T, schema string) {
		pgtest.Exec(t, pgtest.Connect(t, judge), schema)
		pgtest.Exec(t, pgtest.Connect(t, subject), schema)
	}
	parity.Sweep{Judge: judge, Subject: subject, Routes: []string{"oltp", "olap"}, Load: load, Queries: 250}.Check(t)
}
