package parse

import (
	pg "github.com/pganalyze/pg_query_go/v6"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// Walk calls visit on root and on every Node under it.
func Walk(root *pg.Node, visit func(*pg.Node)) { walkMessage(root.ProtoReflect(), visit) }

func walkMessage(message protoreflect.Message, visit func(*pg.Node)) {
	if node, is := message.Interface().(*pg.Node); is {
		visit(node)
	}
	message.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		switch {
		case field.Message() == nil:
		case field.IsList():
			for list, i := value.List(), 0; i < list.Len(); i++ {
				walkMessage(list.Get(i).Message(), visit)
			}
		default:
			walkMessage(value.Message(), visit)
		}
		return true
	})
}

// Print turns statements back into SQL.
func Print(statements ...*Statement) (string, error) {
	tree, err := pg.Parse("") // An empty tree still has the version stamp that Deparse checks.
	if err != nil {
		return "", err
	}
	for _, statement := range statements {
		tree.Stmts = append(tree.Stmts, &pg.RawStmt{Stmt: statement.Node})
	}
	return pg.Deparse(tree)
}

// Names reads a list of identifiers.
func Names(nodes []*pg.Node) []string {
	names := make([]string, len(nodes))
	for i, node := range nodes {
		names[i] = node.GetString_().GetSval()
	}
	return names
}

// Location returns where a node is in the text, or -1.
func Location(node *pg.Node) int32 {
	message := node.ProtoReflect()
	field := message.WhichOneof(message.Descriptor().Oneofs().Get(0))
	if field == nil {
		return -1
	}
	if located, is := message.Get(field).Message().Interface().(interface{ GetLocation() int32 }); is {
		return located.GetLocation()
	}
	return -1
}

// Select builds a SELECT of expressions.
func Select(targets []*pg.Node, from ...*pg.Node) *pg.Node {
	query := &pg.SelectStmt{Op: pg.SetOperation_SETOP_NONE, LimitOption: pg.LimitOption_LIMIT_OPTION_DEFAULT, TargetList: targets, FromClause: from}
	return SelectNode(query)
}

// SelectNode wraps a SELECT.
func SelectNode(query *pg.SelectStmt) *pg.Node {
	return &pg.Node{Node: &pg.Node_SelectStmt{SelectStmt: query}}
}

// SelectColumns builds a SELECT of a table's columns. A column is a name, or a star.
func SelectColumns(table *pg.RangeVar, columns ...*pg.Node) *pg.Node {
	targets := make([]*pg.Node, len(columns))
	for i, column := range columns {
		targets[i] = pg.MakeResTargetNodeWithVal(pg.MakeColumnRefNode([]*pg.Node{column}, -1), -1)
	}
	return Select(targets, &pg.Node{Node: &pg.Node_RangeVar{RangeVar: table}})
}

// ShallowCopy returns a SELECT whose own clauses can be replaced.
func ShallowCopy(stmt *pg.SelectStmt) *pg.SelectStmt {
	query := &pg.SelectStmt{}
	for field, value := range stmt.ProtoReflect().Range {
		query.ProtoReflect().Set(field, value)
	}
	return query
}
