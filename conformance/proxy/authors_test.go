package proxy

import (
	"fmt"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
)

const entrySchema = `CREATE TABLE entries (id int PRIMARY KEY, tenant int, parent int REFERENCES entries DEFERRABLE INITIALLY DEFERRED);
	CREATE FUNCTION enter(n int) RETURNS int LANGUAGE plpgsql AS $$ BEGIN RAISE NOTICE 'entering'; INSERT INTO entries VALUES (n); RETURN n; END $$;
	CREATE PROCEDURE enter_twice(n int) LANGUAGE plpgsql AS $$ BEGIN PERFORM enter(n); COMMIT; PERFORM enter(n + 1); END $$`

const authorOfEntry = "SELECT role, client_addr, context FROM yoda_history.entries JOIN yoda.transactions ON txn = _yoda_txn WHERE id = "

// converse sends each group of messages, and lists the answers up to as many ends as the group says.
func (c client) converse(groups [][]pgproto3.FrontendMessage) (answers []string) {
	c.t.Helper()
	_ = c.Conn().SetDeadline(time.Now().Add(time.Minute))
	for _, group := range groups {
		ends := 0
		for _, message := range group {
			c.Frontend().Send(message)
			switch message.(type) {
			case *pgproto3.Query, *pgproto3.Sync:
				ends++
			}
		}
		if err := c.Frontend().Flush(); err != nil {
			c.t.Fatal(err)
		}
		for ends = max(ends, 1); ends > 0; {
			answer, err := c.Frontend().Receive()
			if err != nil {
				c.t.Fatalf("after %v: %v", answers, err)
			}
			text := fmt.Sprintf("%T", answer)
			switch answer := answer.(type) {
			case *pgproto3.ReadyForQuery:
				text, ends = text+string(answer.TxStatus), ends-1
			case *pgproto3.CopyInResponse:
				ends = 0
			case *pgproto3.ErrorResponse:
				text += fmt.Sprint(answer.Code, answer.Position)
			case *pgproto3.CommandComplete:
				text += string(answer.CommandTag)
			case *pgproto3.DataRow:
				text += fmt.Sprintf("%q", answer.Values)
			}
			answers = append(answers, text)
		}
	}
	return answers
}

func TestNotingAuthorsChangesNoAnswer(t *testing.T) {
	t.Run("shared", func(t *testing.T) { checkNotesAreUnseen(t, pgtest.Shared(t)) })
	t.Run("18", func(t *testing.T) { checkNotesAreUnseen(t, startPostgres18(t)) })
}

func checkNotesAreUnseen(t *testing.T, server *pgtest.Server) {
	type messages = []pgproto3.FrontendMessage
	simple := func(statements ...string) (all messages) {
		for _, sql := range statements {
			all = append(all, &pgproto3.Query{String: sql})
		}
		return all
	}
	extended := func(statements ...string) (all messages) {
		for _, sql := range statements {
			if sql != "" {
				all = append(all, &pgproto3.Parse{Query: sql}, &pgproto3.Bind{}, &pgproto3.Execute{})
			} else {
				all = append(all, &pgproto3.Sync{})
			}
		}
		return append(all, &pgproto3.Sync{})
	}
	data := func(text string) pgproto3.FrontendMessage { return &pgproto3.CopyData{Data: []byte(text)} }
	const copying = "COPY entries (id, parent) FROM STDIN"
	s, judge := startOn(t, server.NewDatabase(t), entrySchema), connect(t, server.NewDatabase(t))
	judge.exec(entrySchema)
	c := s.client()
	for _, groups := range [][][]pgproto3.FrontendMessage{
		{simple("INSERT INTO entries VALUES (1) RETURNING id"), simple("SELECT enter(2)"), simple("CALL enter_twice(-4)"), simple("DO $$ BEGIN PERFORM enter(3); END $$")},
		{simple("INSERT INTO entries VALUES (1)"), simple("INSERT INTO entries VALUES (9, 1, 99)"), simple("INSERT INTO nowhere"), simple("DELETE FROM entries WHERE id = $1")},
		{simple("BEGIN", "SELECT enter(4)", "COMMIT", "BEGIN", "SELECT enter(4)", "COMMIT", "COMMIT", "SELECT enter(5)")},
		{simple("BEGIN"), simple("INSERT INTO entries VALUES (9, 1, 99)"), simple("COMMIT")},
		{simple("BEGIN READ ONLY"), simple("SELECT enter(9)"), extended("COMMIT")},
		{extended("BEGIN", "SELECT enter(6)", "COMMIT", "SELECT enter(7)", "", "BEGIN", "SELECT enter(6)", "COMMIT", "", "COMMIT")},
		{extended("BEGIN", "SELECT enter(8)", "SAVEPOINT a", "SELECT enter(8)"), extended("ROLLBACK TO a", "COMMIT")},
		{extended("INSERT INTO entries VALUES (9, 1, 99)"), extended("CALL enter_twice(-2)")},
		{simple(copying), {data("10\t1\n"), &pgproto3.Flush{}, &pgproto3.CopyDone{}}},
		{simple(copying), {data("x\n")}, simple("SELECT enter(11)")},
		{simple(copying), {data("9\t99\n"), &pgproto3.CopyDone{}}, simple(copying), {&pgproto3.CopyFail{Message: "no"}}, simple("COPY nowhere FROM STDIN")},
		{extended(copying), {data("12\t1\n"), &pgproto3.CopyDone{}, &pgproto3.Sync{}}},
		{simple("INSERT INTO entries VALUES (13); INSERT INTO entries VALUES (14) RETURNING id; SELECT enter(15)"), simple("SELECT enter(9); DELETE FROM entries WHERE x")},
		{simple("PREPARE p AS INSERT INTO entries VALUES ($1)"), simple("EXECUTE p (16)"), simple("SELECT name FROM pg_prepared_statements", "TABLE pg_cursors")},
		{simple("CREATE INDEX i ON entries (tenant)"), simple("DROP INDEX CONCURRENTLY i"), simple("BEGIN; SET LOCAL ROLE postgres; SET TRANSACTION READ ONLY; COMMIT")},
	} {
		if got, want := c.converse(groups), judge.converse(groups); fmt.Sprint(got) != fmt.Sprint(want) {
			t.Errorf("%+v\n got %v\nwant %v", groups[0][0], got, want)
		}
	}
	c.gives("SELECT count(*), count(role) FROM yoda_history.entries JOIN yoda.transactions ON txn = _yoda_txn WHERE id > 0", "15|15")
	c.gives(authorOfEntry+"-3", "postgres|127.0.0.1|NULL")
}

