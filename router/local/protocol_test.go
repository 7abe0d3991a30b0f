package local_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/router/local"
)

type (
	message  = pgproto3.FrontendMessage
	messages = []message
)

// pair is a connection to the router and one to Postgres, which are sent the same messages.
type pair struct {
	t            *testing.T
	ours, theirs *pgproto3.Frontend
}

func newPair(t *testing.T) pair {
	dial := func(url string) *pgproto3.Frontend {
		conn := pgtest.Connect(t, url)
		must(t, conn.SyncConn(context.Background()))
		must(t, conn.Conn().SetDeadline(time.Now().Add(2*time.Minute)))
		return conn.Frontend()
	}
	return pair{t, dial(start(t, local.Options{}).url), dial(pgtest.Shared(t).NewDatabase(t))}
}

// exchange compares the replies up to that many ReadyForQuery messages, and reports whether they agree.
func (p pair) exchange(readies int, sent ...message) bool {
	p.t.Helper()
	got, want := p.transcript(p.ours, readies, sent), p.transcript(p.theirs, readies, sent)
	if got != want {
		var described []string
		for _, m := range sent {
			described = append(described, fmt.Sprintf("%T%+v", m, m))
		}
		p.t.Errorf("%s\n got %s\nwant %s", strings.ReplaceAll(strings.Join(described, " "), "*pgproto3.", ""), got, want)
	}
	return got == want
}

var precedesRows = regexp.MustCompile(`^(columns|NoData|BindComplete)`)

func (p pair) transcript(conn *pgproto3.Frontend, readies int, sent messages) string {
	p.t.Helper()
	for _, m := range sent {
		conn.Send(m)
	}
	must(p.t, conn.Flush())
	var lines []string
	for readies > 0 {
		reply, err := conn.Receive()
		if err != nil {
			p.t.Fatalf("after %+v and %s: %v", sent[0], lines, err)
		}
		switch reply.(type) {
		case *pgproto3.ReadyForQuery:
			readies--
		case *pgproto3.ErrorResponse:
			// Postgres's planner folds constants, and so meets some errors a step earlier.
			for len(lines) > 0 && precedesRows.MatchString(lines[len(lines)-1]) {
				lines = lines[:len(lines)-1]
			}
		case *pgproto3.NoticeResponse:
			// The router reads the first row before it describes it.
			if last := len(lines) - 1; last >= 0 && strings.HasPrefix(lines[last], "columns") {
				lines = slices.Insert(lines, last, describe(reply))
				continue
			}
		}
		lines = append(lines, describe(reply))
	}
	return strings.Join(lines, " | ")
}

func describe(reply pgproto3.BackendMessage) string {
	switch m := reply.(type) {
	case *pgproto3.NoticeResponse:
		return describe((*pgproto3.ErrorResponse)(m))
	case *pgproto3.ErrorResponse:
		if !strings.HasPrefix(m.Where, "COPY") {
			m.Where = ""
		}
		return fmt.Sprintf("%s %s %q at %d %s", m.Severity, m.Code, m.Message, m.Position, m.Where)
	case *pgproto3.RowDescription:
		text := "columns"
		for _, f := range m.Fields {
			text += fmt.Sprintf(" %s:%d(%d):%d:%d:%d", f.Name, f.DataTypeOID, f.TypeModifier, f.DataTypeSize, f.TableAttributeNumber, f.Format)
		}
		return text
	case *pgproto3.DataRow:
		return fmt.Sprintf("%q", m.Values)
	case *pgproto3.CopyData:
		return fmt.Sprintf("%q", m.Data)
	case *pgproto3.CommandComplete:
		return string(m.CommandTag)
	case *pgproto3.ReadyForQuery:
		return string(m.TxStatus)
	}
	return strings.TrimPrefix(fmt.Sprintf("%T%v", reply, reply), "*pgproto3.")
}

func query(sql string) message { return &pgproto3.Query{String: sql} }

func parse(name, sql string, types ...uint32) message {
	return &pgproto3.Parse{Name: name, Query: sql, ParameterOIDs: types}
}

