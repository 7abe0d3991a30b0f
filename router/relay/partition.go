package relay

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/engine/postgres"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/bind"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
	"github.com/yoda-proxy/yoda/olap"
)

// The mirror holds a partitioned table as one. A read of a partition is bound, checked and profiled as what it names, with
// that partition's rights and policies. Only its scans are then those of the table, under the partition's constraint.

// readThroughRoots does that to a new binding, or says why it cannot.
func (s *session) readThroughRoots(b *binding) (obstacle string) {
	b.stored = slices.Clone(b.profile.Tables)
	survey, replaced := b.view.survey, map[plan.Source]plan.Source{}
	var filters []*plan.Select
	for i, scan := range b.tree.Scans {
		partition := survey.Relations[scan.Relation.OID]
		if partition == nil || partition.Parent == 0 || s.polled(scan.Relation) != nil {
			continue
		}
		within, err := s.bindPartition(b.view, scan, partition)
		if err != nil {
			return fmt.Sprintf(`partition "%s" cannot be told from the rest of its table: %v`, partition.Name, err)
		}
		query, whole := within.Query.(*plan.Select), within.Scans[0]
		query.Targets = nil
		for _, column := range readColumns(b.tree, scan) {
			name := scan.Relation.Columns[slices.Index(scan.Columns, column)].Name
			query.Targets = append(query.Targets, plan.Projection{Expr: whole.Columns[whole.Relation.ColumnIndex(name)], Column: column})
		}
		replaced[scan], filters = &plan.Derived{Query: query, Alias: scan.Alias}, append(filters, query)
		b.tree.Scans[i], b.tree.Procs = whole, append(b.tree.Procs, within.Procs...)
		if at := slices.Index(b.stored, scan.Relation); at >= 0 {
			b.stored[at] = whole.Relation
		}
	}
	if len(filters) == 0 {
		return ""
	}
	s.binder(b.view).Fence(b.tree.Query, filters)
	plan.EachQuery(b.tree.Query, func(q plan.Query) {
		if selection, is := q.(*plan.Select); is {
			plan.EachSource(&selection.From, func(source *plan.Source) { *source = cmp.Or(replaced[*source], *source) })
		}
	})
	return ""
}

// bindPartition binds SELECT FROM root WHERE constraint.
func (s *session) bindPartition(v *view, scan *plan.Scan, partition *postgres.Relation) (*plan.Statement, error) {
	root := v.survey.Root(partition)
	generatedOtherwise := func(c *catalog.Column) bool {
		at := root.ColumnIndex(c.Name)
		return at < 0 || root.Columns[at].Generated != c.Generated
	}
	switch {
	case scan.Period != nil:
		return nil, errors.New("only the whole table has a history")
	case partition.Bounds == "":
		return nil, errors.New("it is locked, or its constraint does not say all about its key")
	case slices.ContainsFunc(partition.Columns, generatedOtherwise):
		return nil, errors.New("it generates a column otherwise")
	}
	constraint, err := parse.Expr(partition.Bounds)
	if err != nil {
		return nil, err
	}
	query := parse.SelectColumns(&pg.RangeVar{Schemaname: root.Schema, Relname: root.Name, Inh: true})
	query.GetSelectStmt().WhereClause = constraint
	return bind.Context{Catalog: v.catalog, Env: s.env(v), Database: s.link.Database}.Statement(&parse.Statement{Node: query}, nil)
}

// readColumns lists the columns of one scan that a query reads.
func readColumns(tree *plan.Statement, scan *plan.Scan) (read []*plan.Column) {
	eachExpr(tree, func(e plan.Expr) {
		if column, is := e.(*plan.Column); is && slices.Contains(scan.Columns, column) && !slices.Contains(read, column) {
			read = append(read, column)
		}
	})
	return read
}

// readsTableOID finds the tableoid of a table that has partitions, which is bound as the table's own.
func (b *binding) readsTableOID() (obstacle string) {
	eachExpr(b.tree, func(e plan.Expr) {
		if constant, is := e.(*plan.Const); is && constant.T.OID == pgtypes.OidOID && !constant.Value.IsNull() {
			if table := b.view.survey.Relations[pgtypes.OID(constant.Value.Int())]; table != nil && table.Class == postgres.Partitioned {
				obstacle = "the mirror does not know which partition a row is in"
			}
		}
	})
	return obstacle
}

// defined lists the relations whose definitions the read rests on. A partition's constraint is part of its table's.
func (b *binding) defined() []pgtypes.OID {
	oids := b.relations()
	for _, table := range b.stored {
		if !b.isDropped(table) && !slices.Contains(oids, table.OID) {
			oids = append(oids, table.OID)
		}
	}
	return oids
}

// partitionRows takes each partition to have an equal share of its parent's rows.
func (r *Relay) partitionRows(table *catalog.Relation) (rows int64, mirrored bool) {
	v := r.latest.Load()
	if v == nil || v.survey.Relations[table.OID] == nil || v.survey.Relations[table.OID].Parent == 0 {
		return 0, false
	}
	partition := v.survey.Relations[table.OID]
	root := v.survey.Root(partition)
	t := r.Mirror.Table(root.OID)
	if t == nil || t.State != olap.Ready {
		return 0, false
	}
	for rows = t.Rows; partition != root; partition = v.survey.Relations[partition.Parent] {
		rows /= int64(max(len(v.survey.Relations[partition.Parent].Children), 1))
	}
	return rows, true
}
