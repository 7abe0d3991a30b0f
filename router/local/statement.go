package local

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/bind"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
	"github.com/yoda-proxy/yoda/oltp"
	"github.com/yoda-proxy/yoda/router"
	"github.com/yoda-proxy/yoda/router/policy"
	"github.com/yoda-proxy/yoda/router/skim"
	"github.com/yoda-proxy/yoda/wire"
)

// statement is a parsed statement. All sessions that send its text share it.
type statement struct {
	*parse.Statement
	// script is the text that its errors' positions point into.
	script string
	// query is the part that the binder takes: the statement itself, what it declares or explains, or nil.
	query *pg.Node
	// shape and literals are those of the query.
	shape    func() string
	literals func() skim.Hash
	// variables is set for a statement of a routine, and stable if it is to see what the routine's caller does.
	variables *bind.Variables
	stable    bool
	// latest is the last binding that any session made.
	latest atomic.Pointer[binding]
}

func newStatement(parsed *parse.Statement, script string) *statement {
	text := func() string {
		start, end := parsed.Nested()
		return parsed.Text[start:end]
	}
	return &statement{
		Statement: parsed, script: script, query: queryIn(parsed.Node),
		shape: sync.OnceValue(func() string { return policy.Shape(text()) }),
		literals: sync.OnceValue(func() skim.Hash {
			var skimmer skim.Skimmer
			skimmer.Skim([]byte(text()))
			return skimmer.Values
		}),
	}
}

// inner returns a statement nested in this one.
func (stmt *statement) inner(node *pg.Node) *statement {
	inner := stmt.Inner(node)
	start, end := stmt.Nested()
	inner.Text = stmt.Text[start:end]
	return newStatement(inner, stmt.script)
}

func queryIn(node *pg.Node) *pg.Node {
	switch n := node.Node.(type) {
	case *pg.Node_SelectStmt:
		first := n.SelectStmt
		for first.Larg != nil {
			first = first.Larg
		}
		if first.IntoClause == nil {
			return node
		}
	case *pg.Node_InsertStmt, *pg.Node_UpdateStmt, *pg.Node_DeleteStmt, *pg.Node_MergeStmt, *pg.Node_CallStmt:
		return node
	case *pg.Node_DeclareCursorStmt:
		return n.DeclareCursorStmt.Query
	case *pg.Node_ExplainStmt:
		return queryIn(n.ExplainStmt.Query)
	}
	return nil
}

// maxScriptLength bounds the text that is parsed, whose tree takes many times its memory.
const maxScriptLength = 64 << 20

func (s *session) parseScript(sql string) ([]*statement, error) {
	if len(sql) > maxScriptLength {
		return nil, pgerr.New(codes.ProgramLimitExceeded, "query of %d bytes exceeds the limit of %d", len(sql), maxScriptLength).
			WithHint("Send large values as parameters, and many rows by COPY.")
	}
	if err := s.settings.Current().CheckLiterals(sql); err != nil {
		return nil, err
	}
	if statements, cached := s.router.scripts.Get(sql); cached {
		return statements, nil
	}
	parsed, err := parse.Script(sql)
	if err == nil {
		err = parse.RefuseLaterNumbers(sql)
	}
	if err != nil {
		return nil, err
	}
	statements := make([]*statement, len(parsed))
	for i := range parsed {
		statements[i] = newStatement(parsed[i], sql)
	}
	if s.router.scripts.recurs(sql) {
		s.router.scripts.Add(sql, statements)
	}
	return statements, nil
}

func (s *session) noteCutNames(sql string) {
	if len(sql) <= maxScriptLength {
		for _, notice := range parse.CutNames(sql) {
			s.Notice(notice)
		}
	}
}

// binding is a statement's query, bound and ready for either engine. Sessions share it.
type binding struct {
	meaning router.Meaning
	// scansOnly tells, once it is known, whether SQLite reads its tables from end to end.
	scansOnly atomic.Pointer[bool]
	// declared are the parameter types that the client gave; zero for those that it left open.
	declared []pgtypes.OID
	tree     *plan.Statement
	profile  *policy.Profile
	stored   *oltp.Statement
	folding  *eval.Folding
	// feed is the query of an INSERT that reads the mirror, or nil.
	feed *binding
	// columns is nil for a write without RETURNING.
	columns []wire.Column
}

func (s *session) bind(stmt *statement, declared []pgtypes.OID) (*binding, error) {
	b, err := s.sharedBinding(stmt, declared)
	if known := s.Catalog(); err != nil && !s.store.Pinned() && s.router.options.Store.Refresh(s.ctx) == nil && s.Catalog() != known {
		b, err = s.sharedBinding(stmt, declared) // Another program has just changed the schema.
	}
	if err == nil && b.profile.History && s.rights.NoHistory {
		return nil, errNoHistory
	}
	return b, err
}

func (s *session) sharedBinding(stmt *statement, declared []pgtypes.OID) (*binding, error) {
	scope := s.currentScope()
	if b := stmt.latest.Load(); b != nil && b.meaning == scope.meaning && slices.Equal(b.declared, declared) {
		return b, nil
	}
	types, err := router.ParameterTypes(scope.catalog, declared)
	if err != nil {
		return nil, err
	}
	binder := s.binder()
	binder.Catalog = scope.guarded // Another session may have published a newer one meanwhile.
	binder.Variables, binder.Runs = stmt.variables, true
	tree, err := binder.Statement(stmt.Inner(stmt.query), types)
	if err != nil {
		return nil, wire.InStatement(err, stmt.script)
	}
	outputs := tree.Outputs()
	if tree.CallsRoutines() {
		tree = inlined(binder, stmt, tree)
	}
	b := &binding{meaning: scope.meaning, declared: declared, tree: tree, profile: policy.Analyze(tree), stored: oltp.Prepare(scope.catalog, tree)}
	if stmt.query.GetCallStmt() != nil {
		b.columns = callColumns(tree)
	} else if tree.Write == nil || len(outputs) > 0 {
		b.columns = make([]wire.Column, len(outputs))
		for i, output := range outputs {
			b.columns[i] = wire.Column{Name: output.Name, Type: output.T, Table: output.Table, Num: output.Num}
		}
	}
	b.folding = eval.FoldingOf(tree)
	splitInsert(scope.catalog, b)
	if !tree.ReadsClock {
		stmt.latest.Store(b)
	}
	return b, nil
}
