package emit

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// funcScan prints functions in FROM.
func (p *printer) funcScan(scan *plan.FuncScan) *block {
	if b := p.integerSeries(scan); b != nil {
		return b
	}
	if p.hostsGo && callsRoutineOnce(scan) {
		site, args := p.rowsSite(scan, each(scan.Funcs, func(f plan.TableFunc) []value { return p.exprs(argumentsOf(f)) }))
		rows := p.copyOf(site, sqlOf(args)...)
		rows.order = madeOrder([]value{rows.column(len(site.Columns) - 1)})
		return p.readNamed(rows, scan.Provides())
	}
	return p.expand(&block{order: ordering{kind: orderAsMade}}, scan)
}

// callsRoutineOnce reports whether a scan calls a user's routine on nothing that another row gives. In a join, SQLite would call it for each.
func callsRoutineOnce(scan *plan.FuncScan) bool {
	standsAlone := func(f plan.TableFunc) bool {
		return eval.Evaluable(f.Expr) && !plan.Reads(f.Expr, func(*plan.Column) bool { return true })
	}
	return all(scan.Funcs, standsAlone) && slices.ContainsFunc(scan.Funcs, func(f plan.TableFunc) bool { return plan.CallsRoutine(f.Expr) })
}

// expand pairs each row of b with the rows that some functions make of it.
func (p *printer) expand(b *block, scan *plan.FuncScan) *block {
	operands := each(scan.Funcs, func(f plan.TableFunc) []value { return p.exprs(argumentsOf(f)) })
	expanded, columns := p.expandDerived(b, scan, operands[0])
	if expanded == nil {
		expanded, columns = p.expandInGo(b, scan, operands)
	}
	for i, column := range scan.Provides() {
		p.origins[column] = scan
		p.provide(expanded, column, columns[i])
	}
	if len(columns) > len(scan.Provides()) || scan.Ordinality != nil {
		expanded.order.terms = slices.Concat(expanded.order.terms, madeOrder(columns).terms)
	}
	return expanded
}

// argumentsOf takes anything but a set-returning call for the one argument of a function that returns it.
func argumentsOf(f plan.TableFunc) []plan.Expr {
	if set, is := f.Expr.(*plan.Call); is && set.Proc.ReturnsSet {
		return set.Args
	}
	return []plan.Expr{f.Expr}
}

// expandInGo returns the scan's columns, and last a number for each row.
func (p *printer) expandInGo(b *block, scan *plan.FuncScan, operands [][]value) (_ *block, columns []value) {
	site, args := p.rowsSite(scan, operands)
	if p.hostsGo {
		var from string
		if from, columns = p.rowsCall(site, sqlOf(args)...); b.from != "" {
			from, b.joined = b.from+" CROSS JOIN "+from, true
		}
		b.from = from
	} else {
		// Unlike a lateral join, unnest in a select list keeps the rows in order.
		listed := &Site{Args: site.Args, Result: pgtypes.Text, Volatile: traitsOf(args...).volatile, Scalar: rowsAsJSON(site)}
		s := p.newStage()
		list := p.backend.Call(p.site(listed), pgtypes.Text, listed.Volatile, sqlOf(args))
		row := s.add(`unnest(from_json(` + list + `, '[["VARCHAR"]]'))`)
		b = s.close(b, true)
		for i, t := range site.Columns {
			columns = append(columns, fromText(t, fmt.Sprintf("%s[%d]", row, i+1)))
		}
	}
	return b, columns
}

// fromText reads a value that DuckDB has as its canonical text.
func fromText(t pgtypes.Type, sql string) value {
	switch {
	case t.IsInteger():
		return native(t, castSQL(sql, integerTypes[t.OID]))
	case t.Kind() == pgtypes.KindText && t.OID != pgtypes.ByteaOID && t.OID != pgtypes.UUIDOID:
		return native(t, sql)
	}
	return rawValue(t, sql)
}

// integerSeries prints a constant generate_series of integers as DuckDB's own, which streams. It returns nil otherwise.
func (p *printer) integerSeries(scan *plan.FuncScan) *block {
	series, is := scan.Funcs[0].Expr.(*plan.Call)
	if !p.typed || !is || series.Proc.Name != "generate_series" || !series.T.IsInteger() || len(scan.Funcs) > 1 || scan.Ordinality != nil {
		return nil
	}
	const safe = 1 << 61
	bounds := []int64{0, 0, 1}
	for i, arg := range series.Args {
		if !eval.Constant(arg) {
			return nil
		}
		known, is := p.known(p.expr(arg))
		if !is || known.IsNull() || !between(-safe, safe)(known) {
			return nil
		}
		bounds[i] = known.Int()
	}
	if bounds[2] == 0 {
		return nil
	}
	alias := p.fresh("t")
	n := native(series.T, castSQL(alias+".n", integerTypes[series.T.OID]))
	b := &block{
		from:  fmt.Sprintf("generate_series(%d, %d, %d) AS %s(n)", bounds[0], bounds[1], bounds[2], alias),
		order: ordering{orderAsMade, []term{{value: n, use: forOrder, descending: bounds[2] < 0}}},
	}
	p.provide(b, scan.Funcs[0].Columns[0], n)
	return b
}

