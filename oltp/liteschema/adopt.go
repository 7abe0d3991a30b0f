package liteschema

import (
	"regexp"
	"slices"
	"strings"

	"github.com/yoda-proxy/yoda/internal/engine/sqlite"
	"github.com/yoda-proxy/yoda/internal/engine/sqlite/litecodec"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/deparse"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

func freeColumnName(table *catalog.Relation, name string) string {
	return freeName(pgtypes.TruncateName(name), func(name string) bool { return table.ColumnIndex(name) >= 0 })
}

func (r *reconciler) newOID() (oid pgtypes.OID) {
	r.edit(func(c *catalog.Catalog) { oid = c.NewOID() })
	return oid
}

// adoptColumns adds the columns that the catalog lacks, and types them by their declarations and values.
// An adopted table's other columns are typed afresh too. It returns the Nums of those that hold a NULL.
func (r *reconciler) adoptColumns(table *catalog.Relation, stored *liteTable) (hasNull []int16, err error) {
	var columns []*catalog.Column
	for _, lite := range stored.columns {
		column := storedColumn(table, lite.name)
		if column == nil {
			table.LastColumnNum++
			column = &catalog.Column{Num: table.LastColumnNum, Name: freeColumnName(table, lite.name), StoredAs: lite.name}
			table.Columns = append(table.Columns, column)
		} else if !table.Adopted || !isDerived(column.Type, lite.declared) {
			continue
		}
		columns = append(columns, column)
	}
	fittings, err := r.fitTypes(stored, columns)
	if err != nil {
		return nil, err
	}
	for i, column := range columns {
		lite := stored.column(column.StoredAs)
		column.Type, column.Loose = fittings[i].result()
		// SQLite would compare a column that has a collation by that, unless its values are normalised first.
		column.Loose = column.Loose || !keepsForm(lite.declared, column.Type) || column.Type.IsString() && containsAny(stored.sql, "nocase", "rtrim")
		column.NotNull, column.StoredGenerated = lite.notNull || isInPrimaryKey(table, column), lite.generated
		if fittings[i].hasNull {
			hasNull = append(hasNull, column.Num)
		}
		if lite.name == stored.rowID {
			lite.defaultSQL = ""
			column.StoredDefault = "NULL"
		}
		if err := r.adoptDefault(column, lite.defaultSQL); err != nil {
			return nil, err
		}
	}
	return hasNull, nil
}

// isDerived reports whether a column's type may have come from adoption, and not from a later ALTER TABLE.
func isDerived(t pgtypes.Type, declared string) bool {
	return declared != litecodec.StorageClass(t) || t == candidateTypes(declared)[0]
}

func isInPrimaryKey(table *catalog.Relation, column *catalog.Column) bool {
	return table.PrimaryKey() != nil && slices.Contains(table.PrimaryKey().Columns, column.Num)
}

// fitTypes reads all the values of some columns.
func (r *reconciler) fitTypes(stored *liteTable, columns []*catalog.Column) ([]*fitting, error) {
	if len(columns) == 0 {
		return nil, nil
	}
	fittings, names := make([]*fitting, len(columns)), make([]string, len(columns))
	for i, column := range columns {
		fittings[i], names[i] = newFitting(candidateTypes(stored.column(column.StoredAs).declared)), sqlite.Quote(column.StoredAs)
	}
	scan, err := r.conn.Prepare("SELECT " + strings.Join(names, ", ") + " FROM " + sqlite.Quote(stored.name))
	if err != nil {
		return nil, err
	}
	defer scan.Close()
	scan.Start(r.ctx)
	for {
		row, err := scan.Next()
		if row == nil || err != nil {
			return fittings, err
		}
		for i, value := range row {
			fittings[i].see(value)
		}
	}
}

var literalPattern = regexp.MustCompile(`(?is)^([-+]?\d+(\.\d*)?|x?'([^']|'')*'|true|false)$`)

// adoptDefault restates a constant default in Postgres's terms, and leaves any other to SQLite.
func (r *reconciler) adoptDefault(column *catalog.Column, sql string) error {
	if sql == "" || sameName(sql, "null") {
		return nil
	}
	column.Default, column.StoredDefault = "", sql
	if !literalPattern.MatchString(sql) {
		return nil
	}
	rows, err := r.conn.Query(r.ctx, "SELECT "+sql)
	if err != nil {
		return err
	}
	if value, err := litecodec.Load(column.Type.Bare(), rows[0][0]); err == nil {
		constant := &plan.Const{Value: value, T: column.Type.Bare()}
		if column.Type.IsInteger() && value.Int() == int64(int32(value.Int())) {
			constant.T = pgtypes.Int4
		}
		column.Default, column.StoredDefault = deparse.ForCatalog(r.cat).Expr(deparse.TableExpr{Expr: constant}), ""
	}
	return nil
}

// adoptIndexes adds the keys and indexes that the catalog lacks.
func (r *reconciler) adoptIndexes(table *catalog.Relation, stored *liteTable, hasNull []int16) {
	indexes := stored.indexes
	if stored.rowID != "" {
		indexes = slices.Insert(slices.Clone(indexes), 0, liteIndex{unique: true, origin: "pk", columns: []string{stored.rowID}, descending: []bool{false}})
	}
	for _, lite := range indexes {
		if slices.ContainsFunc(table.Indexes, func(index *catalog.Index) bool { return sameIndex(table, index, lite) }) {
			continue
		}
		index := &catalog.Index{OID: r.newOID(), Method: "btree", Unique: lite.unique, StoredAs: lite.name, RowID: lite.name == ""}
		var nums []int16
		var names []string
		for i, name := range lite.columns {
			column, descending := storedColumn(table, name), lite.descending[i] && lite.origin == "c"
			index.Keys = append(index.Keys, catalog.IndexKey{Column: column.Num, Name: column.Name, Descending: descending, NullsFirst: descending})
			nums, names = append(nums, column.Num), append(names, column.Name)
		}
		r.put(table)
		taken := func(name string) bool { return r.relationExists(table.Schema, name) }
		key := &catalog.Constraint{Kind: catalog.Unique, Columns: nums, Index: index.OID}
		switch {
		case lite.origin == "c":
			index.Name, key = r.freeRelationName(table.Schema, lite.name), nil
		// SQLite lets NULLs into most primary keys. One that has any is only unique.
		case lite.origin == "pk" && table.PrimaryKey() == nil && !slices.ContainsFunc(nums, func(num int16) bool { return slices.Contains(hasNull, num) }):
			index.Name, key.Kind = deparse.ImplicitName(table.Name, nil, "pkey", taken), catalog.PrimaryKey
			for _, num := range nums {
				table.Column(num).NotNull = true
			}
		default:
			index.Name = deparse.ImplicitName(table.Name, names, "key", taken)
		}
		if table.Indexes = append(table.Indexes, index); key != nil {
			key.OID, key.Name = r.newOID(), index.Name
			table.Constraints = append(table.Constraints, key)
		}
	}
}

// adoptForeignKeys adds the declared foreign keys that the catalog lacks, and that Postgres could have.
func (r *reconciler) adoptForeignKeys(listed map[string]listedTable) error {
	tables, storedAs := r.cat.Relations(), map[string]pgtypes.OID{}
	for _, table := range slices.Backward(tables) {
		storedAs[folded(table.StoredAs)] = table.OID
	}
	for _, table := range tables {
		if !table.Adopted {
			continue
		}
		declared, err := r.foreignKeys(table.StoredAs)
		if err != nil {
			return err
		}
		for _, lite := range declared {
			parent := r.cat.Relation(storedAs[folded(lite.parent)])
			if parent == nil {
				continue
			}
			if err := r.adoptForeignKey(r.cat.Relation(table.OID).Clone(), parent, listed[folded(table.StoredAs)], lite); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *reconciler) adoptForeignKey(table, parent *catalog.Relation, listed listedTable, lite *liteForeignKey) error {
	key := resolveForeignKey(table, parent, lite)
	if key == nil || slices.ContainsFunc(table.Constraints, func(c *catalog.Constraint) bool {
		return c.RefTable == key.RefTable && slices.Equal(c.Columns, key.Columns)
	}) {
		return nil
	}
	stored, err := r.inspectListed(listed)
	if err != nil {
		return err
	}
	// SQLite does not tell which keys are deferred. Deferring them all refuses no transaction that it would accept.
	key.Deferrable = strings.Contains(stored.sql, "initially deferred")
	key.InitiallyDeferred = key.Deferrable
	// SQLite enforces foreign keys only on request, so rows may well break them.
	orphans, err := r.conn.Query(r.ctx, "SELECT 1 FROM pragma_foreign_key_check(?1) WHERE fkid = ?2 LIMIT 1", sqlite.Text(table.StoredAs), sqlite.Int(lite.id))
	if err != nil && !sqlite.Is(err, sqlite.Generic) {
		return err
	}
	key.OID, key.NotValid = r.newOID(), err != nil || len(orphans) > 0
	key.Name = deparse.ImplicitName(table.Name, lite.from, "fkey", func(name string) bool {
		return slices.ContainsFunc(table.Constraints, func(c *catalog.Constraint) bool { return c.Name == name })
	})
	table.Constraints = append(table.Constraints, key)
	r.put(table)
	return nil
}

// resolveForeignKey returns nil unless the key refers to a unique index on columns of like types.
func resolveForeignKey(table, parent *catalog.Relation, lite *liteForeignKey) *catalog.Constraint {
	key := &catalog.Constraint{Kind: catalog.ForeignKey, RefTable: parent.OID, Columns: numsOf(table, lite.from), RefColumns: numsOf(parent, lite.to)}
	if len(lite.to) == 0 && parent.PrimaryKey() != nil {
		key.RefColumns = parent.PrimaryKey().Columns
	}
	alike := slices.EqualFunc(key.Columns, key.RefColumns, func(from, to int16) bool {
		a, b := table.Column(from).Type, parent.Column(to).Type
		return a.OID == b.OID || a.IsString() && b.IsString() || a.IsInteger() && b.IsInteger()
	})
	for _, index := range parent.Indexes {
		if alike && index.Unique && index.Where == "" && len(index.Keys) == len(key.RefColumns) &&
			!slices.ContainsFunc(index.Keys, func(k catalog.IndexKey) bool { return !slices.Contains(key.RefColumns, k.Column) }) {
			key.Index, key.OnUpdate, key.OnDelete = index.OID, actionNamed(lite.onUpdate), actionNamed(lite.onDelete)
			return key
		}
	}
	return nil
}

func numsOf(table *catalog.Relation, storedNames []string) []int16 {
	var nums []int16
	for _, name := range storedNames {
		if column := storedColumn(table, name); column != nil {
			nums = append(nums, column.Num)
		}
	}
	return nums
}

func actionNamed(name string) catalog.Action {
	for action, spelled := range deparse.ActionNames {
		if spelled == name {
			return action
		}
	}
	return catalog.NoAction
}
