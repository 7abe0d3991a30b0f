package timetravel

import (
	"fmt"
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/olap"
)

// dependent is some rows of a table that refer to one which is to be forgotten, or to its dependents.
type dependent struct {
	table *catalog.Relation
	match olap.Match
}

// lineage is the foreign keys among the tables that have history.
type lineage struct {
	mirror *olap.Mirror
	tables map[*catalog.Relation]*olap.Table
	// definitions are by the mirror's IDs, and kin has them apart for tables whose OIDs come from another database.
	definitions map[int]*catalog.Relation
	kin         map[bool][]*catalog.Relation
}

func isFollowed(t *olap.Table) bool { return t.SourceRelation() != t.Relation }

func newLineage(mirror *olap.Mirror, present *catalog.Catalog) lineage {
	l := lineage{mirror: mirror, tables: map[*catalog.Relation]*olap.Table{}, definitions: map[int]*catalog.Relation{}, kin: map[bool][]*catalog.Relation{}}
	for _, t := range mirror.Tables() {
		definition := t.SourceRelation()
		if now := present.Relation(t.Relation.OID); now != nil && t.State != olap.Dropped && !isFollowed(t) {
			definition = now
		}
		if t.Versions() > 0 && mirror.Table(t.Relation.OID) == t && (!t.IsCopied() || t.Versions() > t.Rows) {
			l.tables[definition], l.kin[isFollowed(t)] = t, append(l.kin[isFollowed(t)], definition)
		}
		l.definitions[t.ID] = definition
	}
	return l
}

func (l lineage) referencesTo(t *olap.Table) []reference {
	return referencesTo(l.definitions[t.ID], l.kin[isFollowed(t)])
}

// admitDescendants checks that the caller may erase from every table that refers to the subject, at any remove.
func (s *subject) admitDescendants(l lineage) error {
	reached := []*olap.Table{l.mirror.Table(s.table.OID)}
	for i := 0; i < len(reached); i++ {
		for _, r := range l.referencesTo(reached[i]) {
			if child := l.tables[r.child]; !slices.ContainsFunc(reached, func(t *olap.Table) bool { return t.ID == child.ID }) {
				if err := newSubject(s.host, s.call, child).admit(Forget); err != nil {
					return err
				}
				reached = append(reached, child)
			}
		}
	}
	return nil
}

// dependents follows foreign keys from the rows that have some keys, the nearest first. It goes on from a row only if that still
// referred to them when it was last seen: one that has passed to another parent has dependents that are not theirs.
func (s *subject) dependents(keys [][]pgtypes.Value) ([]dependent, error) {
	ctx, mirror := s.call.Ctx, s.host.Archive().Mirror
	present, err := s.host.Definitions(ctx)
	if err == nil {
		err = s.host.Await(ctx)
	}
	if err != nil {
		return nil, err
	}
	l := newLineage(mirror, present)
	if err := s.admitDescendants(l); err != nil {
		return nil, err
	}
	type step struct {
		key    *catalog.Constraint
		values string
	}
	found, taken := []dependent{{s.table, mirror.Table(s.table.OID).MatchKeys(keys...)}}, map[step]bool{}
	for i := 0; i < len(found); i++ {
		parent := mirror.Table(found[i].table.OID)
		for _, r := range l.referencesTo(parent) {
			targets, err := mirror.ValuesOfRows(ctx, parent, found[i].match, r.targets)
			if err != nil {
				return nil, err
			}
			if i == 0 && slices.Equal(r.targets, found[0].match.Columns) { // The row itself may have been erased before.
				targets = append(targets, keys...)
			}
			targets = slices.DeleteFunc(targets, func(values []pgtypes.Value) bool {
				next := step{r.Constraint, fmt.Sprintf("%#v", values)}
				defer func() { taken[next] = true }()
				return taken[next] || slices.ContainsFunc(values, pgtypes.Value.IsNull)
			})
			if child := l.tables[r.child].Relation; len(targets) > 0 {
				found = append(found, dependent{child, r.matchOf(parent.Relation, child, targets)})
			}
		}
	}
	return found[1:], nil
}
