package litequery

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/yoda-proxy/yoda/internal/engine/sqlite"
	"github.com/yoda-proxy/yoda/internal/engine/sqlite/litecodec"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/inverted"
)

// EntryTables hold all inverted indexes. Other programs cannot compute entries, so triggers only list a changed row as
// pending. Every lookup yields the pending rows, until Enter has brought their entries up to date. _yoda_entered has those of each row.
const EntryTables = `
	CREATE TABLE IF NOT EXISTS _yoda_pending (relation INTEGER, id INTEGER, PRIMARY KEY (relation, id)) WITHOUT ROWID;
	CREATE TABLE IF NOT EXISTS _yoda_entered (relation INTEGER, id INTEGER, entries BLOB, PRIMARY KEY (relation, id)) WITHOUT ROWID;
	CREATE TABLE IF NOT EXISTS _yoda_entries (relation INTEGER, entry INTEGER, id INTEGER, PRIMARY KEY (relation, entry, id)) WITHOUT ROWID`

// unreadable is the entry of a row whose others cannot be computed. Every lookup yields it too.
const unreadable inverted.Entry = 0

// batchEdits is about how many entries are sorted and written at a time.
const batchEdits = 1 << 18

// edit adds or removes one entry.
type edit struct {
	entry, id int64
	add       bool
}

// Enter updates the entries of the pending rows, in a write transaction.
func (r *Runner) Enter(ctx context.Context, cat *catalog.Catalog) error {
	for {
		first, err := r.conn.First(ctx, "SELECT relation FROM _yoda_pending LIMIT 1")
		if first == nil || err != nil {
			return err
		}
		if table := cat.Relation(pgtypes.OID(first[0].Int())); table == nil || table.Lookups == nil {
			err = DropEntries(ctx, r.conn, pgtypes.OID(first[0].Int()))
		} else {
			err = r.enterBatch(ctx, table)
		}
		if err != nil {
			return err
		}
	}
}

// DropEntries removes all that the inverted indexes have on a table.
func DropEntries(ctx context.Context, conn *sqlite.Conn, table pgtypes.OID) error {
	for _, name := range []string{"_yoda_pending", "_yoda_entered", "_yoda_entries"} {
		if err := conn.Run(ctx, "DELETE FROM "+name+" WHERE relation = ?1", sqlite.Int(int64(table))); err != nil {
			return err
		}
	}
	return nil
}

func (r *Runner) enterBatch(ctx context.Context, table *catalog.Relation) error {
	relation := sqlite.Int(int64(table.OID))
	edits, last, err := r.comparePending(ctx, table)
	if err != nil {
		return err
	}
	slices.SortFunc(edits, func(a, b edit) int { return cmp.Or(cmp.Compare(a.entry, b.entry), cmp.Compare(a.id, b.id)) })
	for _, e := range edits {
		sql := "DELETE FROM _yoda_entries WHERE relation = ?1 AND entry = ?2 AND id = ?3"
		if e.add {
			sql = "INSERT OR IGNORE INTO _yoda_entries VALUES (?1, ?2, ?3)"
		}
		if err := r.conn.Run(ctx, sql, relation, sqlite.Int(e.entry), sqlite.Int(e.id)); err != nil {
			return err
		}
	}
	return r.conn.Run(ctx, "DELETE FROM _yoda_pending WHERE relation = ?1 AND id <= ?2", relation, last)
}

