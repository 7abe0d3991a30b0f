package ddl

import (
	"cmp"
	"slices"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/pg/settings"
	"github.com/yoda-proxy/yoda/internal/sql/bind"
	"github.com/yoda-proxy/yoda/internal/sql/deparse"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
	"github.com/yoda-proxy/yoda/internal/sql/routine"
)

// checkBody binds a body in SQL as it will be bound when it runs, and reads one in PL/pgSQL.
func (r *runner) checkBody(f *catalog.Routine, stmt *pg.CreateFunctionStmt) error {
	binder := r.binder()
	for _, setting := range f.Definition.Settings {
		if path, is := strings.CutPrefix(setting, "search_path="); is {
			scratch := settings.New(r.frame.Session.User())
			if err := scratch.Set("search_path", path, false); err != nil {
				return err
			}
			binder.SearchPath = scratch.Current().SearchPath()
		}
	}
	if f.Resolved {
		binder.Meanings = &bind.Meanings{Routine: f.Name, Names: map[int32][][]string{}}
	}
	trees, warnings, err := routine.Check(binder, r.frame.Session, r.cat.Routine(f.OID, f.Name))
	r.result.Notices = append(r.result.Notices, warnings...)
	if err != nil || !f.Resolved {
		return err
	}
	if len(trees) != len(parse.StandardBody(stmt)) {
		return pgerr.New(codes.FeatureNotSupported, "a utility statement is not yet supported in unquoted SQL function body")
	}
	if r.readsPeriod(stmt.SqlBody) {
		return pgerr.Unsupported("FOR SYSTEM_TIME in an unquoted function body").WithHint("Quote the body.")
	}
	parsed, err := parse.StandardRoutine(f.Body) // Its locations are those that the binder saw.
	if err != nil {
		return err
	}
	resolved := parsed.Node.GetCreateFunctionStmt()
	f.Definition.Uses = r.qualifyNames(resolved.SqlBody, trees)
	f.Definition.Columns = slices.Concat(binder.Meanings.Columns, assignedColumns(trees))
	parse.Expand(resolved.SqlBody, binder.Meanings.Names)
	f.Body, err = printBody(resolved)
	r.putRoutine(f)
	return err
}

func (r *runner) readsPeriod(body *pg.Node) (reads bool) {
	parse.Walk(body, func(node *pg.Node) { reads = reads || r.stmt.Periods[node.GetRangeVar()] != nil })
	return reads
}

func assignedColumns(trees []*plan.Statement) (columns []catalog.ColumnID) {
	for _, tree := range trees {
		for _, write := range tree.AllWrites() {
			table := write.Common().Table
			for _, assignment := range plan.Assignments(write) {
				columns = append(columns, catalog.ColumnID{Relation: table.OID, Num: table.Columns[assignment.Index].Num})
			}
		}
	}
	return columns
}

// printBody spells a RETURN or a BEGIN ATOMIC.
func printBody(stmt *pg.CreateFunctionStmt) (string, error) {
	var statements []string
	for _, node := range parse.StandardBody(stmt) {
		value := node.GetReturnStmt().GetReturnval()
		if value != nil {
			node = parse.Select([]*pg.Node{pg.MakeResTargetNodeWithVal(value, -1)})
		}
		text, err := parse.Print(&parse.Statement{Node: node})
		if err != nil {
			return "", pgerr.Unsupported("this statement in an unquoted function body")
		}
		if value != nil {
			text = "RETURN" + strings.TrimPrefix(text, "SELECT")
		}
		if stmt.SqlBody.GetList() == nil {
			return text, nil
		}
		statements = append(statements, " "+text+";\n")
	}
	return "BEGIN ATOMIC\n" + strings.Join(statements, "") + "END", nil
}

// qualifyNames gives the names in a body the schemas that they have now, and returns what they name.
func (r *runner) qualifyNames(body *pg.Node, trees []*plan.Statement) (uses []pgtypes.OID) {
	ctes, called := map[string]bool{}, map[string][]*pgsig.Proc{}
	parse.Walk(body, func(node *pg.Node) { ctes[node.GetCommonTableExpr().GetCtename()] = true })
	for _, tree := range trees {
		for _, proc := range tree.Procs {
			if called[proc.Name] = append(called[proc.Name], proc); proc.UserDefined {
				uses = append(uses, proc.OID)
			}
		}
	}
	qualify := func(names *[]*pg.Node, schema string) {
		if len(*names) == 1 && schema != "" {
			*names = []*pg.Node{pg.MakeStrNode(schema), (*names)[0]}
		}
	}
	parse.Walk(body, func(node *pg.Node) {
		name := cmp.Or(node.GetRangeVar(), node.GetInsertStmt().GetRelation(), node.GetUpdateStmt().GetRelation(),
			node.GetDeleteStmt().GetRelation(), node.GetMergeStmt().GetRelation())
		if name != nil && (name.Schemaname != "" || !ctes[name.Relname]) {
			if relation, err := r.binder().Relation(name); err == nil && relation.Kind != catalog.Virtual {
				name.Schemaname, uses = relation.Schema, append(uses, relation.OID)
			}
		}
		if cast := node.GetTypeCast(); cast != nil {
			if t, err := r.binder().Type(cast.TypeName); err == nil && t.Def != nil {
				qualify(&cast.TypeName.Names, t.Def.Schema)
				uses = append(uses, t.Listed())
			}
		}
		if call := node.GetFuncCall(); call != nil && len(call.Funcname) == 1 {
			procs := called[parse.Names(call.Funcname)[0]]
			if len(procs) > 0 && !slices.ContainsFunc(procs, func(p *pgsig.Proc) bool { return !p.UserDefined || p.Schema != procs[0].Schema }) {
				qualify(&call.Funcname, procs[0].Schema)
			}
		}
	})
	return uses
}

// checkStandardBodies refuses a change of names after which such a body would mean something else.
func (r *runner) checkStandardBodies(before *catalog.Catalog) error {
	spell := func(c *catalog.Catalog, oid pgtypes.OID) (text string) {
		if relation := c.Relation(oid); relation != nil {
			for _, column := range relation.Columns {
				text += pgtypes.QuoteIdent(column.Name) + " "
			}
		}
		for _, regType := range []pgtypes.OID{pgtypes.RegClassOID, pgtypes.RegTypeOID, pgtypes.RegProcOID} {
			text += deparse.Names{Catalog: c}.ObjectName(regType, oid)
		}
		return text
	}
	for _, f := range r.cat.AllRoutines() {
		if f.Resolved && slices.ContainsFunc(f.Definition.Uses, func(oid pgtypes.OID) bool { return spell(before, oid) != spell(r.cat, oid) }) {
			return pgerr.Unsupported("renaming what the unquoted body of %s uses", r.names().Routine(f)).WithHint("Drop it first, and create it again afterwards.")
		}
	}
	return nil
}