// tableFunction is one function of a FuncScan, ready to run.
type tableFunction struct {
	start  pgfunc.Set
	args   []eval.Program
	types  []pgtypes.Type
	result pgtypes.Type
	width  int
	ascii  bool
}

// rowsSite returns the site that runs a scan's functions, and its arguments. Its last column numbers the rows.
func (p *printer) rowsSite(scan *plan.FuncScan, values [][]value) (*Site, []value) {
	var leaves leafSet
	site, functions := &Site{}, make([]tableFunction, len(scan.Funcs))
	operands := make([][]plan.Expr, len(scan.Funcs))
	for i, f := range scan.Funcs {
		args, start, ascii := argumentsOf(f), oneRow, false
		if set, is := f.Expr.(*plan.Call); is && set.Proc.ReturnsSet {
			if start = pgfunc.SetFor(set.Proc); start == nil {
				p.fail(pgerr.Unsupported("function %s", set.Proc.Signature))
			}
			p.checkThread(&plan.Call{Proc: set.Proc})
			ascii = set.ASCII
		}
		operands[i] = each(values[i], func(v value) plan.Expr { return p.operand(&leaves, v) })
		functions[i] = tableFunction{start: start, types: eval.Types(args), result: f.Expr.Type(), width: len(f.Columns), ascii: ascii}
		site.Columns = append(site.Columns, typesOf(f.Columns)...)
	}
	for i := range functions {
		functions[i].args = each(operands[i], func(operand plan.Expr) eval.Program {
			p.checkThread(operand)
			return p.compile(operand, leaves.columns)
		})
	}
	site.Args, site.Columns = leaves.inputs(), append(site.Columns, pgtypes.Int8)
	site.Rows = func(frame *eval.Frame, inputs []pgtypes.Value) (pgtypes.Rows, error) {
		return startLockstep(frame, functions, inputs)
	}
	return site, leaves.leaves
}

var oneRow pgfunc.Set = func(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Rows, error) { return pgtypes.RowsOf(args), nil }

// lockstep joins the nth rows of some functions, and numbers the result.
type lockstep struct {
	functions []tableFunction
	// streams are nil once they have ended.
	streams []pgtypes.Rows
	row     []pgtypes.Value
	count   int64
}

func startLockstep(frame *eval.Frame, functions []tableFunction, inputs []pgtypes.Value) (pgtypes.Rows, error) {
	l := &lockstep{functions: functions, streams: make([]pgtypes.Rows, len(functions))}
	for i, f := range functions {
		args := make([]pgtypes.Value, len(f.args))
		err := computeRow(frame, f.args, inputs, args)
		if err == nil {
			call := frame.Call(f.types, f.result)
			call.ASCII = f.ascii
			l.streams[i], err = f.start(call, args)
		}
		if err != nil {
			l.streams[i] = nil
			l.Close()
			return nil, err
		}
	}
	return l, nil
}

func (l *lockstep) Next() ([]pgtypes.Value, error) {
	l.row = l.row[:0]
	ended := true
	for i, stream := range l.streams {
		var part []pgtypes.Value
		if stream != nil {
			var err error
			if part, err = stream.Next(); err != nil {
				return nil, err
			}
			if part == nil {
				stream.Close()
				l.streams[i] = nil
			}
		}
		if ended = ended && part == nil; part == nil {
			part = make([]pgtypes.Value, l.functions[i].width)
		}
		l.row = append(l.row, part...)
	}
	if ended {
		return nil, nil
	}
	l.count++
	l.row = append(l.row, pgtypes.IntValue(l.count))
	return l.row, nil
}

func (l *lockstep) Close() {
	for i, stream := range l.streams {
		if stream != nil {
			stream.Close()
			l.streams[i] = nil
		}
	}
}

// maxListBytes bounds the results of one call on DuckDB, which takes them all at once.
const maxListBytes = 128 << 20

var errLongList = pgerr.Unsupported("a function with this many results on the mirror")

// rowsAsJSON returns all of a site's rows as an array of arrays of canonical texts.
func rowsAsJSON(site *Site) eval.Program {
	return func(frame *eval.Frame, args []pgtypes.Value) (pgtypes.Value, error) {
		rows, err := site.Rows(frame, args)
		if err != nil {
			return pgtypes.Null, err
		}
		defer rows.Close()
		list := []byte{'['}
		for separator := "["; len(list) < maxListBytes; separator = ",[" {
			row, err := rows.Next()
			if err == nil {
				err = frame.Ctx.Err()
			}
			if row == nil || err != nil {
				return pgtypes.TextValue(string(append(list, ']'))), err
			}
			list = append(list, separator...)
			for i, v := range row {
				list = append(appendJSONText(list, site.Columns[i], v), ',')
			}
			list[len(list)-1] = ']'
		}
		return pgtypes.Null, errLongList
	}
}

func appendJSONText(dst []byte, t pgtypes.Type, v pgtypes.Value) []byte {
	switch {
	case v.IsNull():
		return append(dst, "null"...)
	case t.IsInteger():
		return append(pgtypes.AppendText(append(dst, '"'), pgtypes.Canonical, t, v), '"')
	}
	quoted, _ := json.Marshal(pgtypes.Format(pgtypes.Canonical, t, v)) // a string always marshals
	return append(dst, quoted...)
}
