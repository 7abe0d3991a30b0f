package write

import (
	"slices"

	"github.com/yoda-proxy/yoda/internal/engine/sqlite/litequery"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// firstColumnID keeps the columns made here apart from those of bound expressions.
const firstColumnID = 1 << 24

// storedRow is a row that the table holds.
type storedRow struct {
	id     int64
	values []pgtypes.Value
}

// rowFrom reads the result of a lookup of whole rows.
func rowFrom(result []pgtypes.Value) *storedRow { return &storedRow{result[0].Int(), result[1:]} }

// keyedScan describes the rows of a table by a key. It makes ordinary queries, so that SQLite compares
// keys in the same way as in the user's queries and indexes.
type keyedScan struct {
	scan  *plan.Scan
	key   []plan.Expr
	where plan.Expr
	op    plan.CompareOp
}

func newKeyedScan(relation *catalog.Relation) *keyedScan {
	scan := &plan.Scan{Relation: relation, Alias: relation.Name, RowID: &plan.Column{ID: firstColumnID, Name: "rowid", T: pgtypes.Int8}}
	for i, column := range relation.Columns {
		scan.Columns = append(scan.Columns, &plan.Column{ID: firstColumnID + 1 + i, Name: column.Name, T: column.Type})
	}
	return &keyedScan{scan: scan, op: plan.Equal}
}

// adopt rewrites an expression over other columns of the same table to read the scan's.
func (k *keyedScan) adopt(e plan.Expr, columns []*plan.Column) plan.Expr {
	if column, is := e.(*plan.Column); is {
		return k.scan.Columns[slices.Index(columns, column)]
	}
	return plan.Map(e, func(operand plan.Expr) plan.Expr { return k.adopt(operand, columns) })
}

// wholeRow is the rowid and then every column.
func (k *keyedScan) wholeRow() []plan.Expr {
	exprs := []plan.Expr{k.scan.RowID}
	for _, column := range k.scan.Columns {
		exprs = append(exprs, column)
	}
	return exprs
}

// matching selects targets from the rows that have a given key. A limit of zero is none.
func (k *keyedScan) matching(limit int64, targets ...plan.Expr) *lookup {
	l := k.all(targets...)
	conditions := plan.Conjuncts(k.where)
	for _, part := range k.key {
		input := l.newColumn(part.Type().Bare())
		l.inputs = append(l.inputs, input)
		conditions = append(conditions, &plan.Compare{Op: k.op, Left: part, Right: input})
	}
	if l.query.Where = conditions[0]; len(conditions) > 1 {
		l.query.Where = &plan.Logic{Args: conditions}
	}
	if limit > 0 {
		l.query.Limit = &plan.Const{Value: pgtypes.IntValue(limit), T: pgtypes.Int8}
	}
	return l
}

// all selects targets from every row.
func (k *keyedScan) all(targets ...plan.Expr) *lookup {
	l := &lookup{table: k.scan.Relation.OID, query: &plan.Select{From: k.scan}, lastID: firstColumnID + len(k.scan.Columns)}
	for _, target := range targets {
		l.query.Targets = append(l.query.Targets, plan.Projection{Expr: target, Column: l.newColumn(target.Type())})
	}
	return l
}

// lookup is a query that is compiled when it first runs.
type lookup struct {
	table   pgtypes.OID
	query   *plan.Select
	inputs  []*plan.Column
	lastID  int
	program *litequery.Program
}

func (l *lookup) newColumn(t pgtypes.Type) *plan.Column {
	l.lastID++
	return &plan.Column{ID: l.lastID, T: t}
}

func (l *lookup) rows(r *run, key []pgtypes.Value) (_ pgtypes.Rows, err error) {
	if l.program == nil {
		if l.program, err = litequery.Compile(l.query, l.inputs); err != nil {
			return nil, err
		}
	}
	return r.tx.runner.Query(r.frame, l.program, key, nil)
}

func (l *lookup) collect(r *run, key []pgtypes.Value) ([][]pgtypes.Value, error) {
	rows, err := l.rows(r, key)
	if err != nil {
		return nil, err
	}
	return pgtypes.Collect(rows)
}

// firstRowID runs a lookup whose results start with the rowid.
func (l *lookup) firstRowID(r *run, key []pgtypes.Value) (id int64, found bool, err error) {
	rows, err := l.rows(r, key)
	if err != nil {
		return 0, false, err
	}
	defer rows.Close()
	row, err := rows.Next()
	if row == nil {
		return 0, false, err
	}
	return row[0].Int(), true, err
}

// keyCodec computes a key from a row.
type keyCodec struct {
	types []pgtypes.Type
	parts []eval.Program
}

func (k *keyedScan) codec() keyCodec {
	codec := keyCodec{types: eval.Types(k.key)}
	for _, part := range k.key {
		codec.parts = append(codec.parts, compileOrFail(part, k.scan.Columns))
	}
	return codec
}

func (c keyCodec) of(frame *eval.Frame, row []pgtypes.Value) (_ []pgtypes.Value, err error) {
	key := make([]pgtypes.Value, len(c.parts))
	for i, part := range c.parts {
		if key[i], err = part(frame, row); err != nil {
			return nil, err
		}
	}
	return key, nil
}

// identity returns a string that is the same for equal keys.
func (c keyCodec) identity(key []pgtypes.Value) string {
	var identity []byte
	for i, t := range c.types {
		if key[i].IsNull() {
			identity = append(identity, 0)
		} else {
			identity = pgtypes.AppendKey(append(identity, 1), pgtypes.Canonical, t, key[i])
		}
	}
	return string(identity)
}

func hasNull(key []pgtypes.Value) bool { return slices.ContainsFunc(key, pgtypes.Value.IsNull) }
