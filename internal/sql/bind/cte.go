package bind

import (
	"slices"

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
	open     bool
	selfUses int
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
		entry := &cteEntry{node: written, cte: &plan.CTE{ID: b.lastID, Name: written.Ctename}}
		entry.bind = func() {
			entry.bind, entry.open = nil, true
			b.cteBody(s, entry, with.Recursive)
			entry.open, ctes = false, append(ctes, entry.cte)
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
	if written.SearchClause != nil || written.CycleClause != nil {
		unsupported(written.Location, "SEARCH or CYCLE in a WITH query")
	}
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
		cte.Query = b.recursiveUnion(s, entry, stmt)
		entry.outputs = cte.Query.Outputs()
	default:
		cte.Query = b.typedQuery(s, stmt)
		entry.outputs = cte.Query.Outputs()
	}
	if len(written.Aliascolnames) > len(entry.outputs) {
		failAt(written.Location, codes.InvalidColumnReference, `WITH query "%s" has %d columns available but %d columns specified`,
			cte.Name, len(entry.outputs), len(written.Aliascolnames))
	}
}

// shareCTEs gives a write inside WITH the queries before it, since it runs apart from the main statement.
func shareCTEs(earlier []*cteEntry, write *plan.WriteCommon) {
	var ctes []*plan.CTE
	for _, entry := range earlier {
		if entry.bind == nil && !entry.open {
			ctes = append(ctes, entry.cte)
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
	union := b.setOp(s, stmt, left)
	if entry.selfUses == 0 {
		return under(ctes, b.sorted(s, union, stmt))
	}
	entry.cte.Recursive = true
	location := entry.node.Location
	if len(ctes) > 0 || stmt.SortClause != nil || stmt.LimitCount != nil || stmt.LimitOffset != nil {
		unsupported(location, "WITH, ORDER BY, LIMIT or OFFSET on a recursive query")
	}
	if term, is := union.Right.(*plan.Select); is && term.Group != nil && len(term.Group.Aggregates) > 0 {
		failAt(location, codes.InvalidRecursion, "aggregate functions are not allowed in a recursive query's recursive term")
	}
	for i, column := range union.Columns {
		if first := entry.outputs[i].T; first.OID != column.T.OID || first.Mod != column.T.Mod {
			fail(pgerr.New(codes.DatatypeMismatch, `recursive query "%s" column %d has type %s in non-recursive term but type %s overall`,
				entry.cte.Name, i+1, first, column.T).WithHint("Cast the output of the non-recursive term to the correct type.").At(location))
		}
	}
	return union
}

func (b *binder) cteItem(s *scope, entry *cteEntry, name *pg.RangeVar) *item {
	if entry.bind != nil {
		entry.bind()
	}
	switch {
	case entry.open && entry.outputs == nil:
		failAt(name.Location, codes.InvalidRecursion,
			`recursive query "%s" does not have the form non-recursive-term UNION [ALL] recursive-term`, name.Relname)
	case entry.open && entry.selfUses > 0:
		failAt(name.Location, codes.InvalidRecursion, `recursive reference to query "%s" must not appear more than once`, name.Relname)
	case entry.open:
		entry.selfUses++
	case entry.cte.Write != nil && len(entry.outputs) == 0:
		failAt(name.Location, codes.FeatureNotSupported, `WITH query "%s" does not have a RETURNING clause`, name.Relname)
	}
	entry.cte.IsRead = true
	scan := &plan.CTEScan{CTE: entry.cte, Alias: name.Alias.GetAliasname()}
	aliases := parse.Names(entry.node.Aliascolnames)
	for i, output := range entry.outputs {
		column := b.project(s, output, output.Name).Column
		if i < len(aliases) {
			column.Name = aliases[i]
		}
		if column.T.OID == pgtypes.UnknownOID {
			column.T = pgtypes.Text
		}
		scan.Columns = append(scan.Columns, column)
	}
	return columnsItem(name.Relname, name.Alias, scan)
}
