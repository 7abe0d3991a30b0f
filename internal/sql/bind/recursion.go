package bind

import (
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/sql/parse"
)

// barredPlace names the construct of a recursive term in which its reference to the query must not be, or is empty.
// In each, rows could vanish from the result as the recursion finds more.
func barredPlace(term *pg.SelectStmt, reference *pg.RangeVar) (place string) {
	bar := func(name string, parts ...*pg.Node) {
		for _, part := range parts {
			parse.Walk(part, func(node *pg.Node) {
				if node.GetRangeVar() == reference {
					place = name
				}
			})
		}
	}
	var inSetOperation func(query *pg.SelectStmt)
	inSetOperation = func(query *pg.SelectStmt) {
		if query.GetLarg() == nil {
			return
		}
		switch left, right := parse.SelectNode(query.Larg), parse.SelectNode(query.Rarg); {
		case query.Op == pg.SetOperation_SETOP_INTERSECT && query.All:
			bar("INTERSECT", left, right)
		case query.Op == pg.SetOperation_SETOP_EXCEPT && query.All:
			bar("EXCEPT", left, right)
		case query.Op == pg.SetOperation_SETOP_EXCEPT:
			bar("EXCEPT", right)
		}
		inSetOperation(query.Larg)
		inSetOperation(query.Rarg)
	}
	parse.Walk(parse.SelectNode(term), func(node *pg.Node) {
		inSetOperation(node.GetSelectStmt())
		if link := node.GetSubLink(); link != nil {
			bar("a subquery", link.Subselect)
		}
		join := node.GetJoinExpr()
		if kind := join.GetJointype(); kind == pg.JoinType_JOIN_LEFT || kind == pg.JoinType_JOIN_FULL {
			bar("an outer join", join.Rarg)
		}
		if kind := join.GetJointype(); kind == pg.JoinType_JOIN_RIGHT || kind == pg.JoinType_JOIN_FULL {
			bar("an outer join", join.Larg)
		}
	})
	return place
}
