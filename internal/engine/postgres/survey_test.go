package postgres_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/yoda-proxy/yoda/internal/engine/postgres"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

const schema = `CREATE TYPE mood AS ENUM ('sad', 'glad'); CREATE TYPE pair AS (a int, m mood);
	CREATE DOMAIN price AS numeric(8,2); CREATE DOMAIN prices AS price[];
	CREATE TABLE item (id int PRIMARY KEY, gone int, name text COLLATE "C" NOT NULL, cost price, costs prices, moods mood[],
		host inet, both_ pair, twice int GENERATED ALWAYS AS (id * 2) STORED);
	ALTER TABLE item DROP gone; CREATE INDEX ON item (name DESC); CREATE VIEW cheap AS SELECT id FROM item WHERE cost < 5;
	CREATE TABLE log (id int PRIMARY KEY) PARTITION BY RANGE (id); CREATE TABLE log1 PARTITION OF log FOR VALUES FROM (0) TO (10);
	CREATE PUBLICATION pub`

func watch(t *testing.T) (*pgconn.PgConn, func() *postgres.Survey) {
	t.Helper()
	url := pgtest.Shared(t).NewDatabase(t)
	conn := pgtest.Connect(t, url)
	pgtest.Exec(t, conn, schema)
	source, err := postgres.Parse(url)
	if err != nil {
		t.Fatal(err)
	}
	watcher := source.Watch(nil)
	t.Cleanup(watcher.Close)
	return conn, func() *postgres.Survey {
		t.Helper()
		seen, err := watcher.Refresh(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		return seen.Survey
	}
}

func find(s *postgres.Survey, name string) *postgres.Relation {
	if relation := s.Catalog.FindRelation("public", name, nil); relation != nil {
		return s.Relations[relation.OID]
	}
	return nil
}

func TestSurveyReadsDefinitions(t *testing.T) {
	_, survey := watch(t)
	s := survey()
	item := find(s, "item")
	var got []string
	for _, c := range item.Columns {
		got = append(got, strings.TrimSpace(fmt.Sprintln(c.Num, c.Name, c.Type, c.NotNull, c.Type.IsOpaque(), c.Collation+c.Generated)))
	}
	want := []string{
		"1 id integer true false", "3 name text true false C", "4 cost numeric false false", "5 costs price[] false true",
		"6 moods mood[] false false", "7 host inet false true", "8 both_ pair false true", "9 twice integer false false (id * 2)",
	}
	if !slices.Equal(got, want) {
		t.Errorf("columns are %q, want %q", got, want)
	}
	if item.Columns[2].Type.Mod != pgtypes.NumericMod(8, 2) {
		t.Error("the domain lost its modifier")
	}
	if !slices.Equal(item.PrimaryKey().Columns, []int16{1}) || len(item.Indexes) != 2 || !item.Indexes[1].Keys[0].Descending {
		t.Errorf("the key is %v and the indexes are %v", item.PrimaryKey(), item.Indexes)
	}
	if query := find(s, "cheap").Query; !strings.Contains(query, "FROM public.item") {
		t.Errorf("the view is %q", query)
	}
	if leaves := s.Leaves(find(s, "log")); len(leaves) != 1 || !leaves[0].WasEmpty || s.Root(leaves[0]).Name != "log" {
		t.Errorf("the partitions are %v", leaves)
	}
}

func TestFingerprintFollowsDefinitions(t *testing.T) {
	conn, survey := watch(t)
	pgtest.Exec(t, conn, "SET DateStyle = German; SET TimeZone = 'Asia/Tokyo'")
	for _, step := range []struct {
		relation, sql string
		changes       bool
	}{
		{"item", "INSERT INTO item (id, name) VALUES (1, 'a')", false},
		{"item", "VACUUM (ANALYZE, FREEZE) item", false},
		{"item", "CREATE TABLE other (a int)", false},
		{"item", "ALTER TABLE item ALTER name TYPE text USING upper(name)", true},
		{"item", "ALTER TYPE mood RENAME VALUE 'sad' TO 'blue'", true},
		{"item", "ALTER TYPE pair ADD ATTRIBUTE z int", true},
		{"item", "ALTER TABLE item ENABLE ROW LEVEL SECURITY", true},
		{"item", "ALTER PUBLICATION pub ADD TABLE item", true},
		{"item", "ALTER PUBLICATION pub DROP TABLE item; ALTER PUBLICATION pub ADD TABLE item", true},
		{"other", "CREATE TABLE child () INHERITS (other)", true},
		{"cheap", "CREATE OR REPLACE VIEW cheap AS SELECT id FROM item WHERE cost < 6", true},
		{"cheap", "ALTER TABLE item RENAME cost TO charge", true},
		{"log", "TRUNCATE log1", true},
		{"log", "ALTER TABLE log DETACH PARTITION log1; ALTER TABLE log ATTACH PARTITION log1 DEFAULT", true},
	} {
		before := find(survey(), step.relation).Fingerprint
		pgtest.Exec(t, conn, step.sql)
		s := survey()
		after := find(s, step.relation).Fingerprint
		if changed := before != after; changed != step.changes {
			t.Errorf("%s: changed is %v", step.sql, changed)
		}
		if own := pgtest.Exec(t, conn, "SELECT "+postgres.FingerprintSQL(s.Version, "'"+step.relation+"'::regclass"))[0][0]; own != after {
			t.Errorf("%s: a client computes %s, and the survey %s", step.sql, own, after)
		}
	}
}

func TestSurveyDoesNotWaitForLocks(t *testing.T) {
	conn, survey := watch(t)
	survey()
	pgtest.Exec(t, conn, "BEGIN; CREATE VIEW dear AS SELECT id FROM item; COMMIT; BEGIN; LOCK item, log, cheap")
	if s := survey(); find(s, "cheap") == nil || find(s, "item").Columns[7].Generated == "" {
		t.Error("a lock hid definitions that had not changed")
	}
	pgtest.Exec(t, conn, "ROLLBACK")
	if find(survey(), "dear") == nil {
		t.Error("the new view is missing after the lock was released")
	}
}

func TestPasswordIsNeverShown(t *testing.T) {
	source, err := postgres.Parse("host=127.0.0.1 user=u password=hunter2")
	if err != nil || strings.Contains(source.String(), "hunter2") {
		t.Errorf("got %v, %v", source, err)
	}
	if _, err := postgres.Parse("postgres://u:hunter2%zz@127.0.0.1:port/d"); err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
}

func TestRecordEndSkipsHeaders(t *testing.T) {
	wal := postgres.WAL{PageSize: 8192, SegmentSize: 1 << 24}
	for insert, want := range map[uint64]uint64{8192 + 24: 8192, 8192 + 40: 8192 + 40, 1<<24 + 40: 1 << 24, 9000: 9000} {
		if got := wal.RecordEnd(insert); got != want {
			t.Errorf("RecordEnd(%d) = %d, want %d", insert, got, want)
		}
	}
}
