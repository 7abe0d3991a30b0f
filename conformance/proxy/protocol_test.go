package proxy

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/internal/testkit/proxytest"
)

type messages = []pgproto3.FrontendMessage

func queries(texts ...string) (all messages) {
	for _, text := range texts {
		all = append(all, &pgproto3.Query{String: text})
	}
	return all
}

func unnamed(sql string, values ...string) messages {
	bind := &pgproto3.Bind{}
	for _, value := range values {
		bind.Parameters = append(bind.Parameters, []byte(value))
	}
	return messages{&pgproto3.Parse{Query: sql}, bind, &pgproto3.Describe{ObjectType: 'P'}, &pgproto3.Execute{}}
}

var syncMessage = messages{&pgproto3.Sync{}}

// transcript sends all of the messages at once, and returns every answer, and then the connection's last route.
func transcript(t *testing.T, url string, sent messages) (answers []string, route string) {
	t.Helper()
	conn := pgtest.Connect(t, url)
	const marker = "SELECT 'the end', current_setting('yoda.last_route', true)"
	for _, message := range append(slices.Clone(sent), queries(marker)...) {
		conn.Frontend().Send(message)
	}
	if err := conn.Frontend().Flush(); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	for {
		message, err := conn.ReceiveMessage(ctx)
		if err != nil {
			t.Fatalf("%v, after %s", err, answers[max(len(answers)-2, 0):])
		}
		text, _ := json.Marshal(message)
		switch m := message.(type) {
		case *pgproto3.DataRow:
			if string(m.Values[0]) == "the end" {
				return append(answers, conn.ParameterStatus("TimeZone"), conn.ParameterStatus("DateStyle")), string(m.Values[1])
			}
		case *pgproto3.ParameterStatus: // Within a script it comes sooner through the proxy, as it did before Postgres 14.
			continue
		case *pgproto3.ErrorResponse:
			text = fmt.Appendf(nil, "error %s at %d: %s", m.Code, m.Position, m.Message)
		case *pgproto3.NoticeResponse:
			text = fmt.Appendf(nil, "notice %s: %s", m.Code, m.Message)
		case *pgproto3.NotificationResponse:
			text = fmt.Appendf(nil, "notification %s", m.Payload)
		}
		answers = append(answers, string(text))
	}
}

const (
	hours    = "SELECT extract(hour FROM at)::int AS hour, count(*) FROM sales GROUP BY 1 ORDER BY 1"
	above    = "SELECT region, avg(amount) FROM sales WHERE amount > $1 GROUP BY region ORDER BY 1"
	divides  = "SELECT sum(1 / (id - 5)) FROM sales"
	tempLog  = "CREATE TEMP TABLE log (n int)"
	countLog = "SELECT count(*) FROM log"
)

