package parse_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

func TestLongNamesGetPostgresNotices(t *testing.T) {
	config, err := pgconn.ParseConfig(pgtest.Shared(t).NewDatabase(t))
	if err != nil {
		t.Fatal(err)
	}
	var want, got []string
	config.OnNotice = func(_ *pgconn.PgConn, notice *pgconn.Notice) { want = append(want, notice.Code+" "+notice.Message) }
	judge, err := pgconn.ConnectConfig(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	defer judge.Close(t.Context())
	start := strings.Repeat("Ab", 31)
	for _, list := range []string{"1 AS @c", "1 AS @cd", "1 AS @É", `'it''s' AS "@ ""x"""`, `'"@cd' AS "it's", 2 AS @_$`, "'@cd' -- @cd"} {
		sql := "SELECT " + strings.ReplaceAll(list, "@", start)
		pgtest.Exec(t, judge, sql)
		for _, notice := range parse.CutNames(sql) {
			got = append(got, notice.SQLState()+" "+notice.Message)
		}
	}
	if !slices.Equal(got, want) || len(want) != 4 {
		t.Errorf("got %q\nwant %q", got, want)
	}
}
