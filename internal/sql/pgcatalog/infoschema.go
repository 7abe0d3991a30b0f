package pgcatalog

import (
	"maps"
	"strconv"
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/bind"
	"github.com/yoda-proxy/yoda/internal/sql/deparse"
	"github.com/yoda-proxy/yoda/internal/sql/depend"
)

func init() {
	maps.Copy(listers, map[string]func(*listing){
		"schemata": (*listing).standardSchemas, "tables": (*listing).standardTables, "views": (*listing).standardViews,
		"columns": (*listing).standardColumns, "sequences": (*listing).standardSequences,
		"view_table_usage": (*listing).viewUsage, "view_column_usage": (*listing).viewUsage, "column_column_usage": (*listing).generationUsage,
		"information_schema_catalog_name": func(l *listing) { l.add(cells{"catalog_name": text(l.session.Database())}) },
		"character_sets": func(l *listing) {
			l.add(cells{"character_set_name": text("UTF8"), "character_repertoire": text("UCS"), "form_of_use": text("UTF8")})
		},
	})
}

// named makes the three columns with which information_schema names an object, such as table_catalog, table_schema and table_name.
func (l *listing) named(prefix, schema, name string) cells {
	return cells{prefix + "_catalog": text(l.session.Database()), prefix + "_schema": text(schema), prefix + "_name": text(name)}
}

func (l *listing) table(relation *catalog.Relation) cells {
	return l.named("table", relation.Schema, relation.Name)
}

func yesOrNo(condition bool) pgtypes.Value {
	if condition {
		return text("YES")
	}
	return text("NO")
}

func (l *listing) standardSchemas() {
	for _, schema := range l.allSchemas() {
		if object := schemaRights(l.Catalog, schema); !l.isHidden(object) {
			l.add(cells{"catalog_name": text(l.session.Database()), "schema_name": text(schema.Name), "schema_owner": l.roleName(object.Owner)})
		}
	}
}

func (l *listing) standardTables() {
	for _, relation := range l.allRelations() {
		if kind := map[string]string{"r": "BASE TABLE", "p": "BASE TABLE", "v": "VIEW"}[relkind(relation)]; kind != "" && !l.Catalog.IsOtherTemp(relation.Schema) {
			if relation.IsTemporary() {
				kind = "LOCAL TEMPORARY"
			}
			l.add(l.table(relation), cells{"table_type": text(kind), "is_insertable_into": yesOrNo(takesWrites(l.Catalog, relation)), "is_typed": yesOrNo(false)})
		}
	}
}

// writableColumns is nil for all but a view that can be written through.
func writableColumns(c *catalog.Catalog, relation *catalog.Relation) []bool {
	if relation.Kind != catalog.View || relation.Query == "" {
		return nil
	}
	view, err := deparse.BindView(c, relation)
	if err != nil {
		return nil
	}
	return bind.WritableColumns(view.Query)
}

func takesWrites(c *catalog.Catalog, relation *catalog.Relation) bool {
	return relkind(relation) == "r" || relation.PartitionBy != nil || writableColumns(c, relation) != nil
}

func (l *listing) standardViews() {
	never := yesOrNo(false)
	for _, view := range l.allRelations() {
		if relkind(view) == "v" {
			updatable := yesOrNo(takesWrites(l.Catalog, view))
			l.add(l.table(view), cells{
				"view_definition": l.viewDefinition(view), "check_option": text(string(view.CheckOption())), "is_updatable": updatable, "is_insertable_into": updatable,
				"is_trigger_updatable": never, "is_trigger_deletable": never, "is_trigger_insertable_into": never,
			})
		}
	}
}

func (l *listing) standardColumns() {
	for _, relation := range l.allRelations() {
		if relation.Kind == catalog.Sequence || relation.Kind == catalog.Composite || relation.IsMaterialized() {
			continue
		}
		table, writable := l.table(relation).with(cells{"is_self_referencing": yesOrNo(false)}), writableColumns(l.Catalog, relation)
		for i, column := range relation.Columns {
			if !l.Authority.User.Superuser && l.hidesColumn(relation, column) {
				continue
			}
			l.add(table, l.describeColumnType(column.Type), l.describeSource(relation, column), cells{
				"column_name": text(column.Name), "ordinal_position": number(column.Num), "dtd_identifier": digits(int64(column.Num)),
				"is_nullable": yesOrNo(!column.NotNull && !refusesNull(column.Type)), "is_updatable": yesOrNo(relkind(relation) == "r" || writable != nil && writable[i]),
			})
		}
	}
}

func digits(n int64) pgtypes.Value { return text(strconv.FormatInt(n, 10)) }

// describeSource makes the columns that tell where a column's values come from, and how they are ordered.
func (l *listing) describeSource(relation *catalog.Relation, column *catalog.Column) cells {
	row := cells{"is_identity": yesOrNo(column.Identity != ""), "identity_cycle": yesOrNo(false), "is_generated": text("NEVER")}
	switch {
	case column.Generated != "":
		row["is_generated"], row["generation_expression"] = text("ALWAYS"), l.printed(l.Stored(column.Generated, relation))
	case column.Identity != "":
		s := l.OwnedSequence(relation, column).Sequence
		row["identity_generation"] = text(map[catalog.Identity]string{catalog.IdentityAlways: "ALWAYS", catalog.IdentityByDefault: "BY DEFAULT"}[column.Identity])
		row["identity_start"], row["identity_increment"], row["identity_cycle"] = digits(s.Start), digits(s.Increment), yesOrNo(s.Cycle)
		row["identity_maximum"], row["identity_minimum"] = digits(s.Max), digits(s.Min)
	case column.Default != "":
		row["column_default"] = l.printed(l.Stored(column.Default, nil))
	}
	if name := column.EffectiveCollation(); name != "" {
		maps.Copy(row, l.named("collation", catalog.SystemSchema, name))
	}
	return row
}

