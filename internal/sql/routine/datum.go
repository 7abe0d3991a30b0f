package routine

import (
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/bind"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
	"github.com/yoda-proxy/yoda/internal/sql/plpgsql"
)

// datum is a value with its type. A record is held apart in fields, which are nil if it is NULL.
type datum struct {
	t      pgtypes.Type
	v      pgtypes.Value
	fields []pgtypes.Value
}

func isRecord(t pgtypes.Type) bool { return t.OID == pgtypes.RecordOID }

func textDatum(text string) datum { return datum{t: pgtypes.Text, v: pgtypes.TextValue(text)} }

func unpacked(t pgtypes.Type, v pgtypes.Value) (d datum, err error) {
	if !isRecord(t) || v.IsNull() {
		return datum{t: t, v: v}, nil
	}
	d.t = t
	d.fields, err = pgtypes.UnpackRecord(t, v)
	return d, err
}

// rowDatum copies a row. Without one, all the fields are NULL.
func rowDatum(t pgtypes.Type, row []pgtypes.Value) datum {
	d := datum{t: t, fields: make([]pgtypes.Value, len(t.Def.Fields))}
	copy(d.fields, row)
	return d
}

func (d datum) isNull() bool { return d.fields == nil && d.v.IsNull() }

func (d datum) packed() pgtypes.Value {
	if d.fields != nil {
		return pgtypes.RecordValue(d.t, d.fields)
	}
	return d.v
}

// columns is the value as a row of a function in FROM that returns t.
func (d datum) columns(t pgtypes.Type) []pgtypes.Value {
	switch {
	case !isRecord(t):
		return []pgtypes.Value{d.v}
	case d.fields == nil:
		return make([]pgtypes.Value, len(t.Def.Fields))
	}
	return d.fields
}

// fieldIndex finds a field of a record that has that name.
func (d datum) fieldIndex(record, field string) (int, error) {
	switch {
	case !isRecord(d.t):
		return 0, pgerr.New(codes.Syntax, `"%s.%s" is not a known variable`, record, field)
	case d.t.Def == nil:
		return 0, errUnassigned(record)
	}
	at := slices.IndexFunc(d.t.Def.Fields, func(f pgtypes.Field) bool { return f.Name == field })
	if at < 0 {
		return 0, pgerr.New(codes.UndefinedColumn, `record "%s" has no field "%s"`, record, field)
	}
	return at, nil
}

func errUnassigned(record string) error {
	return pgerr.New(codes.ObjectNotInPrerequisiteState, `record "%s" is not assigned yet`, record).
		WithDetail("The tuple structure of a not-yet-assigned record is indeterminate.")
}

func (d datum) field(at int) pgtypes.Value {
	if d.fields == nil {
		return pgtypes.Null
	}
	return d.fields[at]
}

// sameType compares the shapes of records, of which each statement makes its own.
func sameType(a, b pgtypes.Type) bool {
	return a == b || a.OID == b.OID && a.Mod == b.Mod && a.Def != nil && b.Def != nil && a.Def.OID == pgtypes.RecordOID &&
		a.Def.RowType == b.Def.RowType && sameFields(a.Def.Fields, b.Def.Fields)
}

func sameFields(a, b []pgtypes.Field) bool {
	return slices.EqualFunc(a, b, func(x, y pgtypes.Field) bool { return x.Name == y.Name && sameType(x.Type, y.Type) })
}

// convert casts as an assignment does, and through text where there is no such cast.
func (a *activation) convert(v pgtypes.Value, from, to pgtypes.Type) (pgtypes.Value, error) {
	v, err := a.cast(v, from, to)
	if err != nil {
		return v, err
	}
	return v, a.validate(v, to)
}

// validate tests a value against the domains in its type.
func (a *activation) validate(v pgtypes.Value, t pgtypes.Type) error {
	if !t.HasDomain() {
		return nil
	}
	m := a.m
	if current := m.host.Catalog(); m.validatedIn != current || len(m.validations) >= maxKept {
		m.validations, m.validatedIn = map[pgtypes.Type]eval.Program{}, current
	}
	validation := m.validations[t]
	if validation == nil {
		e, value, err := m.host.Binder().Validation(t)
		if err == nil {
			validation, err = eval.Compile(e, []*plan.Column{value})
		}
		if err != nil {
			return err
		}
		m.validations[t] = validation
	}
	_, err := validation(new(m.host.Frame(a.ctx, nil)), []pgtypes.Value{v})
	return err
}

