package emit

import (
	"slices"
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/derive"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// joinedStep yields the texts of the rows that a function makes of one value, with separators between them, or NULL for none.
// types are those of its arguments, and rest the values of all but the first.
func joinedStep(set *plan.Call, types []pgtypes.Type, rest []pgtypes.Value) *step {
	start := pgfunc.SetFor(set.Proc)
	s := strictStep(pgtypes.Text, func(frame *eval.Frame, v pgtypes.Value) (pgtypes.Value, error) {
		call := frame.Call(types, set.T)
		call.ASCII = set.ASCII
		rows, err := start(call, append([]pgtypes.Value{v}, rest...))
		if err != nil {
			return pgtypes.Null, err
		}
		made, err := pgtypes.Collect(rows)
		if err != nil || len(made) == 0 {
			return pgtypes.Null, err
		} else if slices.ContainsFunc(made, func(row []pgtypes.Value) bool { return row[0].IsNull() }) {
			return pgtypes.Null, derive.ErrMisfit
		}
		texts := each(made, func(row []pgtypes.Value) string { return pgtypes.Format(pgtypes.Canonical, set.T, row[0]) })
		return pgtypes.TextValue(strings.Join(texts, separator)), nil
	})
	s.label = strings.Join(append(each(rest, pgtypes.Value.Text), set.Proc.Signature, strings.Repeat("ASCII", flag(set.ASCII))), separator)
	return s
}

// splitters take one value apart by some texts, and are strict.
var splitters = []string{
	"unnest", "jsonb_array_elements", "jsonb_array_elements_text", "jsonb_object_keys", "json_array_elements", "json_array_elements_text",
	"json_object_keys", "regexp_split_to_table",
}

// expandDerived is expand for a function that takes a stored value apart. It returns nil unless a derived column has the parts.
// args are the values of the function's arguments.
func (p *printer) expandDerived(b *block, scan *plan.FuncScan, args []value) (_ *block, columns []value) {
	set, is := scan.Funcs[0].Expr.(*plan.Call)
	if !is || len(scan.Funcs) > 1 || len(scan.Funcs[0].Columns) > 1 || !slices.Contains(splitters, set.Proc.Name) ||
		pgfunc.SetFor(set.Proc) == nil || args[0].lineage() == nil {
		return nil, nil
	}
	var rest []pgtypes.Value
	for _, arg := range args[1:] {
		known, is := p.known(arg)
		if !is || known.IsNull() {
			return nil, nil
		}
		rest = append(rest, known)
	}
	last := joinedStep(set, eval.Types(set.Args), rest)
	d, found := p.recall(args[0], last)
	if !found {
		p.want(wishesOf(args[0], last))
		return nil, nil
	}
	s, parts := p.newStage(), call("string_split", d.value(pgtypes.Text).sql, "chr(0)")
	columns = []value{fromText(set.T, s.add(call("unnest", parts)))}
	if !p.orderless || scan.Ordinality != nil {
		columns = append(columns, native(pgtypes.Int8, s.add(call("generate_subscripts", parts, "1"))))
	}
	return s.close(b, true), columns
}

// ignoresOrder reports whether the order in which a query gets its rows cannot show, given whether that of its own can.
func ignoresOrder(q *plan.Select, unseen bool) bool {
	if q.Group == nil {
		return unseen && q.Limit == nil && q.Offset == nil && len(q.Windows)+len(q.DistinctOn) == 0
	}
	return all(q.Group.Aggregates, func(a *plan.Aggregate) bool {
		return a.Proc.OrderedSet || slices.Contains([]string{"count", "sum", "avg", "min", "max", "bool_and", "bool_or"}, a.Proc.Name)
	})
}
