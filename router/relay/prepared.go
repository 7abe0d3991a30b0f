package relay

import (
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5/pgproto3"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/router"
	"github.com/yoda-proxy/yoda/router/skim"
)

const preparedSQL = `SELECT statement, parameter_types::pg_catalog.oid[], from_sql FROM pg_catalog.pg_prepared_statement()
	WHERE name OPERATOR(pg_catalog.=) $1::pg_catalog.text`

// executePrepared runs SQL's EXECUTE on the mirror where the upstream must not answer it. For a Bind of a statement
// that PREPARE made, execute is nil.
func (s *session) executePrepared(x *call, name string, execute *command) (answered bool, err error) {
	if st := s.statements[s.encode(name)]; st != nil && st.standIn != "" {
		return false, pgerr.Unsupported("EXECUTE of a statement in yoda's own SQL")
	} else if !s.mustNotRelay(false) {
		return false, nil
	}
	reply, err := s.ask(s.question(preparedSQL, name))
	if err != nil || len(reply.Results[0]) == 0 {
		return false, err
	}
	row := reply.Results[0][0]
	c := s.preparedCommand(s.decode(row[0]), name, row[2] == "t")
	for _, oid := range elementsOf(row[1]) {
		number, _ := strconv.ParseUint(oid, 10, 32)
		c.declared = append(c.declared, uint32(number))
	}
	if c.Verb != skim.Read || c.uses.writes {
		return false, onlyIf(s.state.restricted() && !c.Verb.IsControl(), errAsOfWrite)
	}
	r := &read{command: c, nested: true}
	if reason := r.whyUpstreamOnly(s.latest.Load()); reason != "" {
		return false, s.checkCatalogRead(r)
	}
	if execute == nil {
		x.statement = &statement{text: []byte(row[0]), reported: s.link.Reported()}
	} else if x.bind, err = s.executeArguments(x.bind, execute.node(), c.declared); err != nil {
		return false, execute.place(err)
	}
	return s.answer(x, r)
}

// preparedCommand finds a prepared statement in its source, which for PREPARE is the whole script that held it.
func (s *session) preparedCommand(source, name string, fromSQL bool) *command {
	text := &piece{text: source}
	if fromSQL {
		statements, _ := parse.Script(source) // Text that cannot be parsed is refused as no read.
		for _, statement := range statements {
			if statement.Node.GetPrepareStmt().GetName() == name {
				start, _ := statement.Nested()
				text = &piece{text: statement.Text[start:]}
			}
		}
	}
	g, _, _ := new(skim.Skimmer).Skim([]byte(text.text))
	return s.newCommand(text, g, nil)
}

// executeArguments evaluates the arguments of an EXECUTE, as the parameters of a Bind like the client's.
func (s *session) executeArguments(client *pgproto3.Bind, node *pg.Node, oids []uint32) (*pgproto3.Bind, error) {
	v := s.currentView(s.ctx)
	if v == nil || s.unmirrored != "" {
		return nil, router.Refuse("the mirror is not available")
	}
	types, err := router.ParameterTypes(v.catalog, oids)
	if err != nil || slices.ContainsFunc(usesOf(node).calls, func(call *pg.FuncCall) bool { _, name := calledName(call); return isServerFunction(name) }) {
		return nil, router.Refuse("only the upstream can compute its arguments")
	}
	if err := s.rereadState(); err != nil {
		return nil, err
	}
	binder, values := s.binder(v), &pgproto3.Bind{ResultFormatCodes: slices.Clone(client.ResultFormatCodes)}
	arguments, err := router.ExecuteArguments(&eval.Frame{Ctx: s.ctx, Env: binder.Env, Session: s.functionState(v)}, binder, node.GetExecuteStmt(), types)
	if err != nil {
		return nil, err
	}
	for i, value := range arguments {
		var data []byte
		if !value.IsNull() {
			if data, err = s.charset().AppendBinary([]byte{}, types[i], value); err != nil {
				return nil, err
			}
		}
		values.Parameters, values.ParameterFormatCodes = append(values.Parameters, data), []int16{pgproto3.BinaryFormat}
	}
	return values, nil
}
