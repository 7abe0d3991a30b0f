package pglogical

import (
	"slices"
	"strings"

	"github.com/yoda-proxy/yoda/internal/engine/postgres"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/olap"
)

// Fills has, by Num, the values that new columns have in the rows from before them. It leaves NULLs out.
type Fills map[int16]pgtypes.Value

// add reports whether the text, which may be nil, could be read.
func (f Fills) add(column *catalog.Column, text *string) bool {
	if text == nil {
		return true
	}
	value, err := postgres.ParseValue(column.Type, []byte(*text))
	if err == nil {
		f[column.Num] = value
	}
	return err == nil
}

func sameText(a, b *string) bool { return a == b || a != nil && b != nil && *a == *b }

// missingValue is what the catalog says that rows from before a column read as. A leaf without a value is newer than the
// column, or has been rewritten.
func (p *Plan) missingValue(num int16) (text *string, known bool) {
	column := p.Relation.Column(num)
	for _, leaf := range p.leaves {
		attribute := leaf.Attributes[leaf.ColumnIndex(column.Name)]
		if !attribute.Backfilled {
			continue
		} else if attribute.Missing == nil || text != nil && *text != *attribute.Missing {
			return nil, false
		}
		text = attribute.Missing
	}
	return text, Fills{}.add(column, text)
}

// Fills are those of the columns that a table, as the mirror has it, lacks.
func (p *Plan) Fills(held *catalog.Relation) Fills {
	fills := Fills{}
	for _, column := range p.Relation.Columns {
		if held.Column(column.Num) == nil {
			text, _ := p.missingValue(column.Num) // One that is not known causes a copy.
			fills.add(column, text)
		}
	}
	return fills
}

// noteAdded records the plan's Fills in a shape, since the catalog may say otherwise by the time of the review.
func (p *Plan) noteAdded(shape *Shape, held *catalog.Relation) *Shape {
	for _, column := range p.Relation.Columns {
		if held.Column(column.Num) == nil {
			text, _ := p.missingValue(column.Num)
			shape.addColumn(column.Num, text)
		}
	}
	return shape
}

func (s *Shape) addColumn(num int16, value *string) {
	if s.Added == nil {
		s.Added = map[int16]*string{}
	}
	s.Added[num] = value
}

// describes reports whether a table has just the shape's columns.
func (s *Shape) describes(table *catalog.Relation) bool {
	return slices.EqualFunc(s.Columns, table.Columns, func(a shapeColumn, b *catalog.Column) bool {
		return a.Num == b.Num && a.Name == b.Name && a.Type == b.Type.OID
	})
}

// Follow returns a table's definition after the statement, as far as its rows are known to fit that. The survey sees the
// statement, and perhaps later ones. Recast says that the same transaction has rewritten the table before, which
// leaves the catalog without its missing values.
//
// A message may be forged, but the trigger's own cannot be held back. So nothing is given up unless the survey agrees,
// and a value that was filled in must agree with every later message.
func (c SchemaChange) Follow(def olap.Definition, survey *postgres.Survey, recast bool) (olap.Definition, Fills) {
	oid := def.Relation.OID
	m := &migration{
		shape: ParseShape(def.Shape), table: def.Relation.Clone(), key: def.Key, survey: survey, now: survey.Relations[oid], recast: recast, fills: Fills{},
		rewriting: c.Rewritten == oid,
	}
	fits := (c.Rewritten != oid || c.Recast) && m.follow(c.Columns[oid])
	switch shape := ParseShape(def.Shape); {
	case !fits && (c.Rewritten == oid || len(shape.Added) > 0):
		shape.Rewritten = true
		def.Fingerprint, def.Shape = "", shape.String()
	case fits:
		m.shape.Followed = true
		def.Fingerprint, def.Shape, def.Relation = "", m.shape.String(), m.table
		return def, m.fills
	}
	return def, nil
}