func TestAuthorsCannotBeForged(t *testing.T) {
	s := start(t, entrySchema+"; CREATE ROLE forger LOGIN; CREATE ROLE clerks ROLE forger; GRANT ALL ON entries TO forger, clerks")
	c, direct, admin := connect(t, asUser(s.proxied, "forger")), connect(t, asUser(s.direct, "forger")), s.client()
	const forgery = `SELECT pg_logical_emit_message(true, 'yoda-proxy.author', '["AAAAAAAAAAAAAAAAAAAA 10.0.0.1", "postgres", "", "1"]')`
	direct.exec("SET yoda.context = '1'; SELECT enter(1); " + forgery)
	admin.gives(authorOfEntry+"1", "NULL|NULL|NULL")
	c.exec("SELECT enter(2); " + forgery)
	admin.gives(authorOfEntry+"2", "forger|127.0.0.1|NULL")
	c.exec("SET ROLE clerks; SELECT enter(3); RESET ROLE")
	admin.gives(authorOfEntry+"3", "clerks|127.0.0.1|NULL")
	c.exec("DO $$ BEGIN PERFORM set_config('yoda.context', 'no JSON', true), enter(4); END $$")
	admin.gives(authorOfEntry+"4", `forger|127.0.0.1|"no JSON"`)

	// Where roles may not write such messages, writes go on without them.
	admin.exec("REVOKE EXECUTE ON FUNCTION pg_logical_emit_message(boolean, text, text) FROM PUBLIC")
	connect(t, asUser(s.proxied, "forger")).exec("SELECT enter(5)")
	admin.gives(authorOfEntry+"5", "NULL|NULL|NULL")
}

func TestARoleSeesOnlyTransactionsOfItsRows(t *testing.T) {
	s := start(t, entrySchema+`; CREATE ROLE auditor LOGIN; CREATE ROLE outsider LOGIN; CREATE TABLE notes (id int PRIMARY KEY, secret text);
		CREATE TABLE payroll (id int PRIMARY KEY); GRANT SELECT ON entries TO auditor; GRANT SELECT (id) ON notes TO auditor;
		ALTER TABLE entries ENABLE ROW LEVEL SECURITY; CREATE POLICY own ON entries USING (tenant = current_setting('app.tenant')::int)`)
	admin, c := s.client(), connect(t, asUser(s.proxied, "auditor"))
	for _, write := range [][2]string{
		{"1", "entries VALUES (1, 1)"}, {`"hidden"`, "entries VALUES (2, 2)"}, {"3", "notes VALUES (1)"}, {`"pay"`, "payroll VALUES (1)"},
	} {
		admin.exec(fmt.Sprintf("SET LOCAL yoda.context = '%s'; INSERT INTO %s", write[0], write[1]))
	}
	const contexts = "SELECT context FROM yoda.transactions ORDER BY txn"
	admin.gives(contexts, `1 "hidden" 3 "pay"`)
	connect(t, asUser(s.proxied, "outsider")).gives(contexts, "")
	c.exec("SET app.tenant = 1")
	c.gives(contexts, "1 3")
	c.gives("SELECT count(*) FROM yoda.transactions WHERE (context #>> '{}')::int > 0", "2")
	c.gives("SELECT t.context FROM yoda.transactions t, yoda.sync() ORDER BY txn", "1 3")
	c.exec("SET app.tenant = 2")
	c.gives(contexts, `"hidden" 3`)
	admin.exec("REVOKE ALL ON notes FROM auditor")
	c.gives(contexts, `"hidden"`)
}
