package bind

import (
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"
)

const anonymousColumn = "?column?"

// outputName is the name that Postgres gives a result column with no alias.
func (b *binder) outputName(node *pg.Node) string {
	name, _ := b.suggestName(node)
	return name
}

// suggestName also tells whether the name is firm enough to survive a cast around it.
func (b *binder) suggestName(node *pg.Node) (name string, firm bool) {
	switch n := node.GetNode().(type) {
	case *pg.Node_ColumnRef:
		if name = lastName(n.ColumnRef.Fields); name != "" {
			return name, true
		}
	case *pg.Node_AIndirection:
		if name = lastName(n.AIndirection.Indirection); name != "" {
			return name, true
		}
		return b.suggestName(n.AIndirection.Arg)
	case *pg.Node_FuncCall:
		return lastName(n.FuncCall.Funcname), true
	case *pg.Node_AExpr:
		if n.AExpr.Kind == pg.A_Expr_Kind_AEXPR_NULLIF {
			return "nullif", true
		}
	case *pg.Node_TypeCast:
		if name, firm = b.suggestName(n.TypeCast.Arg); firm {
			return name, true
		}
		return lastName(n.TypeCast.TypeName.Names), false
	case *pg.Node_CollateClause:
		return b.suggestName(n.CollateClause.Arg)
	case *pg.Node_CaseExpr:
		if name, firm = b.suggestName(n.CaseExpr.Defresult); firm {
			return name, true
		}
		return "case", false
	case *pg.Node_SubLink:
		return b.subqueryName(n.SubLink)
	case *pg.Node_GroupingFunc:
		return "grouping", true
	case *pg.Node_AArrayExpr:
		return "array", true
	case *pg.Node_RowExpr:
		return "row", true
	case *pg.Node_CoalesceExpr:
		return "coalesce", true
	case *pg.Node_MinMaxExpr:
		return strings.ToLower(minMaxKeyword(n.MinMaxExpr)), true
	case *pg.Node_SqlvalueFunction:
		return strings.ToLower(valueKeyword(n.SqlvalueFunction)), true
	}
	return anonymousColumn, false
}

func lastName(nodes []*pg.Node) (name string) {
	for _, node := range nodes {
		if part := node.GetString_(); part != nil {
			name = part.Sval
		}
	}
	return name
}

func (b *binder) subqueryName(link *pg.SubLink) (string, bool) {
	switch link.SubLinkType {
	case pg.SubLinkType_EXISTS_SUBLINK:
		return "exists", true
	case pg.SubLinkType_ARRAY_SUBLINK:
		return "array", true
	case pg.SubLinkType_EXPR_SUBLINK:
		if name, isBound := b.subqueryNames[link]; isBound { // A star's is not in the text.
			return name, true
		}
		stmt := link.Subselect.GetSelectStmt()
		for stmt.Larg != nil {
			stmt = stmt.Larg
		}
		if len(stmt.TargetList) == 0 {
			return "column1", true
		}
		target := stmt.TargetList[0].GetResTarget()
		if target.Name != "" {
			return target.Name, true
		}
		return b.outputName(target.Val), true
	}
	return anonymousColumn, false
}

func minMaxKeyword(e *pg.MinMaxExpr) string {
	if e.Op == pg.MinMaxOp_IS_GREATEST {
		return "GREATEST"
	}
	return "LEAST"
}

// valueKeyword spells a keyword function such as CURRENT_DATE, without its precision.
func valueKeyword(f *pg.SQLValueFunction) string {
	return strings.TrimSuffix(strings.TrimPrefix(f.Op.String(), "SVFOP_"), "_N")
}
