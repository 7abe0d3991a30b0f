package bind

import (
	"slices"
	"strconv"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// cteEntry is a WITH query in scope.
type cteEntry struct {
	node *pg.CommonTableExpr
	cte  *plan.CTE
	// outputs is nil until the query, or its non-recursive term, is bound.
	outputs []*plan.Column
	// bind binds the query on first use; under RECURSIVE an earlier query may need a later one.
	bind func()
	// open is set while the query itself is being bound.
	open bool
	// openedAt orders those that are open among the queries of their WITH, which siblings has.
	openedAt int
	siblings *scope
	selfUses int
	// helpers are the queries of a WITH in front of its recursive UNION. They are listed before it, since that must stay a UNION.
	helpers []*plan.CTE
	// added counts the last outputs, which SEARCH and CYCLE have made.
	added int
}

func (entry *cteEntry) isTraversed() bool {
	return entry.node.SearchClause != nil || entry.node.CycleClause != nil
}

func (entry *cteEntry) columnNames() []string {
	names := make([]string, len(entry.outputs))
	for i, output := range entry.outputs {
		names[i] = output.Name
	}
	copy(names[:len(names)-entry.added], entry.cte.Aliases)
	return names
}

func (s *scope) findCTE(name *pg.RangeVar) *cteEntry {
	for ; s != nil && name.Schemaname == ""; s = s.parent {
		for _, entry := range s.ctes {
			if entry.cte.Name == name.Relname {
				return entry
			}
		}
	}
	return nil
}

// with binds a WITH clause and adds its names to s. Each query comes after those that it reads.
func (b *binder) with(s *scope, with *pg.WithClause) (ctes []*plan.CTE) {
	if with == nil {
		return nil
	}
	for _, node := range with.Ctes {
		written := node.GetCommonTableExpr()
		if slices.ContainsFunc(s.ctes, func(entry *cteEntry) bool { return entry.cte.Name == written.Ctename }) {
			failAt(written.Location, codes.DuplicateAlias, `WITH query name "%s" specified more than once`, written.Ctename)
		}
		b.lastID++
		entry := &cteEntry{node: written, siblings: s, cte: &plan.CTE{ID: b.lastID, Name: written.Ctename, Aliases: parse.Names(written.Aliascolnames)}}
		entry.bind = func() {
			b.lastID++
			entry.bind, entry.open, entry.openedAt = nil, true, b.lastID
			b.cteBody(s, entry, with.Recursive)
			entry.open, ctes = false, append(append(ctes, entry.helpers...), entry.cte)
		}
		if !with.Recursive {
			entry.bind()
		}
		s.ctes = append(s.ctes, entry)
	}
	for _, entry := range s.ctes {
		if entry.bind != nil {
			entry.bind()
		}
	}
	return ctes
}

func (b *binder) cteBody(s *scope, entry *cteEntry, recursive bool) {
	written, cte := entry.node, entry.cte
	stmt := written.Ctequery.GetSelectStmt()
	switch {
	case stmt == nil:
		if s.parent.parent != nil || s.parent.level != nil {
			failAt(written.Location, codes.FeatureNotSupported, "WITH clause containing a data-modifying statement must be at the top level")
		}
		cte.Write = b.write(s, written.Ctequery)
		shareCTEs(s.ctes, cte.Write.Common())
		entry.outputs = plan.ColumnsOf(cte.Write.Common().Returning)
		b.out.Writes = append(b.out.Writes, cte)
	case recursive && stmt.Op == pg.SetOperation_SETOP_UNION:
		if cte.Query = b.recursiveUnion(s, entry, stmt); cte.Traversal == nil {
			entry.outputs = cte.Query.Outputs()
		}
	default:
		cte.Query = b.typedQuery(s, stmt)
		entry.outputs = cte.Query.Outputs()
	}
	if entry.isTraversed() && !cte.Recursive {
		failAt(written.Location, codes.Syntax, "WITH query is not recursive")
	}
	if len(written.Aliascolnames) > len(entry.outputs)-entry.added {
		failAt(written.Location, codes.InvalidColumnReference, `WITH query "%s" has %d columns available but %d columns specified`,
			cte.Name, len(entry.outputs)-entry.added, len(written.Aliascolnames))
	}
}

// shareCTEs gives a write inside WITH the queries before it, since it runs apart from the main statement.
func shareCTEs(earlier []*cteEntry, write *plan.WriteCommon) {
	var ctes []*plan.CTE
	for _, entry := range earlier {
		if entry.bind == nil && !entry.open {
			ctes = append(append(ctes, entry.helpers...), entry.cte)
		}
	}
	if _, plain := write.Input.(*plan.Values); !plain || hasSubquery(write.Input) {
		write.Input = under(ctes, write.Input)
	}
	write.With = append(ctes, write.With...)
}

func hasSubquery(query plan.Query) (found bool) {
	plan.WalkQuery(query, func(e plan.Expr) bool {
		_, is := e.(*plan.Subquery)
		found = found || is
		return !found
	})
	return found
}

// recursiveUnion binds a UNION under WITH RECURSIVE, whose left side gives the types that its right side reads.
func (b *binder) recursiveUnion(outer *scope, entry *cteEntry, stmt *pg.SelectStmt) plan.Query {
	s := &scope{parent: outer, level: &level{}}
	ctes := b.with(s, stmt.WithClause)
	left := b.typedQuery(s, stmt.Larg)
	entry.outputs = left.Outputs()
	var union *plan.SetOp
	if entry.isTraversed() {
		union = b.traversedUnion(s, entry, stmt, left)
	} else {
		union = b.setOp(s, stmt, left)
	}
	if entry.selfUses == 0 {
		return under(ctes, b.sorted(s, union, stmt))
	}
	entry.cte.Recursive = true
	location := entry.node.Location
	if stmt.SortClause != nil || stmt.LimitCount != nil || stmt.LimitOffset != nil {
		unsupported(location, "ORDER BY, LIMIT or OFFSET on a recursive query")
	}
	checkRecursiveTerm(union.Right, location)
	for i, column := range union.Columns {
		if first := entry.outputs[i].T; first.OID != column.T.OID || first.Mod != column.T.Mod {
			fail(pgerr.New(codes.DatatypeMismatch, `recursive query "%s" column %d has type %s in non-recursive term but type %s overall`,
				entry.cte.Name, i+1, first, column.T).WithHint("Cast the output of the non-recursive term to the correct type.").At(location))
		}
	}
	for _, helper := range ctes {
		if outer.findCTE(&pg.RangeVar{Relname: helper.Name}) != nil { // A view prints it where it would hide the other.
			helper.Name += "_" + strconv.Itoa(helper.ID)
		}
	}
	entry.helpers = ctes
	return union
}

func checkRecursiveTerm(term plan.Query, location int32) {
	if term, is := term.(*plan.Select); is && term.Group != nil && len(term.Group.Aggregates) > 0 {
		failAt(location, codes.InvalidRecursion, "aggregate functions are not allowed in a recursive query's recursive term")
	}
}

func (b *binder) cteItem(s *scope, entry *cteEntry, name *pg.RangeVar) *item {
	if entry.bind != nil {
		entry.bind()
	}
	switch {
	case entry.open && slices.ContainsFunc(entry.siblings.ctes, func(other *cteEntry) bool { return other.open && other.openedAt > entry.openedAt }):
		failAt(entry.node.Location, codes.FeatureNotSupported, "mutual recursion between WITH items is not implemented")
	case entry.open && entry.outputs == nil:
		failAt(name.Location, codes.InvalidRecursion,
			`recursive query "%s" does not have the form non-recursive-term UNION [ALL] recursive-term`, name.Relname)
	case entry.open && entry.selfUses > 0:
		failAt(name.Location, codes.InvalidRecursion, `recursive reference to query "%s" must not appear more than once`, name.Relname)
	case entry.open:
		if place := barredPlace(entry.node.Ctequery.GetSelectStmt().Rarg, name); place != "" {
			failAt(name.Location, codes.InvalidRecursion, `recursive reference to query "%s" must not appear within %s`, name.Relname, place)
		}
		entry.selfUses++
	case entry.cte.Write != nil && len(entry.outputs) == 0:
		failAt(name.Location, codes.FeatureNotSupported, `WITH query "%s" does not have a RETURNING clause`, name.Relname)
	}
	entry.cte.IsRead = true
	scan := &plan.CTEScan{CTE: entry.cte, Alias: name.Alias.GetAliasname()}
	for i, name := range entry.columnNames() {
		column := b.project(s, entry.outputs[i], name).Column
		if column.T.OID == pgtypes.UnknownOID {
			column.T = pgtypes.Text
		}
		scan.Columns = append(scan.Columns, column)
	}
	it := columnsItem(name.Relname, name.Alias, scan)
	if own := len(it.columns) - entry.added; entry.open && entry.added > 0 { // In the query itself, * leaves them out.
		it.system = map[string]plan.Expr{}
		for i, column := range it.columns[own:] {
			it.system[column.name], it.system[handedOn(i)] = column.expr, column.expr
		}
		it.columns = it.columns[:own]
	}
	return it
}
