package conformance

import (
	"testing"

	"github.com/yoda-proxy/yoda/internal/testkit/parity"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/internal/testkit/sqlgen"
)

func TestRandomQueries(t *testing.T) {
	judge, subject := embeddedPair(t)
	parity.EachSeed(t, func(t *testing.T, generator *sqlgen.Generator) {
		schema := generator.Schema()
		pgtest.Exec(t, pgtest.Connect(t, judge), schema)
		pgtest.Exec(t, pgtest.Connect(t, subject), schema)
		parity.Sweep{Judge: judge, Subject: subject, Routes: []string{"oltp", "olap"}, Limits: generator.Limits()}.Check(t, generator, 250)
	})
}
