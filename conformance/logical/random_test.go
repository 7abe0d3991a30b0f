package logical

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/engine/postgres"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
)

var (
	firstSeed = flag.Int("first-seed", 0, "the first seed of TestRandomHistory")
	seeds     = flag.Int("seeds", len(captures), "how many runs TestRandomHistory makes")
	steps     = flag.Int("steps", 40, "how many transactions commit in each run of TestRandomHistory")
)

// captures are the ways to capture a database. Seeds take them in turn.
var captures = []struct{ name, publication, settings string }{
	{name: "trigger"},
	{name: "no trigger", settings: "ddl_trigger = false"},
	{name: "via root", publication: "FOR TABLES IN SCHEMA public WITH (publish_via_partition_root)", settings: "publication = 'dba'"},
	{name: "all tables, no trigger", publication: "FOR ALL TABLES WITH (publish_via_partition_root)", settings: "publication = 'dba'\nddl_trigger = false"},
}

const randomSchema = `CREATE SCHEMA aside; CREATE TABLE t (id int PRIMARY KEY, v int, a int); CREATE TABLE bag (LIKE t); ALTER TABLE bag REPLICA IDENTITY FULL;
	CREATE TABLE p (LIKE t INCLUDING ALL) PARTITION BY RANGE (id); CREATE TABLE low PARTITION OF p FOR VALUES FROM (0) TO (10);
	CREATE TABLE high PARTITION OF p FOR VALUES FROM (10) TO (20);`

// withoutJIT keeps the many small queries quick.
const withoutJIT = "DO $$BEGIN EXECUTE format('ALTER DATABASE %I SET jit = off', current_database()); END$$"

var judgedTables = []string{"t", "p", "bag", "high"}

// In these, ? and ! are columns that may or may not exist, # is a small number, and @ is a table.
var (
	randomWrites = []string{
		"INSERT INTO @ (id, v) VALUES (#, #), (#, #) ON CONFLICT DO NOTHING", "INSERT INTO @ (id, ?) VALUES (#, #) ON CONFLICT DO NOTHING",
		"INSERT INTO high (id, v) VALUES (10 + # / 2, #) ON CONFLICT DO NOTHING", "UPDATE @ SET v = # WHERE id % 3 = # % 3",
		"UPDATE @ SET ? = # WHERE id < #", "UPDATE @ SET id = # WHERE id = #", "DELETE FROM @ WHERE id = #", "UPDATE @ SET s = # WHERE id > #",
	}
	// With the event trigger, these cost neither a copy nor a gap.
	ordinaryDDL = []string{
		"ALTER TABLE @ ADD ? int", "ALTER TABLE @ ADD ? int DEFAULT #", "ALTER TABLE @ ADD ? smallint NOT NULL DEFAULT #, ALTER v TYPE bigint",
		"ALTER TABLE @ ALTER ? TYPE bigint", "ALTER TABLE @ ALTER id TYPE bigint USING id::bigint", "ALTER TABLE @ DROP ?",
		"ALTER TABLE @ ADD s varchar(9) DEFAULT '#'", "ALTER TABLE @ ALTER s TYPE text", "ALTER TABLE @ DROP s",
		"CREATE TABLE top PARTITION OF p FOR VALUES FROM (20) TO (40); INSERT INTO p (id, v) VALUES (20 + #, #)",
		"CREATE TABLE top (LIKE p INCLUDING GENERATED); ALTER TABLE p ATTACH PARTITION top FOR VALUES FROM (20) TO (40); INSERT INTO p (id, v) VALUES (20 + #, #)",
		"DROP TABLE top", "ALTER TABLE p DETACH PARTITION top; DROP TABLE top", "DROP TABLE high", "TRUNCATE low",
	}
	randomDDL = []string{
		"ALTER TABLE @ ADD ? int GENERATED ALWAYS AS (id + #) STORED", "ALTER TABLE @ ADD ? int DEFAULT random() * #",
		"ALTER TABLE @ ALTER ? TYPE bigint USING ? + 1", "ALTER TABLE @ ALTER id TYPE int", "ALTER TABLE @ ALTER ? SET DEFAULT #",
		"ALTER TABLE @ RENAME ? TO !", "ALTER TABLE @ ALTER v TYPE int USING v + 1", "TRUNCATE @", "VACUUM FULL @",
		"ALTER TABLE t REPLICA IDENTITY FULL", "ALTER TABLE t REPLICA IDENTITY DEFAULT",
		"ALTER TABLE t DROP CONSTRAINT t_pkey; UPDATE t SET v = #; ALTER TABLE t ADD PRIMARY KEY (id)",
		"ALTER TABLE bag SET UNLOGGED; DELETE FROM bag WHERE id < #; ALTER TABLE bag SET LOGGED",
		"ALTER TABLE @ SET SCHEMA aside; DELETE FROM aside.@ WHERE id < #; ALTER TABLE aside.@ SET SCHEMA public",
		"ALTER TABLE p DETACH PARTITION high", "ALTER TABLE p ATTACH PARTITION high FOR VALUES FROM (10) TO (20)", "TRUNCATE high",
		"CREATE TABLE high PARTITION OF p FOR VALUES FROM (10) TO (20)",
		"CREATE TABLE high (LIKE p INCLUDING ALL); INSERT INTO high (id, v) VALUES (10 + # / 2, #)",
		"CREATE TABLE n (LIKE t INCLUDING GENERATED, PRIMARY KEY (id)); INSERT INTO n (id, v) SELECT id, v + 1 FROM t",
		"DROP TABLE t; ALTER TABLE n RENAME TO t; ALTER INDEX n_pkey RENAME TO t_pkey",
		"ALTER TABLE t RENAME TO old; ALTER INDEX t_pkey RENAME TO old_pkey; ALTER TABLE n RENAME TO t; ALTER INDEX n_pkey RENAME TO t_pkey",
		"DROP TABLE old",
	}
)

