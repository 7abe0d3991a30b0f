// Package bind turns syntax trees into typed plans by Postgres's rules for names, casts, overloads, parameter
// types and output names. What it cannot bind exactly fails with 0A000.
package bind

import (
	"slices"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	_ "github.com/yoda-proxy/yoda/internal/pg/pgfunc/builtin" // A function binds only if it is implemented.
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// Context is what a statement's meaning depends on besides its text.
type Context struct {
	Catalog    *catalog.Catalog
	SearchPath []string
	// Role, unless empty, is the current role. Row security and security barriers then apply.
	Role string
	// Authority is set where the server has its own roles. With a Role it is that one's, and privileges are checked.
	// Without, they are only for the schemas that are named.
	Authority *catalog.Authority
	// RowSecurityOff makes it an error that policies would apply.
	RowSecurityOff bool
	// Env is used to read literals.
	Env      *pgtypes.Env
	Database string
	// OwnerAlias is the session's name for the owner, where it has no Authority to tell.
	OwnerAlias string
	// Version15 refuses what only later versions of Postgres allow. It is for a server that has no upstream to ask.
	Version15 bool
	// AsOf, unless NULL, is the timestamptz at which tables without a period of their own are read.
	AsOf pgtypes.Value
	// Dropped, unless nil, finds a table that has left the catalog but still has history. It may return nil.
	Dropped func(schema, name string) *catalog.Relation
	// Stored, unless nil, is what the statement's own names of that table mean: the table with its values as the mirror
	// stores them. It need not be in the catalog. Its policies still see the catalog's types and collations.
	Stored *catalog.Relation
	// Readable, unless nil, lists the tables whose history the role may read, or says that it may read all that there can be.
	Readable func() (tables []*catalog.Relation, all bool, err error)
	// Sought, unless nil, is added to.
	Sought *Sought
	// Meanings, unless nil, is added to.
	Meanings *Meanings
	// Parameters are the types of those of a statement that is bound without any.
	Parameters []pgtypes.Type
	// Variables is set for a statement of a routine.
	Variables *Variables
	// Inline puts the bodies of the catalog's own SQL functions in place of their calls, as is done for an upstream's.
	Inline bool
	// Runs is set if the statement is bound to be run, and never printed as a definition.
	Runs bool
	// Printed is set if it is never run. The columns that only tell whether an outer join found a row then have no source.
	Printed bool
}

func (c Context) before16() bool { return c.Version15 || c.Env.Upstream != nil && c.Env.Version() < 16 }

// supports reports whether values of t can be read and written here.
func (c Context) supports(t pgtypes.Type) bool {
	return pgtypes.Supported(t) && (c.Catalog.Upstream == nil || !pgtypes.OwnOnly(t))
}

// binder binds one statement. The first error ends the work by a panic that run recovers: nearly every
// line here can fail, and none can go on after it.
type binder struct {
	Context
	place
	out    *plan.Statement
	params []*plan.Param
	lastID int
	// callersPath is the statement's own SearchPath.
	callersPath  []string
	inlinedCalls int
	// inlined tells the function whose call an expression stands for.
	inlined map[plan.Expr]*catalog.Routine
	// secured and barriers hide rows.
	secured  []*securedScan
	barriers []*plan.Select
	// needs are the privileges that the statement takes, and written the tables that it writes.
	needs    []*need
	written  []*target
	lockings []*locking

	// where remembers the text position of nodes that later errors may point at.
	where map[plan.Expr]int32
	// owners tells the query level that made each column.
	owners map[*plan.Column]*level
	// subqueryNames has that of the column of each scalar subquery.
	subqueryNames map[*pg.SubLink]string
	// firstIDs holds the lowest column ID inside each subquery.
	firstIDs map[plan.Query]int
	// mixesOrders is set once some text has a collation that may not order it as the database's does.
	mixesOrders bool
	// impliedCollates are those that were not written.
	impliedCollates []*plan.Collate
	// rows tells by a record's type where it was made.
	rows map[*pgtypes.Def]*plan.Row
	// wholeRows holds the columns of each whole row that is used as a value, under their aliases.
	wholeRows map[plan.Expr][]namedExpr
	// collations holds those of the columns that do not have their types' own.
	collations map[*plan.Column]collation

	// aggregateProcs stand for the catalog's aggregates, so that two calls of one can be told to be equal.
	aggregateProcs []*pgsig.Proc
	// domains are those bound so far. One that is being bound is nil.
	domains plan.Domains

	history *historyNotes
}

// failure carries an error up to run.
type failure struct{ err error }

func fail(err error) { panic(failure{err}) }

func failAt(location int32, code codes.Code, format string, args ...any) {
	fail(pgerr.New(code, format, args...).At(location))
}

func unsupported(location int32, what string, args ...any) {
	fail(pgerr.Unsupported(what, args...).At(location))
}

func (c Context) newBinder() *binder {
	b := &binder{
		Context: c, out: &plan.Statement{}, where: map[plan.Expr]int32{}, owners: map[*plan.Column]*level{},
		history: &historyNotes{}, callersPath: c.SearchPath, inlined: map[plan.Expr]*catalog.Routine{}, subqueryNames: map[*pg.SubLink]string{},
	}
	if !c.AsOf.IsNull() {
		b.period = &plan.Period{Kind: plan.AsOf, From: &plan.Const{Value: c.AsOf, T: pgtypes.TimestampTZ}}
	}
	return b
}

func run(work func()) (err error) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case failure:
			err = r.err
		default:
			panic(r)
		}
	}()
	work()
	return nil
}

