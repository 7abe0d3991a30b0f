package pglogical

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/jackc/pglogrepl"

	"github.com/yoda-proxy/yoda/internal/engine/postgres"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/olap"
	"github.com/yoda-proxy/yoda/temporal"
)

// Event is a row's change as the source sends it.
type Event struct {
	Op       temporal.Op
	Old, New *pglogrepl.TupleData
	// KeyOnly says that only the key's values in Old are real.
	KeyOnly bool
}

// EventOf returns the row event that a message is, and its relation's ID.
func EventOf(message pglogrepl.Message) (event Event, relation uint32, isRow bool) {
	const keyOnly = pglogrepl.UpdateMessageTupleTypeKey
	switch m := message.(type) {
	case *pglogrepl.InsertMessage:
		return Event{Op: temporal.Insert, New: m.Tuple}, m.RelationID, true
	case *pglogrepl.UpdateMessage:
		return Event{Op: temporal.Update, Old: m.OldTuple, New: m.NewTuple, KeyOnly: m.OldTupleType == keyOnly}, m.RelationID, true
	case *pglogrepl.DeleteMessage:
		return Event{Op: temporal.Delete, Old: m.OldTuple, KeyOnly: m.OldTupleType == keyOnly}, m.RelationID, true
	}
	return Event{}, 0, false
}

// Decoder turns one relation's events into changes of a mirrored table.
type Decoder struct {
	// Generator is nil if the events have every column.
	Generator *Generator
	columns   []*catalog.Column
	// positions has, for each column that is sent, its place in the table's rows or -1.
	positions []int
}

// NewDecoder returns nil unless the relation's events have the table's columns, types and key.
func NewDecoder(sent *pglogrepl.RelationMessage, def olap.Definition, survey *postgres.Survey) *Decoder {
	return newDecoder(sent, def, survey, ParseShape(def.Shape).Narrowed)
}

// newDecoder skips the columns that the table lacks, if it is lenient.
func newDecoder(sent *pglogrepl.RelationMessage, def olap.Definition, survey *postgres.Survey, lenient bool) *Decoder {
	table := def.Relation
	d := &Decoder{columns: table.Columns}
	var key []string
	last := -1
	for _, column := range sent.Columns {
		position := table.ColumnIndex(column.Name)
		d.positions = append(d.positions, position)
		if column.Flags != 0 {
			key = append(key, column.Name)
		}
		switch {
		case position < 0 && lenient:
			continue
		case position < 0 || !hasType(column, table.Columns[position].Type, survey):
			return nil
		case position < last && sent.RelationID == uint32(table.OID): // Only a partition may order them otherwise.
			return nil
		}
		last = position
	}
	slices.Sort(key)
	if sent.ReplicaIdentity != identityFull[0] && (len(key) == 0 || def.DeferredKey || !slices.Equal(key, sortedNames(table, def.Key))) {
		return nil
	}
	var unsent []int
	for position := range table.Columns {
		if !slices.Contains(d.positions, position) {
			unsent = append(unsent, position)
		}
	}
	if len(unsent) > 0 {
		if d.Generator = newGenerator(sent, table, d.positions, unsent, survey); d.Generator == nil {
			return nil
		}
	}
	return d
}

func hasType(sent *pglogrepl.RelationMessageColumn, mirrored pgtypes.Type, survey *postgres.Survey) bool {
	of, known := survey.Type(pgtypes.OID(sent.DataType), sent.TypeModifier)
	if !known {
		of = pgtypes.Type{OID: pgtypes.OID(sent.DataType), Mod: sent.TypeModifier}
	}
	return of.OID == mirrored.OID && of.Mod == mirrored.Mod
}

// Decode reads an event's values. Those that the Generator computes are left NULL.
func (d *Decoder) Decode(event Event) (change temporal.Change, err error) {
	change = temporal.Change{Op: event.Op, KeyOnly: event.KeyOnly}
	if change.Old, _, err = d.decodeTuple(event.Old); err == nil {
		change.New, change.Unchanged, err = d.decodeTuple(event.New)
	}
	return change, err
}

