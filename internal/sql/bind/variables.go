package bind

import (
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// Variables are what the names in one statement of a routine can mean besides columns.
type Variables struct {
	Columns  map[*pg.ColumnRef]Variable
	Params   map[*pg.ParamRef]Variable
	Conflict Conflict
	// Tables are a trigger's transition tables.
	Tables []*catalog.Relation
}

// Variable is the value of a name, or else why it has none.
type Variable struct {
	Value plan.Expr
	Err   error
}

// Conflict says what a name means that is both a variable's and a column's.
type Conflict uint8

// The values of plpgsql.variable_conflict.
const (
	RefuseConflict Conflict = iota
	UseVariable
	UseColumn
)

func (v Variable) use(location int32) plan.Expr {
	if v.Err != nil {
		fail(pgerr.From(v.Err).At(location))
	}
	return v.Value
}

func (b *binder) variable(ref *pg.ColumnRef) (v Variable, found bool) {
	if b.Variables != nil {
		v, found = b.Variables.Columns[ref]
	}
	return v, found
}

// columnOrVariable binds a name.
func (b *binder) columnOrVariable(s *scope, ref *pg.ColumnRef) plan.Expr {
	v, isVariable := b.variable(ref)
	if !isVariable {
		return b.columnRef(s, ref)
	}
	var column plan.Expr
	if b.Variables.Conflict != UseVariable {
		if err := run(func() { column = b.columnRef(s, ref) }); err != nil && !pgerr.Is(err, codes.UndefinedColumn) && !pgerr.Is(err, codes.UndefinedTable) {
			fail(err)
		}
	}
	if column == nil {
		b.noteParameter(s, ref)
		return b.at(ref.Location, v.use(ref.Location))
	}
	b.checkConflict(v, ref)
	return column
}

func (b *binder) checkConflict(v Variable, ref *pg.ColumnRef) {
	if b.Variables.Conflict == RefuseConflict && v.Err == nil {
		fail(pgerr.New(codes.AmbiguousColumn, `column reference "%s" is ambiguous`, strings.Join(parse.Names(ref.Fields), ".")).
			WithDetail("It could refer to either a PL/pgSQL variable or a table column.").At(ref.Location))
	}
}

// variableStar expands record.*, and returns nil unless ref means that.
func (b *binder) variableStar(s *scope, ref *pg.ColumnRef) []namedExpr {
	v, isVariable := b.variable(ref)
	if !isVariable {
		return nil
	}
	if b.Variables.Conflict != UseVariable && s.findItem("", lastName(ref.Fields)) != nil {
		b.checkConflict(v, ref)
		return nil
	}
	return fieldsOf(v.use(ref.Location))
}

func (b *binder) numberedVariable(ref *pg.ParamRef) plan.Expr {
	v, found := b.Variables.Params[ref]
	if !found {
		failAt(ref.Location, codes.UndefinedParameter, "there is no parameter $%d", ref.Number)
	}
	return v.use(ref.Location)
}

// transitionTable returns nil unless a name is that of one.
func (b *binder) transitionTable(name *pg.RangeVar) *catalog.Relation {
	if b.Variables != nil && name.Schemaname == "" && len(b.openViews) == 0 {
		for _, table := range b.Variables.Tables {
			if table.Name == name.Relname {
				return table
			}
		}
	}
	return nil
}

// AssignToElement turns SELECT a[i], value into the query for what a is after that assignment.
func AssignToElement(query *pg.SelectStmt) {
	if element := query.TargetList[0].GetResTarget().Val.GetAIndirection(); element != nil {
		query.TargetList = query.TargetList[1:]
		query.TargetList[0].GetResTarget().Indirection = append([]*pg.Node{element.Arg}, element.Indirection...)
	}
}

// elementAssignment binds a target that AssignToElement has made.
func (b *binder) elementAssignment(s *scope, target *pg.ResTarget) plan.Expr {
	whole := b.expr(s, target.Indirection[0])
	if t := whole.Type(); !t.IsArray() && t.OID != pgtypes.JSONBOID {
		b.subscript(s, whole, target.Indirection[1:2])
	}
	value := b.expr(s, target.Val)
	if elem, isArray := whole.Type().Elem(); isArray && !target.Indirection[1].GetAIndices().GetIsSlice() && !canCoerce(value.Type(), elem, pgsig.Assignment) {
		value = b.coerce(b.coerce(value, pgtypes.Text, pgsig.Explicit), elem.Bare(), pgsig.Explicit)
	}
	return b.assignPart(s, whole, &pg.ResTarget{Name: b.outputName(target.Indirection[0]), Indirection: target.Indirection[1:], Location: -1}, value)
}

// SetsElement reports whether a call is such an assignment to an array. It takes the array, the value and the indexes.
func SetsElement(call *plan.Call) bool { return call.Proc == setElement }

// CanAssign reports whether a value of one type can be stored as another without an explicit cast.
func CanAssign(from, to pgtypes.Type) bool { return canCoerce(from, to, pgsig.Assignment) }