// randomTransaction has at most one schema change if that is to be an ordinary one.
func randomTransaction(random *rand.Rand, ordinary bool) string {
	var statements []string
	for altered := false; len(statements) == 0 || random.IntN(4) == 0; {
		templates := randomWrites
		switch {
		case random.IntN(3) > 0:
		case !ordinary:
			templates = slices.Concat(ordinaryDDL, randomDDL)
		case !altered:
			templates, altered = ordinaryDDL, true
		}
		statements = append(statements, randomStatement(random, templates))
	}
	return strings.Join(statements, "; ")
}

func randomStatement(random *rand.Rand, templates []string) string {
	column := func() string { return string(rune('a' + random.IntN(3))) }
	sql := strings.NewReplacer("?", column(), "!", column(), "@", judgedTables[random.IntN(3)]).Replace(templates[random.IntN(len(templates))])
	for strings.Contains(sql, "#") {
		sql = strings.Replace(sql, "#", fmt.Sprint(random.IntN(20)), 1)
	}
	return sql
}

// snapshot is the source after one commit.
type snapshot struct {
	at     string
	tables map[string]tableSnapshot
}

type tableSnapshot struct {
	OID       string
	Partition bool
	// Columns has the names by number.
	Columns map[string]string
	Rows    []map[string]*json.Number
}

func (p *pair) snapshot() snapshot {
	s := snapshot{at: p.onSource("SELECT clock_timestamp()"), tables: map[string]tableSnapshot{}}
	for _, name := range judgedTables {
		if p.onSource("SELECT to_regclass('"+name+"') IS NULL") == "t" {
			continue
		}
		var table tableSnapshot
		if err := json.Unmarshal([]byte(p.onSource(fmt.Sprintf(`SELECT json_build_object('oid', oid, 'partition', relispartition,
			'columns', (SELECT json_object_agg(attnum, attname) FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped),
			'rows', (SELECT json_agg(r) FROM %s r)) FROM pg_class c WHERE oid = '%[1]s'::regclass`, name))), &table); err != nil {
			p.t.Fatal(err)
		}
		s.tables[name] = table
	}
	return s
}

// judge compares a table as of a snapshot with that snapshot, in the columns that it still has. It reports whether
// the proxy gave an answer.
func (p *pair) judge(name string, then snapshot, now tableSnapshot) (answered bool) {
	was := then.tables[name]
	old, present := []string{"id", "v"}, []string{"id", "v"}
	for number, column := range now.Columns {
		if was.OID == now.OID && was.Columns[number] != "" {
			old, present = append(old, was.Columns[number]), append(present, column)
		}
	}
	var want, got []string
	for _, row := range was.Rows {
		var values []any
		for _, column := range old {
			if values = append(values, ""); row[column] != nil {
				values[len(values)-1] = *row[column]
			}
		}
		want = append(want, fmt.Sprintln(values...))
	}
	query := fmt.Sprintf("SELECT %s FROM %s FOR SYSTEM_TIME AS OF '%s'", strings.Join(present, ", "), name, then.at)
	result := p.client.ExecParams(p.t.Context(), query, nil, nil, nil, nil).Read()
	if postgres.Code(result.Err) == codes.InvalidParameterValue {
		return false
	}
	for _, row := range result.Rows {
		var values []any
		for _, value := range row {
			values = append(values, string(value))
		}
		got = append(got, fmt.Sprintln(values...))
	}
	slices.Sort(want)
	if slices.Sort(got); result.Err != nil || !slices.Equal(got, want) {
		p.t.Fatalf("%s\n got %q, %v\nwant %q\n%s", query, got, result.Err, want, p.ask("SELECT table_name, state, reason, history FROM yoda.tables"))
	}
	return true
}