func (d *Decoder) decodeTuple(tuple *pglogrepl.TupleData) (row []pgtypes.Value, unchanged []int, err error) {
	if tuple == nil {
		return nil, nil, nil
	}
	if len(tuple.Columns) != len(d.positions) {
		return nil, nil, fmt.Errorf("the source sent %d values for %d columns", len(tuple.Columns), len(d.positions))
	}
	row = make([]pgtypes.Value, len(d.columns))
	for i, value := range tuple.Columns {
		switch position := d.positions[i]; {
		case position < 0 || value.DataType == pglogrepl.TupleDataTypeNull:
		case value.DataType == pglogrepl.TupleDataTypeToast:
			unchanged = append(unchanged, position)
		default:
			column := d.columns[position]
			if row[position], err = postgres.ParseValue(column.Type, value.Data); err != nil {
				// The cause would quote the value, which those who can see a table's state may have no right to.
				return nil, nil, fmt.Errorf("a value of column %q could not be read as type %s", column.Name, column.Type)
			}
		}
	}
	return row, unchanged, nil
}

// Reshape finds the definition that a relation's events have, when that is not the mirrored one. The plan, which may be
// nil, is from a survey that may be several schema changes ahead. The result keeps the old shape, so that Plan.WhyCopy
// still judges whether the rows are right: this only keeps the versions that are made until then.
func Reshape(sent *pglogrepl.RelationMessage, def olap.Definition, plan *Plan, survey *postgres.Survey) (olap.Definition, *Decoder) {
	def.Fingerprint = ""
	shape := ParseShape(def.Shape)
	ahead := &catalog.Relation{}
	if plan != nil {
		// A rename waits for the review, which knows what became of the name.
		ahead = plan.Relation.Clone()
		ahead.Schema, ahead.Name = def.Relation.Schema, def.Relation.Name
		if planned := def; slices.Equal(plan.Key, def.Key) {
			planned.Relation = ahead
			if decoder := NewDecoder(sent, planned, survey); decoder != nil {
				planned.Shape = plan.noteAdded(shape, def.Relation).String()
				return planned, decoder
			}
		}
	}
	shape.Guessed = true
	if plan != nil && !slices.Equal(plan.Key, def.Key) {
		rekeyed := def
		rekeyed.Relation, rekeyed.Key, rekeyed.DeferredKey, rekeyed.Shape = ahead, plan.Key, plan.DeferredKey, shape.String()
		if decoder := NewDecoder(sent, rekeyed, survey); decoder != nil && NewDecoder(sent, olap.Definition{Relation: ahead, Key: def.Key}, survey) == nil {
			return rekeyed, decoder
		}
	}
	def.Shape, def.Relation = shape.String(), guessColumns(sent, def.Relation, ahead, survey)
	if def.Relation == nil || slices.ContainsFunc(def.Key, func(num int16) bool { return def.Relation.Column(num) == nil }) {
		return def, nil
	}
	return def, newDecoder(sent, def, survey, true)
}

// guessColumns numbers the columns that are sent by their names before or after. It returns nil rather than lose
// the history of a column that still exists.
func guessColumns(sent *pglogrepl.RelationMessage, before, after *catalog.Relation, survey *postgres.Survey) *catalog.Relation {
	guess := before.Clone()
	guess.Constraints, guess.Indexes = nil, nil
	guess.Columns = slices.DeleteFunc(guess.Columns, func(c *catalog.Column) bool { return c.Generated == "" })
	for _, column := range sent.Columns {
		from := before
		if before.ColumnIndex(column.Name) < 0 {
			from = after
		}
		at := from.ColumnIndex(column.Name)
		of, known := survey.Type(pgtypes.OID(column.DataType), column.TypeModifier)
		if at >= 0 && known && guess.Column(from.Columns[at].Num) == nil {
			named := *from.Columns[at]
			named.Type = of
			guess.Columns = append(guess.Columns, &named)
		}
	}
	slices.SortFunc(guess.Columns, func(a, b *catalog.Column) int { return cmp.Compare(a.Num, b.Num) })
	if slices.ContainsFunc(before.Columns, func(c *catalog.Column) bool { return guess.Column(c.Num) == nil && after.Column(c.Num) != nil }) {
		return nil
	}
	return guess
}

// WithLabels gives a definition's enums the labels that a survey shows. Adding one changes no table's description.
func WithLabels(def olap.Definition, survey *postgres.Survey) olap.Definition {
	def.Fingerprint, def.Relation = "", def.Relation.Clone()
	for _, column := range def.Relation.Columns {
		if of, known := survey.Type(column.Type.OID, column.Type.Mod); known {
			column.Type = of
		}
	}
	return def
}
