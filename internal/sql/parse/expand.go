package parse

import pg "github.com/pganalyze/pg_query_go/v6"

// WholeRow ends a name, for Expand, that stands for a table's row as one value.
const WholeRow = ""

// Expand puts names in the place of column references, by their locations. A star in a select list or a row gives way to all of its names.
func Expand(root *pg.Node, names map[int32][][]string) {
	expanded := func(nodes []*pg.Node) (all []*pg.Node) {
		for _, node := range nodes {
			value, wrap := node, func(value *pg.Node) *pg.Node { return value }
			if target := node.GetResTarget(); target != nil {
				value, wrap = target.Val, func(value *pg.Node) *pg.Node { return pg.MakeResTargetNodeWithVal(value, -1) }
			}
			ref := value.GetColumnRef()
			if columns, known := names[ref.GetLocation()]; known && isStar(ref) {
				for _, name := range columns {
					all = append(all, wrap(reference(name)))
				}
			} else if known && ref != nil && columns[0][len(columns[0])-1] == WholeRow { // Here t.* would mean its columns.
				if target := node.GetResTarget(); target != nil && target.Name == "" {
					target.Name = columns[0][0]
				}
				value.Node = &pg.Node_CoalesceExpr{CoalesceExpr: &pg.CoalesceExpr{Args: []*pg.Node{reference(columns[0])}}}
				all = append(all, node)
			} else {
				all = append(all, node)
			}
		}
		return all
	}
	var inSelect func(query *pg.SelectStmt)
	inSelect = func(query *pg.SelectStmt) {
		if query != nil {
			query.TargetList = expanded(query.TargetList)
			inSelect(query.Larg)
			inSelect(query.Rarg)
		}
	}
	Walk(root, func(node *pg.Node) {
		switch n := node.Node.(type) {
		case *pg.Node_SelectStmt:
			inSelect(n.SelectStmt)
		case *pg.Node_InsertStmt:
			n.InsertStmt.ReturningList = expanded(n.InsertStmt.ReturningList)
		case *pg.Node_UpdateStmt:
			n.UpdateStmt.ReturningList = expanded(n.UpdateStmt.ReturningList)
		case *pg.Node_DeleteStmt:
			n.DeleteStmt.ReturningList = expanded(n.DeleteStmt.ReturningList)
		case *pg.Node_RowExpr:
			n.RowExpr.Args = expanded(n.RowExpr.Args)
		case *pg.Node_List:
			n.List.Items = expanded(n.List.Items)
		case *pg.Node_ColumnRef:
			if name := names[n.ColumnRef.Location]; name != nil && !isStar(n.ColumnRef) {
				node.Node = reference(name[0]).Node
			}
		}
	})
}

func reference(name []string) *pg.Node {
	fields := make([]*pg.Node, len(name))
	for i, part := range name {
		if fields[i] = pg.MakeStrNode(part); part == WholeRow {
			fields[i] = pg.MakeAStarNode()
		}
	}
	return pg.MakeColumnRefNode(fields, -1)
}

func isStar(ref *pg.ColumnRef) bool {
	return ref != nil && ref.Fields[len(ref.Fields)-1].GetAStar() != nil
}