// describeType makes the columns that describe a data type.
func (l *listing) describeType(t pgtypes.Type) cells {
	var row cells
	if info, builtin := pgtypes.Builtin(t.Listed()); builtin {
		row = l.named("udt", catalog.SystemSchema, info.Name)
		row["data_type"] = text(info.SQLName)
	} else if def := t.Named(); def.Listed() != t.Listed() {
		row = l.named("udt", def.Schema, arrayTypeName(def.Name))
	} else {
		row = l.named("udt", def.Schema, def.Name)
		row["data_type"] = text("USER-DEFINED")
	}
	if t.IsArray() {
		row["data_type"] = text("ARRAY")
	}
	if t.Domain == nil {
		maps.Copy(row, typeLimits(t))
	}
	return row
}

// typeLimits makes the columns that hold a type's length, precision and scale.
func typeLimits(t pgtypes.Type) cells {
	const lengthBias, bytesPerCharacter, unlimitedBytes, finestPrecision = 4, 4, 1 << 30, 6
	switch t.OID {
	case pgtypes.TextOID, pgtypes.VarcharOID, pgtypes.BpcharOID:
		if t.Mod == pgtypes.NoMod {
			return cells{"character_octet_length": number(unlimitedBytes)}
		}
		return cells{"character_maximum_length": number(t.Mod - lengthBias), "character_octet_length": number((t.Mod - lengthBias) * bytesPerCharacter)}
	case pgtypes.BitOID, pgtypes.VarbitOID:
		return cells{"character_maximum_length": when(t.Mod != pgtypes.NoMod, number(t.Mod))}
	case pgtypes.Int2OID, pgtypes.Int4OID, pgtypes.Int8OID:
		return cells{"numeric_precision": number(t.Size() * 8), "numeric_precision_radix": number(2), "numeric_scale": number(0)}
	case pgtypes.Float4OID:
		return cells{"numeric_precision": number(24), "numeric_precision_radix": number(2)}
	case pgtypes.Float8OID:
		return cells{"numeric_precision": number(53), "numeric_precision_radix": number(2)}
	case pgtypes.NumericOID:
		precision, scale, limited := t.NumericLimits()
		return cells{"numeric_precision": when(limited, number(precision)), "numeric_precision_radix": number(10), "numeric_scale": when(limited, number(scale))}
	case pgtypes.DateOID:
		return cells{"datetime_precision": number(0)}
	case pgtypes.TimeOID, pgtypes.TimeTZOID, pgtypes.TimestampOID, pgtypes.TimestampTZOID:
		return cells{"datetime_precision": number(min(t.Mod&0xffff, finestPrecision))}
	case pgtypes.IntervalOID:
		_, fields, _ := strings.Cut(pgtypes.FormatType(t, nil), " ")
		return cells{"datetime_precision": number(min(t.Mod&0xffff, finestPrecision)), "interval_type": optional(strings.ToUpper(fields))}
	}
	return nil
}

func (l *listing) standardSequences() {
	for _, relation := range l.relations(catalog.Sequence) {
		if _, column := l.SequenceOwner(relation); column != nil && column.Identity != "" {
			continue
		}
		s := relation.Sequence
		l.add(l.named("sequence", relation.Schema, relation.Name), l.describeType(pgtypes.Of(s.Type)), cells{
			"start_value": digits(s.Start), "minimum_value": digits(s.Min), "maximum_value": digits(s.Max),
			"increment": digits(s.Increment), "cycle_option": yesOrNo(s.Cycle),
		})
	}
}

// viewUsage lists the tables that views read, or their columns if the relation has a place for those.
func (l *listing) viewUsage() {
	wanted := depend.RelationClass
	if l.relation.ColumnIndex("column_name") >= 0 {
		wanted = depend.ColumnClass
	}
	for _, edge := range depend.Of(l.session.Catalog()).Edges {
		if edge.From.Class != depend.RuleClass || edge.Kind != depend.Normal || edge.On.Class != wanted {
			continue
		}
		view, table := l.Catalog.Relation(edge.From.OID), l.Catalog.Relation(edge.On.OID)
		row := l.named("view", view.Schema, view.Name)
		if column := table.Column(edge.On.Column); column != nil {
			row["column_name"] = text(column.Name)
		}
		l.add(row, l.table(table))
	}
}

// generationUsage lists the columns from which each generated one is computed.
func (l *listing) generationUsage() {
	for _, edge := range depend.Of(l.session.Catalog()).Edges {
		if edge.From.Class == depend.DefaultClass && edge.Kind == depend.Normal && edge.On.Class == depend.ColumnClass {
			table := l.Catalog.Relation(edge.On.OID)
			l.add(l.table(table), cells{"column_name": text(table.Column(edge.On.Column).Name), "dependent_column": text(table.Column(edge.From.Column).Name)})
		}
	}
}
