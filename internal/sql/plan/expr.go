// Package plan is the typed tree that the binder makes and the evaluator, emitters and writers consume.
// Names are resolved, every cast is spelled out, and no expression has type unknown. A tree is immutable.
package plan

import (
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// Expr is a scalar expression.
type Expr interface {
	Type() pgtypes.Type
}

// Column is a value that one part of a query produces and later parts read. Its identity is the pointer.
// As an expression it reads that value, possibly from an enclosing query.
type Column struct {
	// ID is unique within a statement.
	ID   int
	Name string
	T    pgtypes.Type
	// Table and Num tell which relation's column this is unchanged from, for RowDescription; zero if none.
	Table pgtypes.OID
	Num   int16
}

// Const is a constant.
type Const struct {
	Value pgtypes.Value
	T     pgtypes.Type
}

// Param is $(Index+1).
type Param struct {
	Index int
	T     pgtypes.Type
}

// Call applies a function, or the function behind an operator. Its arguments are as pgfunc.Call describes.
// A set-returning Call appears only in a FuncScan.
type Call struct {
	Proc *pgsig.Proc
	Args []Expr
	T    pgtypes.Type
	// Operator is the symbol, if the call was written as one. Keyword is the SQL keyword, such as CURRENT_DATE.
	Operator, Keyword string
	// ASCII is as in pgfunc.Call.
	ASCII bool
	// Omitted counts the last arguments of a user's routine that are its defaults.
	Omitted int
}

// Cast converts a value, or applies a type modifier, as pgfunc.CastFor does.
type Cast struct {
	Arg      Expr
	T        pgtypes.Type
	Explicit bool
	// Comparing is set where it stands for Postgres's comparing across types, which cannot fail: a value beyond T's range
	// then lies between that range and the nearer infinity.
	Comparing bool
	// Domains is set if the result, even NULL, must pass the checks of the domains in T.
	Domains Domains
}

// CompareOp is a comparison, spelled as in SQL.
type CompareOp string

// The comparisons. Only the last two treat NULL as a value.
const (
	Equal        CompareOp = "="
	NotEqual     CompareOp = "<>"
	Less         CompareOp = "<"
	LessEqual    CompareOp = "<="
	Greater      CompareOp = ">"
	GreaterEqual CompareOp = ">="
	Distinct     CompareOp = "IS DISTINCT FROM"
	NotDistinct  CompareOp = "IS NOT DISTINCT FROM"
)

// Compare compares two values of one pgtypes.Ordered type; only modifiers and integer widths may differ.
// BETWEEN and row comparisons are bound into these.
type Compare struct {
	Op          CompareOp
	Left, Right Expr
}

// DefaultCollation names the database's own.
const DefaultCollation = "default"

// Collate marks text that is ordered by bytes, whatever the database's collation, unless Name is DefaultCollation.
// See Bytewise. Text is ordered by any other collation as a Cast to a pgtypes.Collated type.
type Collate struct {
	Arg  Expr
	Name string
}

// Logic is AND, or OR, of two or more booleans.
type Logic struct {
	Or   bool
	Args []Expr
}

// Not negates a boolean.
type Not struct{ Arg Expr }

// IsNull tests the value itself; the binder spells out the test of a row's fields.
type IsNull struct {
	Arg    Expr
	Negate bool
}

// When is one branch of a Case.
type When struct{ Cond, Then Expr }

// Case is a searched CASE. Else is never nil.
type Case struct {
	Whens []When
	Else  Expr
	T     pgtypes.Type
}

// Coalesce is COALESCE.
type Coalesce struct {
	Args []Expr
	T    pgtypes.Type
}

// NullIf is NULLIF. Left and Right compare as in Compare.
type NullIf struct{ Left, Right Expr }

// MinMax is GREATEST or LEAST, which skip NULLs.
type MinMax struct {
	Greatest bool
	Args     []Expr
	T        pgtypes.Type
}

// In is Arg IN (List), compared as in Compare. NOT IN is Not of it.
type In struct {
	Arg  Expr
	List []Expr
}

// AnyOf is "Left op ANY (Array)", or ALL. Test is a Compare or a Call that reads only Operand, which stands for
// Left, and Elem, which stands for each element in turn.
type AnyOf struct {
	All           bool
	Left, Array   Expr
	Operand, Elem *Column
	Test          Expr
}

// SubqueryKind says what is asked of a subquery's rows.
type SubqueryKind uint8

// The kinds of subquery.
const (
	// ScalarSubquery is NULL without a row and fails with 21000 on a second one.
	ScalarSubquery SubqueryKind = iota
	ExistsSubquery
	// ArraySubquery collects its one column, in the query's order.
	ArraySubquery
	// AnySubquery and AllSubquery fold Test over the rows with OR and AND.
	AnySubquery
	AllSubquery
)

// Subquery is a query used as a value. Test reads Query's columns, as the Right of each Compare in it.
type Subquery struct {
	Kind  SubqueryKind
	Query Query
	Test  Expr
	T     pgtypes.Type
}

// Array is ARRAY[...]. Elements that are arrays themselves make one more dimension.
type Array struct {
	Elems []Expr
	T     pgtypes.Type
}

// Row builds a record, from ROW(...) or a reference to a whole row. T names its fields.
type Row struct {
	Fields []Expr
	T      pgtypes.Type
}

// Field selects one field of a record.
type Field struct {
	Arg   Expr
	Index int
}

// Bounds is one pair of brackets. An index has only Upper; a slice may lack either.
type Bounds struct{ Lower, Upper Expr }

// Subscript reads an element or a slice of an array.
type Subscript struct {
	Arg    Expr
	Bounds []Bounds
	Slice  bool
	T      pgtypes.Type
}

// Type implements Expr.
func (e *Column) Type() pgtypes.Type { return e.T }

// Type implements Expr.
func (e *Const) Type() pgtypes.Type { return e.T }

// Type implements Expr.
func (e *Param) Type() pgtypes.Type { return e.T }

// Type implements Expr.
func (e *Call) Type() pgtypes.Type { return e.T }

// Type implements Expr.
func (e *Cast) Type() pgtypes.Type { return e.T }

// Type implements Expr.
func (*Compare) Type() pgtypes.Type { return pgtypes.Bool }

// Type implements Expr.
func (e *Collate) Type() pgtypes.Type { return e.Arg.Type() }

// Type implements Expr.
func (*Logic) Type() pgtypes.Type { return pgtypes.Bool }

// Type implements Expr.
func (*Not) Type() pgtypes.Type { return pgtypes.Bool }

// Type implements Expr.
func (*IsNull) Type() pgtypes.Type { return pgtypes.Bool }

// Type implements Expr.
func (e *Case) Type() pgtypes.Type { return e.T }

// Type implements Expr.
func (e *Coalesce) Type() pgtypes.Type { return e.T }

// Type implements Expr.
func (e *NullIf) Type() pgtypes.Type { return e.Left.Type() }

// Type implements Expr.
func (e *MinMax) Type() pgtypes.Type { return e.T }

// Type implements Expr.
func (*In) Type() pgtypes.Type { return pgtypes.Bool }

// Type implements Expr.
func (*AnyOf) Type() pgtypes.Type { return pgtypes.Bool }

// Type implements Expr.
func (e *Subquery) Type() pgtypes.Type { return e.T }

// Type implements Expr.
func (e *Array) Type() pgtypes.Type { return e.T }

// Type implements Expr.
func (e *Row) Type() pgtypes.Type { return e.T }

// Type implements Expr.
func (e *Field) Type() pgtypes.Type { return e.Arg.Type().Def.Fields[e.Index].Type }

// Type implements Expr.
func (e *Subscript) Type() pgtypes.Type { return e.T }

// Uncollated returns e without the Collate, or the Cast, that tells how it is ordered.
func Uncollated(e Expr) Expr {
	switch e := e.(type) {
	case *Collate:
		return e.Arg
	case *Cast:
		if _, isCollated := e.T.Uncollated(); isCollated {
			return e.Arg
		}
	}
	return e
}

// Bytewise reports whether these operands are ordered by bytes instead of by the database's collation.
func Bytewise(operands ...Expr) bool {
	for _, operand := range operands {
		switch e := operand.(type) {
		case *Collate:
			return e.Name != DefaultCollation
		case *Cast:
			if Bytewise(e.Arg) {
				return true
			}
		}
		if operand.Type().OID == pgtypes.NameOID {
			return true
		}
	}
	return false
}
