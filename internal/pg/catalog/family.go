package catalog

import (
	"cmp"
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// Strategy is pg_partitioned_table.partstrat.
type Strategy string

// The ways to partition.
const (
	ByList  Strategy = "l"
	ByRange Strategy = "r"
	ByHash  Strategy = "h"
)

// Partitioning is a table's PARTITION BY. Such a table has no rows of its own.
type Partitioning struct {
	Strategy Strategy
	Keys     []IndexKey
}

// Bound says which rows a partition takes. Its values are constants, spelled as the expressions of a Relation are.
type Bound struct {
	Default            bool     `json:",omitempty"`
	In, From, To       []string `json:",omitempty"`
	Modulus, Remainder uint64   `json:",omitempty"`
}

// A range's bound may have these in place of a value.
const (
	MinValue = "MINVALUE"
	MaxValue = "MAXVALUE"
)

// Family is a table's place among those that inherit from each other. A partition inherits from its one parent.
type Family struct {
	Parents []pgtypes.OID `json:",omitempty"`
	// HasChildren stays set when the last one has gone, as relhassubclass does.
	HasChildren bool          `json:",omitempty"`
	PartitionBy *Partitioning `json:",omitempty"`
	Bound       *Bound        `json:",omitempty"`
}

// IsParent reports whether reading the table may mean reading others.
func (f Family) IsParent() bool { return f.HasChildren || f.PartitionBy != nil }

func (f Family) clone() Family {
	if f.Parents = slices.Clone(f.Parents); f.PartitionBy != nil {
		f.PartitionBy = &Partitioning{f.PartitionBy.Strategy, slices.Clone(f.PartitionBy.Keys)}
	}
	if f.Bound != nil {
		b := *f.Bound
		b.In, b.From, b.To = slices.Clone(b.In), slices.Clone(b.From), slices.Clone(b.To)
		f.Bound = &b
	}
	return f
}

// Children lists the tables that inherit directly from one, by OID.
func (c *Catalog) Children(parent *Relation) (children []*Relation) {
	if !parent.HasChildren {
		return nil
	}
	for _, relation := range c.relations {
		if slices.Contains(relation.Parents, parent.OID) {
			children = append(children, relation)
		}
	}
	slices.SortFunc(children, func(a, b *Relation) int { return cmp.Compare(a.OID, b.OID) })
	return children
}

// Tree lists a table, and then each generation of its descendants.
func (c *Catalog) Tree(root *Relation) []*Relation {
	tree := []*Relation{root}
	for i := 0; i < len(tree); i++ {
		for _, child := range c.Children(tree[i]) {
			if len(child.Parents) == 1 || !slices.Contains(tree, child) {
				tree = append(tree, child)
			}
		}
	}
	return tree
}

// Holders lists the tables whose rows a reader of root sees. It is root alone if no other has any.
func (c *Catalog) Holders(root *Relation) []*Relation {
	holders := slices.DeleteFunc(c.Tree(root), func(r *Relation) bool { return r.PartitionBy != nil || r != root && c.IsOtherTemp(r.Schema) })
	if len(holders) == 0 {
		return []*Relation{root}
	}
	return holders
}

// Lineage lists a table, and then the partitioned ones that it is part of, from the inside out.
func (c *Catalog) Lineage(table *Relation) []*Relation {
	lineage := []*Relation{table}
	for table.Bound != nil {
		table = c.Relation(table.Parents[0])
		lineage = append(lineage, table)
	}
	return lineage
}

// IsPartOf reports whether a table is the one with that OID, or a partition of it at any depth.
func (c *Catalog) IsPartOf(table *Relation, whole pgtypes.OID) bool {
	for table.OID != whole && table.Bound != nil {
		table = c.Relation(table.Parents[0])
	}
	return table.OID == whole
}

// PositionsIn tells for each of the relation's columns where an heir has it.
func (r *Relation) PositionsIn(heir *Relation) []int {
	positions := make([]int, len(r.Columns))
	for i, column := range r.Columns {
		if positions[i] = i; i >= len(heir.Columns) || heir.Columns[i].Name != column.Name {
			positions[i] = heir.ColumnIndex(column.Name)
		}
	}
	return positions
}

// NumsIn translates some of the relation's column numbers into an heir's. Zero stays zero.
func (r *Relation) NumsIn(heir *Relation, nums []int16) []int16 {
	nums = slices.Clone(nums)
	for i, num := range nums {
		if num != 0 {
			nums[i] = heir.Columns[heir.ColumnIndex(r.Column(num).Name)].Num
		}
	}
	return nums
}

// IndexFor finds the index of a partition, at any depth, that stands for one of its whole. It is nil if there is none.
func (c *Catalog) IndexFor(part, whole *Relation, index *Index) *Index {
	if part.OID == whole.OID {
		return index
	}
	if index = c.IndexFor(c.Relation(part.Parents[0]), whole, index); index != nil {
		for _, own := range part.Indexes {
			if own.Parent == index.OID {
				return own
			}
		}
	}
	return nil
}

// IsComplete reports whether each partition of a table has its part of an index.
func (c *Catalog) IsComplete(table *Relation, index *Index) bool {
	return table.PartitionBy == nil || !slices.ContainsFunc(c.Tree(table), func(part *Relation) bool { return c.IndexFor(part, table, index) == nil })
}

// Sources counts the parents from which a table has a column.
func (c *Catalog) Sources(table *Relation, column string) (count int) {
	for _, oid := range table.Parents {
		if c.Relation(oid).ColumnIndex(column) >= 0 {
			count++
		}
	}
	return count
}

// CheckSources counts the parents from which a table has a check constraint.
func (c *Catalog) CheckSources(table *Relation, name string) (count int) {
	for _, oid := range table.Parents {
		if slices.ContainsFunc(c.Relation(oid).Constraints, func(check *Constraint) bool { return check.Name == name && check.IsHeritable() }) {
			count++
		}
	}
	return count
}

// IsHeritable reports whether it is a check that the table's children must have too.
func (c *Constraint) IsHeritable() bool { return c.Kind == Check && !c.NoInherit }

// ParentOf returns the OID of the constraint that a partition's key or foreign key is a part of, or zero.
func (c *Catalog) ParentOf(table *Relation, constraint *Constraint) pgtypes.OID {
	if index := table.Index(constraint.Index); constraint.Kind != ForeignKey && index != nil && index.Parent != 0 {
		parent := c.Relation(table.Parents[0])
		if key := parent.ConstraintOf(parent.Index(index.Parent)); key != nil {
			return key.OID
		}
	}
	return constraint.Parent
}

// WithParts lists a constraint, and its parts in the table's partitions.
func (c *Catalog) WithParts(table *Relation, whole *Constraint) []*Constraint {
	all := []*Constraint{whole}
	for _, child := range c.Children(table) {
		for _, own := range child.AllConstraints() {
			if c.ParentOf(child, own) == whole.OID || own.Kind == OfTrigger && whole.Kind == OfTrigger && own.Name == whole.Name && child.Bound != nil {
				all = append(all, c.WithParts(child, own)...)
			}
		}
	}
	return all
}