func bind(portal, statement string, arguments ...string) *pgproto3.Bind {
	m := &pgproto3.Bind{DestinationPortal: portal, PreparedStatement: statement}
	for _, argument := range arguments {
		m.Parameters = append(m.Parameters, []byte(argument))
	}
	return m
}

func formatted(m *pgproto3.Bind, parameters []int16, results ...int16) message {
	m.ParameterFormatCodes, m.ResultFormatCodes = parameters, results
	return m
}

func execute(portal string, limit uint32) message {
	return &pgproto3.Execute{Portal: portal, MaxRows: limit}
}
func describeStatement(name string) message { return &pgproto3.Describe{ObjectType: 'S', Name: name} }
func describePortal(name string) message    { return &pgproto3.Describe{ObjectType: 'P', Name: name} }
func data(text string) message              { return &pgproto3.CopyData{Data: []byte(text)} }

var sync, done = &pgproto3.Sync{}, &pgproto3.CopyDone{}

func unnamed(sql string, arguments ...string) messages {
	return messages{parse("", sql), bind("", "", arguments...), describePortal(""), execute("", 0)}
}

// TestScripts sends each line of each script as a simple query, and in a second run through the extended protocol.
func TestScripts(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.sql")
	must(t, err)
	for _, path := range paths {
		script, err := os.ReadFile(path)
		must(t, err)
		lines := strings.Split(string(script), "\n")
		t.Run(filepath.Base(path)+"/simple", func(t *testing.T) {
			p := newPair(t)
			for _, line := range lines {
				p.exchange(1, query(line))
			}
		})
		t.Run(filepath.Base(path)+"/extended", func(t *testing.T) {
			p := newPair(t)
			for _, line := range lines {
				if strings.Contains(line, "; ") {
					p.exchange(1, query(line))
				} else {
					p.exchange(1, append(unnamed(line), sync)...)
				}
			}
		})
	}
}

