package exprtest

import (
	"errors"
	"strconv"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/yoda-proxy/yoda/internal/pg/datetime"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
)

// copySettings makes env agree with the connection's settings.
func copySettings(t *testing.T, conn *pgconn.PgConn, env *pgtypes.Env) {
	t.Helper()
	show := func(name string) string { return pgtest.Exec(t, conn, "SHOW "+name)[0][0] }
	var errs [4]error
	env.Zone, errs[0] = datetime.ParseTimeZone(show("TimeZone"))
	env.DateStyle, env.DateOrder, errs[1] = datetime.ParseDateStyle(show("DateStyle"), env.DateStyle, env.DateOrder)
	env.IntervalStyle, errs[2] = datetime.ParseIntervalStyle(show("IntervalStyle"))
	env.ExtraFloatDigits, errs[3] = strconv.Atoi(show("extra_float_digits"))
	env.ByteaEscape = show("bytea_output") == "escape"
	if err := errors.Join(errs[:]...); err != nil {
		t.Fatal(err)
	}
}