func (a *activation) cast(v pgtypes.Value, from, to pgtypes.Type) (pgtypes.Value, error) {
	if v.IsNull() || from.Listed() == to.Listed() && (to.Mod == pgtypes.NoMod || to.Mod == from.Mod) {
		return v, nil
	}
	m, pair := a.m, [2]pgtypes.Type{from, to}
	cast, known := m.casts[pair]
	if !known {
		if bind.CanAssign(from, to) {
			cast = pgfunc.CastFor(from, to, false)
		}
		if len(m.casts) >= maxKept {
			clear(m.casts)
		}
		m.casts[pair] = cast
	}
	frame := m.host.Frame(a.ctx, nil)
	if cast == nil {
		return pgtypes.Parse(frame.Env, to, pgtypes.Format(frame.Env, from, v))
	}
	return cast(frame.Call(pair[:1], to), []pgtypes.Value{v})
}

// converted is convert for a datum. A row with too few fields is filled with NULLs, and one with too many is cut short.
func (a *activation) converted(d datum, to pgtypes.Type) (_ datum, err error) {
	switch {
	case d.isNull():
		return datum{t: to}, a.validate(pgtypes.Null, to)
	case isRecord(to) && to.Def == nil && d.fields == nil:
		return d, pgerr.New(codes.DatatypeMismatch, "cannot assign non-composite value to a record variable")
	case isRecord(to) && to.Def == nil:
		return rowDatum(d.t, d.fields), nil
	case isRecord(to) && d.fields != nil:
		row := rowDatum(to, d.fields)
		err = a.checkWidths(len(d.fields), len(row.fields))
		for i := 0; err == nil && i < min(len(d.fields), len(row.fields)); i++ {
			row.fields[i], err = a.convert(d.fields[i], d.t.Def.Fields[i].Type, to.Def.Fields[i].Type)
		}
		if err == nil && to.HasDomain() {
			err = a.validate(row.packed(), to)
		}
		return row, err
	}
	v, err := a.convert(d.packed(), d.t, to)
	if err != nil {
		return d, err
	}
	return unpacked(to, v)
}

func (a *activation) assign(target plpgsql.Target, path []string, d datum) (err error) {
	if target.Field != "" {
		d, err = a.withField(a.values[target.Slot], target.Name, append([]string{target.Field}, path...), d)
	} else if d, err = a.converted(d, a.declared[target.Slot]); err == nil && target.NotNull && d.isNull() {
		err = pgerr.New(codes.NullValueNotAllowed, `null value cannot be assigned to variable "%s" declared NOT NULL`, target.Name)
	}
	if err == nil {
		a.set(target.Slot, d)
	}
	return err
}

// withField returns a record in which the field at the end of a path has another value.
func (a *activation) withField(record datum, name string, path []string, d datum) (datum, error) {
	at, err := record.fieldIndex(name, path[0])
	if err != nil {
		return record, err
	}
	t := record.t.Def.Fields[at].Type
	if len(path) > 1 {
		inner, err := unpacked(t, record.field(at))
		if err == nil {
			d, err = a.withField(inner, path[0], path[1:], d)
		}
		if err != nil {
			return record, err
		}
	}
	v, err := a.convert(d.packed(), d.t, t)
	if err != nil {
		return record, err
	}
	if record.fields == nil {
		record = rowDatum(record.t, nil)
	}
	record.fields[at] = v
	return record, nil
}

// assignRow gives a row to one record, or its columns to a list of variables. A nil row is one of NULLs.
func (a *activation) assignRow(targets []plpgsql.Target, shape pgtypes.Type, row []pgtypes.Value) error {
	for i, target := range targets {
		if target.Field == "" && isRecord(a.declared[target.Slot]) {
			if len(targets) > 1 {
				return pgerr.New(codes.Syntax, "record variable cannot be part of multiple-item INTO list")
			}
			return a.assign(target, nil, rowDatum(shape, row))
		}
		d := datum{t: pgtypes.Text}
		if i < len(row) {
			d = datum{t: shape.Def.Fields[i].Type, v: row[i]}
		}
		if err := a.assign(target, nil, d); err != nil {
			return err
		}
	}
	if row == nil {
		return nil
	}
	return a.checkWidths(len(row), len(targets))
}

// checkShape fails unless a row has exactly the types that are wanted.
func checkShape(got, wanted []pgtypes.Field, message string) error {
	mismatch := func(detail string, args ...any) error {
		return pgerr.New(codes.DatatypeMismatch, "%s", message).WithDetail(detail, args...)
	}
	for i := range min(len(got), len(wanted)) {
		from, to := got[i].Type, wanted[i].Type
		if got[i].Untyped {
			from = pgtypes.Unknown
		}
		if from.Listed() != to.Listed() || to.Mod != pgtypes.NoMod && from.Mod != to.Mod {
			return mismatch("Returned type %s does not match expected type %s in column %d.", pgtypes.FormatType(from, nil), pgtypes.FormatType(to, nil), i+1)
		}
	}
	if len(got) != len(wanted) {
		return mismatch("Number of returned columns (%d) does not match expected column count (%d).", len(got), len(wanted))
	}
	return nil
}