// conversations must get the same answers, message for message, from the proxy as from Postgres.
// Each has the route on which its last query must run.
var conversations = []struct {
	name, route string
	sent        messages
}{
	{"simple", "olap", queries(report, "SELECT * FROM totals ORDER BY 1")},
	{"key lookup", "oltp", queries(report, "SELECT * FROM sales WHERE id = 7")},
	{"empty and unknown", "oltp", queries("", ";", "-- ping", "SELEC 1", "SELECT 'a", "SELECT count(*) FROM sales WHERE id > $1",
		"SELECT count(*) FROM sales WHERE 0 < "+strings.Repeat("1+", 25_000)+"1", "SELECT count(*) FROM sales TABLESAMPLE system (100) REPEATABLE (1)")},
	{"in a block", "olap", queries("BEGIN", "SET search_path = public", "SAVEPOINT a", "/* note */ "+report, "ROLLBACK")},
	{"after a write", "oltp", queries("BEGIN", "DELETE FROM sales WHERE id < 9", report, "ROLLBACK")},
	{"after a lock", "oltp", queries("BEGIN", "LOCK sales IN SHARE MODE", report, "ROLLBACK")},
	{"under a snapshot", "olap", queries("BEGIN ISOLATION LEVEL REPEATABLE READ", report, "COMMIT")},
	{"serializable", "oltp", queries("BEGIN ISOLATION LEVEL SERIALIZABLE", report, "COMMIT")},
	{"failure in a block", "olap", queries("BEGIN", "SAVEPOINT a", divides, report, "ROLLBACK TO a", report, "COMMIT")},
	{"script", "olap", queries("SET TIME ZONE 'Asia/Tokyo'; " + hours + "; RESET TIME ZONE; " + hours)},
	{"script that fails", "oltp", queries(tempLog, report+"; INSERT INTO log VALUES (1); SELECT 'é', nothing; SELECT 2", countLog)},
	{"script with transactions", "oltp", queries(tempLog, report+"; INSERT INTO log VALUES (1); COMMIT; INSERT INTO log VALUES (2); BEGIN; "+report,
		"ROLLBACK", report+"; SAVEPOINT a", countLog)},
	{"script with COPY", "oltp", slices.Concat(queries(tempLog, report+"; COPY log FROM STDIN; "+countLog),
		messages{&pgproto3.CopyData{Data: []byte("1\n2\n")}, &pgproto3.CopyDone{}})},
	{"parameters", "olap", slices.Concat(unnamed(above, "nonsense"), syncMessage, unnamed(above, "100.5"), syncMessage)},
	{"named and binary", "olap", messages{
		&pgproto3.Parse{Name: "a", Query: above}, &pgproto3.Describe{ObjectType: 'S', Name: "a"}, &pgproto3.Sync{},
		&pgproto3.Parse{Name: "a", Query: hours}, &pgproto3.Sync{}, &pgproto3.Query{String: "DEALLOCATE a"}, &pgproto3.Parse{Name: "a", Query: above},
		&pgproto3.Bind{PreparedStatement: "a", Parameters: [][]byte{[]byte("1")}, ResultFormatCodes: []int16{1}}, &pgproto3.Execute{}, &pgproto3.Sync{}}},
	{"name taken", "oltp", messages{
		&pgproto3.Parse{Name: "a", Query: hours}, &pgproto3.Sync{}, &pgproto3.Parse{Name: "a", Query: report}, &pgproto3.Sync{},
		&pgproto3.Bind{PreparedStatement: "a"}, &pgproto3.Execute{}, &pgproto3.Sync{}}},
	{"unnamed statement survives", "oltp", messages{
		&pgproto3.Parse{Name: "a", Query: report}, &pgproto3.Parse{Query: "SELECT 42"},
		&pgproto3.Bind{PreparedStatement: "a"}, &pgproto3.Execute{}, &pgproto3.Sync{}, &pgproto3.Bind{}, &pgproto3.Execute{}, &pgproto3.Sync{},
		&pgproto3.Query{String: "SELECT name FROM pg_prepared_statements"}}},
	{"pipeline", "oltp", slices.Concat(queries(tempLog), unnamed(report), unnamed("INSERT INTO log VALUES (1)"), unnamed(report),
		unnamed("SELECT 1 / 0"), unnamed(report), syncMessage, unnamed("nonsense"), unnamed(report), syncMessage, queries(countLog))},
	{"row limits", "olap", messages{
		&pgproto3.Query{String: "BEGIN"}, &pgproto3.Parse{Query: hours}, &pgproto3.Bind{DestinationPortal: "p"},
		&pgproto3.Execute{Portal: "p", MaxRows: 10}, &pgproto3.Sync{}, &pgproto3.Query{String: "FETCH 2 FROM p"},
		&pgproto3.Execute{Portal: "p", MaxRows: 12}, &pgproto3.Flush{}, &pgproto3.Execute{Portal: "p", MaxRows: 5}, &pgproto3.Execute{Portal: "p"}, &pgproto3.Sync{},
		&pgproto3.Query{String: "COMMIT"}, &pgproto3.Execute{Portal: "p"}, &pgproto3.Sync{}}},
	{"cursor", "olap", queries("DECLARE c CURSOR FOR "+hours, "BEGIN", "DECLARE c SCROLL CURSOR FOR "+hours, "MOVE 3 IN c", "SAVEPOINT a", "DECLARE d CURSOR FOR "+report,
		"ROLLBACK TO a", "FETCH d", "FETCH c", "ROLLBACK TO a", "MOVE BACKWARD 2 IN c", "CLOSE c", "FETCH c", "ROLLBACK")},
	{"COPY out", "olap", slices.Concat(queries("COPY ("+report+") TO STDOUT (FORMAT csv, HEADER)", "COPY ("+report+") TO STDOUT (nonsense)"),
		unnamed("COPY ("+hours+") TO STDOUT BINARY"), syncMessage)},
	{"COPY in", "olap", slices.Concat(queries(tempLog), unnamed("COPY log FROM STDIN"), syncMessage,
		messages{&pgproto3.CopyData{Data: []byte("1\n")}, &pgproto3.CopyDone{}}, syncMessage, queries("COPY log FROM STDIN"),
		messages{&pgproto3.CopyFail{Message: "no"}}, queries(countLog, report))},
	{"notices", "olap", queries("LISTEN news", "NOTIFY news, 'hello'", "DO $$BEGIN RAISE NOTICE 'a;b'; END$$", report)},
	{"VACUUM after SET", "oltp", slices.Concat(queries(tempLog, "SET search_path = public"), unnamed("VACUUM log"), syncMessage, queries("RESET ALL", "VACUUM log"))},
	{"styles", "oltp", queries("SET DateStyle = German", "SET IntervalStyle = iso_8601", "SET extra_float_digits = -3", "SET bytea_output = escape",
		"SET client_encoding = LATIN1", "SELECT max(at), max(at) - min(at), max(id / 7::float8), '\\x41'::bytea, max(region) FROM sales WHERE region <> 'x\xe9'")},
}

