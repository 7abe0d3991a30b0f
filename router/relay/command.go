package relay

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/router/cursor"
	"github.com/yoda-proxy/yoda/wire"
)

// piece is a part of what the client sent, and all that came before it there.
type piece struct{ text, before string }

func (p *piece) shift() int { return utf8.RuneCountInString(p.before) }

func (p *piece) part(start, end int) *piece {
	return &piece{text: p.text[start:end], before: p.before + p.text[:start]}
}

// place says that err's position counts from the start of this piece.
func (p *piece) place(err error) error {
	if err == nil {
		return nil
	}
	return placed{err, p}
}

// locate makes err's position count from the start of the client's text.
func (p *piece) locate(err error) error {
	moved := *pgerr.From(err)
	if moved.Offset > 0 {
		moved.Offset += len(p.before)
	}
	return wire.InStatement(&moved, p.before+p.text)
}

// command is one statement that has been parsed, if it could be.
type command struct {
	*piece
	gist
	declared []uint32
	// parsed is nil if the statement is beyond our parser, which the upstream's may still take. unparsed says why.
	parsed   *parse.Statement
	unparsed error
	uses     uses
}

func newCommand(text *piece, g gist, declared []uint32) *command {
	c := &command{piece: text, gist: g, declared: declared}
	if c.parsed, c.unparsed = parse.One(text.text); c.parsed != nil {
		c.uses = usesOf(c.parsed.Node)
	}
	return c
}

func (c *command) node() *pg.Node {
	if c.parsed == nil {
		return nil
	}
	return c.parsed.Node
}

// uses are the names in a statement.
type uses struct {
	relations []*pg.RangeVar
	ctes      []string
	calls     []*pg.FuncCall
	operators []string
	types     [][]string
	// historyColumn is set if a column has the name of one of history's, and writes by any part that changes rows.
	historyColumn, writes bool
}

func usesOf(root *pg.Node) (u uses) {
	parse.Walk(root, func(node *pg.Node) {
		switch n := node.Node.(type) {
		case *pg.Node_RangeVar:
			u.relations = append(u.relations, n.RangeVar)
		case *pg.Node_CommonTableExpr:
			u.ctes = append(u.ctes, n.CommonTableExpr.Ctename)
		case *pg.Node_FuncCall:
			u.calls = append(u.calls, n.FuncCall)
		case *pg.Node_AExpr:
			u.operators = append(u.operators, parse.Names(n.AExpr.Name)...)
		case *pg.Node_SubLink:
			u.operators = append(u.operators, parse.Names(n.SubLink.OperName)...)
		case *pg.Node_TypeCast:
			u.types = append(u.types, parse.Names(n.TypeCast.TypeName.Names))
		case *pg.Node_ColumnRef:
			u.historyColumn = u.historyColumn || slices.ContainsFunc(parse.Names(n.ColumnRef.Fields), catalog.IsHistoryColumn)
		case *pg.Node_InsertStmt, *pg.Node_UpdateStmt, *pg.Node_DeleteStmt, *pg.Node_MergeStmt:
			u.writes = true
		case *pg.Node_SelectStmt:
			first := n.SelectStmt
			for first.Larg != nil {
				first = first.Larg
			}
			u.writes = u.writes || first.IntoClause != nil
		}
	})
	return u
}

func splitName(names []string) (schema, name string) {
	if len(names) > 1 {
		schema = names[len(names)-2]
	}
	return schema, names[len(names)-1]
}

func calledName(call *pg.FuncCall) (schema, name string) {
	return splitName(parse.Names(call.Funcname))
}

var (
	yodaRelations = []string{"status", "tables", "queries", "erasures"}
	yodaFunctions = []string{"sync", "diff", "restore", "forget"}
)

// isOurs reports whether the statement is in yoda's own SQL, and so must never be relayed. The view may be nil.
func (c *command) isOurs(v *view) bool {
	if c.parsed == nil {
		return false
	}
	if len(c.parsed.Periods) > 0 || c.explainsRoute() || c.uses.historyColumn && !c.readsColumnLikeHistory(v) {
		return true
	}
	for _, name := range c.uses.relations {
		_, isHistory := catalog.SchemaOfHistory(name.Schemaname)
		if isHistory && (v == nil || v.catalog.Schema(name.Schemaname) == nil) ||
			name.Schemaname == catalog.YodaSchema && slices.Contains(yodaRelations, name.Relname) {
			return true
		}
	}
	return slices.ContainsFunc(c.uses.calls, func(call *pg.FuncCall) bool {
		schema, name := calledName(call)
		return schema == catalog.YodaSchema && slices.Contains(yodaFunctions, name)
	})
}

