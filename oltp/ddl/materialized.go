package ddl

import (
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/deparse"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// A materialized view is a table that also has a query, and that only REFRESH writes to.

// keepQuery makes a new table into a materialized view.
func (r *runner) keepQuery(view *catalog.Relation, source *plan.Statement) (err error) {
	switch {
	case len(source.Writes) > 0:
		return pgerr.New(codes.FeatureNotSupported, "materialized views must not use data-modifying statements in WITH")
	case view.IsTemporary() || readsTemporary(source):
		return pgerr.New(codes.FeatureNotSupported, "materialized views must not use temporary tables or views")
	case view.Unlogged:
		return pgerr.New(codes.FeatureNotSupported, "materialized views cannot be unlogged")
	}
	if view.Query, err = r.printer().Query(source.Query, view); err != nil {
		return err
	}
	return r.checkRoundTrip(view, source.Query)
}

func (r *runner) refresh(stmt *pg.RefreshMatViewStmt) error {
	view, err := r.open(stmt.Relation)
	isKey := func(index *catalog.Index) bool { return index.Unique && index.Where == "" && !hasExpressions(index) }
	switch {
	case err != nil:
		return err
	case view.kind() != pg.ObjectType_OBJECT_MATVIEW:
		return pgerr.New(codes.FeatureNotSupported, `"%s" is not a materialized view`, view.name())
	case stmt.Concurrent && view.Unpopulated:
		return pgerr.New(codes.FeatureNotSupported, "CONCURRENTLY cannot be used when the materialized view is not populated")
	case stmt.Concurrent && stmt.SkipData:
		return pgerr.New(codes.Syntax, "CONCURRENTLY and WITH NO DATA options cannot be used together")
	case stmt.Concurrent && !slices.ContainsFunc(view.Indexes, isKey):
		return pgerr.New(codes.ObjectNotInPrerequisiteState, `cannot refresh materialized view "%s" concurrently`, qualified(view.Relation)).
			WithHint("Create a unique index with no WHERE clause on one or more columns of the materialized view.")
	}
	if view.Unpopulated != stmt.SkipData {
		view.Unpopulated = stmt.SkipData
		r.put(view.Relation)
		if err := r.flush(); err != nil {
			return err
		}
	}
	if err := r.tx.Truncate(r.cat.Relation(view.OID)); err != nil || stmt.SkipData {
		return err
	}
	binder := deparse.Binder(r.cat)
	if server, is := r.frame.Session.(Server); is {
		defer server.Confine(r.cat.Protection(view.OID).Owner)()
		owner := server.Binder()
		binder.Role, binder.Authority, binder.RowSecurityOff, binder.Readable = owner.Role, owner.Authority, owner.RowSecurityOff, owner.Readable
	}
	query, err := parse.One(view.Query)
	if err != nil {
		return err
	}
	source, err := r.bindToRun(binder, query)
	if err == nil {
		_, err = r.fill(view.OID, source)
	}
	return err
}

// fill puts a query's rows in a table with the same columns.
func (r *runner) fill(table pgtypes.OID, source *plan.Statement) (rows int64, err error) {
	if err := source.CheckPopulated(); err != nil {
		return 0, err
	}
	return r.tx.Write(r.frame, insertAll(r.cat.Relation(table), source))
}
