package local

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/router/skim"
)

// Clients that inline their values send a new text for every key, and parsing, binding and compiling it costs
// many times what running it does. So the integers of a short statement that recurs become parameters of a template.
const maxTemplateLength = 1 << 10

// template is a statement whose integer literals have become parameters, in the order of the text.
type template struct {
	*statement
	// negated marks those that had a minus sign, which the parser takes as part of the literal.
	negated []bool
	types   []pgtypes.OID
}

// newTemplate returns nil unless the statement surely means the same with parameters.
func newTemplate(sql string, integers []skim.Integer) *template {
	parsed, err := parse.One(sql)
	if err != nil || queryIn(parsed.Node) != parsed.Node {
		return nil
	}
	literals, fixed := map[int]*pg.Node{}, false
	parse.Walk(parsed.Node, func(node *pg.Node) {
		if fixed = fixed || fixesLiterals(node); node.GetAConst().GetIval() != nil {
			_, twice := literals[int(node.GetAConst().Location)]
			literals[int(node.GetAConst().Location)], fixed = node, fixed || twice && node.GetAConst().Location >= 0
		}
	})
	if fixed {
		return nil
	}
	t := &template{statement: newStatement(parsed, sql), types: slices.Repeat([]pgtypes.OID{pgtypes.Int4OID}, len(integers))}
	for i, integer := range integers {
		literal, want := literals[integer.Start], integer.Value
		if literal == nil && want != 0 {
			literal, want = literals[integer.Start-len("-")], -want
		}
		if literal == nil || int64(literal.GetAConst().GetIval().GetIval()) != want { // As in CURRENT_TIME(3), it is no expression.
			return nil
		}
		literal.Node = &pg.Node_ParamRef{ParamRef: &pg.ParamRef{Number: int32(i + 1), Location: int32(integer.Start)}}
		t.negated = append(t.negated, want < 0)
	}
	return t
}

// fixesLiterals finds the nodes under which an integer may be a position or a modifier, or be matched with another expression.
func fixesLiterals(node *pg.Node) bool {
	switch n := node.Node.(type) {
	case *pg.Node_ParamRef, *pg.Node_SortBy, *pg.Node_WindowDef, *pg.Node_RangeTableSample:
		return true
	case *pg.Node_SelectStmt:
		return groups(n.SelectStmt)
	case *pg.Node_InsertStmt:
		return n.InsertStmt.OnConflictClause != nil
	case *pg.Node_FuncCall:
		return n.FuncCall.Over != nil || n.FuncCall.AggDistinct
	case *pg.Node_TypeCast:
		return n.TypeCast.TypeName.Typmods != nil
	case *pg.Node_ColumnDef:
		return n.ColumnDef.TypeName.GetTypmods() != nil
	}
	return false
}

func groups(query *pg.SelectStmt) bool {
	return query != nil && (query.GroupClause != nil || query.DistinctClause != nil || groups(query.Larg) || groups(query.Rarg))
}

// instance returns the template of which sql is an instance, bound, and the values that make it so; or nil.
func (s *session) instance(sql string) (*prepared, []pgtypes.Value) {
	if len(sql) > maxTemplateLength || s.tx.state == txFailed || s.settings.Current().CheckLiterals(sql) != nil {
		return nil, nil
	}
	if s.mask.Read([]byte(sql)); len(s.mask.Integers) == 0 {
		return nil, nil
	}
	key := string(s.mask.Text)
	t, known := s.router.templates.Get(key)
	if !known && s.router.templates.recurs(key) {
		t = newTemplate(sql, s.mask.Integers)
		s.router.templates.Add(key, t)
	}
	if t == nil {
		return nil, nil
	}
	// Any fault is left for the client's own text to show, with its own positions.
	p, err := s.prepare(t.statement, t.types)
	if err != nil {
		return nil, nil
	}
	values := make([]pgtypes.Value, len(t.types))
	for i, integer := range s.mask.Integers {
		if values[i] = pgtypes.IntValue(integer.Value); t.negated[i] {
			values[i] = pgtypes.IntValue(-integer.Value)
		}
	}
	p.literals = s.mask.Values
	return p, values
}
