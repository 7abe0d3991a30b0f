package timetravel

import (
	"slices"
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/olap"
)

// reference is a foreign key. Its columns are names, which mean the same in the source and in the mirror.
type reference struct {
	*catalog.Constraint
	child            *catalog.Relation
	columns, targets []string
}

// referencesTo lists the foreign keys of some tables that refer to one of them.
func referencesTo(parent *catalog.Relation, tables []*catalog.Relation) (references []reference) {
	for _, child := range tables {
		for _, key := range child.Constraints {
			if key.Kind != catalog.ForeignKey || key.RefTable != parent.OID {
				continue
			}
			r := reference{Constraint: key, child: child, columns: namesOf(child, key.Columns), targets: namesOf(parent, key.RefColumns)}
			if r.columns != nil && r.targets != nil {
				references = append(references, r)
			}
		}
	}
	return references
}

// namesOf returns nil unless the table has all those columns.
func namesOf(table *catalog.Relation, nums []int16) (names []string) {
	for _, num := range nums {
		column := table.Column(num)
		if column == nil {
			return nil
		}
		names = append(names, column.Name)
	}
	return names
}

// positionsOf returns nil unless the subject has all those columns.
func (s *subject) positionsOf(names []string) (positions []int) {
	for _, name := range names {
		at := slices.IndexFunc(s.columns, func(column *catalog.Column) bool { return column.Name == name })
		if at < 0 {
			return nil
		}
		positions = append(positions, at)
	}
	return positions
}

func pick(row []pgtypes.Value, positions []int) []pgtypes.Value {
	picked := make([]pgtypes.Value, len(positions))
	for i, at := range positions {
		picked[i] = row[at]
	}
	return picked
}

// identity spells some of a row's values so that those which a key takes for equal are equal, also in another table.
// It is empty if one of them is NULL, which equals nothing.
func (s *subject) identity(row []pgtypes.Value, positions []int) string {
	var texts []string
	for _, at := range positions {
		if row[at].IsNull() {
			return ""
		}
		text := pgtypes.Format(pgtypes.Canonical, s.columns[at].Type, row[at])
		if s.ignoresCase(at) || s.columns[at].Type.IsCitext() {
			text = strings.ToLower(text)
		}
		texts = append(texts, text)
	}
	return "=" + strings.Join(texts, "\x00")
}

// matchOf picks the child's rows that refer to values of the parent's target columns. Either is as the mirror has it.
func (r reference) matchOf(parent, child *catalog.Relation, targets [][]pgtypes.Value) olap.Match {
	match := olap.Match{Columns: r.columns}
	for _, values := range targets {
		converted := slices.Clone(values)
		for i, value := range values {
			from, to := parent.ColumnIndex(r.targets[i]), child.ColumnIndex(r.columns[i])
			if to < 0 || value.IsNull() || parent.Columns[from].Type.OID == child.Columns[to].Type.OID && parent.Columns[from].Type.Mod == child.Columns[to].Type.Mod {
				continue
			}
			var err error
			if converted[i], err = pgtypes.Parse(pgtypes.Canonical, child.Columns[to].Type, pgtypes.Format(pgtypes.Canonical, parent.Columns[from].Type, value)); err != nil {
				converted[i] = pgtypes.Null // No row can have it.
			}
		}
		match.Values = append(match.Values, converted)
	}
	return match
}
