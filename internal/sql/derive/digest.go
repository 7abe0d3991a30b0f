package derive

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// Digest spells expressions so that two are spelled alike only if they compute the same, in any statement and at any time.
type Digest struct {
	text  []byte
	frame *eval.Frame
	names map[*plan.Column]string
	// columns are those of names that have been read. local are those that an AnyOf makes.
	columns, local []*plan.Column

	refused, timed, floats, collates bool
}

// NewDigest is for one execution. names has the columns that may be read.
func NewDigest(frame *eval.Frame, names map[*plan.Column]string) *Digest {
	return &Digest{frame: frame, names: names}
}

// Timeless returns an environment without what belongs to one statement or connection.
func Timeless(env *pgtypes.Env) pgtypes.Env {
	kept := *env
	kept.Objects, kept.TransactionStart, kept.StatementStart = nil, 0, 0
	return kept
}

// Refused reports whether any expression so far could give another result for the same row, or has a constant that fails.
func (d *Digest) Refused() bool { return d.refused }

// Timed reports whether any may depend on the time zone.
func (d *Digest) Timed() bool { return d.timed }

// Columns lists those that have been read.
func (d *Digest) Columns() []*plan.Column { return d.columns }

// Take returns the spelling of all since the last call.
func (d *Digest) Take() string {
	text := string(d.text)
	d.text = d.text[:0]
	return text
}

// Write adds texts.
func (d *Digest) Write(parts ...string) {
	for _, part := range parts {
		d.text = append(binary.AppendUvarint(d.text, uint64(len(part))), part...)
	}
}

// WriteInts adds numbers.
func (d *Digest) WriteInts(numbers ...int64) {
	for _, n := range numbers {
		d.text = binary.AppendVarint(d.text, n)
	}
}

// WriteFlags adds booleans.
func (d *Digest) WriteFlags(flags ...bool) {
	for _, flag := range flags {
		d.WriteInts(pgtypes.BoolValue(flag).Int())
	}
}

// Expr adds an expression, which may be nil, and returns it with its constants computed.
func (d *Digest) Expr(e plan.Expr) plan.Expr {
	if d.WriteFlags(e != nil); e == nil {
		return nil
	}
	return d.visit(e, false)
}

func (d *Digest) visit(e plan.Expr, outermost bool) plan.Expr {
	t := e.Type()
	d.noteType(t)
	if _, collates := e.(*plan.Collate); !collates && eval.Constant(e) {
		return d.fold(e)
	}
	switch e := e.(type) {
	case *plan.Column:
		d.noteColumn(e)
		return e
	case *plan.Subquery:
		d.refused = true
		return e
	case *plan.AnyOf:
		d.local = append(d.local, e.Operand, e.Elem)
		d.Write("any")
		d.WriteFlags(e.All)
		test := d.visit(e.Test, false)
		return &plan.AnyOf{All: e.All, Left: d.visit(e.Left, false), Array: d.visit(e.Array, false), Operand: e.Operand, Elem: e.Elem, Test: test}
	case *plan.Call:
		d.refused = d.refused || !isSteady(e.Proc)
		d.timed = d.timed || e.Proc.Volatility == pgsig.Stable
	case *plan.Cast:
		_, isArray := t.Elem()
		d.refused = d.refused || e.Domains != nil || parsesTime(e) && (!outermost || isArray)
	case *plan.Compare, *plan.MinMax:
		d.collates = true
	}
	d.writeNode(e)
	e = plan.Map(e, func(operand plan.Expr) plan.Expr { return d.visit(operand, false) })
	d.Write(")")
	return e
}

func (d *Digest) fold(e plan.Expr) plan.Expr {
	v, err := eval.Value(d.frame, e)
	d.refused = d.refused || err != nil
	months, days, word := v.Interval()
	d.Write("constant", v.Text())
	d.WriteInts(int64(v.Kind()), int64(months), int64(days), word)
	if plan.Bytewise(e) {
		d.Write("bytewise")
		return &plan.Collate{Arg: &plan.Const{Value: v, T: e.Type()}}
	}
	return &plan.Const{Value: v, T: e.Type()}
}

