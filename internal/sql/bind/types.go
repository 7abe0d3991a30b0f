package bind

import (
	"slices"
	"strconv"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

const (
	maxStringLength     = 10485760
	maxNumericPrecision = 1000
	maxTimePrecision    = 6
	// An interval's modifier holds its fields above its precision; this value means that none was given.
	anyIntervalPrecision = 0xffff
)

func (c Context) typeNamed(name *pg.TypeName) pgtypes.Type {
	if name.Setof || name.PctType {
		unsupported(name.Location, "SETOF or %%TYPE in a type name")
	}
	schema, last := c.splitName(name.Names, name.Location)
	t, found := c.Catalog.FindType(schema, last, c.SearchPath)
	if relation := c.Catalog.FindRelation(schema, last, c.SearchPath); !found && relation != nil && relation.HasRowType() && c.Catalog.Upstream == nil {
		t, found = relation.RowType(), true
	}
	switch {
	case found:
	case schema != "" && c.Catalog.Schema(schema) == nil && schema != "pg_catalog":
		failAt(name.Location, codes.InvalidSchemaName, `schema "%s" does not exist`, schema)
	case schema == "information_schema" && slices.Contains([]string{"cardinal_number", "character_data", "sql_identifier", "time_stamp", "yes_or_no"}, last):
		unsupported(name.Location, `the domain "%s"`, last)
	case c.Catalog.FindRelation(schema, last, c.SearchPath) != nil:
		unsupported(name.Location, `using the row type of "%s"`, last)
	default:
		failAt(name.Location, codes.UndefinedObject, `type "%s" does not exist`, qualified(schema, last))
	}
	if !c.supports(t) {
		unsupported(name.Location, "type %s", t)
	}
	if len(name.Typmods) > 0 && t.Domain != nil {
		failAt(name.Location, codes.Syntax, `type modifier is not allowed for type "%s"`, t)
	} else if len(name.Typmods) > 0 {
		t.Mod = typeModifier(t, modifierArgs(name), name.Location)
	}
	if len(name.ArrayBounds) > 0 && t.IsDomain() && t.IsArray() {
		unsupported(name.Location, "an array of a domain over an array")
	}
	if len(name.ArrayBounds) == 0 || t.IsArray() {
		return t
	}
	array, exists := t.Array()
	if !exists {
		failAt(name.Location, codes.UndefinedObject, `type "%s[]" does not exist`, last)
	}
	return array
}

func modifierArgs(name *pg.TypeName) []int {
	args := make([]int, len(name.Typmods))
	for i, node := range name.Typmods {
		constant := node.GetAConst()
		if constant.GetIval() != nil {
			args[i] = int(constant.GetIval().Ival)
			continue
		}
		text := constant.GetSval().GetSval() + constant.GetFval().GetFval() + bareName(node)
		var err error
		if args[i], err = strconv.Atoi(text); err != nil {
			failAt(name.Location, codes.InvalidTextRepresentation, `invalid input syntax for type integer: "%s"`, text)
		}
	}
	return args
}

// typeModifier packs a type's arguments as Postgres does.
func typeModifier(t pgtypes.Type, args []int, location int32) int32 {
	require := func(holds bool, format string, args ...any) {
		if !holds {
			failAt(location, codes.InvalidParameterValue, format, args...)
		}
	}
	switch t.OID {
	case pgtypes.VarcharOID, pgtypes.BpcharOID:
		name := map[pgtypes.OID]string{pgtypes.VarcharOID: "varchar", pgtypes.BpcharOID: "char"}[t.OID]
		require(len(args) == 1, "invalid type modifier")
		require(args[0] >= 1, "length for type %s must be at least 1", name)
		require(args[0] <= maxStringLength, "length for type %s cannot exceed %d", name, maxStringLength)
		return int32(args[0]) + 4
	case pgtypes.BitOID, pgtypes.VarbitOID:
		name := map[pgtypes.OID]string{pgtypes.BitOID: "bit", pgtypes.VarbitOID: "varbit"}[t.OID]
		require(len(args) == 1, "invalid type modifier")
		require(args[0] >= 1, "length for type %s must be at least 1", name)
		require(args[0] <= 8*maxStringLength, "length for type %s cannot exceed %d", name, 8*maxStringLength)
		return int32(args[0])
	case pgtypes.NumericOID:
		require(len(args) <= 2, "invalid NUMERIC type modifier")
		precision, scale := args[0], append(args, 0)[1]
		require(precision >= 1 && precision <= maxNumericPrecision, "NUMERIC precision %d must be between 1 and %d", precision, maxNumericPrecision)
		require(scale >= -maxNumericPrecision && scale <= maxNumericPrecision,
			"NUMERIC scale %d must be between %d and %d", scale, -maxNumericPrecision, maxNumericPrecision)
		return pgtypes.NumericMod(precision, scale)
	case pgtypes.TimeOID, pgtypes.TimeTZOID, pgtypes.TimestampOID, pgtypes.TimestampTZOID:
		require(len(args) == 1, "invalid type modifier")
		require(args[0] >= 0, "precision must not be negative")
		return int32(min(args[0], maxTimePrecision))
	case pgtypes.IntervalOID:
		precision := anyIntervalPrecision
		if len(args) > 1 {
			require(args[1] >= 0, "precision must not be negative")
			precision = min(args[1], maxTimePrecision)
		}
		return int32(args[0]&0x7fff<<16 | precision)
	}
	failAt(location, codes.Syntax, `type modifier is not allowed for type "%s"`, t)
	return pgtypes.NoMod
}
