package proxy

import (
	"flag"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
)

var exactSteps = flag.Int("exact-steps", 25, "how many random changes TestRandomChangesAndSnapshots makes")

const exactSchema = `CREATE TABLE p (id int PRIMARY KEY, n int) PARTITION BY RANGE (id);
	CREATE TABLE mid PARTITION OF p FOR VALUES FROM (0) TO (40) PARTITION BY RANGE (id);
	CREATE TABLE a PARTITION OF mid FOR VALUES FROM (0) TO (20); CREATE TABLE b PARTITION OF mid FOR VALUES FROM (20) TO (40);
	CREATE TABLE rest PARTITION OF p DEFAULT; INSERT INTO p SELECT i, i FROM generate_series(0, 99, 3) i;
	CREATE TABLE log AS TABLE p; CREATE MATERIALIZED VIEW m AS TABLE p; CREATE UNIQUE INDEX ON m (id)`

// exactChanges may fail, as when a partition is not attached. Each @ is one random number.
var exactChanges = []string{
	"INSERT INTO p VALUES (@, 1); INSERT INTO log VALUES (@, 1)", "UPDATE p SET n = n + @", "UPDATE p SET id = 99 - id WHERE id % 10 = @ % 10",
	"DELETE FROM p WHERE id % 9 = @ % 9", "INSERT INTO a VALUES (@ % 20, @)", "UPDATE b SET n = n + 1",
	"INSERT INTO log SELECT id, @ FROM p", "UPDATE log SET n = n + 1 WHERE id > @", "DELETE FROM log WHERE id < @",
	"BEGIN; SAVEPOINT s; INSERT INTO log VALUES (@, 2); RELEASE s; COMMIT", "TRUNCATE log; INSERT INTO log TABLE p", "VACUUM FREEZE log",
	"REFRESH MATERIALIZED VIEW m", "REFRESH MATERIALIZED VIEW CONCURRENTLY m", "TRUNCATE b", "VACUUM FULL a, log, m",
	"ALTER TABLE log REPLICA IDENTITY FULL", "ALTER TABLE log REPLICA IDENTITY DEFAULT",
	"ALTER TABLE mid DETACH PARTITION a CONCURRENTLY", "ALTER TABLE mid ATTACH PARTITION a FOR VALUES FROM (0) TO (20)",
	"ALTER TABLE p DETACH PARTITION mid; INSERT INTO p VALUES (@ % 40, 7)",
	"DELETE FROM rest WHERE id < 40; ALTER TABLE p ATTACH PARTITION mid FOR VALUES FROM (0) TO (40)",
	"CREATE TABLE late PARTITION OF p FOR VALUES FROM (100) TO (200); INSERT INTO p VALUES (100 + @, 1)", "DROP TABLE late",
}

// TestRandomChangesAndSnapshots reads partitions and copies, now and in a snapshot from before some changes.
func TestRandomChangesAndSnapshots(t *testing.T) {
	inBothModes(t, exactSchema, func(t *testing.T, s *sidecar, history bool) {
		random := rand.New(rand.NewPCG(uint64(*exactSteps), uint64(len(t.Name()))))
		query := func() string {
			names := []string{"p", "mid", "a", "b", "rest", "log", "m"}
			return "SELECT count(*), sum(id * n) FROM (TABLE " + names[random.IntN(len(names))] + " UNION ALL TABLE " + names[random.IntN(len(names))] + ") u"
		}
		now, past, judge, writer := s.forced(), s.forced(), s.upstream(), s.upstream()
		answered := 0
		for range *exactSteps {
			shareSnapshot(past, judge)
			for range 1 + random.IntN(2) {
				change := strings.ReplaceAll(exactChanges[random.IntN(len(exactChanges))], "@", strconv.Itoa(random.IntN(100)))
				t.Log(change, writer.Exec(t.Context(), change).Close())
			}
			now.agreesOnMirror(writer, query())
			if past.neverDiffers(judge, query()) {
				answered++
			}
		}
		if t.Logf("the mirror answered in %d of %d snapshots", answered, *exactSteps); history && answered < *exactSteps/5 {
			t.Error("that is too few")
		}
	})
}