func TestExtendedProtocol(t *testing.T) {
	p := newPair(t)
	p.exchange(1, query("CREATE TABLE t (id int PRIMARY KEY, name varchar(5)); INSERT INTO t SELECT n, 'n' || n FROM generate_series(1, 6) n"))
	const all, one = "SELECT * FROM t ORDER BY id", "SELECT id, name FROM t WHERE id = $1"
	for _, sent := range []messages{
		{parse("one", one), describeStatement("one"), bind("", "one", "2"), execute("", 0)},
		{parse("one", one), bind("", "one", "2")},
		{formatted(bind("", "one", "\x00\x00\x00\x03"), []int16{1}, 1, 0), describePortal(""), execute("", 1), execute("", 1), execute("", 1)},
		{formatted(bind("", "one", "\x03"), []int16{1})},
		{formatted(bind("", "one", "3"), []int16{0, 0})},
		{formatted(bind("", "one", "3"), []int16{2})},
		{formatted(bind("", "one", "3"), nil, 1, 1, 1)},
		{bind("", "one")},
		{bind("", "one", "x")},
		{bind("", "one", "\xff")},
		{bind("", "none")},
		{describeStatement("none")},
		{describePortal("none")},
		{execute("none", 0)},
		{&pgproto3.Close{ObjectType: 'S', Name: "none"}, &pgproto3.Close{ObjectType: 'P', Name: "none"}},
		{bind("p", "one", "1"), bind("p", "one", "1")},
		{bind("p", "one", "1"), &pgproto3.Close{ObjectType: 'P', Name: "p"}, execute("p", 0)},
		{parse("", all), bind("a", ""), bind("b", ""), execute("a", 4), execute("b", 3), execute("a", 4), execute("b", 3), execute("b", 3)},
		{execute("a", 0)},
		{parse("", all), bind("c", ""), execute("c", 1), parse("", "FETCH 2 FROM c"), bind("", ""), describePortal(""), execute("", 0), execute("c", 0)},
		{parse("", "UPDATE t SET name = 'x' WHERE id < 4 RETURNING id"), bind("", ""), execute("", 2), execute("", 2)},
		{parse("", "UPDATE t SET name = $1"), describeStatement(""), bind("", "", "y"), execute("", 1), execute("", 1)},
		{parse("", "SELECT $1, $2 + 1, $3::date", 0, 20), describeStatement("")},
		{parse("", "SELECT $2")},
		{parse("", "SELECT 1; SELECT 2")},
		{parse("", "SELECT 'é', nothing")},
		{parse("", " -- ping"), describeStatement(""), bind("", ""), describePortal(""), execute("", 0), execute("", 0)},
		{parse("", "SELECT"), describeStatement(""), bind("", ""), execute("", 0)},
		{parse("", "SHOW datestyle"), describeStatement(""), formatted(bind("", ""), nil, 1), execute("", 1), execute("", 1)},
		slices.Concat(unnamed("INSERT INTO t VALUES (10)"), unnamed("INSERT INTO t VALUES (1)"), unnamed("INSERT INTO t VALUES (11)")),
		slices.Concat(unnamed("INSERT INTO t VALUES (12)"), unnamed("COMMIT"), unnamed("INSERT INTO t VALUES (1)")),
		slices.Concat(unnamed("INSERT INTO t VALUES (13)"), unnamed("VACUUM")),
		slices.Concat(unnamed("INSERT INTO t VALUES (14)"), unnamed("BEGIN"), unnamed("DECLARE d CURSOR FOR "+one, "14")),
		{describePortal("d"), execute("d", 0), parse("", "SELECT nothing")},
		{bind("", "one", "1")},
		{describeStatement("one")},
		{parse("", "SELECT 1")},
		unnamed("ROLLBACK"),
		unnamed(all),
		slices.Concat(unnamed("ALTER TABLE t ADD extra int"), messages{bind("", "one", "1"), execute("", 0)}),
		slices.Concat(unnamed("ALTER TABLE t ALTER name TYPE text"), messages{bind("", "one", "1"), execute("", 0)}),
		slices.Concat(unnamed("EXECUTE one(2)"), unnamed("DEALLOCATE one"), messages{describeStatement("one")}),
		slices.Concat(unnamed("SET client_encoding = latin1"), unnamed("SELECT $1::text, length($1), '\xe9' AS \"\xe8\"", "caf\xe9")),
		unnamed("SELECT chr(8364)"),
	} {
		p.exchange(1, append(sent, sync)...)
	}
}

func TestFlushDeliversWithoutSync(t *testing.T) {
	conn := pgtest.Connect(t, start(t, local.Options{}).url)
	frontend := conn.Frontend()
	for _, m := range (messages{parse("", "SELECT generate_series(1, 2)"), bind("", ""), execute("", 1), &pgproto3.Flush{}}) {
		frontend.Send(m)
	}
	must(t, frontend.Flush())
	for _, want := range []string{"ParseComplete&{}", "BindComplete&{}", `["1"]`, "PortalSuspended&{}"} {
		if reply, err := frontend.Receive(); err != nil || describe(reply) != want {
			t.Fatalf("got %v, %v, want %s", reply, err, want)
		}
	}
}

func TestCopyIn(t *testing.T) {
	p := newPair(t)
	p.exchange(1, query("CREATE TABLE t (id int PRIMARY KEY, name text NOT NULL DEFAULT 'none', twice int GENERATED ALWAYS AS (id * 2) STORED)"))
	for _, sent := range []messages{
		{query("COPY t FROM STDIN"), data("1\ton"), data("e\n2\t"), &pgproto3.Flush{}, data("two\n"), done},
		{query("COPY t (id) FROM STDIN CSV HEADER; SELECT count(*) FROM t"), data("id\r\n3\r\n\\.\r\nignored"), done},
		{query("COPY t (id) FROM STDIN WHERE id % 2 = 0"), data("4\n5\n6\n"), done},
		{query("COPY t FROM STDIN"), data("7\tx\nbad\ty\n"), data("8\tz\n"), done},
		{query("COPY t FROM STDIN"), data("7\t\\N\n"), done},
		{query("COPY t FROM STDIN"), data("7\tx\n"), &pgproto3.CopyFail{Message: "changed my mind"}},
		{query("COPY t (twice) FROM STDIN")},
		{query("COPY t (id, id) FROM STDIN")},
		{query("COPY t (nothing) FROM STDIN")},
		{query("COPY nothing FROM STDIN")},
		{query("BEGIN READ ONLY; COPY t FROM STDIN")},
		{query("ROLLBACK")},
		append(unnamed("COPY t FROM STDIN"), sync, data("9\tnine\n"), done, sync),
		append(unnamed("COPY t FROM STDIN"), sync, data("x\tten\n"), done, sync),
		{query("SELECT * FROM t ORDER BY id")},
	} {
		p.exchange(1, sent...)
	}
}