// writeNode adds all about e but its type and its operands.
func (d *Digest) writeNode(e plan.Expr) {
	switch e := e.(type) {
	case *plan.Call:
		d.Write("call", e.Proc.Signature)
		d.WriteFlags(e.ASCII)
	case *plan.Compare:
		d.Write(string(e.Op))
	case *plan.Cast:
		d.Write("cast")
		d.WriteFlags(e.Explicit, e.Comparing)
	default:
		shell, err := json.Marshal(plan.Map(e, func(plan.Expr) plan.Expr { return &plan.Param{} }))
		d.refused = d.refused || err != nil
		d.Write(fmt.Sprintf("%T", e), string(shell))
	}
}

func (d *Digest) noteColumn(column *plan.Column) {
	name, isNamed := d.names[column]
	switch {
	case slices.Contains(d.local, column):
		name = fmt.Sprint("local", len(d.local)-slices.Index(d.local, column))
	case !isNamed:
		d.refused = true
	case !slices.Contains(d.columns, column):
		d.columns = append(d.columns, column)
	}
	d.Write("column", name)
}

func (d *Digest) noteType(t pgtypes.Type) {
	d.WriteInts(int64(t.OID), int64(t.Mod))
	if t.Def != nil { // An enum's labels are part of it.
		spelled, err := json.Marshal(t.Def)
		d.refused = d.refused || err != nil
		d.Write(string(spelled))
	}
	if elem, isArray := t.Elem(); isArray {
		t = elem
	}
	d.collates = d.collates || t.Def != nil && (t.Def.Order != nil || t.Def.Casing != nil)
	// A timetz takes its offset from today's date, and the others their names from the catalog.
	d.refused = d.refused || t.OID == pgtypes.TimeTZOID || t.IsObjectID() && t.OID != pgtypes.OidOID && t.OID != pgtypes.RegConfigOID
	d.timed, d.floats = d.timed || holdsTime(t), d.floats || t.IsFloat() || t.OID == pgtypes.RecordOID
}

// WriteSettings adds those that can matter to the expressions so far, so that clients with other settings are spelled alike.
func (d *Digest) WriteSettings() {
	env := d.frame.Env
	d.WriteInts(int64(env.Version()))
	d.WriteFlags(env.ByteaEscape)
	if env.Collation != nil {
		d.Write(string(env.Collation.AppendKey(nil, "aA é-1ßñ")))
	}
	if d.floats {
		d.WriteInts(int64(env.ExtraFloatDigits))
	}
	if d.timed {
		d.Write(env.Zone.String())
		d.WriteInts(int64(env.DateStyle), int64(env.DateOrder), int64(env.IntervalStyle))
	}
}

// holdsTime is true for all that may have a date or time in it.
func holdsTime(t pgtypes.Type) bool {
	if elem, isArray := t.Elem(); isArray {
		t = elem
	}
	category, _ := t.Category()
	return category == 'D' || category == 'T' || category == 'R' || t.OID == pgtypes.RecordOID
}

func parsesTime(cast *plan.Cast) bool {
	from := cast.Arg.Type()
	return holdsTime(cast.T) && !holdsTime(from) && cast.T.OID != pgtypes.IntervalOID
}

// settled are the stable functions that depend on nothing but the settings in a formula's key.
var settled = []string{
	"to_char", "to_date", "to_timestamp", "to_number", "date_trunc", "date_part", "extract", "date", "timestamp", "timestamptz", "time",
	"timestamptz_pl_interval", "timestamptz_mi_interval", "concat", "concat_ws", "format", "array_to_string", "anytextcat", "textanycat",
	"to_json", "to_jsonb", "json_build_object", "jsonb_build_object", "json_build_array", "jsonb_build_array",
}

func isSteady(proc *pgsig.Proc) bool {
	return !proc.ReturnsSet && !pgfunc.NeedsSession(proc) &&
		(proc.Volatility == pgsig.Immutable || proc.Volatility == pgsig.Stable && slices.Contains(settled, proc.Name))
}
