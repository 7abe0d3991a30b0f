package local

import (
	"fmt"
	"strings"
	"time"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/router"
	"github.com/yoda-proxy/yoda/router/cursor"
	"github.com/yoda-proxy/yoda/wire"
)

var planColumns = textColumns(router.PlanColumn)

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
	s.useStore(false)
	explanation, err := s.router.reader.Explain(frame.Ctx, s.identify(p, frame.Params), reading{s, frame, p.binding})
	text := explanation.Plan
	if options.yoda {
		text = explanation.String()
	}
	if err == nil && options.analyze {
		var measured string
		measured, err = s.measure(frame, p)
		text = strings.TrimRight(text, "\n") + measured
	}
	if err != nil {
		return outcome{}, err
	}
	return outcome{rows: router.Lines(text), columns: planColumns, tag: wire.Tag{Command: "EXPLAIN"}}, nil
}

// measure runs the statement for EXPLAIN ANALYZE.
func (s *session) measure(frame *eval.Frame, p *prepared) (string, error) {
	began := time.Now()
	result, err := s.runQuery(frame, p)
	if err == nil && result.rows != nil {
		result.tag.Rows, err = cursor.Count(result.rows)
		result.rows.Close()
	}
	return fmt.Sprintf("\nRows: %d\nExecution Time: %.3f ms", result.tag.Rows, time.Since(began).Seconds()*1000), err
}
