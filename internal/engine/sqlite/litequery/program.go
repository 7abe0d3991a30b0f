// Package litequery runs bound queries on SQLite, and answers the calls back into Go that their SQL makes.
package litequery

import (
	"slices"
	"strconv"
	"strings"

	"github.com/yoda-proxy/yoda/internal/engine/sqlite"
	"github.com/yoda-proxy/yoda/internal/engine/sqlite/litecodec"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/emit"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// Program is a compiled query. It serves any connection and any parameter values.
type Program struct {
	// One of the two is set.
	statement *emit.Statement
	direct    *emit.Direct
	// scanning is the statement without its lookups, if it has any.
	scanning *emit.Statement
	// tables are those that the statement reads.
	tables []pgtypes.OID
	// late, if not nil, computes the result from each of the statement's rows, once those have all been read.
	late *lateStage
}

// Compile prepares q, which may read the outer columns inputs. It fails with 0A000 if SQLite cannot run q exactly.
func Compile(q plan.Query, inputs []*plan.Column) (*Program, error) {
	direct, err := emit.CompileDirect(q, inputs)
	if err != nil {
		return nil, err
	}
	if direct != nil {
		return &Program{direct: direct}, nil
	}
	p := &Program{}
	if early, late := plan.SplitLate(q); late != nil && inputs == nil {
		if p.late, err = compileLate(late, early.Outputs()); err != nil {
			return nil, err
		}
		q = early
	}
	if p.statement, err = emit.SQLite(q, inputs, backend{tables: &p.tables, looksUp: true}); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(p.statement.Sites, func(site *emit.Site) bool { return site.Lookup != nil }) {
		p.scanning, err = emit.SQLite(q, inputs, backend{})
	}
	return p, err
}

// DirectRows returns the result of a query that needs no connection, and nil for any other.
func (p *Program) DirectRows(frame *eval.Frame) pgtypes.Rows {
	if p.direct == nil {
		return nil
	}
	return p.direct.Rows(frame, nil)
}

// ReadsAhead reports whether Query does all the reading, so that the result needs no connection.
func (p *Program) ReadsAhead() bool { return p.late != nil }

// SQL returns what SQLite runs. It is empty for a query that is answered without SQLite.
func (p *Program) SQL() string {
	if p.statement == nil {
		return ""
	}
	return p.statement.SQL
}

// IndexExpr spells e, a key or the predicate of an index on table, for CREATE INDEX. columns match table.Columns.
// Keys are equal exactly when their values are. Where built-in SQL cannot do that, writing to the table needs a Runner.
func IndexExpr(e plan.Expr, table *catalog.Relation, columns []*plan.Column) (string, error) {
	return emit.IndexExpr(e, columns, storedColumns(table), backend{})
}

// backend lists the tables that it is asked for, if it has a list.
type backend struct {
	tables  *[]pgtypes.OID
	looksUp bool
}

func storedColumns(table *catalog.Relation) []emit.StoredColumn {
	columns := make([]emit.StoredColumn, len(table.Columns))
	for i, column := range table.Columns {
		columns[i] = emit.StoredColumn{Name: sqlite.Quote(column.StoredAs), Raw: column.Loose}
	}
	return columns
}

func (b backend) Table(scan *plan.Scan) (emit.Table, error) {
	table := scan.Relation
	if b.tables != nil {
		*b.tables = append(*b.tables, table.OID)
	}
	switch {
	case scan.Period != nil:
		return emit.Table{}, pgerr.Unsupported("reading the history of %q outside the mirror", table.Name)
	case table.StoredAs == "":
		return emit.Table{}, pgerr.Unsupported("reading %q outside the mirror", table.Name)
	}
	columns := storedColumns(table)
	for len(columns) < len(scan.Provides()) { // its RowID and Ctid
		name, err := rowIDName(table)
		if err != nil {
			return emit.Table{}, err
		}
		columns = append(columns, name)
	}
	stored := emit.Table{Name: sqlite.Quote(table.StoredAs), Columns: columns}
	if b.looksUp && table.Lookups != nil {
		name, err := rowIDName(table)
		stored.RowID = name.Name
		return stored, err
	}
	return stored, nil
}

// rowIDName finds a name of the rowid that no column has taken.
func rowIDName(table *catalog.Relation) (emit.StoredColumn, error) {
	if key := table.PrimaryKey(); table.WithoutRowID && key != nil {
		// Only whether there is a row matters then, and this is NULL only where an outer join found none.
		return emit.StoredColumn{Name: sqlite.Quote(table.Column(key.Columns[0]).StoredAs), Presence: true}, nil
	}
	for _, name := range []string{"rowid", "_rowid_", "oid"} {
		if !slices.ContainsFunc(table.Columns, func(c *catalog.Column) bool { return strings.EqualFold(c.StoredAs, name) }) {
			return emit.StoredColumn{Name: name}, nil
		}
	}
	return emit.StoredColumn{}, pgerr.Unsupported("changing a table that has columns named rowid, _rowid_ and oid")
}

func (backend) Literal(t pgtypes.Type, v pgtypes.Value) (sql string, exact bool) {
	stored := litecodec.Store(t, v)
	// SQLite may read a long decimal as a neighbouring float.
	if f := stored.Float(); stored.Kind() == sqlite.KindReal && (f == 0 || f != float64(int32(f*16))/16) {
		return "", false
	}
	return stored.String(), stored.Kind() != sqlite.KindText || !strings.Contains(stored.Text(), "\x00")
}

func (backend) Call(site int, _ pgtypes.Type, volatile bool, args []string) string {
	function := stableFunction
	if volatile {
		function = volatileFunction
	}
	return function + "(" + strings.Join(append([]string{strconv.Itoa(site)}, args...), ", ") + ")"
}
