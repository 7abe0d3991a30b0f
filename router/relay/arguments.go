package relay

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/bind"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
	"github.com/yoda-proxy/yoda/router"
)

// executeArguments has the upstream compute the arguments of an EXECUTE, as the parameters of a Bind like the client's.
// A *router.Decline says that only the EXECUTE itself may compute them.
func (s *session) executeArguments(client *pgproto3.Bind, execute *command, oids []uint32) (*pgproto3.Bind, error) {
	values := &pgproto3.Bind{ResultFormatCodes: slices.Clone(client.ResultFormatCodes), ParameterFormatCodes: []int16{pgproto3.BinaryFormat}}
	if len(oids) == 0 {
		return values, nil
	}
	query, err := s.argumentsQuery(execute, oids)
	if err != nil {
		return nil, err
	}
	question := append(s.parseUpstream(query, nil),
		&pgproto3.Bind{DestinationPortal: privateName, PreparedStatement: privateName, ResultFormatCodes: values.ParameterFormatCodes},
		&pgproto3.Execute{Portal: privateName})
	return values, s.link.Stream(func(row [][]byte) {
		for _, value := range row {
			values.Parameters = append(values.Parameters, bytes.Clone(value))
		}
	}, append(question, closePrivate...)...)
}

// argumentsQuery returns a SELECT of the arguments, each cast to its parameter's type. They are bound here first, to see
// that an assignment allows the cast, and that computing them twice does no harm.
func (s *session) argumentsQuery(execute *command, oids []uint32) (string, error) {
	v, node := s.currentView(s.ctx), execute.node().GetExecuteStmt()
	if v == nil || s.unmirrored != "" {
		return "", &router.Decline{Reason: "the mirror is not available"}
	}
	upstreamOnly := &router.Decline{Reason: "only the upstream can compute its arguments"}
	types, err := router.ParameterTypes(v.catalog, oids)
	if err != nil || s.state.values.BackslashEscapes {
		return "", upstreamOnly
	} else if upstreamOnly.Cause = router.CheckArgumentCount(node, len(types)); upstreamOnly.Cause != nil {
		return "", upstreamOnly
	}
	targets := make([]string, len(types))
	for i, t := range types {
		argument, _, err := s.binder(v).TableExpr(node.Params[i], nil, t, bind.Argument)
		if upstreamOnly.Cause = execute.place(err); err != nil || !s.mayCompute(argument) {
			return "", upstreamOnly
		}
		targets[i] = "column" + strconv.Itoa(i+1) + "::" + quoteType(t)
	}
	arguments, err := execute.parsed.Arguments()
	return "SELECT " + strings.Join(targets, ", ") + " FROM (VALUES " + arguments + ") arguments", err
}

// mayCompute reports whether an argument reads no table and has no effect. Where the upstream will not compute it again, it may be random.
func (s *session) mayCompute(argument plan.Expr) bool {
	may := true
	plan.Walk(argument, func(e plan.Expr) bool {
		call, isCall := e.(*plan.Call)
		_, isSubquery := e.(*plan.Subquery)
		acts := isCall && call.Proc.Volatility == pgsig.Volatile && (!s.mustNotRelay(false) || isServerFunction(call.Proc.Name))
		may = may && !isSubquery && !acts
		return may
	})
	return may
}

// quoteType spells a type so that it has no modifier, as "character" would.
func quoteType(t pgtypes.Type) string {
	if t.Def == nil {
		info, _ := pgtypes.Builtin(t.OID)
		return quoteAll([]string{catalog.SystemSchema, info.Name}, ".")
	}
	name := quoteAll([]string{t.Def.Schema, t.Def.Name}, ".")
	if t.IsArray() {
		return name + "[]"
	}
	return name
}