// readsColumnLikeHistory reports whether a column with a name of history's may be one of the upstream's own.
func (c *command) readsColumnLikeHistory(v *view) bool {
	if c.verb != verbRead && c.verb != verbDeclare && c.verb != verbCopy || c.uses.writes {
		return true
	}
	return v != nil && slices.ContainsFunc(v.catalog.Relations(), func(r *catalog.Relation) bool {
		return slices.ContainsFunc(c.uses.relations, func(name *pg.RangeVar) bool { return name.Relname == r.Name }) &&
			slices.ContainsFunc(r.Columns, func(column *catalog.Column) bool { return catalog.IsHistoryColumn(column.Name) })
	})
}

func (c *command) explainsRoute() bool { return hasOption(c.node().GetExplainStmt(), "yoda") }

func hasOption(explain *pg.ExplainStmt, name string) bool {
	return slices.ContainsFunc(explain.GetOptions(), func(option *pg.Node) bool { return option.GetDefElem().GetDefname() == name })
}

// read is a SELECT, on its own or as it stands in another statement.
type read struct {
	*command
	// nested is set unless it is the client's whole statement.
	nested bool
	// updatable is set for a cursor that a later UPDATE or DELETE could name in WHERE CURRENT OF.
	updatable bool
}

// read returns the query that the statement runs, or nil.
func (c *command) read() *read {
	declare, copying := c.node().GetDeclareCursorStmt(), c.node().GetCopyStmt()
	switch {
	case c.uses.writes:
		return nil
	case c.verb == verbRead:
		return &read{command: c}
	case declare != nil:
		r := c.nestedRead(verbDeclare)
		query := declare.Query.GetSelectStmt()
		r.updatable = !cursor.Options(declare.Options).Has(cursor.Hold) && len(query.FromClause) == 1 && query.FromClause[0].GetRangeVar() != nil &&
			query.GroupClause == nil && query.SortClause == nil && query.DistinctClause == nil
		return r
	case copying != nil && copying.Query != nil && copying.Filename == "":
		return c.nestedRead(verbCopy)
	}
	return nil
}

func (c *command) nestedRead(of verb) *read {
	return &read{command: newCommand(c.part(nestedQuery(c.text, of)), gist{verb: verbRead}, c.declared), nested: true}
}

// tableRead returns the query that COPY table TO STDOUT amounts to, or nil.
func (c *command) tableRead() *read {
	copying := c.node().GetCopyStmt()
	if copying == nil || copying.Relation == nil || copying.IsFrom || copying.Filename != "" {
		return nil
	}
	sql := "SELECT " + cmp.Or(quoteAll(parse.Names(copying.Attlist), ", "), "*") + " FROM " + quoteRelation(copying.Relation)
	return &read{command: newCommand(&piece{text: sql}, gist{verb: verbRead}, nil), nested: true}
}

func quoteAll(names []string, separator string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = pgtypes.QuoteIdent(name)
	}
	return strings.Join(quoted, separator)
}

func quoteRelation(name *pg.RangeVar) string {
	if name.Schemaname == "" {
		return pgtypes.QuoteIdent(name.Relname)
	}
	return quoteAll([]string{name.Schemaname, name.Relname}, ".")
}

// Functions whose names start like these are about the server or the connection, and only the upstream has those.
var (
	serverFunctions = []string{
		"pg_", "has_", "to_reg", "txid_", "inet_client", "inet_server", "current_setting", "current_query", "set_config", "version",
		"format_type", "obj_description", "col_description", "shobj_description", "getdatabaseencoding", "row_security_active",
		"nextval", "currval", "lastval", "setval", "setseed", "lo_",
	}
	plainFunctions = []string{"pg_typeof", "pg_size_pretty", "pg_size_bytes"}
)

func isServerFunction(name string) bool {
	return !slices.Contains(plainFunctions, name) && slices.ContainsFunc(serverFunctions, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// isSystemRelation goes by the name. The view, which may be nil, tells a user's table that only looks like one.
func isSystemRelation(v *view, name *pg.RangeVar) bool {
	if name.Schemaname != "" {
		return name.Schemaname == catalog.SystemSchema || name.Schemaname == "information_schema"
	}
	return strings.HasPrefix(name.Relname, "pg_") &&
		(v == nil || !slices.ContainsFunc(v.catalog.Relations(), func(r *catalog.Relation) bool { return r.Name == name.Relname }))
}

// whyUpstreamOnly says what makes a read a question about the upstream rather than its tables, or returns "".
func (r *read) whyUpstreamOnly(v *view) string {
	if slices.ContainsFunc(r.uses.relations, func(name *pg.RangeVar) bool { return isSystemRelation(v, name) }) {
		return "it reads the catalog"
	}
	if len(r.uses.relations) > 0 {
		return ""
	}
	for _, call := range r.uses.calls {
		if _, name := calledName(call); isServerFunction(name) {
			return "it calls " + name + "()"
		}
	}
	if slices.ContainsFunc(r.uses.types, func(names []string) bool { return strings.HasPrefix(names[len(names)-1], "reg") }) {
		return "it reads the catalog"
	}
	return ""
}