// Statement binds a SELECT, INSERT, UPDATE, DELETE or MERGE. A parameter whose type has OID zero, or that
// is beyond params, has its type inferred.
func (c Context) Statement(stmt *parse.Statement, params []pgtypes.Type) (*plan.Statement, error) {
	if c.before16() {
		if err := parse.RefuseLaterNumbers(stmt.Text); err != nil {
			return nil, err
		}
	}
	if params == nil {
		params = c.Parameters
	}
	history := &historyNotes{root: stmt.Node}
	for {
		b := c.newBinder()
		b.periods, b.history = stmt.Periods, history
		history.starsAreStale = false
		err := run(func() { b.statement(stmt.Node, params) })
		if history.starsAreStale {
			continue
		}
		if err != nil {
			return nil, err
		}
		return b.out, nil
	}
}

func (b *binder) statement(node *pg.Node, params []pgtypes.Type) {
	for i, t := range params {
		if t.OID == 0 {
			t = pgtypes.Unknown
		}
		b.params = append(b.params, &plan.Param{Index: i, T: t})
	}
	root := &scope{}
	if query := node.GetSelectStmt(); query != nil {
		b.out.Query = b.typedQuery(root, query)
	} else if call := node.GetCallStmt(); call != nil {
		b.out.Query = b.procedureCall(root, call)
	} else {
		b.out.Write = b.write(root, node)
	}
	b.lockResults()
	b.applyRowSecurity()
	b.out.Denied = b.lackingPrivilege()
	for i, param := range b.params {
		switch {
		case param == nil || isUnknown(param):
			fail(pgerr.New(codes.IndeterminateDatatype, "could not determine data type of parameter $%d", i+1))
		case !b.supports(param.T):
			unsupported(-1, "type %s", param.T)
		}
		b.out.Params = append(b.out.Params, param.T)
	}
	for _, column := range b.out.Outputs() {
		// Clients decode by type, and the OID of another database's row type is not known.
		if def := column.T.Def; def != nil && def.OID == pgtypes.RecordOID && def.Schema != "" && def.RowType == 0 && b.Variables == nil {
			fail(pgerr.Unsupported(`returning whole rows of "%s" as one value`, def.Name).WithHint("Cast it to text, or use to_json()."))
		}
	}
	if b.checkInnerValues(); b.Printed {
		b.noteOutputCollations()
	}
	if b.out.ReadsClock {
		if err := b.Env.CheckZone(); err != nil {
			fail(err)
		}
	}
}

// Type resolves a type name, with its modifier.
func (c Context) Type(name *pg.TypeName) (t pgtypes.Type, err error) {
	err = run(func() { t = c.typeNamed(name) })
	return t, err
}

