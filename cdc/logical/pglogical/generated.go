package pglogical

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pglogrepl"
	pg_query "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/engine/postgres"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/temporal"
)

// generatorBytes is how much a Generator gathers before it should be run.
const generatorBytes = 1 << 20

// ErrInputUnknown means that a generated column depends on a large value that the source left out of an event.
var ErrInputUnknown = errors.New("a generated column depends on a large value that the source did not send")

// Generator fills in the generated columns that the stream lacks. The source computes them, many rows at a time,
// so that any expression gives exactly the stored value.
type Generator struct {
	sql     string
	inputs  []generatorInput
	outputs []int
	types   []pgtypes.Type

	changes []temporal.Change
	// rows are those of the changes that need values, and arguments has the inputs' text for each.
	rows      [][]pgtypes.Value
	arguments [][]*string
	bytes     int
}

type generatorInput struct {
	// sent is the column's place in an event, and position is that in the table's rows or -1.
	sent, position int
	of             pgtypes.Type
}

// newGenerator returns nil unless the outputs are all generated from columns that are sent.
func newGenerator(sent *pglogrepl.RelationMessage, table *catalog.Relation, positions, outputs []int, survey *postgres.Survey) *Generator {
	g := &Generator{outputs: outputs}
	var results, names []string
	for _, position := range outputs {
		column := table.Columns[position]
		if column.Generated == "" {
			return nil
		}
		g.types, names = append(g.types, column.Type), append(names, columnsOf(column.Generated)...)
		results = append(results, fmt.Sprintf("(%s)::%s", column.Generated, pgtypes.FormatType(column.Type, nil)))
	}
	slices.Sort(names)
	var declared []string
	for i, name := range slices.Compact(names) {
		at := slices.IndexFunc(sent.Columns, func(c *pglogrepl.RelationMessageColumn) bool { return c.Name == name })
		if at < 0 {
			return nil
		}
		of, known := survey.Type(pgtypes.OID(sent.Columns[at].DataType), sent.Columns[at].TypeModifier)
		if !known {
			return nil
		}
		g.inputs = append(g.inputs, generatorInput{sent: at, position: positions[at], of: of})
		declared = append(declared, fmt.Sprintf("(yoda_given.item ->> %d)::%s %s AS %s",
			i, pgtypes.FormatType(of, nil), collateClause(survey.Relations[table.OID], name), postgres.Quote(name)))
	}
	g.sql = fmt.Sprintf(`SELECT %s FROM (SELECT %s FROM json_array_elements($1) WITH ORDINALITY AS yoda_given (item, nth) ORDER BY nth OFFSET 0) AS input`,
		strings.Join(results, ", "), strings.Join(declared, ", "))
	return g
}

// columnsOf lists the columns that an expression reads. If it cannot be parsed, the source refuses it for lack of them.
func columnsOf(expression string) (names []string) {
	node, err := parse.Expr(expression)
	if err != nil {
		return nil
	}
	parse.Walk(node, func(n *pg_query.Node) {
		if ref := n.GetColumnRef(); ref != nil {
			names = append(names, parse.Names(ref.Fields)...)
		}
	})
	return names
}

func collateClause(table *postgres.Relation, column string) string {
	if table == nil || table.ColumnIndex(column) < 0 {
		return ""
	}
	return table.Attributes[table.ColumnIndex(column)].CollateClause
}

// NeedsPrevious reports whether Add needs the row that an event replaces.
func (g *Generator) NeedsPrevious(event Event) bool {
	return event.New != nil && (event.Old == nil || event.KeyOnly) && g.leftOut(event) > 0 && g.leftOut(event) < len(g.inputs)
}

// leftOut counts the inputs that are too large to be sent again unchanged.
func (g *Generator) leftOut(event Event) (count int) {
	for _, input := range g.inputs {
		if event.New.Columns[input.sent].DataType == pglogrepl.TupleDataTypeToast {
			count++
		}
	}
	return count
}

// Add queues the change that an event was decoded to. It reports whether the generator is full.
func (g *Generator) Add(event Event, change temporal.Change, previous []pgtypes.Value) (full bool, err error) {
	if event.Old != nil && !event.KeyOnly {
		err = g.addRow(change.Old, event.Old, nil, nil)
	}
	switch {
	case event.New == nil || err != nil:
	case len(g.inputs) > 0 && g.leftOut(event) == len(g.inputs):
		change.Unchanged = append(change.Unchanged, g.outputs...)
	case event.KeyOnly:
		err = g.addRow(change.New, event.New, nil, previous)
	default:
		err = g.addRow(change.New, event.New, event.Old, previous)
	}
	g.changes = append(g.changes, change)
	g.bytes += temporal.RowBytes(change.Old) + temporal.RowBytes(change.New)
	return g.bytes >= generatorBytes, err
}

func (g *Generator) addRow(row []pgtypes.Value, tuple, old *pglogrepl.TupleData, previous []pgtypes.Value) error {
	arguments := make([]*string, len(g.inputs))
	for i, input := range g.inputs {
		value := tuple.Columns[input.sent]
		if value.DataType == pglogrepl.TupleDataTypeToast && old != nil {
			value = old.Columns[input.sent]
		}
		switch {
		case value.DataType == pglogrepl.TupleDataTypeNull:
			continue
		case value.DataType != pglogrepl.TupleDataTypeToast:
			arguments[i] = new(string(value.Data))
		case previous == nil || input.position < 0 || previous[input.position].IsNull():
			return ErrInputUnknown
		default:
			arguments[i] = new(pgtypes.Format(pgtypes.Canonical, input.of, previous[input.position]))
		}
		g.bytes += len(*arguments[i])
	}
	g.rows, g.arguments = append(g.rows, row), append(g.arguments, arguments)
	return nil
}

// Run returns the queued changes with their generated columns, and empties the queue even if it fails.
func (g *Generator) Run(ctx context.Context, session *postgres.Session) ([]temporal.Change, error) {
	changes, rows, arguments := g.changes, g.rows, g.arguments
	g.changes, g.rows, g.arguments, g.bytes = nil, nil, nil, 0
	if len(rows) == 0 {
		return changes, nil
	}
	given, err := json.Marshal(arguments)
	if err != nil {
		return nil, err
	}
	return changes, session.Do(ctx, func(conn *postgres.Conn) error {
		computed, err := pgtypes.Collect(conn.Query(ctx, g.sql, g.types, given))
		for i, values := range computed {
			for j, position := range g.outputs {
				rows[i][position] = values[j]
			}
		}
		return err
	})
}
