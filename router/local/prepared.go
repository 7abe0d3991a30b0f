package local

import (
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/oltp/ddl"
	"github.com/yoda-proxy/yoda/router"
	"github.com/yoda-proxy/yoda/router/skim"
	"github.com/yoda-proxy/yoda/wire"
)

// maxNamed bounds a connection's prepared statements, and likewise its portals.
const maxNamed = 50_000

// prepared is one session's statement with its parameter types settled.
type prepared struct {
	// statement is nil for an empty query.
	*statement
	params []pgtypes.Type
	// binding is nil for a statement without a query.
	binding *binding
	// described is set if the client may have been told the result's types, which then must not change.
	described bool
	// literals stands for the values of a template's instance, and is otherwise zero.
	literals skim.Hash
	// kept is the timestamptz at which the statement got its name, by PREPARE if fromSQL.
	kept    int64
	fromSQL bool
}

func (s *session) prepare(stmt *statement, declared []pgtypes.OID) (p *prepared, err error) {
	p = &prepared{statement: stmt}
	if err := s.admit(stmt); err != nil {
		return nil, err
	}
	if stmt == nil || stmt.query == nil {
		if p.params, err = router.ParameterTypes(s.Catalog(), declared); err == nil && stmt != nil && stmt.variables == nil {
			p.params, err = s.inferForNewTable(stmt, p.params)
		}
		if open := slices.IndexFunc(p.params, func(t pgtypes.Type) bool { return t.OID == 0 }); open >= 0 {
			return nil, pgerr.New(codes.IndeterminateDatatype, "could not determine data type of parameter $%d", open+1)
		}
		return p, err
	}
	if p.binding, err = s.bind(stmt, declared); err != nil {
		return nil, err
	}
	p.params = p.binding.tree.Params
	return p, nil
}

// inferForNewTable settles the parameters of a CREATE TABLE AS or a SELECT INTO, and leaves those of other statements as they are.
func (s *session) inferForNewTable(stmt *statement, declared []pgtypes.Type) ([]pgtypes.Type, error) {
	query := ddl.QueryOfNewTable(stmt.Node)
	if query.GetSelectStmt() == nil || firstParameter(query) == nil {
		return declared, nil
	}
	tree, err := s.binder().Statement(stmt.Inner(query), declared)
	if err != nil {
		return nil, wire.InStatement(err, stmt.script)
	}
	return tree.Params, nil
}

// refresh binds p again if its names may mean something else by now.
func (s *session) refresh(p *prepared) error {
	if p.binding == nil || p.binding.meaning.Names == s.currentScope().meaning.Names {
		return nil
	}
	settled := make([]pgtypes.OID, len(p.params))
	for i, t := range p.params {
		settled[i] = t.OID
	}
	b, err := s.bind(p.statement, settled)
	if err != nil {
		return err
	}
	if p.described && !slices.EqualFunc(b.columns, p.binding.columns, sameColumn) {
		return router.ErrResultChanged
	}
	p.binding, p.params = b, b.tree.Params
	return nil
}

func sameColumn(a, b wire.Column) bool {
	return a.Name == b.Name && a.Type.Base().Listed() == b.Type.Base().Listed() && a.Type.Mod == b.Type.Mod
}

// resultColumns describes the rows that p returns. It is nil if p returns none.
func (s *session) resultColumns(p *prepared) ([]wire.Column, error) {
	if p.statement == nil {
		return nil, nil
	}
	if err := s.refresh(p); err != nil {
		return nil, err
	}
	switch node := p.Node.Node.(type) {
	case *pg.Node_ExplainStmt:
		options, err := readExplainOptions(node.ExplainStmt.Options)
		return options.columns(), err
	case *pg.Node_CallStmt:
		return p.binding.columns, nil
	case *pg.Node_VariableShowStmt:
		shown, err := s.show(node.VariableShowStmt.Name)
		return shown.columns, err
	case *pg.Node_FetchStmt:
		if source := s.portals[node.FetchStmt.Portalname]; source != nil && !node.FetchStmt.Ismove {
			return source.columns, nil
		}
	case *pg.Node_ExecuteStmt:
		if target := s.statements[node.ExecuteStmt.Name]; target != nil && target.isQuery() {
			return s.resultColumns(target)
		}
	}
	if p.isQuery() {
		return p.binding.columns, nil
	}
	return nil, nil
}

