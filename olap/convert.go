package olap

import (
	"errors"
	"fmt"
	"slices"

	"github.com/yoda-proxy/yoda/internal/engine/duck"
	"github.com/yoda-proxy/yoda/internal/engine/duck/duckquery"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// conversion rewrites a stored column in Go, since DuckDB's casts and text are not Postgres's.
type conversion struct {
	from, to pgtypes.Type
	// apply gets no NULL. It returns NULL for a value that has no counterpart.
	apply func(pgtypes.Value) pgtypes.Value
}

// Conversion is how a stored column's values become those of another type, or of the same one in another form.
type Conversion struct {
	Kind     ConversionKind
	From, To pgtypes.Type
}

// ConversionKind is stored.
type ConversionKind string

// The kinds.
const (
	Casting     ConversionKind = "cast"
	Relabelling ConversionKind = "relabel"
	Demoting    ConversionKind = "demote"
)

// startConversion returns the number by which SQL can call one, until it is deleted from the mirror's conversions.
func (m *Mirror) startConversion(c Conversion) (number int64) {
	running := conversion{from: c.From, to: c.To, apply: func(v pgtypes.Value) pgtypes.Value { return v }}
	switch c.Kind {
	case Casting:
		running = casting(c.From, c.To)
	case Relabelling:
		running = relabelling(c.From, c.To)
	}
	number = m.lastConversion.Add(1)
	m.conversions.Store(number, running)
	return number
}

// converted calls a running conversion.
func converted(number int64, value string, target duck.Rep) string {
	form := target.Form
	if form == duck.FormDecimal {
		form = duck.FormText
	}
	return fmt.Sprintf("yoda_convert_%s(%d, %s)::%s", form, number, value, target.SQL())
}

// casting converts as an assignment would, and else through text.
func casting(from, to pgtypes.Type) conversion {
	stored, builtin := conversion{from: from, to: to}, &catalog.Upstream{}
	from, to = builtin.Computed(from), builtin.Computed(to) // Queries rely on the canonical text of an inet or a range.
	cast := pgfunc.CastFor(from, to, false)
	return conversion{from: stored.from, to: stored.to, apply: func(v pgtypes.Value) pgtypes.Value {
		var err error
		switch {
		case cast != nil:
			v, err = cast(&pgfunc.Call{Env: pgtypes.Canonical, Args: []pgtypes.Type{from}, Result: to}, []pgtypes.Value{v})
		case pgtypes.Supported(from):
			v, err = pgtypes.Parse(pgtypes.Canonical, to, pgtypes.Format(pgtypes.Canonical, from, v))
		default:
			return pgtypes.Null
		}
		if err != nil || !duck.RepOf(to).Holds(v) {
			return pgtypes.Null
		}
		return v
	}}
}

// relabelling follows the renaming of an enum's labels.
func relabelling(from, to pgtypes.Type) conversion {
	return conversion{from: from, to: to, apply: func(v pgtypes.Value) pgtypes.Value {
		if at := slices.Index(from.Def.Labels, v.Text()); at >= 0 {
			return pgtypes.TextValue(to.Def.Labels[at])
		}
		return v
	}}
}

// convertedForms are the results of the conversion functions. Decimals pass through text.
var convertedForms = []duck.Form{
	duck.FormText, duck.FormBool, duck.FormInt16, duck.FormInt32, duck.FormInt64, duck.FormFloat32, duck.FormFloat64,
	duck.FormDate, duck.FormTime, duck.FormTimestamp, duck.FormInterval, duck.FormUUID, duck.FormBlob,
}

func (m *Mirror) registerFunctions(db *duck.DB) error {
	err := duckquery.Register(db)
	for _, form := range convertedForms {
		err = errors.Join(err, db.Register(duck.Func{Name: "yoda_convert_" + string(form), Result: duck.Rep{Form: form}, Call: m.runConversion}))
	}
	return err
}

// runConversion is the SQL function of a conversion's number and a value.
func (m *Mirror) runConversion(rows int, args []duck.Vector, out *duck.Vector) error {
	values := make([]pgtypes.Value, rows)
	if err := args[0].Read(pgtypes.Int8, values); err != nil || rows == 0 {
		return err
	}
	found, _ := m.conversions.Load(values[0].Int())
	c, running := found.(conversion)
	if !running {
		return fmt.Errorf("conversion %d is not running", values[0].Int())
	}
	if err := args[1].Read(c.from, values); err != nil {
		return err
	}
	for row, v := range values {
		if !v.IsNull() {
			v = c.apply(v)
		}
		if err := out.Set(row, c.to, v); err != nil {
			return err
		}
	}
	return nil
}

// convert fills t's column target, which may be source itself, in each of some DuckDB tables.
func (s *script) convert(t *Table, parts []string, source, target duck.Column, c Conversion) {
	m := s.writer.mirror
	number := m.startConversion(c)
	defer m.conversions.Delete(number)
	// ALTER COLUMN ... USING would be cheaper, but after a crash DuckDB runs it again before our functions can be registered.
	for _, part := range parts {
		s.run("CREATE OR REPLACE TABLE %s AS SELECT * REPLACE (%s AS %s) FROM %[1]s", part, converted(number, source.Name, target.Rep), target.Name)
	}
	if t.edit(Edit{source, target, &c}); c.Kind != Demoting {
		t.Revisions++
	}
}

// demote turns one of t's columns into text in some DuckDB tables, since it has met a value that its form cannot hold.
func (s *script) demote(t *Table, parts []string, position int) {
	of, stored := t.Relation.Columns[position].Type, t.Stored[position]
	t.Stored[position].Rep = duck.Text
	s.convert(t, parts, stored, t.Stored[position], Conversion{Demoting, of, of})
}

// makeRoom demotes the columns of t that cannot hold a row.
func (s *script) makeRoom(t *Table, row []pgtypes.Value) {
	for position, v := range row {
		if !t.Stored[position].Rep.Holds(v) {
			s.dropDerivedFrom(t, t.Stored[position])
			s.demote(t, s.writer.mirror.parts(t), position)
			s.writer.described[t.ID] = true
		}
	}
}
