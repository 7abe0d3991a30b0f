package pgcatalog

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/deparse"
	"github.com/yoda-proxy/yoda/internal/sql/depend"
)

func init() {
	maps.Copy(listers, map[string]func(*listing){
		"pg_namespace": (*listing).namespaces, "pg_class": (*listing).classes, "pg_attribute": (*listing).attributes,
		"pg_attrdef": (*listing).defaults, "pg_sequence": (*listing).sequences, "pg_rewrite": (*listing).rules,
	})
}

func (l *listing) namespaces() {
	for _, schema := range l.allSchemas() {
		l.add(cells{"oid": number(schema.OID), "nspname": text(schema.Name)}, l.owned("nsp", l.Catalog.OfSchema(schema).Protection))
	}
}

func relkind(relation *catalog.Relation) string {
	if system := systemRelations()[relation.Name]; system != nil && system.Relation == relation {
		return system.relkind
	} else if relation.PartitionBy != nil {
		return "p"
	} else if relation.IsMaterialized() {
		return "m"
	}
	return map[catalog.RelationKind]string{catalog.Table: "r", catalog.View: "v", catalog.Virtual: "v", catalog.Sequence: "S", catalog.Composite: "c"}[relation.Kind]
}

func count[T any](items []T, matches func(T) bool) int {
	n := 0
	for _, item := range items {
		if matches(item) {
			n++
		}
	}
	return n
}

// withTriggers tells which relations have triggers, if only the internal ones with which Postgres enforces foreign keys.
// Clients look for foreign keys only on those.
func (l *listing) withTriggers() map[pgtypes.OID]bool {
	has := map[pgtypes.OID]bool{}
	for _, table := range l.Catalog.Relations() {
		has[table.OID] = has[table.OID] || table.Triggers != nil
		for _, key := range table.Constraints {
			if key.Kind == catalog.ForeignKey || key.Deferrable {
				has[table.OID], has[key.RefTable] = true, true
			}
		}
	}
	return has
}

const pageSize = 8192

// sizeOf estimates a table's size. rows is -1 if that is unknown.
func sizeOf(session pgfunc.Session, relation *catalog.Relation) (rows, bytes int64) {
	if sizer, can := session.(tableSizer); can && relation.Kind == catalog.Table {
		return sizer.TableSize(relation)
	}
	if relation.Kind == catalog.Sequence {
		return 1, pageSize
	}
	return -1, 0
}

func (l *listing) classes() {
	const heapOID = 2
	triggers := l.withTriggers()
	for _, relation := range l.allRelations() {
		kind, system := relkind(relation), systemRelations()[relation.Name]
		rows, bytes := sizeOf(l.session, relation)
		rights := l.Catalog.Protection(relation.OID)
		common := cells{
			"relnamespace": l.schemaOID(relation.Schema), "relowner": number(rights.Owner), "relispopulated": flag(!relation.Unpopulated), "relreplident": text("n"),
			"relpersistence": text(persistence(relation)),
			"reltuples":      pgtypes.FloatValue(float64(float32(rows))),
		}
		row := cells{
			"oid": number(relation.OID), "relname": text(relation.Name), "relkind": text(kind), "relnatts": number(relation.LastColumnNum),
			"relhasindex": flag(len(relation.Indexes) > 0), "relhasrules": flag(kind == "v" || kind == "m"), "relhastriggers": flag(triggers[relation.OID]),
			"relchecks":   number(count(relation.Constraints, func(c *catalog.Constraint) bool { return c.Kind == catalog.Check })),
			"relisshared": flag(system != nil && system.Relation == relation && system.shared),
			"relacl":      when(kind != "c", l.acl(rights.ACL)), "relrowsecurity": flag(rights.RowSecurity), "relforcerowsecurity": flag(rights.Forced),
			"relpages": number(bytes / pageSize), "reloptions": textArray(relation.Options),
			"relhassubclass": flag(relation.HasChildren), "relispartition": flag(relation.Bound != nil), "relpartbound": when(relation.Bound != nil, text(boundMarker)),
		}
		if relation.HasRowType() {
			row["reltype"] = number(relation.OID + deparse.RowTypeOffset)
		}
		if kind != "v" && kind != "c" && kind != "p" {
			row["relfilenode"] = number(relation.OID)
		}
		if kind == "r" || kind == "m" {
			row["relam"] = number(heapOID)
		}
		if kind == "r" || relation.Kind == catalog.Table {
			row["relreplident"] = text(cmp.Or(relation.ReplicaIdentity, "d"))
		}
		indexKind := "i"
		if kind == "p" {
			indexKind = "I"
		}
		l.add(common, row)
		for _, index := range relation.Indexes {
			l.add(common, cells{
				"oid": number(index.OID), "relname": text(index.Name), "relkind": text(indexKind), "relfilenode": number(index.OID), "relispopulated": yes,
				"relam": number(builtinNamed("pg_am", index.Method)), "relnatts": number(len(index.Keys) + len(index.Include)),
				"reloptions": textArray(index.Options), "relispartition": flag(index.Parent != 0), "relhassubclass": flag(kind == "p" && relation.HasChildren),
			})
		}
	}
}

// systemColumns are the hidden columns of a table, numbered downwards from -1.
var systemColumns = []pgtypes.Field{
	{Name: "ctid", Type: pgtypes.Of(27)}, {Name: "xmin", Type: pgtypes.Of(pgtypes.XidOID)}, {Name: "cmin", Type: pgtypes.Of(29)},
	{Name: "xmax", Type: pgtypes.Of(pgtypes.XidOID)}, {Name: "cmax", Type: pgtypes.Of(29)}, {Name: "tableoid", Type: pgtypes.Oid},
}