func checkConversations(t *testing.T, s *sidecar) {
	for i, c := range conversations {
		t.Run(c.name, func(t *testing.T) {
			role := fmt.Sprintf("%s_%d", databaseOf(s.direct), i) // What one role's reads have taught does not route another's.
			connect(t, s.direct).exec("CREATE ROLE " + role + " LOGIN SUPERUSER")
			want, _ := transcript(t, asUser(s.direct, role), c.sent)
			got, route := transcript(t, asUser(s.proxied, role), c.sent)
			for i := range max(len(got), len(want)) {
				if i >= len(got) || i >= len(want) || got[i] != want[i] {
					t.Fatalf("answer %d differs:\n got %v\nwant %v", i, got[i:min(i+2, len(got))], want[i:min(i+2, len(want))])
				}
			}
			if route != c.route {
				t.Errorf("the last query ran on %s, want %s", route, c.route)
			}
		})
	}
}

func TestConversations(t *testing.T) { checkConversations(t, start(t, salesSchema)) }

func TestConversationsOnPostgres18(t *testing.T) {
	checkConversations(t, startOn(t, startPostgres18(t).NewDatabase(t), salesSchema))
}

func TestCursorsFetchFromTheMirror(t *testing.T) {
	s := start(t, salesSchema)
	c := s.client()
	c.exec("DECLARE held CURSOR WITH HOLD FOR " + hours)
	c.gives("SHOW yoda.last_route", "olap")
	s.upstream().exec("DELETE FROM sales WHERE id > 2000")
	c.gives("FETCH 2 FROM held", "0|125 1|125")
	c.gives("FETCH PRIOR FROM held", "0|125")
	if got := c.ExecParams(t.Context(), "FETCH LAST FROM held", nil, nil, nil, nil).Read(); got.Err != nil || string(got.Rows[0][0]) != "23" {
		t.Errorf("FETCH LAST gave %q, %v", got.Rows, got.Err)
	}
	c.exec("DISCARD ALL")
	c.fails("34000", "FETCH held")

	c.exec("BEGIN; DECLARE plain CURSOR FOR SELECT id FROM sales")
	c.gives("FETCH plain", "1")
	c.gives("DELETE FROM sales WHERE CURRENT OF plain RETURNING id", "1")
}

func TestCancelAndTimeout(t *testing.T) {
	s := start(t, salesSchema)
	for _, sql := range []string{"SELECT pg_sleep(600)", endless} {
		c := s.client()
		c.exec("BEGIN")
		failed := make(chan error, 1)
		go func() { failed <- c.Exec(context.Background(), sql).Close() }()
		proxytest.Eventually(t, "the statement to be canceled", func() bool {
			_ = c.CancelRequest(t.Context())
			return len(failed) > 0
		})
		if err := <-failed; codeOf(err) != "57014" || c.TxStatus() != 'E' {
			t.Errorf("%s: got %v and status %c", sql, err, c.TxStatus())
		}
		c.exec("ROLLBACK; SET statement_timeout = 200")
		c.fails("57014", sql)
	}
}

func TestLargeMessages(t *testing.T) {
	c := start(t, "").client()
	value := strings.Repeat("0123456789", 1<<20)
	got := c.ExecParams(t.Context(), "SELECT $1::text FROM generate_series(1, 3)", [][]byte{[]byte(value)}, nil, nil, nil).Read()
	if got.Err != nil || len(got.Rows) != 3 || string(got.Rows[2][0]) != value {
		t.Errorf("got %d rows, %v", len(got.Rows), got.Err)
	}
	var batch pgconn.Batch
	for range 20_000 {
		batch.ExecParams("SELECT repeat('x', 200)", nil, nil, nil, nil)
	}
	if results, err := c.ExecBatch(t.Context(), &batch).ReadAll(); err != nil || len(results) != 20_000 {
		t.Errorf("got %d results, %v", len(results), err)
	}
}
