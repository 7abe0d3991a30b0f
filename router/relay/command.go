package relay

import (
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"unicode/utf8"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/engine/postgres"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/router/cursor"
	"github.com/yoda-proxy/yoda/router/policy"
	"github.com/yoda-proxy/yoda/router/relay/link"
	"github.com/yoda-proxy/yoda/router/skim"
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

// placeOwn is place for an error that may have been placed already, or be about one of the proxy's own questions.
func (p *piece) placeOwn(err error) error {
	_, isPlaced := errors.AsType[placed](err)
	if _, fromUpstream := errors.AsType[*link.Failure](err); isPlaced || fromUpstream {
		return err
	}
	return p.place(err)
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
	skim.Gist
	declared []uint32
	*syntax
}

// syntax is what follows from a statement's text. All sessions that send the text share it.
type syntax struct {
	// parsed is nil if the statement is beyond our parser, which the upstream's may still take. unparsed says why.
	parsed   *parse.Statement
	unparsed error
	uses     uses
	shape    func() string
	// latest is the last binding that any session made.
	latest atomic.Pointer[binding]
}

// Only so many statements, of at most this length, are kept parsed.
const maxSyntaxes, maxSyntaxLength = 512, 16 << 10

func (r *Relay) newCommand(text *piece, g skim.Gist, declared []uint32) *command {
	known, found := r.syntaxes.Get(text.text)
	if !found {
		parsed, err := parse.One(text.text)
		if known = syntaxOf(parsed, err, text.text); len(text.text) <= maxSyntaxLength {
			r.syntaxes.Add(strings.Clone(text.text), known)
		}
	}
	return &command{piece: text, Gist: g, declared: declared, syntax: known}
}

func syntaxOf(parsed *parse.Statement, unparsed error, text string) *syntax {
	s := &syntax{parsed: parsed, unparsed: unparsed, shape: sync.OnceValue(func() string { return policy.Shape(text) })}
	if parsed != nil {
		s.uses = usesOf(parsed.Node)
	}
	return s
}

// builtRead is a read that the proxy has made up.
func builtRead(statement *parse.Statement) (*read, error) {
	text, err := parse.Print(statement)
	statement.Text = text
	return &read{command: &command{piece: &piece{text: text}, Gist: skim.Gist{Verb: skim.Read}, syntax: syntaxOf(statement, nil, text)}, nested: true}, err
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

// with returns the names of both.
func (u uses) with(other uses) uses {
	u.relations, u.calls = slices.Concat(u.relations, other.relations), slices.Concat(u.calls, other.calls)
	u.operators, u.types = slices.Concat(u.operators, other.operators), slices.Concat(u.types, other.types)
	return u
}

// schemas lists those that qualify a name.
func (u uses) schemas() (schemas []string) {
	for _, name := range u.relations {
		schemas = append(schemas, name.Schemaname)
	}
	for _, call := range u.calls {
		schema, _ := calledName(call)
		schemas = append(schemas, schema)
	}
	for _, names := range u.types {
		schema, _ := splitName(names)
		schemas = append(schemas, schema)
	}
	return append(schemas, u.operators...) // An operator's schema is listed among the symbols.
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
	yodaRelations = []string{"status", "tables", "queries", "erasures", "transactions", "summaries"}
	yodaFunctions = []string{"sync", "diff", "restore", "forget", "undo", "changes", "show"}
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
	if c.Verb != skim.Read && c.Verb != skim.Declare && c.Verb != skim.Copy || c.uses.writes {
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
	// cursor is set in a DECLARE, and updatable if a later UPDATE or DELETE could name that in WHERE CURRENT OF.
	cursor, updatable bool
	// feeds is set in a fedWrite.
	feeds bool
}

// readIn returns the query that a statement runs, or nil.
func (r *Relay) readIn(c *command) *read {
	declare, copying := c.node().GetDeclareCursorStmt(), c.node().GetCopyStmt()
	switch {
	case c.uses.writes:
		return nil
	case c.Verb == skim.Read:
		return &read{command: c}
	case declare != nil:
		inner, query := r.nestedRead(c), declare.Query.GetSelectStmt()
		inner.cursor = true
		inner.updatable = !cursor.Options(declare.Options).Has(cursor.Hold) && len(query.FromClause) == 1 && query.FromClause[0].GetRangeVar() != nil &&
			query.GroupClause == nil && query.SortClause == nil && query.DistinctClause == nil
		return inner
	case copying != nil && copying.Query != nil && copying.Filename == "":
		return r.nestedRead(c)
	}
	return nil
}

// nestedRead keeps the client's own spelling, so that the upstream's errors point into that.
func (r *Relay) nestedRead(c *command) *read {
	start, end := c.parsed.Nested()
	return &read{command: r.newCommand(c.part(c.parsed.Start+start, c.parsed.Start+end), skim.Gist{Verb: skim.Read}, c.declared), nested: true}
}

// tableRead returns the query that COPY table TO STDOUT amounts to, or nil.
func (c *command) tableRead() *read {
	copying := c.node().GetCopyStmt()
	if copying == nil || copying.Relation == nil || copying.IsFrom || copying.Filename != "" {
		return nil
	}
	columns := copying.Attlist
	if columns == nil {
		columns = []*pg.Node{pg.MakeAStarNode()}
	}
	table := &pg.RangeVar{Schemaname: copying.Relation.Schemaname, Relname: copying.Relation.Relname, Inh: true, Location: -1}
	r, err := builtRead(&parse.Statement{Node: parse.SelectColumns(table, columns...)})
	if err != nil {
		return nil
	}
	return r
}

func quoteAll(names []string, separator string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = postgres.Quote(name)
	}
	return strings.Join(quoted, separator)
}

func quoteRelation(name *pg.RangeVar) string {
	if name.Schemaname == "" {
		return postgres.Quote(name.Relname)
	}
	return quoteAll([]string{name.Schemaname, name.Relname}, ".")
}