// comparePending updates _yoda_entered for the first of a table's pending rows, and returns what follows from that for _yoda_entries.
func (r *Runner) comparePending(ctx context.Context, table *catalog.Relation) (edits []edit, last sqlite.Value, err error) {
	rowID, err := rowIDName(table)
	if err != nil {
		return nil, last, err
	}
	var columns strings.Builder
	var roots []inverted.Entry
	for _, key := range table.Lookups {
		roots = append(roots, inverted.Root(key))
		for _, num := range key.Columns {
			columns.WriteString(", t." + sqlite.Quote(table.Column(num).StoredAs))
		}
	}
	scan, err := r.conn.Cached(fmt.Sprintf(`SELECT p.id, e.entries, t.%[1]s%s FROM _yoda_pending p LEFT JOIN _yoda_entered e USING (relation, id)
		LEFT JOIN %s t ON t.%[1]s = p.id WHERE p.relation = ?1 ORDER BY p.id`, rowID.Name, &columns, sqlite.Quote(table.StoredAs)))
	if err != nil {
		return nil, last, err
	}
	relation := sqlite.Int(int64(table.OID))
	scan.Start(ctx, relation)
	defer scan.Reset()
	for len(edits) < batchEdits {
		row, err := scan.Next()
		if row == nil || err != nil {
			return edits, last, err
		}
		var now []inverted.Entry
		if last = row[0]; !row[2].IsNull() {
			now = r.entriesOf(table, roots, row[3:])
		}
		before := len(edits)
		switch edits = appendEdits(edits, last.Int(), unpackEntries(row[1].Text()), now); {
		case len(edits) == before:
		case len(now) == 0:
			err = r.conn.Run(ctx, "DELETE FROM _yoda_entered WHERE relation = ?1 AND id = ?2", relation, last)
		default:
			packed, _ := binary.Append(nil, binary.LittleEndian, now) // Entries have a fixed size.
			err = r.conn.Run(ctx, "REPLACE INTO _yoda_entered VALUES (?1, ?2, ?3)", relation, last, sqlite.Blob(string(packed)))
		}
		if err != nil {
			return nil, last, err
		}
	}
	return edits, last, nil
}

func unpackEntries(packed string) (entries []inverted.Entry) {
	const size = 8
	for ; len(packed) >= size; packed = packed[size:] {
		entries = append(entries, inverted.Entry(binary.LittleEndian.Uint64([]byte(packed[:size]))))
	}
	return entries
}

// appendEdits adds those that turn one sorted list into another.
func appendEdits(edits []edit, id int64, was, now []inverted.Entry) []edit {
	for len(was)+len(now) > 0 {
		switch {
		case len(now) == 0 || len(was) > 0 && was[0] < now[0]:
			edits, was = append(edits, edit{int64(was[0]), id, false}), was[1:]
		case len(was) == 0 || now[0] < was[0]:
			edits, now = append(edits, edit{int64(now[0]), id, true}), now[1:]
		default:
			was, now = was[1:], now[1:]
		}
	}
	return edits
}

// entriesOf takes the columns of each of a table's lookups in turn. The entries are sorted.
func (r *Runner) entriesOf(table *catalog.Relation, roots []inverted.Entry, stored []sqlite.Value) (entries []inverted.Entry) {
	for i, key := range table.Lookups {
		t, v, err := r.follow(key.Recipe, stored)
		if err == nil && !v.IsNull() {
			entries, err = inverted.Kind(key.Kind).Append(entries, roots[i], t, v)
		}
		if stored = stored[len(key.Columns):]; err != nil {
			entries = append(entries, unreadable)
		}
	}
	slices.Sort(entries)
	return slices.Compact(entries)
}

// follow computes a recipe from the first of some stored values.
func (r *Runner) follow(recipe string, stored []sqlite.Value) (pgtypes.Type, pgtypes.Value, error) {
	site, err := r.recipe(recipe)
	if err != nil {
		return pgtypes.Type{}, pgtypes.Null, err
	}
	args := make([]pgtypes.Value, len(site.Args))
	for i, arg := range site.Args {
		if args[i], err = litecodec.Load(arg.Type, stored[i]); err != nil {
			return site.Result, pgtypes.Null, err
		}
	}
	v, err := site.Scalar(&eval.Frame{Ctx: context.Background(), Env: pgtypes.Canonical}, args)
	return site.Result, v, err
}
