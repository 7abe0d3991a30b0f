package shape

import (
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/derive"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// Condition is one term of a WHERE or FILTER. It is taken apart into what it asks of a row, its subjects, and what it
// compares those with. A dashboard changes only the latter.
type Condition struct {
	// Measure is the position of the aggregate whose FILTER has it, or Everywhere.
	Measure int
	// Subjects are positions in Aggregation.Subjects.
	Subjects []int
	// Test reads their columns. Values is the same for tests that are.
	Test   plan.Expr
	Values string
	// Cuts are the instants at which its outcome may change, as a subject of a timestamp type rises through them.
	Cuts []Cut
}

// Everywhere is the Measure of a condition in WHERE.
const Everywhere = -1

// Cut lies just before At.
type Cut struct {
	Subject int
	At      int64
}

// Subject is an expression of a row that some condition compares with constants.
type Subject struct {
	Expr plan.Expr
	// Column stands for it in tests.
	Column *plan.Column
	digest string
}

// IsInstant reports whether all that conditions do with the subject is told by their Cuts.
func (s Subject) IsInstant() bool { return isInstant(s.Column.T) }

func isInstant(t pgtypes.Type) bool {
	return t.OID == pgtypes.TimestampOID || t.OID == pgtypes.TimestampTZOID
}

// Bound returns the comparison that is all of a condition, as subject op value.
func (c *Condition) Bound() (op plan.CompareOp, value pgtypes.Value, is bool) {
	compare, isCompare := c.Test.(*plan.Compare)
	if !isCompare {
		return "", value, false
	}
	op, other := compare.Op, compare.Right
	if eval.Constant(compare.Left) {
		op, other = mirrored[op], compare.Left
	}
	if constant, is := plan.Uncollated(other).(*plan.Const); is {
		return op, constant.Value, true
	}
	return "", value, false
}

var mirrored = map[plan.CompareOp]plan.CompareOp{
	plan.Equal: plan.Equal, plan.Less: plan.Greater, plan.LessEqual: plan.GreaterEqual, plan.Greater: plan.Less, plan.GreaterEqual: plan.LessEqual,
}

// lifter takes conditions apart.
type lifter struct {
	*Aggregation
	digest *derive.Digest
	names  map[*plan.Column]string
}

func (l *lifter) add(measure int, term plan.Expr) {
	c := Condition{Measure: measure}
	c.Test = l.digest.Expr(l.lift(&c, term))
	c.Values = l.digest.Take()
	plan.Walk(c.Test, func(e plan.Expr) bool {
		if compare, is := e.(*plan.Compare); is && isInstant(compare.Left.Type()) {
			l.addCuts(&c, compare)
		}
		return true
	})
	l.Conditions = append(l.Conditions, c)
}

func (l *lifter) addCuts(c *Condition, compare *plan.Compare) {
	op, value, isBound := (&Condition{Test: compare}).Bound()
	subject := slices.IndexFunc(l.Subjects, func(s Subject) bool { return compare.Left == s.Column || compare.Right == s.Column })
	if !isBound || subject < 0 || value.IsNull() {
		return
	}
	if op != plan.Greater && op != plan.LessEqual {
		c.Cuts = append(c.Cuts, Cut{subject, value.Int()})
	}
	if op != plan.GreaterEqual && op != plan.Less && value.Int() != pgtypes.TimestampInfinity {
		c.Cuts = append(c.Cuts, Cut{subject, value.Int() + 1})
	}
}

// lift returns e with its subjects replaced by their columns.
func (l *lifter) lift(c *Condition, e plan.Expr) plan.Expr {
	if eval.Constant(e) {
		return e
	}
	switch e.(type) {
	case *plan.Logic, *plan.Not:
		return plan.Map(e, func(operand plan.Expr) plan.Expr { return l.lift(c, operand) })
	}
	if !comparesWithConstants(e) {
		return l.subject(c, e)
	}
	return plan.Map(e, func(operand plan.Expr) plan.Expr {
		if eval.Constant(operand) {
			return operand
		}
		return l.subject(c, operand)
	})
}

var patternOperators = []string{"~~", "!~~", "~~*", "!~~*", "~", "!~", "~*", "!~*"}

// comparesWithConstants reports whether e has one operand that varies, and gives equal values of that the same outcome.
func comparesWithConstants(e plan.Expr) bool {
	operands := plan.Operands(e)
	varying := slices.DeleteFunc(slices.Clone(operands), eval.Constant)
	if len(varying) != 1 || !canGroup(varying[0].Type()) {
		return false
	}
	t, isFirst := varying[0].Type(), varying[0] == operands[0]
	switch e := e.(type) {
	case *plan.Compare:
		return true
	case *plan.In:
		return isFirst && !isInstant(t)
	case *plan.AnyOf:
		test, isCompare := e.Test.(*plan.Compare)
		return isFirst && isCompare && !isInstant(t) && (test.Left == e.Operand || t.OID == pgtypes.VarcharOID)
	case *plan.Call:
		return isFirst && t.OID == pgtypes.TextOID && slices.Contains(patternOperators, e.Operator)
	}
	return false
}

func canGroup(t pgtypes.Type) bool {
	return pgtypes.Ordered(t) && !t.IsOpaque() && t.Scalar().OID != pgtypes.RecordOID
}

func (l *lifter) subject(c *Condition, e plan.Expr) plan.Expr {
	folded := l.digest.Expr(e)
	digest := l.digest.Take()
	at := slices.IndexFunc(l.Subjects, func(s Subject) bool { return s.digest == digest })
	if at < 0 {
		at, l.Subjects = len(l.Subjects), append(l.Subjects, Subject{Expr: folded, Column: &plan.Column{T: e.Type()}, digest: digest})
		l.names[l.Subjects[at].Column] = "subject" + string(rune(at))
	}
	if !slices.Contains(c.Subjects, at) {
		c.Subjects = append(c.Subjects, at)
	}
	if plan.Bytewise(e) {
		return &plan.Collate{Arg: l.Subjects[at].Column}
	}
	return l.Subjects[at].Column
}
