package ddl

import (
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/sql/bind"
	"github.com/yoda-proxy/yoda/internal/sql/depend"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// tempSchemas numbers them. None outlives the process.
var tempSchemas atomic.Int64

// ownTempSchema returns the session's temporary schema, which it makes on first use.
func (r *runner) ownTempSchema() string {
	if r.cat.Temp == "" {
		schema := &catalog.Schema{OID: r.newOID(), Name: fmt.Sprintf("%s_%d", catalog.TempSchema, tempSchemas.Add(1))}
		r.edit(func(c *catalog.Catalog) {
			c.PutSchema(schema)
			c.Temp = schema.Name
		})
	}
	return r.cat.Temp
}

// tempSchemaFor returns the temporary schema if a new object belongs there. schema is the one that it names
// or the search path suggests.
func (r *runner) tempSchemaFor(name *pg.RangeVar, schema string) (string, error) {
	invalid := func(message string) (string, error) {
		return "", pgerr.New(codes.InvalidTableDefinition, "%s", message).At(name.Location)
	}
	isOwn := schema == catalog.TempSchema || schema != "" && schema == r.cat.Temp
	switch {
	case r.cat.IsOtherTemp(name.Schemaname):
		return invalid("cannot create relations in temporary schemas of other sessions")
	case isOwn && name.Relpersistence == "u":
		return invalid("only temporary relations may be created in temporary schemas")
	case isOwn, name.Relpersistence == "t" && name.Schemaname == "":
		if r.checkDatabase(catalog.MayCreateTemporary) != nil {
			return "", denied(`permission denied to create temporary tables in database "%s"`, r.base.Database)
		}
		return r.ownTempSchema(), nil
	case name.Relpersistence == "t":
		return invalid("cannot create temporary relation in non-temporary schema")
	}
	return "", nil
}

func setOnCommit(table *catalog.Relation, action pg.OnCommitAction) error {
	switch {
	case action <= pg.OnCommitAction_ONCOMMIT_NOOP:
	case !table.IsTemporary():
		return pgerr.New(codes.InvalidTableDefinition, "ON COMMIT can only be used on temporary tables")
	case action == pg.OnCommitAction_ONCOMMIT_DROP:
		table.OnCommit = catalog.OnCommitDrop
	case action == pg.OnCommitAction_ONCOMMIT_DELETE_ROWS:
		table.OnCommit = catalog.OnCommitDeleteRows
	}
	return nil
}

func readsTemporary(source *plan.Statement) bool {
	return slices.ContainsFunc(source.Views, (*catalog.Relation).IsTemporary) ||
		slices.ContainsFunc(source.Scans, func(scan *plan.Scan) bool { return scan.Relation.IsTemporary() })
}

// viewName makes a view temporary if anything that it reads is.
func (r *runner) viewName(name *pg.RangeVar, source *plan.Statement) *pg.RangeVar {
	if name.Relpersistence == "t" || !readsTemporary(source) {
		return name
	}
	r.notice(codes.SuccessfulCompletion, `view "%s" will be a temporary view`, name.Relname)
	return &pg.RangeVar{Catalogname: name.Catalogname, Schemaname: name.Schemaname, Relname: name.Relname, Relpersistence: "t", Location: name.Location}
}

func checkReferenceLifetime(table, parent *catalog.Relation) error {
	switch {
	case table.IsTemporary() && table.Schema != parent.Schema:
		return pgerr.New(codes.InvalidTableDefinition, "constraints on temporary tables may reference only temporary tables")
	case !table.IsTemporary() && (parent.IsTemporary() || parent.Unlogged && !table.Unlogged):
		return pgerr.New(codes.InvalidTableDefinition, "constraints on permanent tables may reference only permanent tables")
	case parent.OnCommit == catalog.OnCommitDeleteRows && table.OnCommit == "":
		return pgerr.New(codes.FeatureNotSupported, "unsupported ON COMMIT and foreign key combination").
			WithDetail(`Table "%s" references "%s", but they do not have the same ON COMMIT setting.`, table.Name, parent.Name)
	}
	return nil
}

// DropExpired drops temporary objects whose time is up, and whatever depends on them.
func DropExpired(frame *eval.Frame, binder bind.Context, tx Tx, objects []depend.Object) error {
	r := newRunner(frame, binder, tx, nil)
	doomed, _ := depend.Of(r.cat).Closure(objects)
	r.edit(func(c *catalog.Catalog) { depend.Remove(c, doomed) })
	return r.flush()
}

// setLogging keeps a logged table from referencing one that is not, which a dump could not load.
func (r *runner) setLogging(table *catalog.Relation, logged bool) error {
	if table.IsTemporary() {
		return invalidTable(`cannot change logged status of table "%s" because it is temporary`, table.Name)
	}
	references := func(from, to *catalog.Relation) bool {
		return from.OID != to.OID && slices.ContainsFunc(from.Constraints, func(c *catalog.Constraint) bool { return c.RefTable == to.OID })
	}
	for _, other := range r.cat.Relations() {
		if logged && other.Unlogged && references(table, other) {
			return invalidTable(`could not change table "%s" to logged because it references unlogged table "%s"`, table.Name, other.Name)
		} else if !logged && !other.Unlogged && references(other, table) {
			return invalidTable(`could not change table "%s" to unlogged because it references logged table "%s"`, table.Name, other.Name)
		}
	}
	table.Unlogged = !logged
	return nil
}
