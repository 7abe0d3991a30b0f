package depend

import "github.com/yoda-proxy/yoda/internal/pg/catalog"

// addFamily records what a table and its parts have from its parents, and what its partition key needs.
func (g *Graph) addFamily(table *catalog.Relation) {
	self := Relation(table.OID)
	if table.PartitionBy != nil {
		for _, key := range table.PartitionBy.Keys {
			if key.Column != 0 {
				g.addType(self, table.Column(key.Column).Type)
			}
			g.addExpr(self, table, key.Expr)
		}
	}
	if table.Bound == nil {
		for _, parent := range table.Parents {
			g.add(self, Relation(parent), Normal)
		}
		return
	}
	parent := table.Parents[0]
	g.add(self, Relation(parent), Auto)
	for _, constraint := range table.Constraints {
		if whole := g.catalog.ParentOf(table, constraint); whole != 0 {
			g.add(Constraint(table.OID, constraint.OID), Constraint(parent, whole), Internal)
		}
	}
	for _, index := range table.Indexes {
		switch key := table.ConstraintOf(index); {
		case index.Parent == 0:
		case key == nil:
			g.add(Index(table.OID, index.OID), Index(parent, index.Parent), Internal)
		default:
			g.add(Constraint(table.OID, key.OID), Index(parent, index.Parent), Auto)
		}
	}
	for _, trigger := range table.Triggers {
		if trigger.Parent != 0 {
			g.add(Trigger(table.OID, trigger.OID), Trigger(parent, trigger.Parent), Internal)
		}
	}
}

// addReferencedParts keeps the partitions of a table that a foreign key refers to.
func (g *Graph) addReferencedParts(key Object, referenced *catalog.Relation) {
	if referenced != nil && referenced.PartitionBy != nil {
		for _, part := range g.catalog.Tree(referenced)[1:] {
			g.add(key, Relation(part.OID), Normal)
		}
	}
}