// ParameterType is Type for a routine's parameter or result, which may be a pseudo-type, or be given as table.column%TYPE.
func (c Context) ParameterType(name *pg.TypeName) (t pgtypes.Type, err error) {
	if name.PctType {
		return c.ColumnType(parse.Names(name.Names))
	}
	plain := &pg.TypeName{Names: name.Names, Typmods: name.Typmods, ArrayBounds: name.ArrayBounds, Location: name.Location}
	err = run(func() {
		schema, last := c.splitName(name.Names, name.Location)
		if t, _ = c.Catalog.FindType(schema, last, c.SearchPath); t.OID != pgtypes.TriggerOID && !IsPolymorphic(t.OID) || name.ArrayBounds != nil {
			t = c.typeNamed(plain)
		}
	})
	return t, err
}

// ColumnType resolves table.column%TYPE.
func (c Context) ColumnType(names []string) (pgtypes.Type, error) {
	if len(names) < 2 {
		return pgtypes.Type{}, pgerr.New(codes.Syntax, `invalid type name "%s%%TYPE"`, names[0])
	}
	table, err := c.RelationNamed(names[:len(names)-1])
	if err != nil {
		return pgtypes.Type{}, err
	}
	column := names[len(names)-1]
	if at := table.ColumnIndex(column); at >= 0 {
		return table.Columns[at].Type, nil
	}
	return pgtypes.Type{}, pgerr.New(codes.UndefinedColumn, `column "%s" of relation "%s" does not exist`, column, table.Name)
}

// RelationNamed is Relation for the parts of a dotted name.
func (c Context) RelationNamed(names []string) (*catalog.Relation, error) {
	names = append([]string{"", ""}, names...)
	last := len(names) - 1
	return c.Relation(&pg.RangeVar{Catalogname: names[last-2], Schemaname: names[last-1], Relname: names[last], Location: -1})
}

// Relation resolves a relation's name.
func (c Context) Relation(name *pg.RangeVar) (relation *catalog.Relation, err error) {
	err = run(func() { relation = c.relationNamed(name) })
	return relation, err
}

func (c Context) relationNamed(name *pg.RangeVar) *catalog.Relation {
	c.checkDatabase(name.Catalogname, name.Location)
	c.checkUsage(name.Schemaname, name.Location)
	relation := c.Catalog.FindRelation(name.Schemaname, name.Relname, c.SearchPath)
	if relation == nil {
		if _, schema := c.Catalog.Extension(pgsig.StatementStatistics); schema != nil && strings.HasPrefix(name.Relname, pgsig.StatementStatistics) {
			fail(pgerr.Unsupported("reading %s", name.Relname).WithHint("See yoda.queries."))
		}
		failAt(name.Location, codes.UndefinedTable, `relation "%s" does not exist`, qualified(name.Schemaname, name.Relname))
	}
	return relation
}

func (c Context) checkDatabase(name string, location int32) {
	if name != "" && name != c.Database {
		failAt(location, codes.FeatureNotSupported, "cross-database references are not implemented: %s", name)
	}
}

// splitName divides a dotted name into its schema, which may be empty, and its last part.
func (c Context) splitName(nodes []*pg.Node, location int32) (schema, name string) {
	names := parse.Names(nodes)
	switch len(names) {
	case 1:
		return "", names[0]
	case 2:
		c.checkUsage(names[0], location)
		return names[0], names[1]
	case 3:
		c.checkDatabase(names[0], location)
		c.checkUsage(names[1], location)
		return names[1], names[2]
	}
	failAt(location, codes.Syntax, "improper qualified name (too many dotted names)")
	return "", ""
}

func qualified(schema, name string) string {
	if schema == "" {
		return name
	}
	return schema + "." + name
}

// Use is the purpose of an expression that belongs to a table, or that stands alone.
type Use uint8

// The uses. Generated and Index expressions must be immutable.
const (
	Default Use = iota
	Check
	Generated
	Index
	IndexPredicate
	// Transform is the USING clause of ALTER COLUMN TYPE.
	Transform
	// Argument is an argument of EXECUTE.
	Argument
	// CopyFilter is the WHERE clause of COPY FROM.
	CopyFilter
	// Policy is a condition of a row security policy.
	Policy
)

