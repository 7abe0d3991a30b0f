package liteschema

import (
	"context"
	"crypto/sha256"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/yoda-proxy/yoda/internal/engine/sqlite"
	"github.com/yoda-proxy/yoda/internal/engine/sqlite/litequery"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/deparse"
	"github.com/yoda-proxy/yoda/internal/sql/emit"
	"github.com/yoda-proxy/yoda/internal/sql/inverted"
)

// An aid does for an index what SQLite's own cannot. It is a second index, which has numeric keys in their order,
// or a trigger that lists changed rows for the inverted indexes. A lost one is made again, and changes nothing in the catalog.
type aid struct{ kind, name, sql string }

const (
	aidInfix   = "_aid_"
	selectAids = `SELECT type, name, sql, tbl_name FROM sqlite_schema WHERE name GLOB '_yoda_[0-9]*` + aidInfix + `*' AND tbl_name = coalesce(?1, tbl_name)`
)

func aidName(owner pgtypes.OID, role string) string {
	return fmt.Sprintf("%s%d%s%s", ownPrefix, owner, aidInfix, role)
}

// isNumericKey reports whether a key is a numeric column that SQLite can order.
func isNumericKey(table *catalog.Relation, key catalog.IndexKey) bool {
	return key.Column != 0 && table.Column(key.Column).Type.OID == pgtypes.NumericOID
}

// planAids sets a table's Lookups, once planIndexes has told which indexes SQLite has, and returns its aids.
func (f file) planAids(table *catalog.Relation) (aids []aid) {
	table.Lookups = nil
	for _, index := range table.Indexes {
		switch {
		case index.RowID || isForeign(index) || index.Excludes():
		case index.StoredAs == "":
			f.planLookups(table, index)
		case needsOrder(table, index):
			name := aidName(index.OID, "order")
			if sql, err := f.indexSQL(table, index, name, inOrder); err == nil {
				aids = append(aids, aid{"index", name, sql})
			}
		}
	}
	if table.Lookups == nil {
		return aids
	}
	return append(aids, pendingTriggers(table)...)
}

func needsOrder(table *catalog.Relation, index *catalog.Index) bool {
	return index.Method == "btree" && slices.ContainsFunc(index.Keys, func(key catalog.IndexKey) bool { return isNumericKey(table, key) })
}

func mayHaveAids(table *catalog.Relation) bool {
	return table.Lookups != nil || slices.ContainsFunc(table.Indexes, func(index *catalog.Index) bool { return needsOrder(table, index) })
}

// planLookups enters all rows, whatever an index's predicate says. Of a btree it takes the keys that SQLite cannot compute.
func (f file) planLookups(table *catalog.Relation, index *catalog.Index) {
	if table.IsTemporary() || table.WithoutRowID || RowIDName(table) == "" {
		return
	}
	for _, key := range index.Keys {
		bound, err := deparse.BindIndexed(f.cat, keyText(table, key), table)
		if err != nil {
			continue
		}
		var kind inverted.Kind
		switch index.Method {
		case "gin", "gist":
			kind = inverted.KindOf(bound.Expr.Type(), key.OpClass)
		case "btree", "hash":
			if sql, err := f.translate(asStored(table), keyText(table, key)); (err != nil || strings.Contains(sql, ownFunction)) && pgtypes.Ordered(bound.Expr.Type()) {
				kind = inverted.Whole
			}
		}
		recipe, positions := emit.Recipe(bound.Expr, bound.Columns)
		lookup, usable := catalog.Lookup{Kind: string(kind), Recipe: recipe}, kind != "" && recipe != ""
		for _, at := range positions {
			lookup.Columns, usable = append(lookup.Columns, table.Columns[at].Num), usable && !table.Columns[at].StoredGenerated
		}
		if usable && !slices.ContainsFunc(table.Lookups, func(other catalog.Lookup) bool { return reflect.DeepEqual(other, lookup) }) {
			table.Lookups = append(table.Lookups, lookup)
		}
	}
}

// pendingTriggers have a digest of the lookups in their names, so that other lookups make other triggers.
func pendingTriggers(table *catalog.Relation) (triggers []aid) {
	watched := slices.Clone(rowIDNames)
	if at := RowIDColumn(table); at >= 0 {
		watched = append(watched, sqlite.Quote(table.Columns[at].StoredAs))
	}
	for _, lookup := range table.Lookups {
		for _, num := range lookup.Columns {
			watched = append(watched, sqlite.Quote(table.Column(num).StoredAs))
		}
	}
	digest := sha256.Sum256(fmt.Append(nil, table.Lookups))
	add := func(role, event string, rows ...string) {
		for i, row := range rows {
			rows[i] = fmt.Sprintf("(%d, %s.%s)", table.OID, row, RowIDName(table))
		}
		name := aidName(table.OID, fmt.Sprintf("%s_%x", role, digest[:8]))
		triggers = append(triggers, aid{"trigger", name, fmt.Sprintf("CREATE TRIGGER %s AFTER %s ON %s BEGIN INSERT INTO _yoda_pending VALUES %s ON CONFLICT DO NOTHING; END",
			name, event, sqlite.Quote(table.StoredAs), strings.Join(rows, ", "))})
	}
	add("insert", "INSERT", "NEW")
	add("update", "UPDATE OF "+strings.Join(watched, ", "), "OLD", "NEW")
	add("delete", "DELETE", "OLD")
	return triggers
}

