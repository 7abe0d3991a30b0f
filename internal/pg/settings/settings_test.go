package settings

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

func execute(t *testing.T, s *Settings, sql string) error {
	t.Helper()
	tree, err := pg.Parse(sql)
	if err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
	return s.Execute(tree.Stmts[0].Stmt.GetVariableSetStmt())
}

// compare runs a SET on both sides, and compares the error or what SHOW then gives.
func compare(t *testing.T, conn *pgconn.PgConn, s *Settings, sql, name string) {
	t.Helper()
	var got, want string
	if err := execute(t, s, sql); err != nil {
		got = fmt.Sprint(pgerr.From(err).Code, " ", strings.ToLower(err.Error()), " ", pgerr.From(err).Hint)
	} else {
		_, got, _ = s.Show(name)
	}
	_, err := conn.Exec(t.Context(), sql).ReadAll()
	if failure, failed := errors.AsType[*pgconn.PgError](err); failed {
		want = fmt.Sprint(failure.Code, " ", strings.ToLower(failure.Message), " ", failure.Hint)
	} else {
		want = pgtest.Exec(t, conn, "SHOW "+name)[0][0]
	}
	if got != want {
		t.Errorf("%s\n got %s\nwant %s", sql, got, want)
	}
}

func TestValuesAreCheckedAndShownAsInPostgres(t *testing.T) {
	conn, s := pgtest.Connect(t, pgtest.Shared(t).URL("postgres")), New("postgres")
	for name, values := range map[string]string{
		"work_mem":                            `4096;'64MB';'1.5GB';'1 TB';'65536B';1;'10 s';'10mb';'abc';'0x100';'0100';'9999GB';DEFAULT;1, 2`,
		"effective_cache_size":                `1;'12kB';'1GB';0`,
		"lock_timeout":                        `0;1000;'90s';'1.5h';'100us';'2 min';-1;'1kB';1.5;'';'1e3'`,
		"idle_in_transaction_session_timeout": `'1d';0`,
		"vacuum_cost_delay":                   `0.5;'100us';'1s';2`,
		"random_page_cost":                    `1.1;1e10;'x';'1s';-1;'nan'`,
		"extra_float_digits":                  `3;-15;4;'2'`,
		"jit":                                 `off;true;'f';1;'ye';2;'o'`,
		"synchronous_commit":                  `LOCAL;false;1;'remote_apply';maybe`,
		"client_min_messages":                 `WARNING;debug;panic;info;loud;notice`,
		"intervalstyle":                       `iso_8601;'SQL_Standard';other`,
		"datestyle":                           `ISO;SQL, DMY;'German';ymd;iso, sql;DEFAULT`,
		"timezone":                            `'asia/tokyo';-7;5.5;'UTC+3';'Nowhere/Land';DEFAULT`,
		"search_path":                         `a, "B", 'c d';'';'a, b';"$user", public;DEFAULT`,
		"client_encoding":                     `'latin1';'''utf-8''';'UNICODE';unicode;'Windows-1252';sql_ascii;nope;utf8`,
		"application_name":                    `'café';app;7`,
		"my.option":                           `1;'text';DEFAULT`,
		`"my..option"`:                        `1`,
		`"my.1"`:                              `1`,
		"no_such_thing":                       `1;DEFAULT`,
		"server_version":                      `'1'`,
		"max_connections":                     `1`,
		"fsync":                               `on`,
	} {
		for value := range strings.SplitSeq(values, ";") {
			compare(t, conn, s, "SET "+name+" = "+value, name)
		}
	}
	for _, zone := range []string{"INTERVAL '+02:00' HOUR TO MINUTE", "INTERVAL '-8' HOUR", "'Europe/Rome'", "LOCAL"} {
		compare(t, conn, s, "SET TIME ZONE "+zone, "timezone")
	}
	compare(t, conn, s, "SET NAMES 'LATIN9'", "client_encoding")
	compare(t, conn, s, "SET SCHEMA 'Shop'", "search_path")
	compare(t, conn, s, "SET SESSION CHARACTERISTICS AS TRANSACTION ISOLATION LEVEL SERIALIZABLE", "default_transaction_isolation")
	compare(t, conn, s, "RESET ALL", "search_path")
}

func TestDefaultsAreThoseOfPostgres(t *testing.T) {
	conn := pgtest.Connect(t, pgtest.Shared(t).URL("postgres"))
	ofTheInstallation := "server_version server_version_num fsync wal_level log_timezone shared_buffers tcp_keepalives_count tcp_keepalives_idle tcp_keepalives_interval"
	for _, row := range New("postgres").All() {
		if strings.HasPrefix(row.Name, "yoda.") || strings.Contains(ofTheInstallation+" ", row.Name+" ") {
			continue
		}
		if want := pgtest.Exec(t, conn, "SHOW "+row.Name)[0][0]; row.Display != want {
			t.Errorf("%s is %q, want %q", row.Name, row.Display, want)
		}
	}
}

func TestSearchPathIsSplitAsInPostgres(t *testing.T) {
	conn, s := pgtest.Connect(t, pgtest.Shared(t).NewDatabase(t)), New("postgres")
	pgtest.Exec(t, conn, `CREATE SCHEMA a; CREATE SCHEMA "B"; CREATE SCHEMA "c""d,"; CREATE SCHEMA postgres`)
	for _, path := range []string{`A , "B"`, `"c""d,",a`, `$user`, ` `, `a,`, `,a`, `a b`, `"a`, `"a"b`} {
		result := conn.ExecParams(t.Context(), "SELECT set_config('search_path', $1, false)", [][]byte{[]byte(path)}, nil, nil, nil).Read()
		if err := s.Set("search_path", path, false); (err == nil) != (result.Err == nil) {
			t.Errorf("%s: got %v, want %v", path, err, result.Err)
		}
		want := pgtest.Exec(t, conn, "SELECT array_to_string(current_schemas(false), '|')")[0][0]
		if got := strings.Join(s.Current().SearchPath(), "|"); got != want {
			t.Errorf("%s: got %s, want %s", path, got, want)
		}
	}
}

func TestWhatCannotBeHonouredIsRefused(t *testing.T) {
	s := New("ann")
	for _, sql := range []string{"SET default_with_oids = false", "SET transaction_timeout = 0", "SET standard_conforming_strings = off"} {
		if err := execute(t, s, sql); err != nil {
			t.Errorf("%s: %v", sql, err)
		}
	}
	for _, sql := range []string{"SET default_with_oids = true", "SET array_nulls = off", "SET lc_numeric = 'de_DE'", "SET NAMES 'SJIS'"} {
		if err := execute(t, s, sql); !pgerr.Is(err, codes.FeatureNotSupported) {
			t.Errorf("%s: got %v", sql, err)
		}
	}
	for sql, refused := range map[string]bool{`SELECT 'a\n'`: true, `SELECT 'it\'s'`: true, `SELECT E'a\n', $$\$$, "\" -- \`: false} {
		if err := s.Current().CheckLiterals(sql); (err != nil) != refused {
			t.Errorf("%s: got %v", sql, err)
		}
	}
}

func TestUserNamedYodaCreatesInPublic(t *testing.T) {
	if got := fmt.Sprint(New("yoda").Current().SearchPath()); got != "[public]" {
		t.Errorf("got %s", got)
	}
}
