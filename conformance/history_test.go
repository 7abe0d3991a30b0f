package conformance

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
)

// historyModel is the history rules for a table (id, v), at their simplest.
type historyModel struct {
	rows     map[int]int
	versions map[int][]string
}

func (m historyModel) clone() historyModel {
	return historyModel{maps.Clone(m.rows), maps.Clone(m.versions)}
}

func (m historyModel) record(operation string, id, v int) {
	m.versions[id] = append(slices.Clip(m.versions[id]), fmt.Sprint(operation, v))
	if m.rows[id] = v; operation == "D" {
		delete(m.rows, id)
	}
}

// step picks a statement that will succeed, and applies it to the model.
func (m historyModel) step(random *rand.Rand) string {
	const keys = 8
	id, other, v := random.IntN(keys), random.IntN(keys), random.IntN(1000)
	old, exists := m.rows[id]
	_, taken := m.rows[other]
	switch choice := random.IntN(30); {
	case choice == 0:
		for id, v := range m.rows {
			m.record("D", id, v)
		}
		return "TRUNCATE t"
	case choice < 3:
		for id, v := range m.rows {
			m.record("U", id, v+1)
		}
		return "UPDATE t SET v = v + 1"
	case !exists:
		m.record("I", id, v)
		return fmt.Sprintf("INSERT INTO t VALUES (%d, %d)", id, v)
	case choice < 10:
		m.record("D", id, old)
		return fmt.Sprintf("DELETE FROM t WHERE id = %d", id)
	case choice < 17 && !taken:
		m.record("D", id, old)
		m.record("I", other, old)
		return fmt.Sprintf("UPDATE t SET id = %d WHERE id = %d", other, id)
	}
	m.record("U", id, v)
	return fmt.Sprintf("INSERT INTO t VALUES (%d, %d) ON CONFLICT (id) DO UPDATE SET v = excluded.v", id, v)
}

// transaction picks a few statements, some of which are rolled back, and returns the model after them.
func (m historyModel) transaction(random *rand.Rand) (string, historyModel) {
	statements, next := []string{"BEGIN"}, m.clone()
	for range 1 + random.IntN(4) {
		if random.IntN(8) == 0 {
			statements = append(statements, "SAVEPOINT s", next.clone().step(random), "ROLLBACK TO s")
		}
		statements = append(statements, next.step(random))
	}
	if random.IntN(8) == 0 {
		return strings.Join(append(statements, "ROLLBACK"), "; "), m
	}
	return strings.Join(append(statements, "COMMIT"), "; "), next
}

func inKeyOrder[V any](byKey map[int]V) string {
	var rows [][]string
	for _, id := range slices.Sorted(maps.Keys(byKey)) {
		rows = append(rows, []string{fmt.Sprint(id), strings.Trim(fmt.Sprint(byKey[id]), "[]")})
	}
	return fmt.Sprint(rows)
}

func TestHistoryFollowsTheModel(t *testing.T) {
	for seed, mode := range []string{"temporal", "destructive"} {
		t.Run(mode, func(t *testing.T) {
			inEachMode(t, func(t *testing.T, at site) { followModel(t, at, mode, uint64(seed)) })
		})
	}
}

func followModel(t *testing.T, at site, mode string, seed uint64) {
	_, url := at.serve(t, t.TempDir(), "--sync-mode", mode)
	conn := pgtest.Connect(t, url)
	traveller{t, conn}.define("CREATE TABLE t (id int PRIMARY KEY, v int); SET yoda.route = olap")
	random, model := rand.New(rand.NewPCG(seed, 0)), historyModel{map[int]int{}, map[int][]string{}}
	for i := range 400 {
		var sql string
		sql, model = model.transaction(random)
		pgtest.Exec(t, conn, sql)
		if random.IntN(10) == 0 {
			expect(t, fmt.Sprint("rows after transaction ", i), fmt.Sprint(pgtest.Exec(t, conn, "SELECT * FROM t ORDER BY id")), inKeyOrder(model.rows))
		}
	}
	if mode != "temporal" {
		return
	}
	expect(t, "versions", fmt.Sprint(pgtest.Exec(t, conn,
		"SELECT id, string_agg(_yoda_operation || v, ' ' ORDER BY _yoda_valid_from) FROM t GROUP BY id ORDER BY id")), inKeyOrder(model.versions))
	expect(t, "versions that do not end where the next begins", pgtest.Exec(t, conn, `SELECT count(*) FROM (
				SELECT *, lead(_yoda_from) OVER (PARTITION BY id ORDER BY _yoda_seq) AS next FROM yoda_history.t) v
				WHERE _yoda_to IS DISTINCT FROM next OR _yoda_to < _yoda_from OR _yoda_valid_to <> floor(extract(epoch FROM next))`)[0][0], "0")
}
