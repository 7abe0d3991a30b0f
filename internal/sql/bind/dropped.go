package bind

import (
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
)

// PastRelation resolves a name whose history is wanted. Where no relation has it now, a dropped table may.
func (c Context) PastRelation(name *pg.RangeVar) (relation *catalog.Relation, err error) {
	err = run(func() { relation = c.pastRelation(name) })
	return relation, err
}

func (c Context) pastRelation(name *pg.RangeVar) *catalog.Relation {
	if table := c.droppedTable(name.Schemaname, name.Relname); table != nil {
		return table
	}
	return c.relationNamed(name)
}

// droppedTable returns nil if the name is in use.
func (c Context) droppedTable(schema, name string) *catalog.Relation {
	if c.Dropped == nil || c.Catalog.FindRelation(schema, name, c.SearchPath) != nil {
		return nil
	}
	if schema != "" {
		c.checkUsage(schema, -1)
		return c.Dropped(schema, name)
	}
	for _, candidate := range c.SearchPath {
		if table := c.Dropped(candidate, name); table != nil {
			return table
		}
	}
	return nil
}
