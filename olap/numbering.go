package olap

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// numbering gives all sources' transactions their numbers. Writers commit independently, and a copy is installed long after
// it got its number, so a higher number can become visible first. It is safe for concurrent use.
type numbering struct {
	mu   sync.Mutex
	last int64
	// first is the lowest number that can be relied on to mean what it once did.
	first int64
	// open has the lowest number of each holder whose versions queries do not see yet.
	open map[*holder]int64
}

// holder has a size, so that two of them never have one address.
type holder struct{ _ byte }

func (n *numbering) take(h *holder) int64 {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.open == nil {
		n.open = map[*holder]int64{}
	}
	if n.last++; n.open[h] == 0 {
		n.open[h] = n.last
	}
	return n.last
}

func (n *numbering) release(h *holder) {
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.open, h)
}

// pass hands the numbers of one holder to another.
func (n *numbering) pass(from, to *holder) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if lowest := n.open[from]; lowest != 0 && (n.open[to] == 0 || lowest < n.open[to]) {
		n.open[to] = lowest
	}
	delete(n.open, from)
}

func (n *numbering) resume(first, last int64) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.first, n.last = first, max(n.last, last, first)
}

// Numbers says how far transactions have been numbered.
type Numbers struct {
	// Numbers below First, if that is not zero, were given by a mirror that has been lost.
	First, Last int64
	// Settled is the number up to which queries see every transaction.
	Settled int64
}

// Numbers holds for the tables and queries that are asked for after it.
func (m *Mirror) Numbers() Numbers {
	n := &m.numbering
	n.mu.Lock()
	defer n.mu.Unlock()
	numbers := Numbers{First: n.first, Last: n.last, Settled: n.last}
	for _, lowest := range n.open {
		numbers.Settled = min(numbers.Settled, lowest-1)
	}
	return numbers
}

// loadNumbers finds where the numbers go on. Where versions were lost, they leap past all that can have been given before.
func (w *Writer) loadNumbers(ctx context.Context, lost bool) error {
	s := &script{ctx: ctx, writer: w}
	known, err := w.conn.All(ctx, "SELECT 1 FROM duckdb_tables() WHERE table_name = 'yoda_transactions'", pgtypes.Int4)
	if s.err = err; len(known) == 0 {
		s.run("%s; ALTER TABLE yoda_sources ADD COLUMN last_txn BIGINT; ALTER TABLE yoda_identity ADD COLUMN first_txn BIGINT", createTransactions)
		s.run("UPDATE yoda_mirror SET format = %d", secondFormat)
		s.numberVersions()
	}
	if lost || w.mirror.options.Path == "" {
		s.run("UPDATE yoda_identity SET first_txn = %d", time.Now().UnixMicro())
	}
	if s.err != nil {
		return s.err
	}
	stored, err := w.conn.All(ctx, `SELECT first_txn, greatest((SELECT max(txn) FROM yoda_transactions), (SELECT max(last_txn) FROM yoda_sources))
		FROM yoda_identity`, pgtypes.Int8, pgtypes.Int8)
	if err == nil {
		w.mirror.numbering.resume(stored[0][0].Int(), stored[0][1].Int())
	}
	return err
}

// numberVersions makes a transaction of each instant at which one source's versions began. It serves the versions of the first
// format, and the rows of a mirror that starts to keep history.
func (s *script) numberVersions() {
	m := s.writer.mirror
	var sources, instants []string
	for _, t := range s.writer.Tables() {
		if !slices.Contains(sources, t.Source) {
			sources = append(sources, t.Source)
		}
		for _, part := range m.versionParts(t) {
			if m.keepsHistory() && !t.IsCopied() {
				instants = append(instants, fmt.Sprintf("SELECT DISTINCT %d AS source, _from FROM %s", slices.Index(sources, t.Source), part))
			}
		}
	}
	if instants != nil {
		m.options.Logger.Info("numbering the transactions of the stored versions, which happens once")
	}
	s.run("CREATE TEMP TABLE instants (source INTEGER, _from TIMESTAMP)")
	for some := range slices.Chunk(instants, tablesPerUnion) {
		s.run("INSERT INTO instants FROM (%s) GROUP BY ALL", strings.Join(some, " UNION ALL "))
	}
	s.run("CREATE TEMP TABLE numbers AS SELECT source, _from, %d + row_number() OVER (ORDER BY _from, source) AS txn FROM (FROM instants GROUP BY ALL)",
		m.Numbers().Last)
	count := s.run("INSERT INTO yoda_transactions (txn, committed_at) SELECT txn, _from FROM numbers ORDER BY txn")
	for _, t := range s.writer.Tables() {
		for _, part := range m.versionParts(t) {
			// An UPDATE would have to fit in memory. The order is what lets a query skip old versions.
			s.run(`CREATE OR REPLACE TABLE %s AS SELECT v.* EXCLUDE (_row), coalesce(n.txn, 0) AS _txn
				FROM (SELECT COLUMNS(lambda name: name <> '_txn'), rowid AS _row FROM %[1]s) v
				LEFT JOIN (FROM numbers WHERE source = %d) n ON n._from = v._from ORDER BY v._row`, part, slices.Index(sources, t.Source))
		}
	}
	m.numbering.resume(m.Numbers().First, m.Numbers().Last+count)
	s.run("DROP TABLE numbers; DROP TABLE instants")
}

// versionParts are the parts of a table that hold versions.
func (m *Mirror) versionParts(t *Table) []string {
	return slices.DeleteFunc(m.parts(t), func(part string) bool { return part == t.shared() })
}
