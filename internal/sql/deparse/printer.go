// Package deparse prints bound expressions, queries and definitions as SQL, in the way of Postgres's pg_get_expr
// and its kin. The catalog stores such text, so a rename is: bind under the old catalog, print under the new.
package deparse

import (
	"bytes"
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// Printer spells trees with the names that their objects have in its catalog.
type Printer struct {
	Names
	// Env decides how constants look.
	Env *pgtypes.Env
	// Pretty leaves out the parentheses that are plainly not needed.
	Pretty bool

	// exact prefers text that binds to the same tree again over text that looks like Postgres's.
	exact bool
}

// ForCatalog returns the printer of a catalog's stored text, which means the same under any settings.
func ForCatalog(c *catalog.Catalog) Printer {
	return Printer{Names: Names{Catalog: c.WithTemp("")}, Env: pgtypes.Canonical, exact: true}
}

func (p Printer) env() *pgtypes.Env {
	env := *p.Env
	env.Objects = p.Names
	return &env
}

// Expr prints an expression over a table's row.
func (p Printer) Expr(e TableExpr) string {
	w := p.newWriter()
	for i, column := range e.Columns {
		w.define(column, pgtypes.QuoteIdent(w.columnName(e.Table, i)))
	}
	w.bare(e.Expr)
	return string(w.out)
}

// Query prints a view's query, with the view's names for its columns.
func (p Printer) Query(q plan.Query, view *catalog.Relation) (string, error) {
	names := make([]string, len(view.Columns))
	for i, column := range view.Columns {
		names[i] = column.Name
	}
	w := p.newWriter()
	w.query(q, names)
	return string(w.out), w.err
}

// writer is the state of printing one tree.
type writer struct {
	Printer
	env *pgtypes.Env
	out []byte
	// depth is the indentation of the clauses of the query being printed.
	depth int
	// columns print each column that is in scope: by name, or as the expression that it stands for.
	columns map[*plan.Column]func()
	// computed are the columns of the second kind, where a plain expression computes them.
	computed map[*plan.Column]plan.Expr
	// items are the FROM items of this query and those around it.
	items []*fromItem
	ctes  map[*plan.CTE][]string
	// nameless are the queries whose columns' names nothing can see.
	nameless []plan.Query
	err      error
}

func (p Printer) newWriter() *writer {
	return &writer{
		Printer: p, env: p.env(), columns: map[*plan.Column]func(){}, computed: map[*plan.Column]plan.Expr{},
		ctes: map[*plan.CTE][]string{},
	}
}

func (w *writer) write(texts ...string) {
	for _, text := range texts {
		w.out = append(w.out, text...)
	}
}

// line starts a new line, indented relative to the query's clauses.
func (w *writer) line(indent int, text string) {
	w.out = bytes.TrimRight(w.out, " ")
	w.write("\n", strings.Repeat(" ", max(w.depth+indent, 0)), text)
}

func (w *writer) fail(what string) {
	if w.err == nil {
		w.err = pgerr.Unsupported("%s in a view", what)
	}
}

func (w *writer) define(column *plan.Column, text string) {
	w.columns[column] = func() { w.write(text) }
}

// current returns the printer's version of a relation that may have been bound under other names.
func (w *writer) current(relation *catalog.Relation) *catalog.Relation {
	if now := w.Catalog.Relation(relation.OID); now != nil {
		return now
	}
	return relation
}

func (w *writer) columnName(relation *catalog.Relation, at int) string {
	if column := w.current(relation).Column(relation.Columns[at].Num); column != nil {
		return column.Name
	}
	return relation.Columns[at].Name
}

// each prints items with a separator between them.
func each[T any](w *writer, items []T, separator string, print func(T)) {
	for i, item := range items {
		if i > 0 {
			w.write(separator)
		}
		print(item)
	}
}

func quoteAll(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = pgtypes.QuoteIdent(name)
	}
	return strings.Join(quoted, ", ")
}
