package logical

import (
	"testing"

	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/internal/testkit/proxytest"
)

func TestNamesThatALaterVersionReserves(t *testing.T) {
	p := newPair(t, pgtest.Start(t, pgtest.Options{BinDir: pgtest.BinDir18(t)}),
		`CREATE TABLE t (id int PRIMARY KEY, gone int, "system_user" text, loud text GENERATED ALWAYS AS ("system_user" || '!') VIRTUAL);
		ALTER TABLE t DROP gone; INSERT INTO t VALUES (1, 'ann')`)
	p.write("INSERT INTO t VALUES (2, 'bob')")
	p.agree("SELECT * FROM t ORDER BY id")
	proxytest.MustRun(t, p.dir, "verify")
}
