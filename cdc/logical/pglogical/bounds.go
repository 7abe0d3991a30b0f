package pglogical

import (
	"maps"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/engine/postgres"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/bind"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
	"github.com/yoda-proxy/yoda/olap"
)

// The mirror holds a partitioned table as one, so it finds the rows of a partition that is gone by that partition's bounds.

// fixedBounds is shapeLeaf.Bounds. A survey has "true" also for a partition that was dropped while it was read.
func fixedBounds(survey *postgres.Survey, leaf *postgres.Relation) string {
	for r := leaf; r != nil; r = survey.Relations[r.Parent] {
		if r.Default || leaf.Bounds == "true" {
			return ""
		}
	}
	return leaf.Bounds
}

// keepsNames reports whether none of the shape's columns has another name in a table, nor has lost its name to another.
func (s *Shape) keepsNames(table *catalog.Relation) bool {
	return !slices.ContainsFunc(s.Columns, func(was shapeColumn) bool {
		return table.IndexOfNum(was.Num) != table.ColumnIndex(was.Name)
	})
}

// Succeeding is the plan's definition, with those bounds of a stored shape that a lock has kept from the survey.
func (p *Plan) Succeeding(stored string) olap.Definition {
	def := p.Definition
	if stored == p.Shape || p.shape == nil || !p.IsPartitioned() {
		return def
	}
	was, is := ParseShape(stored), ParseShape(p.Shape)
	for oid, leaf := range is.Leaves {
		if before := was.Leaves[oid]; leaf.Bounds == "" && before.Route == leaf.Route && was.keepsNames(p.Relation) {
			leaf.Bounds = before.Bounds
			is.Leaves[oid] = leaf
		}
	}
	def.Shape = is.String()
	return def
}

// RowsOf returns a query for all columns of the rows that some of a table's leaves hold, or nil if those cannot be told from the rest.
func RowsOf(def olap.Definition, leaves []pgtypes.OID, survey *postgres.Survey) *plan.Select {
	shape := ParseShape(def.Shape)
	if !shape.describes(def.Relation) {
		return nil
	}
	condition, known := shape.within(leaves, survey)
	if !known {
		// Every row is in one leaf, so the others' bounds will do.
		others := slices.DeleteFunc(slices.Sorted(maps.Keys(shape.Leaves)), func(oid pgtypes.OID) bool { return slices.Contains(leaves, oid) })
		if condition, known = shape.within(others, survey); !known {
			return nil
		}
		condition = "(" + condition + ") IS NOT TRUE"
	}
	where, err := parse.Expr(condition)
	if err != nil {
		return nil
	}
	table := def.Relation
	query := parse.SelectColumns(&pg.RangeVar{Schemaname: table.Schema, Relname: table.Name, Inh: true}, pg.MakeAStarNode())
	query.GetSelectStmt().WhereClause = where
	tree, err := bind.Context{Catalog: survey.Catalog, Env: pgtypes.Canonical, Stored: table}.Statement(&parse.Statement{Node: query}, nil)
	if err != nil || needsLocale(tree.Query) {
		return nil
	}
	return tree.Query.(*plan.Select)
}

// within is the condition that a row is in one of some leaves.
func (s *Shape) within(leaves []pgtypes.OID, survey *postgres.Survey) (condition string, known bool) {
	terms := []string{"false"}
	for _, oid := range leaves {
		bounds := s.Leaves[oid].Bounds
		// One that has never been detached has always had the bounds that it has now.
		if now := survey.Relations[oid]; bounds == "" && now != nil && now.Native && now.Parent == survey.Root(now).OID && s.keepsNames(survey.Root(now).Relation) {
			bounds = fixedBounds(survey, now)
		}
		if terms = append(terms, "("+bounds+")"); bounds == "" {
			return "", false
		}
	}
	return strings.Join(terms, " OR "), true
}

// needsLocale reports whether a query orders text or computes on it, for which capture does not know the source's rules.
func needsLocale(query plan.Query) (needs bool) {
	isText := func(e plan.Expr) bool { return e.Type().Scalar().IsString() }
	plan.WalkQuery(query, func(e plan.Expr) bool {
		switch e := e.(type) {
		case *plan.Compare:
			needs = needs || isText(e.Left) && e.Op != plan.Equal && e.Op != plan.NotEqual
		case *plan.Call, *plan.MinMax:
			needs = needs || slices.ContainsFunc(plan.Operands(e), func(operand plan.Expr) bool {
				_, isConstant := operand.(*plan.Const)
				return isText(operand) && !isConstant
			})
		}
		return !needs
	})
	return needs
}

// RemoveLeaves notes that the rows of some partitions have been deleted with them.
func (s *Shape) RemoveLeaves(oids []pgtypes.OID) {
	for _, oid := range oids {
		delete(s.Leaves, oid)
	}
	s.Followed = true
}
