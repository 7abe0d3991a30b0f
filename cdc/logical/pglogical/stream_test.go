package pglogical

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/yoda-proxy/yoda/internal/engine/postgres"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/temporal"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

// tap is the stream of a real database, decoded as of one survey.
type tap struct {
	t         *testing.T
	ctx       context.Context
	options   Options
	writer    *pgconn.PgConn
	publisher *Publisher
	session   *postgres.Session
	survey    *postgres.Survey
	stream    *Stream
}

func newTap(t *testing.T, script string) *tap {
	url := pgtest.Shared(t).NewDatabase(t)
	source, err := postgres.Parse(url)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	p := &tap{t: t, ctx: ctx, writer: pgtest.Connect(t, url)}
	p.must(err)
	p.options = Options{Source: source, Name: "yoda_" + source.Config().Database, Logger: slog.New(slog.DiscardHandler)}
	p.publisher, p.session = NewPublisher(p.options), source.NewSession()
	t.Cleanup(p.publisher.Close)
	t.Cleanup(p.session.Close)
	pgtest.Exec(t, p.writer, script)
	p.publisher.Enable()
	watcher := source.Watch(p.publisher.Tend)
	seen, err := watcher.Refresh(ctx)
	watcher.Close()
	p.must(err)
	p.survey = seen.Survey
	p.start(Checkpoint{})
	t.Cleanup(func() { p.stream.Close() })
	return p
}

