package litequery

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/yoda-proxy/yoda/internal/engine/sqlite"
	"github.com/yoda-proxy/yoda/internal/sql/emit"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/inverted"
)

const (
	// selectEntered finds the rows that have up to three entries, by way of the first. The condition itself sees to any others.
	selectEntered = `SELECT id FROM _yoda_entries e WHERE relation = ?1 AND entry = ?2
		AND (?3 = ?2 OR EXISTS (SELECT 1 FROM _yoda_entries WHERE relation = ?1 AND entry = ?3 AND id = e.id))
		AND (?4 = ?3 OR EXISTS (SELECT 1 FROM _yoda_entries WHERE relation = ?1 AND entry = ?4 AND id = e.id))`
	selectUnknown = `SELECT id FROM _yoda_pending WHERE relation = ?1 UNION ALL SELECT id FROM _yoda_entries WHERE relation = ?1 AND entry = ?2`
	countEntered  = `SELECT count(*) FROM (SELECT 1 FROM _yoda_entries WHERE relation = ?1 AND entry = ?2 LIMIT ?3 + 0)`
	countPending  = `SELECT count(*) FROM (SELECT 1 FROM _yoda_pending WHERE relation = ?1 LIMIT ?2 + 0)`
)

// search is one use of a lookup.
type search struct {
	ctx  context.Context
	conn *sqlite.Conn
	*emit.Lookup
	need inverted.Need
}

func (s search) relation() sqlite.Value { return sqlite.Int(int64(s.Relation)) }

func (s search) findsAll() bool {
	return slices.ContainsFunc(s.need, func(entries []inverted.Entry) bool { return len(entries) == 0 })
}

// rowIDs are the rows of a lookup.
type rowIDs struct {
	ids []int64
	row [1]sqlite.Value
}

func (r *rowIDs) Next() ([]sqlite.Value, error) {
	if len(r.ids) == 0 {
		return nil, nil
	}
	r.row[0], r.ids = sqlite.Int(r.ids[0]), r.ids[1:]
	return r.row[:], nil
}

func (*rowIDs) Close() {}

func (s search) rows() (sqlite.Rows, error) {
	found := &rowIDs{}
	if s.findsAll() {
		return found, s.collect(found, "SELECT "+s.RowID+" FROM "+s.Table)
	}
	for _, entries := range s.need {
		ranked, _, err := s.rank(entries, noLimit)
		if err != nil {
			return nil, err
		}
		nth := func(i int) sqlite.Value { return sqlite.Int(int64(ranked[min(i, len(ranked)-1)])) }
		if err := s.collect(found, selectEntered, s.relation(), nth(0), nth(1), nth(2)); err != nil {
			return nil, err
		}
	}
	return found, s.collect(found, selectUnknown, s.relation(), sqlite.Int(int64(unreadable)))
}

func (s search) collect(into *rowIDs, sql string, args ...sqlite.Value) error {
	stmt, err := s.conn.Cached(sql)
	if err != nil {
		return err
	}
	stmt.Start(s.ctx, args...)
	for {
		row, err := stmt.Next()
		if row == nil || err != nil {
			return err
		}
		into.ids = append(into.ids, row[0].Int())
	}
}

const noLimit = 1 << 56

// rank puts the rarest entry first, and tells how many rows have it. It counts in rounds, so that the common ones cost
// little, and stops past a limit.
func (s search) rank(entries []inverted.Entry, limit int64) (ranked []inverted.Entry, rows int64, err error) {
	if len(entries) == 1 && limit == noLimit {
		return entries, 0, nil
	}
	const firstRound, growth, mostEntries = 32, 8, 64
	ranked, counts := slices.Clone(entries[:min(len(entries), mostEntries)]), map[inverted.Entry]int64{}
	for round := min(firstRound, limit); ; round = min(round*growth, limit) {
		for _, entry := range ranked {
			row, err := s.conn.First(s.ctx, countEntered, s.relation(), sqlite.Int(int64(entry)), sqlite.Int(round))
			if err != nil {
				return nil, 0, err
			}
			counts[entry] = row[0].Int()
		}
		slices.SortFunc(ranked, func(a, b inverted.Entry) int { return cmp.Compare(counts[a], counts[b]) })
		if rows = counts[ranked[0]]; rows < round || round == limit {
			return ranked, rows, nil
		}
	}
}

// isBroad reports whether a search yields so much of its table that a scan is better, which can also stop at a LIMIT.
func (s search) isBroad() (bool, error) {
	if s.findsAll() {
		return true, nil
	}
	const fewRows, share = 1000, 8
	ends, err := s.conn.First(s.ctx, fmt.Sprintf("SELECT (SELECT min(%s) FROM %s), (SELECT max(%[1]s) FROM %[2]s)", s.RowID, s.Table))
	if err != nil {
		return false, err
	}
	left := min(max(fewRows, ends[1].Int()/share-ends[0].Int()/share), noLimit-1)
	pending, err := s.conn.First(s.ctx, countPending, s.relation(), sqlite.Int(left))
	if err != nil {
		return false, err
	}
	left -= pending[0].Int()
	for i := 0; i < len(s.need) && left > 0; i++ {
		_, rows, err := s.rank(s.need[i], left)
		if err != nil {
			return false, err
		}
		left -= rows
	}
	return left <= 0, nil
}

// choose returns the statement that suits an execution: the one with lookups, unless all are known ahead to be broad.
func (r *Runner) choose(frame *eval.Frame, p *Program) (*emit.Statement, error) {
	if p.scanning == nil {
		return p.statement, nil
	}
	for _, site := range p.statement.Sites {
		if site.Lookup == nil {
			continue
		} else if len(site.Args) > 0 {
			return p.statement, nil
		}
		if broad, err := (search{frame.Ctx, r.conn, site.Lookup, site.Lookup.Need(frame, nil)}).isBroad(); !broad {
			return p.statement, err
		}
	}
	return p.scanning, nil
}
