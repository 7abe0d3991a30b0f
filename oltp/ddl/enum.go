package ddl

import (
	"cmp"
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/deparse"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/oltp/liteschema"
)

func checkLabel(def *pgtypes.Def, label string) error {
	switch {
	case len(label) > pgtypes.MaxNameLength:
		return pgerr.New(codes.InvalidName, `invalid enum label "%s"`, label).WithDetail("Labels must be %d bytes or less.", pgtypes.MaxNameLength)
	case slices.Contains(def.Labels, label):
		return pgerr.New(codes.DuplicateObject, `enum label "%s" already exists`, label)
	}
	return nil
}

func (r *runner) createEnum(stmt *pg.CreateEnumStmt) error {
	def, err := r.newType(parse.Names(stmt.TypeName))
	if err != nil {
		return err
	}
	for _, label := range parse.Names(stmt.Vals) {
		if slices.Contains(def.Labels, label) {
			return pgerr.New(codes.UniqueViolation, `enum label "%s" is given more than once`, label)
		}
		if err := checkLabel(def, label); err != nil {
			return err
		}
		def.Labels = append(def.Labels, label)
	}
	r.edit(func(c *catalog.Catalog) { c.PutType(def) })
	return nil
}

func (r *runner) alterEnum(stmt *pg.AlterEnumStmt) error {
	old, err := r.findTypeAs(parse.Names(stmt.TypeName), pg.ObjectType_OBJECT_TYPE)
	if err != nil {
		return err
	}
	if t := old.Type(); !t.IsEnum() || t.IsDomain() {
		return pgerr.New(codes.WrongObjectType, "%s is not an enum", r.names().Type(t))
	}
	// The parse tree cannot tell an empty label from none.
	neighbour := cmp.Or(stmt.OldVal, stmt.NewValNeighbor)
	at := len(old.Labels)
	if neighbour != "" {
		at = slices.Index(old.Labels, neighbour)
	}
	if err := checkLabel(old, stmt.NewVal); err != nil && (at >= 0 || stmt.OldVal == "") {
		return r.skipIf(stmt.SkipIfNewValExists, err)
	}
	if at < 0 {
		return pgerr.New(codes.InvalidParameterValue, `"%s" is not an existing enum label`, neighbour)
	}
	def := *old
	def.Labels, def.Fresh = slices.Clone(old.Labels), &pgtypes.FreshLabels{Labels: old.Uncommitted()}
	if stmt.OldVal == "" || slices.Contains(def.Fresh.Labels, stmt.OldVal) {
		def.Fresh.Labels = append(slices.DeleteFunc(def.Fresh.Labels, func(label string) bool { return label == stmt.OldVal }), stmt.NewVal)
	}
	if stmt.OldVal != "" {
		for table, column := range r.storedColumnsOf(old.OID) {
			if column.Type.Def.OID != old.OID { // It is inside a composite type.
				return typeInUse(old.Name, table, column)
			}
		}
		def.Labels[at] = stmt.NewVal
		return r.renaming(func() error {
			r.replaceType(old, &def)
			r.relabelRows(&def)
			return nil
		})
	}
	if neighbour != "" && stmt.NewValIsAfter {
		at++
	}
	def.InsertLabel(at, stmt.NewVal)
	r.replaceType(old, &def)
	return nil
}

// relabelRows rewrites the stored values of an enum, which are its labels, after one was renamed.
func (r *runner) relabelRows(def *pgtypes.Def) {
	for _, table := range r.stored.Relations() {
		for at, column := range table.Columns {
			if table.StoredAs == "" || column.Type.Def == nil || column.Type.Def.OID != def.OID {
				continue
			}
			r.fills[table.OID] = append(r.fills[table.OID], liteschema.Fill{
				Column: column.Num, Reads: []int16{column.Num},
				Value: func(row []pgtypes.Value) (pgtypes.Value, error) { return deparse.Relabel(column.Type, def, row[at]) },
			})
		}
	}
}
