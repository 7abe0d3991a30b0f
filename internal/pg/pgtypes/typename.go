package pgtypes

import (
	"fmt"
	"slices"
	"strings"
)

// FormatType is Postgres's format_type(oid, typmod). A type that is not built in gets its schema in front,
// unless that is on searchPath.
func FormatType(t Type, searchPath []string) string {
	if elem, isArray := t.Elem(); isArray && !t.IsDomain() && t.OID != Int2VectorOID && t.OID != OidVectorOID {
		return FormatType(elem, searchPath) + "[]"
	}
	info, builtin := Builtin(t.Listed())
	def := t.Named()
	switch {
	case builtin:
		return formatBuiltinType(t, info.SQLName)
	case def == nil:
		return t.String()
	case def.Schema == "" || def.Schema == "pg_catalog" || slices.Contains(searchPath, def.Schema):
		return QuoteIdent(def.Name)
	}
	return QuoteIdent(def.Schema) + "." + QuoteIdent(def.Name)
}

func formatBuiltinType(t Type, name string) string {
	if t.Mod < 0 {
		// Their SQL names alone would mean a length of one.
		switch t.OID {
		case BpcharOID:
			return "bpchar"
		case BitOID:
			return `"bit"`
		}
		return name
	}
	switch t.OID {
	case BpcharOID, VarcharOID:
		if t.Mod > lengthModBias {
			return fmt.Sprintf("%s(%d)", name, t.Mod-lengthModBias)
		}
	case NumericOID:
		if precision, scale, limited := t.NumericLimits(); limited {
			return fmt.Sprintf("%s(%d,%d)", name, precision, scale)
		}
	case TimeOID, TimeTZOID, TimestampOID, TimestampTZOID:
		return strings.Replace(name, " ", fmt.Sprintf("(%d) ", t.Mod), 1)
	case IntervalOID:
		return name + intervalModText(t.Mod)
	case BitOID, VarbitOID:
		return fmt.Sprintf("%s(%d)", name, t.Mod)
	}
	return name
}

// intervalModText spells a modifier that holds a mask of fields above a 16-bit precision.
func intervalModText(mod int32) string {
	const everyField, anyPrecision = 0x7fff, 0xffff
	var text string
	if mask := mod >> 16; mask != everyField {
		var fields []string
		for _, field := range []struct {
			name string
			bit  int
		}{{"year", 2}, {"month", 1}, {"day", 3}, {"hour", 10}, {"minute", 11}, {"second", 12}} {
			if mask>>field.bit&1 != 0 {
				fields = append(fields, field.name)
			}
		}
		if len(fields) > 0 {
			text = " " + fields[0]
		}
		if len(fields) > 1 {
			text += " to " + fields[len(fields)-1]
		}
	}
	if precision := mod & anyPrecision; precision != anyPrecision {
		text += fmt.Sprintf("(%d)", precision)
	}
	return text
}
