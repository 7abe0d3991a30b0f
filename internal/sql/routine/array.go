package routine

import (
	"math"
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/bind"
	"github.com/yoda-proxy/yoda/internal/sql/emit"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
	"github.com/yoda-proxy/yoda/internal/sql/plpgsql"
)

// An array value is its text, so reading or changing one element costs as much as all of them. A loop that does so would take
// quadratic time. So the statements that touch single elements of a variable work on an unpacked copy.

// maxUnpackedBytes is the size from which an array grows only by the functions, which have the limits.
const maxUnpackedBytes = 64 << 20

// unpackedArray is a variable's array. While it is ahead, the variable's own value is out of date.
type unpackedArray struct {
	pgtypes.Array
	ahead bool
	bytes int
}

// value returns a variable's value.
func (a *activation) value(slot int) *datum {
	d := &a.values[slot]
	if array := a.arrays[slot]; array != nil && array.ahead {
		d.v, array.ahead = array.Pack(d.t), false
	}
	return d
}

func (a *activation) unpack(slot int) (_ *unpackedArray, err error) {
	if array := a.arrays[slot]; array != nil {
		return array, nil
	}
	d := a.values[slot]
	array := &unpackedArray{bytes: len(d.v.Text())}
	if array.Array, err = pgtypes.UnpackArray(d.t, d.v); err != nil {
		return nil, err
	}
	if a.arrays == nil {
		a.arrays = map[int]*unpackedArray{}
	}
	a.arrays[slot] = array
	return array, nil
}

// shortcut computes an expression that needs no engine and calls no routine.
type shortcut struct {
	t pgtypes.Type
	// whole reads the lookups' results, as do value and index, which are set if all it does is to store one element in the
	// array of a slot. Without an index it appends.
	whole, value, index eval.Program
	slot                int
	lookups             []lookup
	// reads has the parameters that whole needs, and storeReads those that value and index do.
	reads, storeReads []bool
}

// lookup is an element of a variable's array, or else the length or upper bound of its first dimension.
type lookup struct {
	slot     int
	index    eval.Program
	function string
}

// shortcutCompiler puts columns in the place of lookups.
type shortcutCompiler struct {
	shortcut
	// slots has for each parameter the variable that it is all of, or -1.
	slots   []int
	columns []*plan.Column
	failed  bool
}

// newShortcut returns nil for a query that can have none.
func newShortcut(tree *plan.Statement, references []reference) *shortcut {
	q, is := tree.Query.(*plan.Select)
	if !is || len(q.Targets) != 1 || !emit.IsDirect(q) || slices.ContainsFunc(tree.Procs, func(p *pgsig.Proc) bool { return p.UserDefined || p.Schema == catalog.YodaSchema }) {
		return nil
	}
	e := q.Targets[0].Expr
	c := &shortcutCompiler{shortcut: shortcut{t: e.Type()}}
	for _, ref := range references {
		slot := ref.Slot
		if ref.star || ref.Field != "" {
			slot = -1
		}
		c.slots = append(c.slots, slices.Repeat([]int{slot}, ref.width)...)
	}
	c.reads, c.storeReads = make([]bool, len(c.slots)), make([]bool, len(c.slots))
	if call, is := e.(*plan.Call); is && len(call.Args) > 1 && c.slotOf(call.Args[0]) >= 0 {
		switch c.slot = c.slotOf(call.Args[0]); {
		case call.Proc.Name == "array_append" && call.Args[0].Type().Mod == pgtypes.NoMod:
			c.value = c.compile(call.Args[1], c.storeReads)
		case bind.SetsElement(call) && len(call.Args) == 3 && eval.Constant(call.Args[2]):
			c.value, c.index = c.compile(call.Args[1], c.storeReads), c.compile(call.Args[2], c.storeReads)
		}
	}
	if c.whole = c.compile(e, c.reads); c.failed {
		return nil // Running it as a query reports why.
	}
	return &c.shortcut
}

func (c *shortcutCompiler) slotOf(e plan.Expr) int {
	if param, is := e.(*plan.Param); is && param.T.IsArray() {
		return c.slots[param.Index]
	}
	return -1
}

