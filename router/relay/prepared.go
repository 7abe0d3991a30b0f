package relay

import (
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/bind"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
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
	c := preparedCommand(s.decode(row[0]), name, row[2] == "t")
	for oid := range strings.FieldsFuncSeq(row[1], func(r rune) bool { return r < '0' || r > '9' }) {
		number, _ := strconv.ParseUint(oid, 10, 32)
		c.declared = append(c.declared, uint32(number))
	}
	if c.verb != verbRead || c.uses.writes {
		return false, onlyIf(s.state.restricted() && !c.verb.isControl(), errAsOfWrite)
	}
	r := &read{command: c, nested: true}
	if reason := r.whyUpstreamOnly(s.latest.Load()); reason != "" {
		return false, s.checkCatalogRead(r)
	}
	if execute == nil {
		x.statement = &statement{text: []byte(row[0]), reported: s.link.Reported()}
	} else if x.bind, err = s.executeArguments(x.bind, execute.node().GetExecuteStmt(), c.declared); err != nil {
		return false, execute.place(err)
	}
	return s.answer(x, r)
}

// preparedCommand finds a prepared statement in its source, which for PREPARE is the whole script that held it.
func preparedCommand(source, name string, fromSQL bool) *command {
	text := &piece{text: source}
	if fromSQL {
		statements, _ := parse.Script(source) // Text that cannot be parsed is refused as no read.
		for _, statement := range statements {
			if statement.Node.GetPrepareStmt().GetName() == name {
				start, _ := nestedQuery(statement.Text, verbPrepare)
				text = &piece{text: statement.Text[start:]}
			}
		}
	}
	g, _, _ := new(skimmer).skim([]byte(text.text))
	return newCommand(text, g, nil)
}

// executeArguments evaluates the arguments of an EXECUTE, as the parameters of a Bind like the client's.
func (s *session) executeArguments(client *pgproto3.Bind, execute *pg.ExecuteStmt, types []uint32) (*pgproto3.Bind, error) {
	v := s.currentView(s.ctx)
	switch {
	case v == nil || s.unmirrored != "":
		return nil, refuse("the mirror is not available")
	case len(types) > 0 && len(execute.Params) != len(types):
		return nil, pgerr.New(codes.Syntax, `wrong number of parameters for prepared statement "%s"`, execute.Name).
			WithDetail("Expected %d parameters but got %d.", len(types), len(execute.Params))
	}
	if err := s.rereadState(); err != nil {
		return nil, err
	}
	binder, values := s.binder(v), &pgproto3.Bind{ResultFormatCodes: slices.Clone(client.ResultFormatCodes)}
	frame := &eval.Frame{Ctx: s.ctx, Env: binder.Env, Session: s.functionState(v)}
	for i, oid := range types {
		t, known := v.catalog.TypeByOID(pgtypes.OID(oid))
		called := usesOf(execute.Params[i]).calls
		if !known || slices.ContainsFunc(called, func(call *pg.FuncCall) bool { _, name := calledName(call); return isServerFunction(name) }) {
			return nil, refuse("only the upstream can compute its arguments")
		}
		e, _, err := binder.TableExpr(execute.Params[i], nil, t, bind.Argument)
		if err != nil {
			return nil, err
		}
		value, err := eval.Value(frame, e)
		if err != nil {
			return nil, err
		}
		var data []byte
		if !value.IsNull() {
			if data, err = s.charset().AppendBinary([]byte{}, t, value); err != nil {
				return nil, err
			}
		}
		values.Parameters, values.ParameterFormatCodes = append(values.Parameters, data), []int16{pgproto3.BinaryFormat}
	}
	return values, nil
}
