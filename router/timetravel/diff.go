package timetravel

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/yoda-proxy/yoda/internal/engine/postgres"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// change is one key's row at two instants. Either is nil where the key had none.
type change struct{ before, after []pgtypes.Value }

// changes streams the keys whose rows differ, in their order.
type changes struct {
	rows  pgtypes.Rows
	width int
}

// compare reads the changes between two instants: of one key, or of all if it is nil.
func (s *subject) compare(from, to pgtypes.Value, key []pgtypes.Value) (*changes, error) {
	rows, err := s.query(s.comparisonSQL(key != nil), key, from, to)
	return &changes{rows: rows, width: len(s.columns)}, err
}

func (s *subject) ignoresCase(position int) bool {
	t := s.columns[position].Type
	return t.IsOpaque() && t.OID == t.Def.OID && t.Def.Name == "citext"
}

// comparable spells a value of a key's column so that SQL can compare it.
func (s *subject) comparable(position int, value string) string {
	if !pgtypes.Ordered(s.columns[position].Type) {
		return value + "::text"
	}
	return value
}

// bytewise has a comparable value of a key's column sorted by its bytes, if it is text.
func (s *subject) bytewise(position int, value string) string {
	if t := s.columns[position].Type; t.IsOpaque() || t.Scalar().IsString() || !pgtypes.Ordered(t) {
		return value + ` COLLATE pg_catalog."C"`
	}
	return value
}

// isKeySQL is the condition that a row has the key in the parameters from the first on.
func (s *subject) isKeySQL(first int) string {
	var terms []string
	for i, at := range s.key {
		column, value := s.comparable(at, postgres.Quote(s.columns[at].Name)), s.comparable(at, fmt.Sprint("$", first+i))
		if s.ignoresCase(at) {
			column, value = "pg_catalog.lower("+column+")", "pg_catalog.lower("+value+")"
		}
		terms = append(terms, column+" = "+value)
	}
	return strings.Join(terms, " AND ")
}

// comparisonSQL pairs each key's versions at $1 and $2, where they are not the same version. Each half of a result
// row is the version's number and then its columns.
func (s *subject) comparisonSQL(oneKey bool) string {
	list, filter := []string{"_yoda_seq AS seq"}, "true"
	if oneKey {
		filter = s.isKeySQL(3)
	}
	for i, column := range s.columns {
		list = append(list, fmt.Sprintf("%s AS c%d", postgres.Quote(column.Name), i))
	}
	var join, order []string
	for _, at := range s.key {
		a, b := s.comparable(at, fmt.Sprint("a.c", at)), s.comparable(at, fmt.Sprint("b.c", at))
		join, order = append(join, a+" = "+b), append(order, s.bytewise(at, "coalesce("+a+", "+b+")"))
	}
	state := func(instant string) string {
		return fmt.Sprintf("(SELECT %s FROM %s FOR SYSTEM_TIME AS OF %s WHERE %s)", strings.Join(list, ", "), s.name(), instant, filter)
	}
	return fmt.Sprintf("SELECT a.*, b.* FROM %s a FULL JOIN %s b ON %s WHERE a.seq IS DISTINCT FROM b.seq ORDER BY %s",
		state("$1"), state("$2"), strings.Join(join, " AND "), strings.Join(order, ", "))
}

// next returns nil after the last change. A change is valid until the next call.
func (c *changes) next() (*change, error) {
	for {
		row, err := c.rows.Next()
		if row == nil || err != nil {
			return nil, err
		}
		// Two versions may hold the same values, as after an update that was undone.
		if next := (change{version(row[:1+c.width]), version(row[1+c.width:])}); !slices.Equal(next.before, next.after) {
			return &next, nil
		}
	}
}

func version(half []pgtypes.Value) []pgtypes.Value {
	if half[0].IsNull() {
		return nil
	}
	return half[1:]
}

// row returns whichever of the two rows exists, for its key.
func (c *change) row() []pgtypes.Value {
	if c.after == nil {
		return c.before
	}
	return c.after
}

// operation is spelled as in _yoda_operation.
func (c *change) operation() string {
	switch {
	case c.before == nil:
		return "I"
	case c.after == nil:
		return "D"
	}
	return "U"
}

func diff(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Rows, error) {
	s, err := open(call, args, Diff)
	if err != nil {
		return nil, err
	}
	found, err := s.compare(args[1], args[2], nil)
	if err != nil {
		return nil, err
	}
	all := make([]int, len(s.columns))
	for i := range all {
		all[i] = i
	}
	return &diffRows{changes: found, key: s.objectOf(s.key), whole: s.objectOf(all)}, nil
}

// toObject makes a jsonb object of some of a row's columns, and NULL of no row.
type toObject func(row []pgtypes.Value) (pgtypes.Value, error)

func (s *subject) objectOf(positions []int) toObject {
	fields, values := make([]pgtypes.Field, len(positions)), make([]pgtypes.Value, len(positions))
	for i, at := range positions {
		fields[i] = pgtypes.Field{Name: s.columns[at].Name, Type: shownAs(s.columns[at].Type)}
	}
	record := pgtypes.RecordOf(fields)
	call := &pgfunc.Call{Ctx: s.call.Ctx, Env: s.call.Env, Args: []pgtypes.Type{record}, Result: pgtypes.JSONB}
	toJSONB := pgfunc.ScalarFor(pgsig.BySignature("to_jsonb(anyelement)"))
	return func(row []pgtypes.Value) (pgtypes.Value, error) {
		if row == nil {
			return pgtypes.Null, nil
		}
		for i, at := range positions {
			values[i] = row[at]
		}
		return toJSONB(call, []pgtypes.Value{pgtypes.RecordValue(record, values)})
	}
}

// shownAs gives a type that is carried as text the JSON form of that text, or of an array of texts.
func shownAs(t pgtypes.Type) pgtypes.Type {
	switch texts, _ := pgtypes.Text.Array(); {
	case !t.IsOpaque():
		return t
	case t.OID == t.Def.ArrayOID && t.Def.Name != "box": // No other array has another delimiter.
		return texts
	}
	return pgtypes.Text
}

type diffRows struct {
	*changes
	key, whole toObject
}

func (d *diffRows) Close() { d.rows.Close() }

func (d *diffRows) Next() ([]pgtypes.Value, error) {
	c, err := d.next()
	if c == nil {
		return nil, err
	}
	key, keyErr := d.key(c.row())
	before, beforeErr := d.whole(c.before)
	after, afterErr := d.whole(c.after)
	if err := cmp.Or(keyErr, beforeErr, afterErr); err != nil {
		return nil, err
	}
	return []pgtypes.Value{pgtypes.TextValue(c.operation()), key, before, after}, nil
}
