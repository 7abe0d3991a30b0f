package parse

import (
	"errors"

	pg "github.com/pganalyze/pg_query_go/v6"
)

var errNoQuery = errors.New("the function's body is not one plain SELECT")

// FunctionBody returns the one SELECT that a SQL function consists of. standard tells RETURN and BEGIN ATOMIC from a quoted body.
func FunctionBody(body string, standard bool) (*pg.SelectStmt, error) {
	if standard {
		body = "CREATE FUNCTION f() " + body
	}
	statement, err := One(body)
	if err != nil {
		return nil, err
	}
	node := statement.Node
	if standard {
		node = node.GetCreateFunctionStmt().GetSqlBody()
		for len(node.GetList().GetItems()) == 1 {
			node = node.GetList().Items[0]
		}
		if value := node.GetReturnStmt().GetReturnval(); value != nil {
			node = Select([]*pg.Node{pg.MakeResTargetNodeWithVal(value, -1)})
		}
	}
	if node.GetSelectStmt() == nil || len(statement.Periods) > 0 {
		return nil, errNoQuery
	}
	return node.GetSelectStmt(), nil
}
