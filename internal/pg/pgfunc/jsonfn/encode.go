package jsonfn

import (
	"github.com/yoda-proxy/yoda/internal/pg/datetime"
	"github.com/yoda-proxy/yoda/internal/pg/jsonval"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// The separators between the outermost items of an array or record.
const (
	plainComma  = ","
	prettyComma = ",\n "
)

// encoder writes SQL values as JSON. It keeps its first error.
type encoder struct {
	env *pgtypes.Env
	out []byte
	err error
}

func (e *encoder) write(s string) { e.out = append(e.out, s...) }

func (e *encoder) fail(err error) {
	if e.err == nil {
		e.err = err
	}
}

func (e *encoder) result(f flavor) (pgtypes.Value, error) {
	if e.err != nil {
		return pgtypes.Null, e.err
	}
	return f.finish(e.out)
}

func isJSON(t pgtypes.Type) bool { return t.OID == pgtypes.JSONOID || t.OID == pgtypes.JSONBOID }

func isStructured(t pgtypes.Type) bool { return t.OID == pgtypes.RecordOID || t.IsArray() }

func (e *encoder) value(t pgtypes.Type, v pgtypes.Value, comma string) {
	switch {
	case v.IsNull():
		e.write("null")
	case t.IsOpaque():
		e.fail(pgerr.Unsupported("converting type %s to JSON", t))
	case isJSON(t):
		e.write(v.Text())
	case t.Standard() == pgtypes.HstoreOID: // It has a cast to json, which Postgres looks for.
		object, err := pgfunc.CastFor(t, pgtypes.JSON, true)(nil, []pgtypes.Value{v})
		e.fail(err)
		e.write(object.Text())
	case t.OID == pgtypes.RecordOID:
		e.record(t, v, comma)
	case t.IsArray():
		a, err := pgtypes.UnpackArray(t, v)
		e.fail(err)
		elem, _ := t.Elem()
		e.array(elem, a, comma)
	default:
		if text, bare := scalarText(e.env, t, v); bare {
			e.write(text)
		} else {
			e.out = jsonval.AppendString(e.out, text)
		}
	}
}

// key writes a value that is not NULL as an object's key.
func (e *encoder) key(t pgtypes.Type, v pgtypes.Value) {
	if isJSON(t) || isStructured(t) || t.Standard() == pgtypes.HstoreOID {
		e.fail(invalid("key value must be scalar, not array, composite, or json"))
		return
	}
	text, _ := scalarText(e.env, t, v)
	e.out = jsonval.AppendString(e.out, text)
}

func (e *encoder) array(elem pgtypes.Type, a pgtypes.Array, comma string) {
	e.write("[")
	for i := 0; len(a.Elems) > 0 && i < a.Dims[0].Length; i++ {
		if i > 0 {
			e.write(comma)
		}
		if len(a.Dims) > 1 {
			e.array(elem, a.Sub(i), plainComma)
		} else {
			e.value(elem, a.Elems[i], plainComma)
		}
	}
	e.write("]")
}

func (e *encoder) record(t pgtypes.Type, v pgtypes.Value, comma string) {
	values, err := pgtypes.UnpackRecord(t, v)
	e.fail(err)
	e.write("{")
	for i, value := range values {
		if i > 0 {
			e.write(comma)
		}
		field := t.Def.Fields[i]
		e.out = append(jsonval.AppendString(e.out, field.Name), ':')
		e.value(field.Type, value, plainComma)
	}
	e.write("}")
}

// scalarText spells a scalar, and says whether JSON takes it without quotes.
func scalarText(env *pgtypes.Env, t pgtypes.Type, v pgtypes.Value) (text string, bare bool) {
	switch {
	case t.OID == pgtypes.BoolOID && v.Bool():
		return "true", true
	case t.OID == pgtypes.BoolOID:
		return "false", true
	case t.OID == pgtypes.DateOID:
		return pgtypes.Format(pgtypes.Canonical, t, v), false
	case t.OID == pgtypes.TimestampOID:
		return string(datetime.AppendXSD(nil, v.Int(), nil)), false
	case t.OID == pgtypes.TimestampTZOID:
		return string(datetime.AppendXSD(nil, v.Int(), env.Zone)), false
	case t.IsString():
		return v.Text(), false
	}
	text = pgtypes.Format(env, t, v)
	return text, (t.IsInteger() || t.IsFloat() || t.OID == pgtypes.NumericOID) && jsonval.IsNumber(text)
}
