package relay

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/router/skim"
	"github.com/yoda-proxy/yoda/wire"
)

// fedWrite is an INSERT or a CREATE TABLE AS whose query is in yoda's own SQL. It runs in two halves: the query is answered
// here, and the upstream then runs the statement, once, with those rows in the query's place.
type fedWrite struct {
	query *read
	// statement is a tree of its own, and slot is where that has its query.
	statement *pg.Node
	slot      **pg.Node
	// creates is nil for an INSERT.
	creates *pg.IntoClause
	// targets is the select list of an INSERT's query. A literal or a parameter there takes the type of its column.
	targets []*pg.Node
}

// fedWriteIn splits a statement, or returns nil if it is of another kind.
func (s *session) fedWriteIn(c *command) *fedWrite {
	if !c.NamesYoda || !c.uses.writes && c.node().GetCreateTableAsStmt() == nil {
		return nil
	}
	own, err := parse.One(c.text) // Other sessions share the command's tree.
	if err != nil {
		return nil
	}
	w := splitWrite(own.Node)
	if w == nil {
		return nil
	}
	part := func(node *pg.Node) *command {
		inner := own.Inner(node)
		inner.Periods = periodsIn(node, own.Periods)
		return &command{piece: c.piece, Gist: skim.Gist{Verb: skim.Read}, syntax: syntaxOf(inner, nil, c.text)}
	}
	w.query, *w.slot = &read{command: part(*w.slot), nested: true, feeds: true}, parse.Select(nil)
	rest, v := part(w.statement), s.latest.Load()
	namesCTE := func(name *pg.RangeVar) bool {
		return name.Schemaname == "" && slices.Contains(w.query.uses.ctes, name.Relname)
	}
	if w.query.uses.writes || !w.query.isOurs(v) || rest.isOurs(v) || slices.ContainsFunc(rest.uses.relations, namesCTE) {
		return nil
	}
	// Only a column's name speaks of history then, and a table that is not known here may have its own of that name.
	unknown := func(name *pg.RangeVar) bool {
		return !namesCTE(name) && (v == nil || v.catalog.FindRelation(name.Schemaname, name.Relname, s.state.path) == nil)
	}
	if !c.isOurs(v) && slices.ContainsFunc(w.query.uses.relations, unknown) {
		return nil
	}
	return w
}

// splitWrite finds a statement's query, and makes that stand alone.
func splitWrite(node *pg.Node) *fedWrite {
	switch insert, create, query := node.GetInsertStmt(), node.GetCreateTableAsStmt(), node.GetSelectStmt(); {
	case insert.GetSelectStmt() != nil && insert.SelectStmt.GetSelectStmt().ValuesLists == nil:
		w := &fedWrite{statement: node, slot: &insert.SelectStmt, targets: insert.SelectStmt.GetSelectStmt().TargetList}
		if insert.WithClause == nil {
			return w
		}
		if insert.SelectStmt.GetSelectStmt().WithClause != nil {
			insert.SelectStmt = parse.Select([]*pg.Node{starTarget()}, subquery(insert.SelectStmt, &pg.Alias{Aliasname: "query"}))
		}
		insert.SelectStmt.GetSelectStmt().WithClause, insert.WithClause = insert.WithClause, nil
		return w
	case create.GetObjtype() == pg.ObjectType_OBJECT_TABLE && create.Query.GetSelectStmt() != nil:
		return &fedWrite{statement: node, slot: &create.Query, creates: create.Into}
	case query != nil:
		for query.Larg != nil {
			query = query.Larg
		}
		if query.IntoClause != nil {
			create = &pg.CreateTableAsStmt{Query: node, Into: query.IntoClause, Objtype: pg.ObjectType_OBJECT_TABLE}
			query.IntoClause = nil
			return splitWrite(&pg.Node{Node: &pg.Node_CreateTableAsStmt{CreateTableAsStmt: create}})
		}
	}
	return nil
}

func starTarget() *pg.Node {
	return pg.MakeResTargetNodeWithVal(pg.MakeColumnRefNode([]*pg.Node{pg.MakeAStarNode()}, -1), -1)
}

