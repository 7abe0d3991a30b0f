package liteschema

import (
	"context"
	"slices"

	"github.com/yoda-proxy/yoda/internal/engine/sqlite"
	"github.com/yoda-proxy/yoda/internal/engine/sqlite/litecodec"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// Describe returns another program's table as adoption would, but writes nothing. It is nil if there is no such table.
// The columns that former has keep their Nums. Choosing types reads every row, so they also keep their types if the
// table's definition is the same, unless retype is set. Former may be nil.
func Describe(ctx context.Context, conn *sqlite.Conn, name string, former *catalog.Relation, retype bool) (*catalog.Relation, error) {
	r := newReconciler(file{ctx, conn, catalog.New(catalog.Empty())})
	listed, err := r.listAll()
	at := slices.IndexFunc(listed, func(other listedTable) bool { return sameName(name, other.name) })
	if err != nil || at < 0 {
		return nil, err
	}
	table := r.newTable(listed[at].name)
	table.StoredAs, table.StoredSchema = listed[at].name, listed[at].digest
	stored, err := r.inspectListed(listed[at])
	if err != nil {
		return nil, err
	}
	if former == nil {
		former = &catalog.Relation{}
	}
	table.LastColumnNum = former.LastColumnNum
	var untyped []*catalog.Column
	for _, lite := range stored.columns {
		column := &catalog.Column{Name: freeColumnName(table, lite.name), StoredAs: lite.name, NotNull: lite.notNull, StoredDefault: lite.defaultSQL}
		was := storedColumn(former, lite.name)
		if was != nil {
			column.Num, column.Type = was.Num, was.Type
		} else {
			table.LastColumnNum++
			column.Num = table.LastColumnNum
		}
		if was == nil || retype || former.StoredSchema != table.StoredSchema {
			untyped = append(untyped, column)
		}
		table.Columns = append(table.Columns, column)
	}
	fittings, err := r.fitTypes(stored, untyped)
	if err != nil {
		return nil, err
	}
	for i, column := range untyped {
		fittings[i].refuseTimes() // A cursor may mix spellings.
		// A type that still fits is kept, since past versions have it.
		if kept := slices.Index(fittings[i].candidates, column.Type); kept < 0 || fittings[i].unfit[kept] {
			column.Type, _ = fittings[i].result()
		}
	}
	r.adoptIndexes(table, stored, nil)
	return table, nil
}

// LoadExactly reads a value of a column that Describe has typed. It reports false if the value would change.
func LoadExactly(t pgtypes.Type, v sqlite.Value) (pgtypes.Value, bool) {
	loaded, err := litecodec.Load(t, v)
	switch {
	case err != nil:
		return loaded, false
	case v.IsNull() || t.OID == pgtypes.ByteaOID:
		return loaded, true
	case t.OID == pgtypes.TextOID:
		return loaded, v.Kind() != sqlite.KindBlob
	}
	return loaded, fits(t, v, loaded)
}
