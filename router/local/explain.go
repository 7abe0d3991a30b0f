package local

import (
	"encoding/json"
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
	"github.com/yoda-proxy/yoda/router/policy"
	"github.com/yoda-proxy/yoda/wire"
)

type explainOptions struct{ yoda, analyze, json bool }

func (o explainOptions) columns() []wire.Column {
	if o.json {
		return []wire.Column{{Name: router.PlanColumn, Type: pgtypes.JSON}}
	}
	return textColumns(router.PlanColumn)
}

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
			if options.json = text == "json"; text != "text" && !options.json {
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
	if err := p.binding.tree.Denied; err != nil {
		return outcome{}, err
	}
	s.useStore(false)
	explanation, err := s.router.reader.Explain(frame.Ctx, s.identify(p, frame.Params), reading{s, frame, p.binding})
	var measured *measurement
	if err == nil && options.analyze {
		measured, err = s.measure(frame, p)
	}
	if err != nil {
		return outcome{}, err
	}
	text, result := explanation.Plan, outcome{columns: options.columns(), tag: wire.Tag{Command: "EXPLAIN"}}
	if options.json {
		text, err = planAsJSON(explanation, measured, options.yoda)
		result.rows = pgtypes.RowsOf(texts(text))
		return result, err
	}
	if options.yoda {
		text = explanation.String()
	}
	if measured != nil {
		text = fmt.Sprintf("%s\nRows: %d\nExecution Time: %.3f ms", strings.TrimRight(text, "\n"), measured.rows, measured.milliseconds)
	}
	result.rows = router.Lines(text)
	return result, nil
}

type measurement struct {
	rows         int64
	milliseconds float64
}

// measure runs the statement for EXPLAIN ANALYZE.
func (s *session) measure(frame *eval.Frame, p *prepared) (*measurement, error) {
	began := time.Now()
	result, err := s.runQuery(frame, p)
	if err == nil && result.rows != nil {
		result.tag.Rows, err = cursor.Count(result.rows)
		result.rows.Close()
	}
	return &measurement{result.tag.Rows, float64(time.Since(began).Microseconds()) / 1000}, err
}

// planAsJSON has the engine's plan as one node of Postgres's form. Neither engine tells costs that could stand in it.
func planAsJSON(explanation policy.Explanation, measured *measurement, withRoute bool) (string, error) {
	type node struct {
		Type     string   `json:"Node Type"`
		Provider string   `json:"Custom Plan Provider"`
		Steps    []string `json:"Steps"`
		Rows     *int64   `json:"Actual Rows,omitempty"`
	}
	var whole struct {
		Plan node     `json:"Plan"`
		Yoda []string `json:"Yoda,omitempty"`
		Time *float64 `json:"Execution Time,omitempty"`
	}
	lines := func(text string) []string { return strings.Split(strings.TrimRight(text, "\n"), "\n") }
	if whole.Plan = (node{Type: "Custom Scan", Provider: string(explanation.Route), Steps: lines(explanation.Plan)}); withRoute {
		whole.Yoda = lines(strings.TrimSuffix(explanation.String(), explanation.Plan))
	}
	if measured != nil {
		whole.Plan.Rows, whole.Time = &measured.rows, &measured.milliseconds
	}
	text, err := json.MarshalIndent(whole, "  ", "  ")
	return "[\n  " + string(text) + "\n]", err
}
