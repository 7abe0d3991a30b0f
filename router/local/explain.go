package local

import (
	"fmt"
	"strings"
	"time"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/pg/settings"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/router/cursor"
	"github.com/yoda-proxy/yoda/router/policy"
	"github.com/yoda-proxy/yoda/wire"
)

var planColumns = textColumns("QUERY PLAN")

type explainOptions struct{ yoda, analyze bool }

func readExplainOptions(nodes []*pg.Node) (options explainOptions, err error) {
	for _, node := range nodes {
		option := node.GetDefElem()
		text := option.Arg.GetString_().GetSval()
		on, _ := pgtypes.ParseBool(text)
		on = on || option.Arg == nil || option.Arg.GetInteger().GetIval() == 1
		switch option.Defname {
		case "yoda":
			options.yoda = on
		case "analyze":
			options.analyze = on
		case "format":
			if text != "text" {
				return options, pgerr.Unsupported("EXPLAIN in format %s", text)
			}
		case "verbose", "costs", "settings", "buffers", "wal", "timing", "summary":
		default:
			return options, pgerr.New(codes.Syntax, `unrecognized EXPLAIN option "%s"`, option.Defname).At(option.Location)
		}
	}
	return options, nil
}

// explain shows the engine's plan, and with the YODA option also the route, the reason and the engine's SQL.
func (s *session) explain(frame *eval.Frame, p *prepared, node *pg.ExplainStmt) (outcome, error) {
	options, err := readExplainOptions(node.Options)
	if execute := node.Query.GetExecuteStmt(); err == nil && execute != nil {
		p, frame, err = s.resolveExecute(frame, execute)
	}
	if err != nil {
		return outcome{}, err
	} else if p.binding == nil {
		return outcome{}, pgerr.Unsupported("EXPLAIN of this kind of statement")
	}
	if err := s.refresh(p); err != nil {
		return outcome{}, err
	}
	explanation, err := s.explainRoute(frame, p)
	if err != nil {
		return outcome{}, err
	}
	text := explanation.Plan
	if options.yoda {
		text = explanation.String()
	}
	lines := strings.Split(strings.TrimRight(text, "\n"), "\n")
	if options.analyze {
		measured, err := s.measure(frame, p)
		if err != nil {
			return outcome{}, err
		}
		lines = append(lines, measured...)
	}
	rows := make([][]pgtypes.Value, len(lines))
	for i, line := range lines {
		rows[i] = texts(line)
	}
	return outcome{rows: pgtypes.RowsOf(rows...), columns: planColumns, tag: wire.Tag{Command: "EXPLAIN"}}, nil
}

func (s *session) explainRoute(frame *eval.Frame, p *prepared) (policy.Explanation, error) {
	b := p.binding
	s.useStore(false)
	decision, err := b.profile.Decide(s.situation())
	if err != nil {
		return policy.Explanation{}, err
	}
	e := policy.Explanation{Route: decision.Route, Reason: decision.Reason}
	if e.Route == settings.RouteOLAP && !b.profile.NeedsMirror() {
		err = s.router.options.Shadow.Admit(explainedShape(p.shape()))
	}
	if err == nil {
		err = s.explainOn(frame, b, &e)
	}
	if decision.Either && unsupported(err) {
		e.Route, e.Reason = otherRoute(e.Route), fmt.Sprintf("route %s cannot run it: %v", e.Route, err)
		err = s.explainOn(frame, b, &e)
	}
	return e, err
}

// explainedShape takes EXPLAIN and its list of options off a shape.
func explainedShape(shape string) string {
	if _, rest, found := strings.Cut(shape, ")"); found && strings.HasPrefix(strings.ToUpper(shape), "EXPLAIN") {
		return strings.TrimSpace(rest)
	}
	return shape
}

func (s *session) explainOn(frame *eval.Frame, b *binding, e *policy.Explanation) (err error) {
	if e.Route == settings.RouteOLTP {
		e.SQL, e.Plan, err = s.store.Explain(frame.Ctx, b.stored)
	} else if err = s.awaitMirror(frame.Ctx, b.profile.Tables, 0); err == nil {
		e.SQL, e.Plan, err = s.router.options.Mirror.Explain(frame, b.tree.Query)
	}
	return err
}

// measure runs the statement for EXPLAIN ANALYZE.
func (s *session) measure(frame *eval.Frame, p *prepared) ([]string, error) {
	began := time.Now()
	result, err := s.runQuery(frame, p)
	if err == nil && result.rows != nil {
		result.tag.Rows, err = cursor.Count(result.rows)
		result.rows.Close()
	}
	return []string{fmt.Sprintf("Rows: %d", result.tag.Rows), fmt.Sprintf("Execution Time: %.3f ms", time.Since(began).Seconds()*1000)}, err
}