// listAids returns those of one table, or of all, by its name.
func (f file) listAids(only sqlite.Value) (map[string][]aid, error) {
	rows, err := f.conn.Query(f.ctx, selectAids, only)
	aids := map[string][]aid{}
	for _, row := range rows {
		aids[row[3].Text()] = append(aids[row[3].Text()], aid{row[0].Text(), row[1].Text(), row[2].Text()})
	}
	return aids, err
}

// dropAids drops those that are present and not wanted.
func (f file) dropAids(present, wanted []aid) error {
	for _, a := range present {
		if slices.Contains(wanted, a) {
			continue
		}
		if err := f.exec("DROP "+a.kind+" %s", a.name); err != nil {
			return err
		}
	}
	return nil
}

// createAids makes those that are missing. If that is a trigger, any row may have changed unseen.
func (f file) createAids(table *catalog.Relation, present, wanted []aid) error {
	unseen := false
	for _, a := range wanted {
		if slices.Contains(present, a) {
			continue
		}
		if err := f.conn.Exec(f.ctx, a.sql); err != nil {
			return err
		}
		unseen = unseen || a.kind == "trigger"
	}
	if !unseen {
		return nil
	}
	return Reenter(f.ctx, f.conn, table)
}

// Reenter has the entries of all of a table's rows computed again, when the transaction commits.
func Reenter(ctx context.Context, conn *sqlite.Conn, table *catalog.Relation) error {
	if table.Lookups == nil {
		return nil
	}
	return conn.Exec(ctx, fmt.Sprintf("INSERT OR IGNORE INTO _yoda_pending SELECT ?1, %s FROM %s UNION ALL SELECT ?1, id FROM _yoda_entered WHERE relation = ?1",
		RowIDName(table), sqlite.Quote(table.StoredAs)), sqlite.Int(int64(table.OID)))
}

// withAids does a change to a table between dropping the aids that it loses and making those that it gains.
func (f file) withAids(before, table *catalog.Relation, change func() error) error {
	wanted := f.planAids(table)
	if before != nil && mayHaveAids(before) {
		present, err := f.listAids(sqlite.Text(before.StoredAs))
		if err == nil {
			err = f.dropAids(present[before.StoredAs], wanted)
		}
		if err == nil && table.Lookups == nil {
			err = litequery.DropEntries(f.ctx, f.conn, table.OID)
		}
		if err != nil {
			return err
		}
	}
	if err := change(); err != nil || wanted == nil {
		return err
	}
	present, err := f.listAids(sqlite.Text(table.StoredAs))
	if err != nil {
		return err
	}
	return f.createAids(table, present[table.StoredAs], wanted)
}

// Complete gives all tables the aids that they should have, and no others: the file may be from an earlier release, or
// another program may have changed it. It saves and returns the catalog, which is cat itself if no table's Lookups change.
func Complete(ctx context.Context, conn *sqlite.Conn, cat *catalog.Catalog) (*catalog.Catalog, error) {
	f, after := file{ctx, conn, cat}, cat
	if err := conn.Exec(ctx, litequery.EntryTables); err != nil {
		return nil, err
	}
	present, err := f.listAids(sqlite.Null)
	if err != nil {
		return nil, err
	}
	for _, known := range cat.Relations() {
		if !isLocalTable(known) {
			continue
		}
		table := known.Clone()
		wanted := f.planAids(table)
		if err := f.dropAids(present[table.StoredAs], wanted); err != nil {
			return nil, err
		}
		if err := f.createAids(table, present[table.StoredAs], wanted); err != nil {
			return nil, err
		}
		if !reflect.DeepEqual(table.Lookups, known.Lookups) {
			after = after.Clone()
			after.PutRelation(table)
		}
	}
	if err := f.dropStrayEntries(after); err != nil || after == cat {
		return cat, err
	}
	return after, Save(ctx, conn, cat, after)
}

// dropStrayEntries removes those of tables that are gone, or have no lookups left.
func (f file) dropStrayEntries(cat *catalog.Catalog) error {
	for oid := pgtypes.OID(0); ; {
		next, err := f.conn.First(f.ctx, "SELECT relation FROM _yoda_entered WHERE relation > ?1 ORDER BY relation LIMIT 1", sqlite.Int(int64(oid)))
		if next == nil || err != nil {
			return err
		}
		if oid = pgtypes.OID(next[0].Int()); cat.Relation(oid) != nil && cat.Relation(oid).Lookups != nil {
			continue
		}
		if err := litequery.DropEntries(f.ctx, f.conn, oid); err != nil {
			return err
		}
	}
}