// TestRandomHistory changes schemas, partitions and rows, with the proxy running and stopped. Each instant's state
// must be the source's, or be refused. With the event trigger, ordinary migrations must leave none to refuse.
func TestRandomHistory(t *testing.T) {
	t.Parallel()
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		capture := captures[seed%len(captures)]
		t.Run(fmt.Sprint(seed, " ", capture.name), func(t *testing.T) {
			server := pgtest.Shared(t)
			if seed/len(captures)%2 == 1 {
				server = pgtest.Start(t, pgtest.Options{BinDir: pgtest.BinDir18(t)})
			}
			p := preparePair(t, server, randomSchema+withoutJIT)
			if capture.publication != "" {
				p.write("CREATE PUBLICATION dba " + capture.publication)
			}
			p.serve(capture.settings)
			p.ask("SELECT yoda.sync()")
			p.runRandomly(rand.New(rand.NewPCG(uint64(seed), 0)), capture.settings == "")
			p.proxy.Stop(syscall.SIGTERM)
			p.detach()
		})
	}
}

// runRandomly also checks, if the source is shielded, that capture fails none of its statements.
func (p *pair) runRandomly(random *rand.Rand, shielded bool) {
	var history []snapshot
	var asked, answered, gapless int
	for len(history) < *steps {
		stop := []syscall.Signal{0, 0, syscall.SIGTERM, syscall.SIGKILL}[random.IntN(4)]
		ordinary, covered := random.IntN(2) == 0, map[string]string{}
		for _, name := range judgedTables[:3] {
			if ordinary && shielded {
				covered[name] = p.coverage(name)
			}
		}
		first, length := len(history), 1+random.IntN(20)
		for stopAt := first + random.IntN(length); len(history) < first+length; {
			if stop != 0 && len(history) == stopAt {
				p.proxy.Stop(stop)
			}
			sql := randomTransaction(random, ordinary)
			// Many make no sense for the tables as they are, and Postgres refuses those.
			if err := p.source.Exec(p.t.Context(), sql).Close(); err == nil {
				history = append(history, p.snapshot())
				p.t.Log(history[len(history)-1].at, sql)
			} else if shielded && strings.Contains(err.Error(), "publi") {
				p.t.Fatalf("%s: %v", sql, err)
			}
		}
		if stop != 0 {
			p.resume()
		}
		p.ask("SELECT yoda.sync()")
		now := p.snapshot()
		for name, table := range now.tables {
			if table.Partition || !p.isReady(name) {
				continue
			}
			if !p.judge(name, p.snapshot(), table) {
				p.t.Fatalf("the present of %s is refused", name)
			}
			for i, then := range append(slices.Clone(history[first:]), history[random.IntN(len(history))]) {
				given := p.judge(name, then, table)
				if asked++; given {
					answered++
				}
				if covered[name] != "" && i < length {
					if gapless++; !given {
						p.t.Fatalf("ordinary migrations left %s a gap at %s", name, then.at)
					}
				}
			}
			if covered[name] != "" && p.coverage(name) != covered[name] {
				p.t.Fatalf("ordinary migrations cost %s a copy: its history covers %s", name, p.coverage(name))
			}
		}
	}
	if p.t.Logf("%d steps; %d of %d instants answered, of which %d had to be", len(history), answered, asked, gapless); answered < asked/10 {
		p.t.Error("too few instants were answered")
	}
}

// isReady allows only for what Postgres 18 cannot publish.
func (p *pair) isReady(name string) bool {
	state := p.ask("SELECT state, reason FROM yoda.tables WHERE state <> 'dropped' AND schema_name = 'public' AND table_name = '" + name + "'")
	if !strings.HasPrefix(state, "ready") && !strings.Contains(state, "generated column") && !strings.Contains(state, "another replica identity") {
		p.t.Fatalf("table %s is %s", name, state)
	}
	return strings.HasPrefix(state, "ready")
}
