package emit

import (
	"encoding/json"
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/inverted"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// SQLite knows nothing of inverted indexes. So a condition that one can help with gets another beside it:
// that the row is among those which the index names.

// Lookup is a site that yields the rowids of the rows that may pass a condition.
type Lookup struct {
	Relation pgtypes.OID
	// Table and RowID are as in Table.
	Table, RowID string
	Need         func(frame *eval.Frame, args []pgtypes.Value) inverted.Need
}

// Recipe describes an expression of a table's row for a catalog.Lookup. The arguments of the recipe are the columns
// at those positions. It is empty for an expression that no recipe can hold.
func Recipe(e plan.Expr, row []*plan.Column) (text string, positions []int) {
	var r recipe
	var args []*plan.Column
	foreign := plan.Reads(e, func(column *plan.Column) bool {
		if !slices.Contains(args, column) {
			args, positions = append(args, column), append(positions, slices.Index(row, column))
			r.Args = append(r.Args, Input{Type: column.T, Raw: true})
		}
		return !slices.Contains(row, column)
	})
	var possible bool
	if r.Expr, possible = describe(respelled(e), args); foreign || !possible || args == nil {
		return "", nil
	}
	encoded, _ := json.Marshal(r) // strings and numbers always marshal
	return string(encoded), positions
}

// respelled gives one form to an expression as a query has it, and as an index's stored text has it, with its casts written out.
func respelled(e plan.Expr) plan.Expr {
	e = plan.Map(unlabeled(e), respelled)
	if cast, is := e.(*plan.Cast); is && cast.T.Mod == pgtypes.NoMod {
		implicit := *cast
		implicit.Explicit = false
		return &implicit
	} else if constant, is := e.(*plan.Const); is && constant.T.OID == pgtypes.VarcharOID {
		return &plan.Const{Value: constant.Value, T: pgtypes.Text}
	}
	return e
}

// unlabeled takes off a cast that changes only the name of a value's type.
func unlabeled(e plan.Expr) plan.Expr {
	if cast, is := e.(*plan.Cast); is && cast.Domains == nil {
		if from := cast.Arg.Type(); from.OID == cast.T.OID && cast.T.Mod == pgtypes.NoMod || from.OID == pgtypes.VarcharOID && cast.T.OID == pgtypes.TextOID {
			return unlabeled(cast.Arg)
		}
	}
	return e
}

// searchable is a scan of a table that has inverted indexes.
type searchable struct {
	*plan.Scan
	stored Table
	alias  string
}

// lookups returns the further conditions for those of a WHERE or ON. If only is not nil, they must be about its rows.
func (p *printer) lookups(terms []plan.Expr, only *block) (conditions []string) {
	for _, s := range p.searchable {
		if only != nil && only.from != s.stored.Name+" AS "+s.alias {
			continue
		}
		unique, indexed := s.pinnedBy(terms)
		for i := 0; i < len(terms) && !unique; i++ {
			if sql := p.lookup(s, terms[i], !indexed); sql != "" {
				conditions = append(conditions, sql)
			}
		}
	}
	return conditions
}

// pinnedBy reports whether equalities lead through one of SQLite's own indexes to one row, or to any number.
func (s searchable) pinnedBy(terms []plan.Expr) (unique, indexed bool) {
	isOwn := func(column *plan.Column) bool { return slices.Contains(s.Columns, column) }
	isPinned := func(key catalog.IndexKey) bool {
		at := s.Relation.IndexOfNum(key.Column)
		return at >= 0 && slices.ContainsFunc(terms, func(term plan.Expr) bool {
			return slices.ContainsFunc(testsIn(term), func(t test) bool {
				return (t.operator == "=" || t.operator == inverted.EqualsAny) && bareColumn(t.indexed) == plan.Expr(s.Columns[at]) && !plan.Reads(t.operand, isOwn)
			})
		})
	}
	for _, index := range s.Relation.Indexes {
		if (index.RowID || index.StoredAs != "") && index.Where == "" && isPinned(index.Keys[0]) {
			unique, indexed = unique || index.Unique && all(index.Keys, isPinned), true
		}
	}
	return unique, indexed
}

// test is a condition, read as an operator that has an index's key on its left.
type test struct {
	indexed  plan.Expr
	operator string
	operand  plan.Expr
}

func testsIn(condition plan.Expr) []test {
	both := func(left plan.Expr, operator string, right plan.Expr) []test {
		return []test{{left, operator, right}, {right, inverted.Commuted(operator), left}}
	}
	listOf := func(t pgtypes.Type, items ...plan.Expr) plan.Expr {
		array, _ := t.Bare().Array()
		return &plan.Array{Elems: items, T: array}
	}
	isListed := func(t pgtypes.Type) bool { _, has := t.Array(); return has && !t.IsArray() }
	switch e := condition.(type) {
	case *plan.Compare:
		return both(e.Left, string(e.Op), e.Right)
	case *plan.Call:
		// The LIKE of citext has its own idea of case.
		if len(e.Args) == 2 && !e.Proc.UserDefined && !e.Args[0].Type().IsCitext() {
			return both(e.Args[0], e.Operator, e.Args[1])
		}
	case *plan.In:
		if t := e.Arg.Type(); isListed(t) && all(e.List, func(item plan.Expr) bool { return item.Type().OID == t.OID }) {
			return []test{{e.Arg, inverted.EqualsAny, listOf(t, e.List...)}}
		}
	case *plan.AnyOf:
		equal, is := e.Test.(*plan.Compare)
		if is && !e.All && equal.Op == plan.Equal && unlabeled(equal.Left) == plan.Expr(e.Operand) && unlabeled(equal.Right) == plan.Expr(e.Elem) && isListed(e.Left.Type()) {
			return []test{{e.Left, inverted.EqualsAny, e.Array}, {e.Array, "&&", listOf(e.Left.Type(), e.Left)}}
		}
	}
	return nil
}

// lookup returns "" if no index helps. One that depends on other rows is made anew for each, so the caller must allow it.
func (p *printer) lookup(s searchable, condition plan.Expr, correlates bool) string {
	if logic, is := condition.(*plan.Logic); is {
		parts := each(logic.Args, func(arg plan.Expr) string { return p.lookup(s, arg, correlates) })
		if at := slices.IndexFunc(parts, func(part string) bool { return part != "" }); at >= 0 && !logic.Or {
			return parts[at]
		} else if !slices.Contains(parts, "") {
			return joinBalanced(parts, " OR ")
		}
		return ""
	}
	for _, t := range testsIn(condition) {
		text, positions := Recipe(t.indexed, s.Columns)
		if text == "" || !all(positions, func(at int) bool { return p.readsAsStored(s, at) }) || !p.canSeek(s, t.operand, correlates) {
			continue
		}
		nums := each(positions, func(at int) int16 { return s.Relation.Columns[at].Num })
		for _, key := range s.Relation.Lookups {
			kind := inverted.Kind(key.Kind)
			if ask := kind.Question(t.operator); ask != nil && key.Recipe == text && slices.Equal(key.Columns, nums) {
				return p.lookupCall(s, t.operand, inverted.Root(key), ask)
			}
		}
	}
	return ""
}

// readsAsStored reports whether a column is still read from the table itself, in this query and on no outer join's nullable side.
func (p *printer) readsAsStored(s searchable, at int) bool {
	v := p.bound[s.Columns[at]]
	if v.deferred != nil && len(v.deferred.leaves) == 1 {
		v.sql = v.deferred.leaves[0].sql
	}
	return v.sql == s.alias+"."+s.stored.Columns[at].Name && !v.outer && p.levels[s.Columns[at]] == p.level
}

// canSeek reports whether an operand can be computed before the scan's rows are, and once more.
func (p *printer) canSeek(s searchable, operand plan.Expr, correlates bool) bool {
	can := true
	plan.Walk(operand, func(e plan.Expr) bool {
		switch e := e.(type) {
		case *plan.Call:
			can = can && e.Proc.Volatility != pgsig.Volatile && !e.Proc.UserDefined
		case *plan.Column:
			if v, isOuter := p.bound[e]; isOuter && v.varies() {
				can = can && correlates && !slices.Contains(s.Provides(), e) && !v.outer
			}
		}
		return can
	})
	return can
}

func (p *printer) lookupCall(s searchable, operand plan.Expr, root inverted.Entry, ask inverted.Question) string {
	var leaves leafSet
	v := p.expr(operand)
	var program eval.Program
	if v.isConstant() {
		program = p.compile(v.deferred.expr, nil)
	} else {
		e := p.operand(&leaves, v)
		program = p.compile(e, leaves.columns)
	}
	if len(leaves.leaves) > maxRowsArgs || v.volatile {
		return ""
	}
	need := func(frame *eval.Frame, args []pgtypes.Value) (need inverted.Need) {
		sought, err := program(frame, args)
		if err == nil && !sought.IsNull() {
			need, err = ask(root, operand.Type(), sought)
		}
		if err != nil { // Whether that fails the query is for the condition itself to find.
			return inverted.Anything
		}
		return need
	}
	site := &Site{Args: leaves.inputs(), Columns: []pgtypes.Type{pgtypes.Int8}, Lookup: &Lookup{s.Relation.OID, s.stored.Name, s.stored.RowID, need}}
	from, columns := p.rowsCall(site, leaves.sql()...)
	return fill("$1.$2 IN (SELECT $3 FROM $4)", s.alias, s.stored.RowID, columns[0].sql, from)
}