var useClauses = [...]clause{
	Default:        {name: "DEFAULT expressions", noSubquery: "DEFAULT expression"},
	Check:          {name: "check constraints", noSubquery: "check constraint"},
	Generated:      {name: "column generation expressions", noSubquery: "column generation expression"},
	Index:          {name: "index expressions", noSubquery: "index expression"},
	IndexPredicate: {name: "index predicates", noSubquery: "index predicate"},
	Transform:      {name: "transform expressions", noSubquery: "transform expression"},
	Argument:       {name: "EXECUTE parameters", noSubquery: "EXECUTE parameter"},
	Policy:         policyClause,
	CopyFilter:     {name: "COPY FROM WHERE conditions", noSubquery: "COPY FROM WHERE condition"},
}

// TableExpr binds an expression over one row of table, which may be nil. The columns that it returns match
// table.Columns. The value is cast to target as an assignment would, unless target's OID is zero.
func (c Context) TableExpr(node *pg.Node, table *catalog.Relation, target pgtypes.Type, use Use) (e plan.Expr, columns []*plan.Column, err error) {
	c.Printed = use == Policy
	err = run(func() {
		b, s := c.newBinder(), &scope{level: &level{}, clause: &useClauses[use]}
		if table != nil {
			columns = b.relationColumns(s, table)
			if use != Default {
				s.items = []*item{tableItem(table, nil, columns)}
			}
		}
		e = b.castForUse(b.expr(s, node), target, use)
		if len(b.params) > 0 {
			failAt(-1, codes.UndefinedParameter, "there is no parameter $%d", len(b.params))
		}
		checkImmutable(e, use)
	})
	return e, columns, err
}

func (b *binder) castForUse(e plan.Expr, target pgtypes.Type, use Use) plan.Expr {
	switch {
	case use == Check:
		return b.condition(e, "CHECK")
	case use == Policy:
		return b.condition(e, "POLICY")
	case use == IndexPredicate || use == CopyFilter:
		return b.condition(e, "WHERE")
	case target.OID == 0:
		return b.resolved(e)
	case !canCoerce(e.Type(), target, pgsig.Assignment):
		fail(pgerr.New(codes.DatatypeMismatch, "expression of type %s cannot be cast automatically to type %s", e.Type(), target).
			WithHint("You will need to rewrite or cast the expression."))
	}
	return b.coerce(e, target, pgsig.Assignment)
}

func checkImmutable(e plan.Expr, use Use) {
	message := map[Use]string{
		Generated:      "generation expression is not immutable",
		Index:          "functions in index expression must be marked IMMUTABLE",
		IndexPredicate: "functions in index predicate must be marked IMMUTABLE",
	}[use]
	if message == "" {
		return
	}
	plan.Walk(e, func(e plan.Expr) bool {
		call, isCall := e.(*plan.Call)
		cast, isCast := e.(*plan.Cast)
		if isCall && call.Proc.Volatility != pgsig.Immutable || isCast && castReadsSettings(cast.Arg.Type(), cast.T) {
			failAt(-1, codes.InvalidObjectDefinition, "%s", message)
		}
		return true
	})
}

func (b *binder) newColumn(s *scope, name string, t pgtypes.Type) *plan.Column {
	b.lastID++
	column := &plan.Column{ID: b.lastID, Name: name, T: t}
	b.owners[column] = s.level
	return column
}

// project names a value, keeping its origin if it is a plain column.
func (b *binder) project(s *scope, e plan.Expr, name string) plan.Projection {
	column := b.newColumn(s, name, e.Type())
	b.inherit(column, false, e)
	if source, is := e.(*plan.Column); is {
		column.Table, column.Num = source.Table, source.Num
	}
	return plan.Projection{Expr: e, Column: column}
}

func (b *binder) noteProc(proc *pgsig.Proc) {
	if !slices.Contains(b.out.Procs, proc) {
		b.out.Procs = append(b.out.Procs, proc)
	}
}

// locate returns where e was written, or -1.
func (b *binder) locate(e plan.Expr) int32 {
	if location, known := b.where[e]; known {
		return location
	}
	return -1
}