// isQuery reports whether the statement is a plain read or write.
func (p *prepared) isQuery() bool {
	return p.statement != nil && p.query == p.Node && p.Node.GetCallStmt() == nil
}

func textColumns(names ...string) []wire.Column {
	columns := make([]wire.Column, len(names))
	for i, name := range names {
		columns[i] = wire.Column{Name: name, Type: pgtypes.Text}
	}
	return columns
}

func (s *session) keep(name string, p *prepared) error {
	switch {
	case s.statements[name] != nil:
		return pgerr.New(codes.DuplicatePreparedStatement, `prepared statement "%s" already exists`, name)
	case len(s.statements) >= maxNamed:
		return pgerr.New(codes.ProgramLimitExceeded, "a connection can have at most %d prepared statements", maxNamed)
	}
	p.described, p.kept = true, s.statementStart
	s.statements[name] = p
	return nil
}

func (s *session) findStatement(name string) (*prepared, error) {
	switch p := s.statements[name]; {
	case p != nil:
		return p, nil
	case name == "":
		return nil, pgerr.New(codes.InvalidSQLStatementName, "unnamed prepared statement does not exist")
	}
	return nil, pgerr.New(codes.InvalidSQLStatementName, `prepared statement "%s" does not exist`, name)
}

// noParameters is the error for a statement with parameters where there is no way to give them values.
func noParameters(stmt *statement) error {
	first := firstParameter(stmt.Node)
	return pgerr.New(codes.UndefinedParameter, "there is no parameter $%d", first.GetNumber()).At(first.GetLocation())
}

func firstParameter(root *pg.Node) (first *pg.ParamRef) {
	parse.Walk(root, func(node *pg.Node) {
		if ref := node.GetParamRef(); ref != nil && (first == nil || ref.Location < first.Location) {
			first = ref
		}
	})
	return first
}

// prepareNamed runs PREPARE.
func (s *session) prepareNamed(stmt *statement, node *pg.PrepareStmt) error {
	declared := make([]pgtypes.OID, len(node.Argtypes))
	for i, name := range node.Argtypes {
		t, err := s.binder().Type(name.GetTypeName())
		if err != nil {
			return err
		}
		declared[i] = t.Listed()
	}
	p, err := s.prepare(stmt.inner(node.Query), declared)
	if err != nil {
		return err
	}
	p.fromSQL = true
	return s.keep(node.Name, p)
}

// resolveExecute finds the statement that an EXECUTE names, and computes its arguments.
func (s *session) resolveExecute(frame *eval.Frame, node *pg.ExecuteStmt) (*prepared, *eval.Frame, error) {
	p, err := s.findStatement(node.Name)
	switch {
	case err != nil:
		return nil, nil, err
	case !p.isQuery():
		return nil, nil, pgerr.Unsupported("EXECUTE of anything but a query")
	}
	arguments, err := router.ExecuteArguments(frame, s.binder(), node, p.params)
	if err != nil {
		return nil, nil, err
	}
	return p, s.frame(frame.Ctx, arguments), s.refresh(p)
}

// createFromPrepared runs CREATE TABLE AS EXECUTE.
func (s *session) createFromPrepared(frame *eval.Frame, create *pg.CreateTableAsStmt) (tag string, err error) {
	target, frame, err := s.resolveExecute(frame, create.Query.GetExecuteStmt())
	if err != nil {
		return "", err
	} else if target.Node.GetSelectStmt() == nil {
		return "", pgerr.New(codes.WrongObjectType, "prepared statement is not a SELECT")
	}
	written := &pg.CreateTableAsStmt{Query: target.Node, Into: create.Into, Objtype: create.Objtype, IfNotExists: create.IfNotExists}
	stmt := newStatement(target.Inner(&pg.Node{Node: &pg.Node_CreateTableAsStmt{CreateTableAsStmt: written}}), target.script)
	if tag, err = s.define(frame, &prepared{statement: stmt, params: target.params}); create.Into.SkipData {
		tag = "SELECT 0"
	}
	return tag, err
}

func (s *session) deallocate(name string) (tag string, err error) {
	if name == "" {
		clear(s.statements)
		return "DEALLOCATE ALL", nil
	}
	_, err = s.findStatement(name)
	delete(s.statements, name)
	return "DEALLOCATE", err
}