func (p *tap) must(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

func (p *tap) start(from Checkpoint) (broken string) {
	p.t.Helper()
	for {
		if p.stream != nil {
			p.stream.Close()
		}
		var err error
		p.stream, err = Connect(p.ctx, p.options)
		p.must(err)
		if broken, err = p.stream.Start(p.ctx, p.survey.Publications[p.options.Name], from); !IsSlotBusy(err) {
			p.must(err)
			return broken
		}
	}
}

// next spells the messages of the next transaction that has any.
func (p *tap) next() (lines []string) {
	p.t.Helper()
	for {
		message, err := p.stream.Next(p.ctx)
		p.must(err)
		if event, relation, isRow := EventOf(message); isRow {
			lines = append(lines, p.decode(relation, event))
		}
		switch m := message.(type) {
		case *pglogrepl.TruncateMessage:
			lines = append(lines, "T "+p.names(pgtypes.OID(m.RelationIDs[0])))
		case *pglogrepl.LogicalDecodingMessage:
			if c, is := SchemaChangeOf(m, p.options.Name); is {
				var leaves []int
				for _, listed := range c.Leaves {
					leaves = append(leaves, len(listed))
				}
				lines = append(lines, fmt.Sprintf("altered [%s] dropped [%s] born %d leaves %v wide %t",
					p.names(c.Altered...), p.names(c.Dropped...), len(c.Born), leaves, c.Wide))
			}
		case *pglogrepl.CommitMessage:
			if lines != nil {
				return lines
			}
		}
	}
}

func (p *tap) names(oids ...pgtypes.OID) string {
	var names []string
	for _, oid := range oids {
		if r := p.survey.Relations[oid]; r != nil {
			names = append(names, r.Name)
		}
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}

func (p *tap) decode(relation uint32, event Event) string {
	p.t.Helper()
	plans, root := p.publisher.Plans(p.survey), p.survey.Root(p.survey.Relations[pgtypes.OID(relation)])
	plan := plans[slices.IndexFunc(plans, func(plan *Plan) bool { return plan.Relation.OID == root.OID })]
	decoder := NewDecoder(p.stream.Relation(relation), plan.Definition, p.survey)
	if decoder == nil {
		return "another shape"
	}
	change, err := decoder.Decode(event)
	if err != nil {
		return err.Error()
	}
	if decoder.Generator != nil {
		_, err = decoder.Generator.Add(event, change, nil)
		p.must(err)
		changes, err := decoder.Generator.Run(p.ctx, p.session)
		p.must(err)
		change = changes[0]
	}
	return spell(plan, change)
}

func spell(plan *Plan, c temporal.Change) string {
	row := func(values []pgtypes.Value, unchanged []int) (texts []string) {
		for i, v := range values {
			switch {
			case slices.Contains(unchanged, i):
				texts = append(texts, "unchanged")
			case v.IsNull():
				texts = append(texts, "NULL")
			default:
				texts = append(texts, fmt.Sprintf("%.24s", pgtypes.Format(pgtypes.Canonical, plan.Relation.Columns[i].Type, v)))
			}
		}
		return texts
	}
	return fmt.Sprint(c.Op, map[bool]string{true: " key ", false: " "}[c.KeyOnly], row(c.Old, nil), row(c.New, c.Unchanged))
}

func (p *tap) expect(script string, want ...string) {
	p.t.Helper()
	pgtest.Exec(p.t, p.writer, script)
	if got := p.next(); !slices.Equal(got, want) {
		p.t.Errorf("%s\n got %q\nwant %q", script, got, want)
	}
}

const tables = `CREATE TABLE t (id int PRIMARY KEY, v text); ALTER TABLE t ALTER v SET STORAGE EXTERNAL;
	CREATE TABLE p (id int PRIMARY KEY, v text) PARTITION BY LIST (id);
	CREATE TABLE p1 (v text, id int NOT NULL); ALTER TABLE p ATTACH PARTITION p1 FOR VALUES IN (1);`

func TestRowEventsAreDecoded(t *testing.T) {
	p := newTap(t, tables+`CREATE TABLE bag (a int, b text); ALTER TABLE bag REPLICA IDENTITY FULL; CREATE TYPE mood AS ENUM ('sad');
		CREATE TABLE odd (id int PRIMARY KEY, at timestamptz, f float8, b bytea, m mood, twice int GENERATED ALWAYS AS (id * 2) STORED)`)
	p.expect("INSERT INTO t VALUES (1, ''), (2, NULL)", "I [] [1 ]", "I [] [2 NULL]")
	p.expect("UPDATE t SET v = repeat('x', 9000) WHERE id = 1; UPDATE t SET id = 3 WHERE id = 1; DELETE FROM t WHERE id = 2",
		"U [] [1 "+strings.Repeat("x", 24)+"]", "U key [1 NULL] [3 unchanged]", "D key [2 NULL] []")
	p.expect("INSERT INTO bag VALUES (1, 'a'); UPDATE bag SET b = NULL; TRUNCATE bag", "I [] [1 a]", "U [1 a] [1 NULL]", "T bag")
	p.expect("BEGIN; INSERT INTO p VALUES (1, 'a'); SAVEPOINT s; DELETE FROM p; ROLLBACK TO s; COMMIT", "I [] [1 a]")
	p.expect(`SET TimeZone = 'Asia/Tokyo'; INSERT INTO odd VALUES (4, '2024-01-01 09:00', 0.1::float8 + 0.2, 'a', 'sad')`,
		`I [] [4 2024-01-01 00:00:00+00 0.30000000000000004 \x61 sad 8]`)

	pgtest.Exec(t, p.writer, "DROP SCHEMA "+p.options.Name+" CASCADE; ALTER TYPE mood ADD VALUE 'secret'")
	p.expect("UPDATE odd SET m = 'secret'", `a value of column "m" could not be read as type mood`)
	p.expect("ALTER TABLE t ALTER id TYPE bigint; DELETE FROM t", "another shape")
}

func TestSchemaChangesArriveInCommitOrder(t *testing.T) {
	p := newTap(t, tables+"CREATE TYPE mood AS ENUM ('sad')")
	p.expect("INSERT INTO t VALUES (1); ALTER TABLE t ALTER v SET DEFAULT 'x'; INSERT INTO t VALUES (2)",
		"I [] [1 NULL]", "altered [t] dropped [] born 0 leaves [] wide false", "I [] [2 x]")
	pgtest.Exec(t, p.writer, "BEGIN; DROP TABLE t; ROLLBACK; CREATE TEMP TABLE scratch (a int); DROP TABLE scratch; CREATE INDEX ON t (v)")
	p.expect("CREATE TABLE p2 PARTITION OF p DEFAULT", "altered [p] dropped [] born 1 leaves [] wide false")
	p.expect("ALTER TABLE p DETACH PARTITION p1", "altered [p] dropped [] born 0 leaves [1] wide false")
	p.expect("ALTER TYPE mood RENAME VALUE 'sad' TO 'blue'", "altered [] dropped [] born 0 leaves [] wide true")
	p.expect("SET session_replication_role = replica; DROP TABLE t", "altered [] dropped [t] born 0 leaves [] wide false")
}

func TestAStreamContinuesItsCheckpoint(t *testing.T) {
	p := newTap(t, tables)
	p.expect("INSERT INTO t VALUES (1)", "I [] [1 NULL]")
	first := p.stream.Checkpoint()
	p.expect("INSERT INTO t VALUES (2)", "I [] [2 NULL]")
	if broken := p.start(ParseCheckpoint(first.LSN, first.Proof())); broken != "" {
		t.Fatal(broken)
	}
	p.expect("", "I [] [2 NULL]")

	second := p.stream.Checkpoint()
	second.lastTime++
	p.start(second)
	if _, err := p.stream.Next(p.ctx); !errors.Is(err, ErrDiverged) {
		t.Errorf("after another transaction than the checkpoint's: %v", err)
	}
	if broken := p.start(first); !strings.Contains(broken, "was gone") {
		t.Errorf("without the slot: %q", broken)
	}
}

func TestWhichReleasesLoseNewTables(t *testing.T) {
	for version, want := range map[int]bool{140017: true, 140018: false, 150012: true, 150013: false, 160008: true, 170004: true, 170005: false, 180000: false} {
		if losesNewTables(version) != want {
			t.Errorf("version %d: want %t", version, want)
		}
	}
}