// systemAttributes are the rows of pg_attribute for Postgres's own relations, which are most of them.
var systemAttributes = sync.OnceValue(func() [][]pgtypes.Value {
	l := newListing(systemRelations()["pg_attribute"].Relation)
	for _, relation := range System().Relations() {
		l.addAttributes(relation)
	}
	return l.rows
})

func (l *listing) attributes() {
	l.rows = slices.Clip(systemAttributes())
	for _, relation := range l.allRelations() {
		if relation.Schema != catalog.SystemSchema && relation.Schema != informationSchema {
			l.addAttributes(relation)
		}
	}
}

func (l *listing) addAttributes(relation *catalog.Relation) {
	if relation.Kind == catalog.Table {
		for i, field := range systemColumns {
			l.addAttribute(relation.OID, &catalog.Column{Num: int16(-1 - i), Name: field.Name, Type: field.Type, NotNull: true, Statistics: new(int32)}, nil)
		}
	}
	for num := int16(1); num <= relation.LastColumnNum; num++ {
		if column := relation.Column(num); column != nil {
			own := cells{"attislocal": flag(!column.Inherited), "attinhcount": number(l.Catalog.Sources(relation, column.Name))}
			if relation.Kind != catalog.Virtual {
				own["attacl"] = l.acl(l.Catalog.Protection(relation.OID).Columns[num])
			}
			l.addAttribute(relation.OID, column, own)
		} else {
			dropped := &catalog.Column{Num: num, Name: fmt.Sprintf("........pg.dropped.%d........", num), Type: pgtypes.Int4, Statistics: new(int32)}
			l.addAttribute(relation.OID, dropped, cells{"attisdropped": yes, "atttypid": number(0)})
		}
	}
	for _, index := range relation.Indexes {
		for _, column := range l.indexColumns(relation, index) {
			l.addAttribute(index.OID, column, cells{"attndims": number(0)})
		}
	}
}

func (l *listing) addAttribute(relation pgtypes.OID, column *catalog.Column, overrides cells) {
	layout := layoutOf(column.Type)
	row := cells{
		"attrelid": number(relation), "attname": text(column.Name), "attnum": number(column.Num), "atttypid": number(column.Type.Listed()),
		"atttypmod": number(declaredMod(column.Type)), "attstattarget": number(-1), "attcacheoff": number(-1), "attislocal": yes,
		"attlen": layout["typlen"], "attbyval": layout["typbyval"], "attalign": layout["typalign"], "attstorage": layout["typstorage"],
		"attnotnull": flag(column.NotNull), "atthasdef": flag(expressionOf(column) != ""), "attidentity": text(column.Identity),
		"attcollation": number(collationOf(column)),
	}
	if column.Type.IsArray() && !column.Type.IsDomain() {
		row["attndims"] = number(1 + column.ExtraDimensions)
	}
	if column.Generated != "" {
		row["attgenerated"] = text("s")
	}
	if column.Statistics != nil {
		row["attstattarget"] = number(*column.Statistics)
	}
	if column.Storage != "" {
		row["attstorage"] = text(column.Storage)
	}
	l.add(row, overrides)
}

func collationOf(column *catalog.Column) pgtypes.OID {
	if name := column.EffectiveCollation(); name != "" {
		return builtinNamed("pg_collation", name)
	}
	if column.Type.Scalar().IsCitext() {
		return builtinNamed("pg_collation", "default")
	}
	if builtin, found := builtinByOID("pg_type", column.Type.OID); found {
		return builtin.oid("typcollation")
	}
	return 0
}

// expressionOf returns what pg_attrdef has for a column, which is nothing for an identity column.
func expressionOf(column *catalog.Column) string {
	if column.Identity != "" {
		return ""
	}
	return cmp.Or(column.Generated, column.Default)
}

// firstDerivedOID starts the OIDs that only number the rows of pg_attrdef and pg_enum.
const firstDerivedOID pgtypes.OID = 1 << 30

// defaultOIDs numbers the rows of pg_attrdef.
func (l *listing) defaultOIDs() map[depend.Object]pgtypes.OID {
	oids := map[depend.Object]pgtypes.OID{}
	for _, table := range l.Catalog.Relations() {
		for _, column := range table.Columns {
			if expressionOf(column) != "" {
				oids[depend.Column(table.OID, column.Num)] = firstDerivedOID + pgtypes.OID(len(oids))
			}
		}
	}
	return oids
}

// defaults has the stored text where Postgres has a tree. Only pg_get_expr reads either.
func (l *listing) defaults() {
	oids := l.defaultOIDs()
	for _, table := range l.relations() {
		for _, column := range table.Columns {
			if expression := expressionOf(column); expression != "" {
				l.add(cells{"oid": number(oids[depend.Column(table.OID, column.Num)]), "adrelid": number(table.OID), "adnum": number(column.Num), "adbin": text(expression)})
			}
		}
	}
}

func (l *listing) sequences() {
	for _, relation := range l.relations(catalog.Sequence) {
		s := relation.Sequence
		l.add(cells{
			"seqrelid": number(relation.OID), "seqtypid": number(s.Type), "seqstart": number(s.Start), "seqincrement": number(s.Increment),
			"seqmax": number(s.Max), "seqmin": number(s.Min), "seqcache": number(s.Cache), "seqcycle": flag(s.Cycle),
		})
	}
}

func (l *listing) rules() {
	for _, view := range slices.DeleteFunc(l.relations(), func(r *catalog.Relation) bool { return r.Query == "" }) {
		l.add(cells{
			"oid": number(view.OID + deparse.RuleOffset), "rulename": text("_RETURN"), "ev_class": number(view.OID), "ev_type": text("1"),
			"ev_enabled": text("O"), "is_instead": yes, "ev_qual": text("<>"), "ev_action": text(view.Query),
		})
	}
}
