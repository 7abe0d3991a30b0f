package pgcatalog

import (
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/deparse"
)

func init() {
	listers["pg_inherits"], listers["pg_partitioned_table"] = (*listing).inherits, (*listing).partitionedTables
	register(partitionKey, "pg_get_partkeydef")
	register(partitionConstraint, "pg_get_partition_constraintdef")
	register(partitionRoot, "pg_partition_root")
	pgfunc.RegisterSessionSet("pg_partition_ancestors(regclass)", partitionAncestors)
	pgfunc.RegisterSessionSet("pg_partition_tree(regclass)", partitionTree)
}

// boundMarker is what relpartbound has where Postgres has a tree. Only pg_get_expr reads either.
const boundMarker = "{PARTITIONBOUNDSPEC}"

// PartitionMethod is the access method whose operator classes a partition key has.
func PartitionMethod(strategy catalog.Strategy) string {
	if strategy == catalog.ByHash {
		return "hash"
	}
	return "btree"
}

func (l *listing) inherits() {
	for _, table := range l.relations(catalog.Table) {
		for i, parent := range table.Parents {
			l.add(cells{"inhrelid": number(table.OID), "inhparent": number(parent), "inhseqno": number(i + 1)})
		}
		for _, index := range table.Indexes {
			if index.Parent != 0 {
				l.add(cells{"inhrelid": number(index.OID), "inhparent": number(index.Parent), "inhseqno": number(1)})
			}
		}
	}
}

func (l *listing) partitionedTables() {
	for _, table := range l.relations(catalog.Table) {
		by := table.PartitionBy
		if by == nil {
			continue
		}
		keys := l.indexKeys(table, &catalog.Index{Method: PartitionMethod(by.Strategy), Keys: by.Keys})
		row := cells{
			"partrelid": number(table.OID), "partstrat": text(by.Strategy), "partnatts": number(len(by.Keys)),
			"partattrs": keys["indkey"], "partclass": keys["indclass"], "partcollation": keys["indcollation"], "partexprs": keys["indexprs"],
		}
		for _, child := range l.Catalog.Children(table) {
			if child.Bound.Default {
				row["partdefid"] = number(child.OID)
			}
		}
		l.add(row)
	}
}

func partitionKey(in invocation) (pgtypes.Value, error) {
	table := in.Catalog.Relation(in.oid(0))
	if table == nil || table.PartitionBy == nil {
		return pgtypes.Null, nil
	}
	definition, err := in.PartitionKey(table)
	return text(definition), err
}

func partitionConstraint(in invocation) (pgtypes.Value, error) {
	table := in.Catalog.Relation(in.oid(0))
	if table == nil || table.Bound == nil {
		return pgtypes.Null, nil
	}
	condition, err := deparse.PartitionCondition(in.Catalog, table)
	if err == nil && condition != "" {
		condition, err = in.Stored(condition, table)
	}
	return optional(condition), err
}

// partitionNode is a table or an index among partitions. The parent of the root is zero.
type partitionNode struct {
	oid, parent pgtypes.OID
	table       *catalog.Relation
	index       *catalog.Index
}

func nodeOf(names deparse.Names, oid pgtypes.OID) (node partitionNode, found bool) {
	node.oid = oid
	switch node.table, node.index = names.Class(oid); {
	case node.table == nil:
		return node, false
	case node.index != nil:
		node.parent = node.index.Parent
	case node.table.Bound != nil:
		node.parent = node.table.Parents[0]
	}
	return node, node.parent != 0 || node.table.PartitionBy != nil
}

func ancestorsOf(names deparse.Names, oid pgtypes.OID) (rows [][]pgtypes.Value) {
	for node, found := nodeOf(names, oid); found; node, found = nodeOf(names, node.parent) {
		rows = append(rows, []pgtypes.Value{number(node.oid)})
	}
	return rows
}

func partitionRoot(in invocation) (pgtypes.Value, error) {
	if rows := ancestorsOf(in.Names, in.oid(0)); rows != nil {
		return rows[len(rows)-1][0], nil
	}
	return pgtypes.Null, nil
}

func partitionAncestors(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Rows, error) {
	return pgtypes.RowsOf(ancestorsOf(deparse.Names{Catalog: call.Session.Catalog()}, pgtypes.OID(args[0].Int()))...), nil
}

func partitionTree(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Rows, error) {
	names := deparse.Names{Catalog: call.Session.Catalog()}
	root, found := nodeOf(names, pgtypes.OID(args[0].Int()))
	if !found {
		return pgtypes.RowsOf(), nil
	}
	var rows [][]pgtypes.Value
	for _, table := range names.Catalog.Tree(root.table) {
		oid := table.OID
		if root.index != nil {
			index := names.Catalog.IndexFor(table, root.table, root.index)
			if index == nil {
				continue
			}
			oid = index.OID
		}
		node, _ := nodeOf(names, oid)
		level := len(names.Catalog.Lineage(table)) - len(names.Catalog.Lineage(root.table))
		rows = append(rows, []pgtypes.Value{number(oid), when(node.parent != 0, number(node.parent)), flag(table.PartitionBy == nil), number(level)})
	}
	return pgtypes.RowsOf(rows...), nil
}
