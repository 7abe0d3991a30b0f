package ddl

import (
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/bind"
	"github.com/yoda-proxy/yoda/internal/sql/deparse"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
)

// bindExpr binds an expression that the client wrote over a table's row.
func (r *runner) bindExpr(node *pg.Node, table *catalog.Relation, target pgtypes.Type, use bind.Use) (deparse.TableExpr, error) {
	expr, columns, err := r.binder().TableExpr(node, table, target, use)
	return deparse.TableExpr{Expr: expr, Table: table, Columns: columns}, err
}

// bindForCatalog is bindExpr for an expression that later writes must be able to evaluate.
func (r *runner) bindForCatalog(node *pg.Node, table *catalog.Relation, target pgtypes.Type, use bind.Use) (deparse.TableExpr, error) {
	bound, err := r.bindExpr(node, table, target, use)
	if err == nil {
		_, err = eval.Compile(bound.Expr, bound.Columns)
	}
	return bound, err
}

// evaluator computes an expression from a row of its table.
func (r *runner) evaluator(bound deparse.TableExpr) (func(row []pgtypes.Value) (pgtypes.Value, error), error) {
	program, err := eval.Compile(bound.Expr, bound.Columns)
	return func(row []pgtypes.Value) (pgtypes.Value, error) { return program(r.frame, row) }, err
}

// setDefault sets a column's default. Like no node, a plain NULL leaves it without one.
func (r *runner) setDefault(column *catalog.Column, node *pg.Node) error {
	column.Default, column.StoredDefault = "", ""
	if node == nil {
		return nil
	}
	bound, err := r.bindForCatalog(node, nil, column.Type, bind.Default)
	if pgerr.Is(err, codes.DatatypeMismatch) {
		if bare, bareErr := r.bindExpr(node, nil, pgtypes.Type{}, bind.Default); bareErr == nil {
			return pgerr.New(codes.DatatypeMismatch, `column "%s" is of type %s but default expression is of type %s`, column.Name, column.Type, bare.Expr.Type()).
				WithHint("You will need to rewrite or cast the expression.")
		}
	}
	// Postgres keeps a NULL that it has had to fit to a length, and schema tools compare that.
	isFitted := column.Type.Mod != pgtypes.NoMod && column.Type.OID != pgtypes.IntervalOID
	if err == nil && (!bound.IsNull() || column.Type.IsDomain() || isFitted) {
		column.Default = r.printer().Expr(bound)
	}
	return err
}

// setGenerated makes a column generated. pending lists the columns that are about to become so.
func (r *runner) setGenerated(table *catalog.Relation, column *catalog.Column, node *pg.Node, pending []int16) error {
	bound, err := r.bindForCatalog(node, table, column.Type, bind.Generated)
	if err != nil {
		return err
	}
	for _, num := range bound.Reads() {
		if read := table.Column(num); read.Generated != "" || slices.Contains(pending, num) {
			return pgerr.New(codes.InvalidObjectDefinition, `cannot use generated column "%s" in column generation expression`, read.Name).
				WithDetail("A generated column cannot reference another generated column.")
		}
	}
	column.Generated = r.printer().Expr(bound)
	return nil
}