// TestRandomTransactions walks the transaction state machine, with settings, cursors and locks that follow it.
func TestRandomTransactions(t *testing.T) {
	p := newPair(t)
	p.exchange(1, query("CREATE TABLE t (id int PRIMARY KEY)"))
	statements := strings.Split(`BEGIN;BEGIN;BEGIN READ ONLY;START TRANSACTION ISOLATION LEVEL REPEATABLE READ;COMMIT;COMMIT;ROLLBACK;
		COMMIT AND CHAIN;ROLLBACK AND CHAIN;SAVEPOINT a;SAVEPOINT b;RELEASE a;RELEASE b;ROLLBACK TO a;ROLLBACK TO b;
		INSERT INTO t VALUES (1);INSERT INTO t VALUES (2);DELETE FROM t;SELECT * FROM t ORDER BY id;SELECT nothing;
		SET application_name = a;SET application_name = b;SET LOCAL application_name = c;RESET ALL;SHOW application_name;
		SET TRANSACTION READ ONLY;SET TRANSACTION READ WRITE;SET TRANSACTION ISOLATION LEVEL SERIALIZABLE;
		SHOW transaction_read_only;SHOW transaction_isolation;LOCK t IN ACCESS SHARE MODE;SET CONSTRAINTS ALL DEFERRED;
		DECLARE c NO SCROLL CURSOR FOR SELECT * FROM t ORDER BY id;DECLARE c CURSOR WITH HOLD FOR SELECT * FROM t ORDER BY id;FETCH c;CLOSE c`, ";")
	random := rand.New(rand.NewPCG(3, 4))
	pick := func() string { return strings.TrimSpace(statements[random.IntN(len(statements))]) }
	var history []string
	for range 3000 {
		first, second := pick(), pick()
		sent := [...]messages{
			{query(first)}, {query(first)}, {query(first + "; " + second)},
			append(unnamed(first), sync), slices.Concat(unnamed(first), unnamed(second), messages{sync}),
		}[random.IntN(5)]
		if !p.exchange(1, sent...) {
			t.Fatalf("after:\n%s", strings.Join(history[max(0, len(history)-12):], "\n"))
		}
		history = append(history, fmt.Sprint(len(sent), sent[0], sent[len(sent)/2]))
	}
}

func TestRandomFetches(t *testing.T) {
	p := newPair(t)
	random := rand.New(rand.NewPCG(5, 6))
	for _, rows := range []int{0, 3, 300} {
		p.exchange(1, query(fmt.Sprintf("CLOSE ALL; DECLARE c SCROLL CURSOR WITH HOLD FOR SELECT * FROM generate_series(1, %d)", rows)))
		for range 300 {
			n := random.IntN(2*rows+7) - rows - 3
			directions := []string{
				"NEXT", "PRIOR", "FIRST", "LAST", "ALL", "BACKWARD ALL", "0",
				fmt.Sprint("ABSOLUTE ", n), fmt.Sprint("RELATIVE ", n/2), fmt.Sprint("FORWARD ", n/2), fmt.Sprint("BACKWARD ", n/2),
			}
			if !p.exchange(1, query([]string{"FETCH ", "MOVE "}[random.IntN(2)]+directions[random.IntN(len(directions))]+" FROM c")) {
				return
			}
		}
	}
}
