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

// checkEnumName makes sure that a name is not taken by a type, or by a relation's row type.
func (r *runner) checkEnumName(schema, name string) error {
	if relation := r.cat.FindRelation(schema, name, nil); relation != nil && relation.Kind != catalog.Sequence {
		return duplicateType(name)
	}
	return r.checkTypeName(schema, name)
}

func (r *runner) createEnum(stmt *pg.CreateEnumStmt) error {
	name := rangeVar(parse.Names(stmt.TypeName))
	schema, err := r.creationSchema(name)
	if err != nil {
		return err
	}
	if err := r.checkEnumName(schema, name.Relname); err != nil {
		return err
	}
	def := &pgtypes.Def{ArrayOID: r.newOID(), OID: r.newOID(), Schema: schema, Name: name.Relname}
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
	old, err := r.findEnum(parse.Names(stmt.TypeName))
	if err != nil {
		return err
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
	def.Labels = slices.Clone(old.Labels)
	if stmt.OldVal != "" {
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
	def.Labels = slices.Insert(def.Labels, at, stmt.NewVal)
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

// replaceType puts a new version of a type in the catalog, and in every column that has it.
func (r *runner) replaceType(old, def *pgtypes.Def) {
	uses := func(column *catalog.Column) bool { return column.Type.Def != nil && column.Type.Def.OID == old.OID }
	r.edit(func(c *catalog.Catalog) {
		c.DropType(old)
		c.PutType(def)
		for _, relation := range c.Relations() {
			if !slices.ContainsFunc(relation.Columns, uses) {
				continue
			}
			relation = relation.Clone()
			for _, column := range relation.Columns {
				if uses(column) {
					column.Type.Def = def
				}
			}
			c.PutRelation(relation)
		}
	})
}

// moveEnum gives a type another schema or name. The one that is empty stays.
func (r *runner) moveEnum(parts []string, schema, name string) error {
	old, err := r.findEnum(parts)
	if err != nil || schema == old.Schema {
		return err
	}
	def := *old
	def.Schema, def.Name = cmp.Or(schema, old.Schema), cmp.Or(name, old.Name)
	if _, err := r.userSchema(def.Schema); err != nil {
		return err
	}
	if err := r.checkEnumName(def.Schema, def.Name); err != nil {
		return err
	}
	r.replaceType(old, &def)
	return nil
}