// periodsIn picks the clauses of the tables under a node.
func periodsIn(root *pg.Node, all map[*pg.RangeVar]*parse.Period) map[*pg.RangeVar]*parse.Period {
	periods := map[*pg.RangeVar]*parse.Period{}
	parse.Walk(root, func(node *pg.Node) {
		if period := all[node.GetRangeVar()]; period != nil {
			periods[node.GetRangeVar()] = period
		}
	})
	return periods
}

// untyped returns a target's value if that is a literal or a parameter whose type the upstream must choose, or else nil.
func untyped(target *pg.Node) *pg.Node {
	value := target.GetResTarget().GetVal()
	if constant := value.GetAConst(); value.GetParamRef() != nil || constant.GetIsnull() || constant.GetSval() != nil {
		return value
	}
	return nil
}

// queryParameters counts the uses that the query itself makes of each parameter, by its position.
func (w *fedWrite) queryParameters() map[int]int {
	uses := map[int]int{}
	count := func(node *pg.Node) {
		if parameter := node.GetParamRef(); parameter != nil {
			uses[int(parameter.Number)-1]++
		}
	}
	parse.Walk(w.query.node(), count)
	for _, period := range w.query.parsed.Periods {
		for _, bound := range []*pg.Node{period.From, period.To} {
			if bound != nil {
				parse.Walk(bound, count)
			}
		}
	}
	for _, target := range w.listedTargets(len(w.targets)) {
		if parameter := untyped(target).GetParamRef(); parameter != nil {
			uses[int(parameter.Number)-1]--
		}
	}
	return uses
}

// listedTargets has the target of each of so many columns, or nil where a star hides which that is.
func (w *fedWrite) listedTargets(columns int) []*pg.Node {
	expands := func(target *pg.Node) bool {
		value := target.GetResTarget().GetVal()
		path := slices.Concat(value.GetColumnRef().GetFields(), value.GetAIndirection().GetIndirection())
		return len(path) > 0 && path[len(path)-1].GetAStar() != nil
	}
	listed, last := make([]*pg.Node, columns), len(w.targets)-1
	for i := 0; i <= last && !expands(w.targets[i]); i++ {
		listed[i] = w.targets[i]
	}
	for i := 0; i <= last && !expands(w.targets[last-i]); i++ {
		listed[columns-1-i] = w.targets[last-i]
	}
	return listed
}

// declare gives the query the statement's parameter types. Those that only the upstream reads pass for text.
func (w *fedWrite) declare(parameters []uint32) {
	uses, types := w.queryParameters(), slices.Clone(parameters)
	for position := range uses {
		for len(types) <= position {
			types = append(types, 0)
		}
	}
	for position := range types {
		if uses[position] == 0 {
			types[position] = uint32(pgtypes.TextOID)
		}
	}
	w.query.declared = types
}

// with prints the statement with another query, whose select list has one target for each of the query's columns.
func (w *fedWrite) with(query *pg.Node) (string, error) {
	targets := query.GetSelectStmt().TargetList
	for i, target := range w.listedTargets(len(targets)) {
		if value := untyped(target); value != nil {
			targets[i].GetResTarget().Val = value
		}
	}
	*w.slot = query
	return parse.Print(&parse.Statement{Node: w.statement})
}

// describeFed is describeOurs for a fed write. Its stand-in is the same statement without any rows.
func (s *session) describeFed(w *fedWrite, declared []uint32) (standIn string, parameters []uint32, err error) {
	w.declare(declared)
	g := &reading{session: s, read: w.query, ours: true}
	s.followSchemaChanges(s.ctx)
	if err := g.persist(s.ctx, func(v *view) error { return g.bindIn(v, w.query.declared) }); err != nil {
		return "", nil, err
	}
	var columns []wire.Column
	for _, output := range g.binding.tree.Outputs() {
		columns = append(columns, wire.Column{Name: output.Name, Type: output.T})
	}
	parameters, uses := g.binding.parameterOIDs(), w.queryParameters()
	for position := range parameters {
		if uses[position] > 0 {
			continue
		} else if parameters[position] = 0; position < len(declared) {
			parameters[position] = declared[position]
		}
	}
	query, err := emptyQuery(columns)
	if err == nil {
		standIn, err = w.with(query)
	}
	return standIn, parameters, err
}
