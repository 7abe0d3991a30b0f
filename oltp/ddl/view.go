package ddl

import (
	"errors"
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/sql/bind"
	"github.com/yoda-proxy/yoda/internal/sql/deparse"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

var checkOptions = map[pg.ViewCheckOption]string{
	pg.ViewCheckOption_LOCAL_CHECK_OPTION: "check_option=local", pg.ViewCheckOption_CASCADED_CHECK_OPTION: "check_option=cascaded",
}

func (r *runner) createView(stmt *pg.ViewStmt) error {
	source, err := r.bindDefinition(stmt.Query)
	switch {
	case err != nil:
		return err
	case len(source.Params) > 0:
		return pgerr.New(codes.UndefinedParameter, "there is no parameter $%d", len(source.Params))
	case len(source.Writes) > 0:
		return pgerr.New(codes.FeatureNotSupported, "views must not contain data-modifying statements in WITH")
	case source.LocksRows:
		return pgerr.Unsupported("a row lock in a view")
	case len(stmt.Aliases) > len(source.Outputs()):
		return pgerr.New(codes.Syntax, "CREATE VIEW specifies more column names than columns")
	case stmt.View.Relpersistence == "u":
		return pgerr.New(codes.Syntax, "views cannot be unlogged because they do not have storage")
	}
	view, err := r.startView(r.viewName(stmt.View, source), stmt.Replace)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(source.Views, func(read *catalog.Relation) bool { return read.OID == view.OID }) {
		return pgerr.New(codes.InvalidObjectDefinition, `infinite recursion detected in rules for relation "%s"`, view.Name)
	}
	old := view.Columns
	view.Columns, view.LastColumnNum = nil, 0
	if err := r.declareOutputs(view, source, parse.Names(stmt.Aliases)); err != nil {
		return err
	}
	if err := r.keepViewColumns(old, view.Columns); err != nil {
		return err
	}
	if view.Options, err = setOptions(nil, stmt.Options, viewOptions); err != nil {
		return err
	}
	if option := checkOptions[stmt.WithCheckOption]; option != "" && view.CheckOption() != catalog.NoCheck {
		return pgerr.New(codes.InvalidParameterValue, `parameter "check_option" specified more than once`)
	} else if option != "" {
		view.Options = append(view.Options, option)
	}
	if view.Query, err = r.printer().Query(source.Query, view); err != nil {
		return err
	}
	if err := r.checkRoundTrip(view, source.Query); err != nil {
		return err
	}
	r.put(view)
	return r.checkCheckOption(view)
}

// bindDefinition binds a query of the statement, to learn its columns and to print it.
func (r *runner) bindDefinition(query *pg.Node) (*plan.Statement, error) {
	binder := r.binder()
	binder.Printed = true
	return binder.Statement(r.stmt.Inner(query), nil)
}

func (r *runner) checkCheckOption(view *catalog.Relation) error {
	if view.CheckOption() == catalog.NoCheck {
		return nil
	}
	stmt, err := deparse.BindView(r.cat, view)
	if err == nil && bind.WritableColumns(stmt.Query) == nil {
		return pgerr.New(codes.FeatureNotSupported, "WITH CHECK OPTION is supported only on automatically updatable views")
	}
	return err
}

// startView returns a new view, or a copy of the one that is to be replaced.
func (r *runner) startView(name *pg.RangeVar, replace bool) (*catalog.Relation, error) {
	view, err := r.newRelation(name, catalog.View)
	if !replace || !pgerr.Is(err, codes.DuplicateRelation) {
		return view, err
	}
	schema, err := r.creationSchema(name)
	if err != nil {
		return nil, err
	}
	existing, err := r.openAs(rangeVar([]string{schema, name.Relname}), pg.ObjectType_OBJECT_VIEW)
	return existing.Relation, err
}

// keepViewColumns makes sure that a replacement only adds columns at the end, and carries their comments over.
func (r *runner) keepViewColumns(old, columns []*catalog.Column) error {
	if len(columns) < len(old) {
		return pgerr.New(codes.InvalidTableDefinition, "cannot drop columns from view")
	}
	for i, was := range old {
		switch column := columns[i]; {
		case column.Name != was.Name:
			return pgerr.New(codes.InvalidTableDefinition, `cannot change name of view column "%s" to "%s"`, was.Name, column.Name).
				WithHint("Use ALTER VIEW ... RENAME COLUMN ... to change name of view column instead.")
		case column.Type.OID != was.Type.OID || column.Type.Mod != was.Type.Mod:
			return pgerr.New(codes.InvalidTableDefinition, `cannot change data type of view column "%s" from %s to %s`,
				was.Name, r.names().Type(was.Type), r.names().Type(column.Type))
		}
		columns[i].Comment = was.Comment
	}
	return nil
}

// checkRoundTrip refuses a view whose stored text would not bind to the types that its query has.
func (r *runner) checkRoundTrip(view *catalog.Relation, query plan.Query) error {
	again, err := deparse.BindView(r.cat, view)
	if err == nil && !slices.EqualFunc(again.Outputs(), query.Outputs(), func(a, b *plan.Column) bool { return a.T.OID == b.T.OID }) {
		err = errors.New("the column types differ")
	}
	if err != nil {
		return pgerr.Unsupported("this view's query").WithDetail("Its stored form cannot be read back: %v.", err)
	}
	return nil
}