// migration is a table on its way through one statement.
type migration struct {
	shape  *Shape
	table  *catalog.Relation
	key    []int16
	survey *postgres.Survey
	// now is the table in the survey, or nil.
	now    *postgres.Relation
	recast bool
	// rewriting is set for a rewrite's own message. Postgres has by then cleared the missing values of earlier statements.
	rewriting bool
	fills     Fills
}

func (m *migration) follow(states []ColumnState) (fits bool) {
	if m.now == nil || !m.shape.describes(m.table) || len(states) < int(m.shape.LastColumn) || len(states) > int(m.now.LastColumnNum) {
		return false
	}
	for i, state := range states {
		column := m.table.Column(state.Num)
		switch {
		case int(state.Num) != i+1:
			fits = false
		case column == nil && (state.Dropped || m.shape.Narrowed):
			fits = true
		case column == nil:
			fits = state.Num > m.shape.LastColumn && m.add(state)
		case state.Dropped:
			fits = m.drop(column)
		default:
			fits = m.agrees(state) && m.rename(column, state.Name) && m.retype(column, state)
		}
		if !fits {
			return false
		}
	}
	m.shape.LastColumn, m.table.LastColumnNum, m.shape.Columns = int16(len(states)), int16(len(states)), nil
	for _, column := range m.table.Columns {
		m.shape.Columns = append(m.shape.Columns, shapeColumn{Num: column.Num, Name: column.Name, Type: column.Type.OID, Generated: column.Generated})
	}
	return true
}

// missing is the state's value for older rows, if it has no more than one.
func (state ColumnState) missing() (text *string, known bool) {
	if len(state.Missing) == 1 {
		text = &state.Missing[0]
	}
	return text, len(state.Missing) <= 1
}

func (m *migration) add(state ColumnState) bool {
	of, isType := m.survey.Type(state.Type, state.Mod)
	column := &catalog.Column{Num: state.Num, Name: state.Name, Type: of}
	text, known := state.missing()
	if !state.New || state.Generated || !isType || !known || catalog.IsHistoryColumn(state.Name) || !m.fills.add(column, text) {
		return false
	}
	m.table.Columns = append(m.table.Columns, column)
	m.shape.addColumn(state.Num, text)
	return true
}

// agrees reports whether a column that the statement may have added has the value that an earlier message gave it.
func (m *migration) agrees(state ColumnState) bool {
	given, isGiven := m.shape.Added[state.Num]
	text, known := state.missing()
	return !isGiven || !state.New || m.recast || known && (sameText(given, text) || m.rewriting && text == nil)
}

func (m *migration) drop(column *catalog.Column) bool {
	if slices.Contains(m.key, column.Num) || m.now.Column(column.Num) != nil {
		return false
	}
	m.table.Columns = slices.DeleteFunc(m.table.Columns, func(other *catalog.Column) bool { return other == column })
	m.table.Constraints, m.table.Indexes = nil, nil
	return true
}

// rename leaves alone a table with generated columns, whose expressions would have to follow.
func (m *migration) rename(column *catalog.Column, name string) bool {
	if column.Name == name {
		return true
	}
	isGenerated := func(c *catalog.Column) bool { return c.Generated != "" }
	if now := m.now.Column(column.Num); now == nil || now.Name != name || slices.ContainsFunc(m.table.Columns, isGenerated) {
		return false
	}
	for oid, leaf := range m.shape.Leaves {
		if strings.Contains(leaf.Bounds, strings.ReplaceAll(column.Name, `"`, `""`)) {
			leaf.Bounds = ""
			m.shape.Leaves[oid] = leaf
		}
	}
	column.Name = name
	return true
}

func (m *migration) retype(column *catalog.Column, state ColumnState) bool {
	of, isType := m.survey.Type(state.Type, state.Mod)
	if !isType || !pgtypes.KeepsValues(column.Type, of) || state.Generated != (column.Generated != "") {
		return false
	}
	if of.OID != column.Type.OID || of.Mod != column.Type.Mod {
		column.Type = of
	}
	return true
}
