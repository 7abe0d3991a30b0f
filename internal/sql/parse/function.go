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

// RoutineBody returns the statements of a routine in SQL, with a SELECT in place of RETURN. standard is as in FunctionBody.
func RoutineBody(body string, standard bool) (statements []*Statement, err error) {
	if !standard {
		return Script(body)
	}
	whole, err := StandardRoutine(body)
	if err != nil {
		return nil, err
	}
	for _, node := range StandardBody(whole.Node.GetCreateFunctionStmt()) {
		if value := node.GetReturnStmt().GetReturnval(); value != nil {
			node = Select([]*pg.Node{pg.MakeResTargetNodeWithVal(value, -1)})
		}
		statements = append(statements, &Statement{Node: node, Text: body, Periods: whole.Periods})
	}
	return statements, nil
}

// StandardRoutine parses a RETURN or a BEGIN ATOMIC, as part of a CREATE FUNCTION.
func StandardRoutine(body string) (*Statement, error) { return One("CREATE FUNCTION f() " + body) }

// StandardBody lists the RETURN of a routine, or the statements of its BEGIN ATOMIC.
func StandardBody(stmt *pg.CreateFunctionStmt) []*pg.Node {
	if block := stmt.SqlBody.GetList(); block != nil {
		return block.Items[0].GetList().GetItems()
	}
	return []*pg.Node{stmt.SqlBody}
}
