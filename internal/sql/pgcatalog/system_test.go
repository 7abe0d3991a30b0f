package pgcatalog

import "testing"

func TestEveryListerAndGeneratedTableHasItsRelation(t *testing.T) {
	for name := range listers {
		if systemRelations()[name] == nil {
			t.Errorf("no relation %s", name)
		}
	}
	for name, relation := range systemRelations() {
		for _, row := range relation.builtin() {
			if len(row) != len(relation.Columns) {
				t.Fatalf("a row of %s has %d values for %d columns", name, len(row), len(relation.Columns))
			}
		}
	}
}
