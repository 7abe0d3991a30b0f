package conformance

import (
	"testing"

	"github.com/yoda-proxy/yoda/internal/testkit/parity"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
)

func TestRandomQueries(t *testing.T) {
	judge, subject := embeddedPair(t)
	write := func(t *testing.T, script string) {
		pgtest.Exec(t, pgtest.Connect(t, judge), script)
		pgtest.Exec(t, pgtest.Connect(t, subject), script)
	}
	parity.Sweep{Judge: judge, Subject: subject, Routes: []string{"oltp", "olap"}, Write: write, Queries: 250}.Check(t)
}