func (c *shortcutCompiler) compile(e plan.Expr, reads []bool) eval.Program {
	program, err := eval.Compile(c.withLookups(e, reads), c.columns)
	c.failed = c.failed || err != nil
	return program
}

func (c *shortcutCompiler) withLookups(e plan.Expr, reads []bool) plan.Expr {
	found := lookup{slot: -1}
	switch e := e.(type) {
	case *plan.Param:
		reads[e.Index] = true
	case *plan.Subscript:
		if !e.Slice && len(e.Bounds) == 1 && c.slotOf(e.Arg) >= 0 && eval.Constant(e.Bounds[0].Upper) {
			needed := make([]bool, len(reads))
			found = lookup{slot: c.slotOf(e.Arg), index: c.compile(e.Bounds[0].Upper, needed)}
			for i := range needed { // Each lookup is made for all of the programs.
				c.reads[i], c.storeReads[i] = c.reads[i] || needed[i], c.storeReads[i] || needed[i]
			}
		}
	case *plan.Call:
		if e.Proc.Name == "cardinality" || (e.Proc.Name == "array_length" || e.Proc.Name == "array_upper") && isOne(e.Args[1]) {
			found = lookup{slot: c.slotOf(e.Args[0]), function: e.Proc.Name}
		}
	}
	if found.slot < 0 {
		return plan.Map(e, func(operand plan.Expr) plan.Expr { return c.withLookups(operand, reads) })
	}
	c.lookups, c.columns = append(c.lookups, found), append(c.columns, &plan.Column{T: e.Type()})
	return c.columns[len(c.columns)-1]
}

func isOne(e plan.Expr) bool {
	constant, is := e.(*plan.Const)
	return is && constant.Value == pgtypes.IntValue(1)
}

// look makes the lookups. It returns nil if an index fails, which matters only if the expression comes to it.
func (a *activation) look(s *shortcut, frame *eval.Frame) []pgtypes.Value {
	results := make([]pgtypes.Value, len(s.lookups))
	for i, l := range s.lookups {
		array, err := a.unpack(l.slot)
		switch {
		case err != nil:
			return nil
		case l.index != nil:
			index, err := l.index(frame, results)
			if err != nil {
				return nil
			} else if !index.IsNull() {
				results[i] = array.At([]int{int(index.Int())})
			}
		case l.function == "cardinality" && (array.ahead || !a.values[l.slot].isNull()):
			results[i] = pgtypes.IntValue(int64(len(array.Elems)))
		case len(array.Dims) == 0:
		case l.function == "array_length":
			results[i] = pgtypes.IntValue(int64(array.Dims[0].Length))
		default:
			results[i] = pgtypes.IntValue(int64(array.Dims[0].Upper()))
		}
	}
	return results
}

// storeElement does an assignment in place, if that only replaces an element of the target or adds one at its end.
func (a *activation) storeElement(q *query, target plpgsql.Target) (stored bool, err error) {
	s := q.shortcut
	if s == nil || s.value == nil || s.slot != target.Slot || target.Field != "" {
		return false, nil
	}
	array, err := a.unpack(s.slot)
	if err != nil || len(array.Dims) != 1 || array.bytes > maxUnpackedBytes || array.Dims[0].Upper() >= math.MaxInt32-1 {
		return false, err
	}
	frame := a.shortcutFrame(q.references, s.storeReads)
	looked, at := a.look(s, frame), len(array.Elems)
	if looked == nil {
		return false, nil
	}
	if s.index != nil {
		index, err := s.index(frame, looked)
		if at = int(index.Int()) - array.Dims[0].Lower; err != nil || index.IsNull() || at < 0 || at > len(array.Elems) {
			return false, nil
		}
	}
	v, err := s.value(frame, looked)
	if err != nil {
		return false, err
	}
	if at == len(array.Elems) {
		array.Elems, array.Dims[0].Length = append(array.Elems, pgtypes.Null), at+1
		array.bytes += pgtypes.RowSize(array.Elems[at:])
	}
	array.bytes += len(v.Text()) - len(array.Elems[at].Text())
	array.Elems[at], array.ahead = v, true
	return true, nil
}
