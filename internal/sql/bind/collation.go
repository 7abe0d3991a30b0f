package bind

import (
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// carriedType makes a column opaque whose collation is not followed here. It can be returned, but not computed on.
func (b *binder) carriedType(column *catalog.Column) pgtypes.Type {
	t := column.Type
	if b.follows(column.Collation) {
		return b.Catalog.Upstream.Computed(t)
	}
	if t.Def == nil {
		elem, array := t, t
		if t.IsArray() {
			elem, _ = t.Elem()
		} else {
			array, _ = t.Array()
		}
		name := `text with collation "` + column.Collation + `"`
		t.Def = &pgtypes.Def{OID: elem.OID, ArrayOID: array.OID, Schema: catalog.SystemSchema, Name: name, Opaque: true}
	}
	return t
}

// collation is what Postgres derives for an expression. The zero value is the database's, which any other outranks.
type collation struct {
	name string
	// explicit ones come from a COLLATE clause, and outrank those of columns.
	explicit bool
	// rival is set if two columns disagree, which is an error only where the collation is needed.
	rival string
}

func (c collation) merge(other collation) collation {
	switch {
	case other.name == "" || c.explicit && !other.explicit:
		return c
	case c.name == "" || other.explicit && !c.explicit:
		return other
	case c.name != other.name && c.explicit:
		fail(pgerr.New(codes.CollationMismatch, `collation mismatch between explicit collations "%s" and "%s"`, c.name, other.name))
	case c.name != other.name:
		c.rival = other.name
	case c.rival == "":
		c.rival = other.rival
	}
	return c
}

func isCollatable(t pgtypes.Type) bool {
	t, _ = t.Uncollated()
	t = t.Scalar()
	return t.IsString() || t.IsCitext() || t.OID == pgtypes.NodeTreeOID
}

// collationOf derives the collation of the operands of one operation.
func (b *binder) collationOf(operands ...plan.Expr) (all collation) {
	for _, e := range operands {
		if e != nil && isCollatable(e.Type()) {
			all = all.merge(b.ownCollation(e))
		}
	}
	return all
}

func (b *binder) ownCollation(e plan.Expr) collation {
	switch e := e.(type) {
	case *plan.Collate:
		if !slices.Contains(b.impliedCollates, e) {
			return collation{name: e.Name, explicit: true}
		}
	case *plan.Column:
		if known, noted := b.collations[e]; noted {
			return known
		}
	case *plan.Case:
		b.checkBranches(e)
	case *plan.Subquery:
		return b.ownCollation(e.Query.Outputs()[0])
	case *plan.Field:
		if row := b.rows[e.Arg.Type().Def]; row != nil {
			return b.collationOf(row.Fields[e.Index])
		}
	}
	operands := plan.Operands(e)
	if e.Type().OID == pgtypes.NameOID && !slices.ContainsFunc(typesOf(operands), isCollatable) {
		return collation{name: "C"} // A type's own collation counts only where no operand has one.
	}
	return b.collationOf(operands...)
}

// checkBranches declines a CASE that Postgres's planner may reduce to a branch of another collation, by which it then sorts.
func (b *binder) checkBranches(e *plan.Case) {
	branches, mayFold := []plan.Expr{e.Else}, false
	for _, when := range e.Whens {
		branches, mayFold = append(branches, when.Then), mayFold || mayBeConstant(when.Cond)
	}
	if !mayFold {
		return
	}
	whole := b.collationOf(branches...).name
	for _, branch := range branches {
		if own := b.collationOf(branch).name; own != whole && !eval.Constant(branch) && (b.ordersOtherwise(whole) || b.ordersOtherwise(own)) {
			fail(pgerr.Unsupported("a CASE with a constant condition over texts of different collations"))
		}
	}
}

// mayBeConstant also holds where one part may decide the whole, as true does in OR, and NULL in most calls.
func mayBeConstant(condition plan.Expr) (may bool) {
	plan.Walk(condition, func(e plan.Expr) bool {
		constant, isConst := e.(*plan.Const)
		may = may || isConst && constant.Value.IsNull() || e.Type().OID == pgtypes.BoolOID && eval.Constant(e)
		return !may
	})
	return may
}

// inherit gives a column the collation of what it is computed from. Only a call's result keeps it explicit.
func (b *binder) inherit(column *plan.Column, isCall bool, from ...plan.Expr) {
	if !isCollatable(column.T) {
		return
	}
	c := b.collationOf(from...)
	if c.explicit = c.explicit && isCall; !c.explicit && c.name == plan.DefaultCollation {
		c.name = ""
	}
	if c.name != "" || column.T.OID == pgtypes.NameOID {
		b.noteCollation(column, c)
	}
}

func (b *binder) noteCollation(column *plan.Column, c collation) {
	if b.collations == nil {
		b.collations = map[*plan.Column]collation{}
	}
	b.collations[column] = c
	b.mixesOrders = b.mixesOrders || column.T.OID != pgtypes.NameOID && b.ordersOtherwise(c.name)
}

// noteRow lets the fields of a row keep their collations wherever its value goes.
func (b *binder) noteRow(row *plan.Row) *plan.Row {
	if b.rows == nil {
		b.rows = map[*pgtypes.Def]*plan.Row{}
	}
	b.rows[row.T.Def] = row
	return row
}

// neededCollation is collationOf for an operation that cannot do without one.
func (b *binder) neededCollation(operands ...plan.Expr) string {
	c := b.collationOf(operands...)
	if c.rival != "" {
		fail(pgerr.New(codes.IndeterminateCollation, `could not determine which collation to use, "%s" or "%s"`, c.name, c.rival).
			WithHint("Use the COLLATE clause to set the collation explicitly."))
	}
	return c.name
}

func (b *binder) collate(s *scope, clause *pg.CollateClause) plan.Expr {
	e := b.expr(s, clause.Arg)
	if opaque := opaqueIn(e.Type()); opaque != "" {
		unsupported(clause.Location, "COLLATE on %s, which is only stored,", opaque)
	} else if !isCollatable(e.Type()) && !isUnknown(e) {
		failAt(clause.Location, codes.DatatypeMismatch, "collations are not supported by type %s", e.Type())
	}
	schema, name := b.splitName(clause.Collname, clause.Location)
	if upstream := b.Catalog.Upstream; upstream != nil {
		if known, found := upstream.FindCollation(schema, name, b.SearchPath); found {
			b.noteSought(Sought{Schemas: []string{known.Schema}, Collations: []string{name}})
			name = known.Key
		} else if schema != catalog.SystemSchema {
			name = qualified(schema, name)
		}
	}
	if !b.follows(name) {
		unsupported(clause.Location, `collation "%s"`, name)
	}
	b.mixesOrders = b.mixesOrders || b.ordersOtherwise(name)
	return &plan.Collate{Arg: e, Name: name}
}

// noteOutputCollations is for a query that defines the columns of a table or view.
func (b *binder) noteOutputCollations() {
	for _, column := range b.out.Outputs() {
		derived := b.collationOf(column)
		if derived.rival != "" {
			derived.name = plan.NoCollation
		}
		b.out.Collations = append(b.out.Collations, derived.name)
	}
}
