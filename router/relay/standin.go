package relay

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/router"
	"github.com/yoda-proxy/yoda/wire"
)

// standIn returns a query for the upstream with the same columns and no rows. It needs the rights that the read needs.
func (b *binding) standIn() (string, error) {
	var columns []wire.Column
	for _, output := range b.tree.Outputs() {
		columns = append(columns, wire.Column{Name: output.Name, Type: output.T})
	}
	query, err := emptyQuery(columns)
	if err != nil {
		return "", err
	}
	from := &query.GetSelectStmt().FromClause
	for i, name := range slices.Sorted(maps.Keys(b.named)) {
		relation := b.named[name]
		var read []*pg.Node
		for _, num := range columnsRead(b.tree, relation) {
			read = append(read, pg.MakeStrNode(relation.Column(num).Name))
		}
		table := &pg.RangeVar{Schemaname: relation.Schema, Relname: relation.Name, Inh: true}
		*from = append(*from, subquery(parse.SelectColumns(table, read...), &pg.Alias{Aliasname: "r" + strconv.Itoa(i)}))
	}
	return parse.Print(&parse.Statement{Node: query})
}

// namesake returns a DECLARE of the same cursor, for the same columns and no rows.
func namesake(cursor *pg.DeclareCursorStmt, columns []wire.Column) (string, error) {
	query, err := emptyQuery(columns)
	if err != nil {
		return "", err
	}
	declare := &pg.DeclareCursorStmt{Portalname: cursor.Portalname, Options: cursor.Options, Query: query}
	return parse.Print(&parse.Statement{Node: &pg.Node{Node: &pg.Node_DeclareCursorStmt{DeclareCursorStmt: declare}}})
}

// emptyQuery builds SELECT NULL::type AS name, ... WHERE false.
func emptyQuery(columns []wire.Column) (*pg.Node, error) {
	targets := make([]*pg.Node, len(columns))
	for i, column := range columns {
		null, err := parse.Expr("NULL::" + pgtypes.FormatType(column.Type, nil))
		if err != nil {
			return nil, err
		}
		targets[i] = pg.MakeResTargetNodeWithNameAndVal(column.Name, null, -1)
	}
	query := parse.Select(targets)
	query.GetSelectStmt().WhereClause = &pg.Node{Node: &pg.Node_AConst{AConst: &pg.A_Const{Val: &pg.A_Const_Boolval{Boolval: &pg.Boolean{}}}}}
	return query, nil
}

func subquery(query *pg.Node, alias *pg.Alias) *pg.Node {
	return &pg.Node{Node: &pg.Node_RangeSubselect{RangeSubselect: &pg.RangeSubselect{Subquery: query, Alias: alias}}}
}

// describeOurs returns the stand-in and the parameter types of a statement in yoda's own SQL that is being prepared.
func (s *session) describeOurs(c *command) (standIn string, parameters []uint32, err error) {
	if w := s.fedWriteIn(c); w != nil {
		return s.describeFed(w, c.declared)
	}
	r := s.readIn(c)
	switch {
	case c.explainsRoute():
		r, standIn = s.nestedRead(c), `SELECT NULL::text AS "`+router.PlanColumn+`" WHERE false`
	case r == nil && c.tableRead() == nil:
		return "", nil, s.admit(c, true)
	case r == nil || r.nested:
		r, standIn = cmp.Or(r, c.tableRead()), "-- yoda-proxy answers this statement."
	}
	g := &reading{session: s, read: r, ours: true}
	err = g.persist(s.ctx, func(v *view) error { return g.bindIn(v, c.declared) })
	switch {
	case err == nil && standIn == "":
		standIn, err = g.binding.standIn()
		return standIn, g.binding.parameterOIDs(), err
	case err == nil:
		return standIn, g.binding.parameterOIDs(), nil
	case c.explainsRoute() && !r.isOurs(s.latest.Load()):
		reply, err := s.ask(s.describeUpstream(r.text, r.declared))
		if err != nil {
			return "", nil, r.place(err)
		}
		return standIn, reply.Descriptions[0].Parameters, nil
	}
	return "", nil, err
}
