package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// Class is pg_class.relkind.
type Class string

// The classes of relation that a survey reads.
const (
	Plain        Class = "r"
	Partitioned  Class = "p"
	View         Class = "v"
	Materialized Class = "m"
	Foreign      Class = "f"
)

// Relation is what the source says of a table or view, beyond its catalog entry.
type Relation struct {
	*catalog.Relation
	Class       Class
	SchemaOID   pgtypes.OID
	Fingerprint string
	Owner       string
	// Version changes with its row of pg_class, and Placement each time that it enters a schema.
	Version, Placement string
	// Owned and Readable are the surveying role's rights. Restricted is set if row security hides rows from it.
	Owned, Readable, Restricted bool
	RowSecurity                 bool
	FileNode                    pgtypes.OID
	// Parent is the table of which this is a partition. Attachment is new each time that it is attached.
	Parent     pgtypes.OID
	Attachment string
	// Detaching is set from the first step of DETACH CONCURRENTLY to its last. Reads of its table leave the partition out.
	Detaching bool
	// Bounds is the condition that picks a partition's rows from those of its topmost table. It is empty if none is known.
	Bounds string
	// Unpopulated is set for a materialized view that cannot be read before its next REFRESH.
	Unpopulated bool
	// WasEmpty is set for a partition that had no rows when it was first seen.
	WasEmpty bool
	// Native is set for a partition that is known to have been created as one, and never detached. Default is set for a default one.
	Native, Default bool
	// Children are its partitions, or the tables that inherit from it.
	Children []pgtypes.OID
	// Attributes match Columns.
	Attributes []Attribute
}

// Attribute is what the source says of a column, beyond its catalog entry.
type Attribute struct {
	// Version changes with the column's definition.
	Version string
	// Backfilled is set if rows that are older than the column read as its default.
	Backfilled bool
	// Missing is that value, unless it may not be text that can be read.
	Missing *string
	// Generation is pg_attribute.attgenerated: empty, "s" for stored or "v" for virtual.
	Generation string
	// Untrusted is set if computing the column runs code of a role that is neither a superuser nor the surveying one.
	Untrusted bool
	// CollateClause gives a value the column's collation. It is empty for a type without one.
	CollateClause string
}

// Quote returns a name as SQL. It always quotes, since each version of Postgres has keywords of its own.
func Quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// QuoteName returns a relation's qualified name as SQL.
func QuoteName(r *catalog.Relation) string { return Quote(r.Schema) + "." + Quote(r.Name) }

// String is the qualified name, for messages.
func (r *Relation) String() string {
	return pgtypes.QuoteIdent(r.Schema) + "." + pgtypes.QuoteIdent(r.Name)
}

type relationRow struct {
	Relation
	Fields []struct {
		catalog.Column
		Attribute
		TypeOID pgtypes.OID
		Mod     int32
	}
}

const columnsSQL = `SELECT attnum AS num, attname AS name, atttypid::int8 AS typeoid, atttypmod AS mod, a.xmin AS version,
	attnotnull AND NOT EXISTS (SELECT FROM pg_constraint WHERE conrelid = attrelid AND contype = 'n' AND NOT convalidated) AS notnull,
	atthasmissing AS backfilled, attgenerated AS generation, attidentity AS identity,
	(SELECT v FROM array_to_string(attmissingval, '') v WHERE getdatabaseencoding() = 'UTF8' OR v !~ '[^[:ascii:]]') AS missing,
	(SELECT CASE WHEN collnamespace = 11 THEN collname::text ELSE collnamespace::regnamespace || '.' || collname END
		FROM pg_collation WHERE oid = attcollation AND collname <> 'default' AND atttypid <> 'name'::regtype) AS collation,
	(SELECT format('COLLATE %s.%I', collnamespace::regnamespace, collname) FROM pg_collation WHERE oid = attcollation) AS collateclause,
	attgenerated <> '' AND EXISTS (SELECT FROM pg_attrdef e
		JOIN pg_depend d ON (d.classid, d.objid, d.objsubid) IN ((e.tableoid, e.oid, 0), (rel.tableoid, rel.oid, attnum))
		JOIN pg_roles o ON o.oid = CASE d.refclassid
			WHEN 'pg_proc'::regclass THEN (SELECT proowner FROM pg_proc WHERE oid = d.refobjid)
			WHEN 'pg_operator'::regclass THEN (SELECT oprowner FROM pg_operator WHERE oid = d.refobjid)
			WHEN 'pg_type'::regclass THEN (SELECT typowner FROM pg_type WHERE oid = d.refobjid AND typtype <> 'e')
			WHEN 'pg_class'::regclass THEN (SELECT typowner FROM pg_attribute input JOIN pg_type t ON t.oid = input.atttypid
				WHERE input.attrelid = d.refobjid AND input.attnum = d.refobjsubid AND typtype <> 'e') END
		WHERE adrelid = attrelid AND adnum = attnum AND NOT o.rolsuper AND o.rolname <> current_user) AS untrusted
	FROM pg_attribute a WHERE attrelid = rel.oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum`

const indexesSQL = `SELECT indexrelid::int8 AS oid, x.relname AS name, amname AS method, indisunique AS unique,
	indisreplident AS replicaidentity, to_jsonb(i) -> 'indnullsnotdistinct' AS nullsnotdistinct,
	ARRAY(SELECT json_build_object('column', indkey[k], 'descending', indoption[k] & 1 > 0, 'nullsfirst', indoption[k] & 2 > 0)
		FROM generate_series(0, indnkeyatts - 1) k) AS keys
	FROM pg_index i JOIN pg_class x ON x.oid = indexrelid JOIN pg_am m ON m.oid = x.relam
	WHERE indrelid = rel.oid AND indisvalid AND indexprs IS NULL AND indpred IS NULL ORDER BY indexrelid`

const constraintsSQL = `SELECT k.oid::int8, conname AS name, contype AS kind, conkey AS columns, conindid::int8 AS index,
	confrelid::int8 AS reftable, confkey AS refcolumns, trim(confdeltype::text) AS ondelete, trim(confupdtype::text) AS onupdate,
	confmatchtype = 'f' AS matchfull, condeferrable AS deferrable, condeferred AS initiallydeferred, NOT convalidated AS notvalid
	FROM pg_constraint k JOIN pg_index ON indexrelid = conindid
	WHERE conrelid = rel.oid AND indisvalid AND (contype IN ('p', 'u') OR contype = 'f' AND conparentid = 0) ORDER BY k.oid`

// nativeSQL finds a column that has not changed since the command that made its table, and that was inherited already then.
// Attaching and detaching write the rows of all columns but the system's. An xmax may have overwritten a cmin.
const nativeSQL = `relispartition AND EXISTS (SELECT FROM pg_attribute own JOIN pg_attribute sys USING (attrelid)
	WHERE attrelid = rel.oid AND own.attinhcount > 0 AND sys.attnum = -1
	AND own.xmin = up.xmin AND own.xmin = sys.xmin AND own.cmin = sys.cmin AND own.xmax = 0 AND sys.xmax = 0)`

func relationsSQL(version int) string {
	return `SELECT rel.oid::int8, nspname AS schema, relnamespace::int8 AS schemaoid, relname AS name, relkind AS class,
	relnatts AS lastcolumnnum, relpersistence = 'u' AS unlogged, nullif(relreplident, 'd') AS replicaidentity, reloptions AS options,
	pg_get_userbyid(relowner) AS owner, pg_has_role(relowner, 'USAGE') AS owned, relfilenode::int8 AS filenode,
	has_table_privilege(rel.oid, 'SELECT') AND has_schema_privilege(relnamespace, 'USAGE') AS readable,
	relrowsecurity AS rowsecurity, relrowsecurity AND row_security_active(rel.oid) AS restricted,
	rel.xmin AS version, (SELECT d.xmin FROM pg_depend d
		WHERE (classid, objid, objsubid, refclassid) = (rel.tableoid, rel.oid, 0, n.tableoid) LIMIT 1) AS placement,
	up.inhparent::int8 AS parent, up.xmin AS attachment, to_jsonb(up) -> 'inhdetachpending' AS detaching, NOT relispopulated AS unpopulated,
	` + nativeSQL + ` AS native, EXISTS (SELECT FROM pg_partitioned_table WHERE partrelid = up.inhparent AND partdefid = rel.oid) AS default,
	ARRAY(SELECT inhrelid::int8 FROM pg_inherits WHERE inhparent = rel.oid ORDER BY 1) AS children,
	(SELECT json_agg(q) FROM (` + columnsSQL + `) q) AS fields,
	(SELECT json_agg(q) FROM (` + indexesSQL + `) q) AS indexes,
	(SELECT json_agg(q) FROM (` + constraintsSQL + `) q) AS constraints,
	` + FingerprintSQL(version, "rel.oid") + ` AS fingerprint
	FROM pg_class rel JOIN pg_namespace n ON n.oid = relnamespace LEFT JOIN pg_inherits up ON up.inhrelid = rel.oid AND relispartition
	WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND ` + userSchema
}

func (s *Survey) readRelations(ctx context.Context, c *Conn, previous *Survey) error {
	var rows []*relationRow
	if err := c.Select(ctx, &rows, relationsSQL(s.Version)); err != nil {
		return err
	}
	for _, row := range rows {
		r := &row.Relation
		if r.Kind, r.Followed = catalog.Table, true; r.Class == View {
			r.Kind, r.Followed = catalog.View, false
		}
		for _, field := range row.Fields {
			field.Type, _ = s.types.resolve(field.TypeOID, field.Mod) // The snapshot has every column's type.
			r.Columns, r.Attributes = append(r.Columns, new(field.Column)), append(r.Attributes, field.Attribute)
		}
		if err := s.readLocked(ctx, c, r, previous.relation(r.OID)); err != nil {
			return err
		}
		if r.Class != View || r.Query != "" {
			s.Relations[r.OID] = r
			s.Catalog.PutRelation(r.Relation)
		}
	}
	return s.readBounds(ctx, c, previous)
}

// readLocked reads the parts of a relation that Postgres gives only under a lock on it.
func (s *Survey) readLocked(ctx context.Context, c *Conn, r, before *Relation) (err error) {
	unchanged := before != nil && before.Fingerprint == r.Fingerprint
	text := func(expression string) string {
		var row struct{ Text string }
		if err == nil {
			_, err = c.getUnlessLocked(ctx, &row, "SELECT "+expression+" AS text")
		}
		s.Partial = s.Partial || row.Text == ""
		return row.Text
	}
	switch {
	case r.Class == View && unchanged:
		r.Query = before.Query
	case r.Class == View:
		r.Query = text(fmt.Sprintf("rtrim(pg_get_viewdef(%d::oid), ';')", r.OID))
	case r.Parent != 0 && before != nil && before.Attachment == r.Attachment:
		r.WasEmpty = before.WasEmpty
	case r.Parent != 0 && before == nil:
		r.WasEmpty = text(fmt.Sprintf("pg_relation_size(%d::oid)::text", r.OID)) == "0"
	}
	for i, column := range r.Columns {
		switch {
		case r.Attributes[i].Generation == "":
		case unchanged && before.Columns[i].Generated != "":
			column.Generated = before.Columns[i].Generated
		default:
			column.Generated = text(fmt.Sprintf("(SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE adrelid = %d AND adnum = %d)", r.OID, column.Num))
		}
	}
	return err
}

// Family lists a table and its partitions at every depth, parents first.
func (s *Survey) Family(r *Relation) []*Relation {
	family := []*Relation{r}
	for _, oid := range r.Children {
		if child := s.Relations[oid]; child != nil && child.Parent == r.OID {
			family = append(family, s.Family(child)...)
		}
	}
	return family
}

// Leaves lists the tables that hold a table's rows: its partitions, or else itself.
func (s *Survey) Leaves(r *Relation) []*Relation {
	return slices.DeleteFunc(s.Family(r), func(member *Relation) bool { return member.Class == Partitioned })
}

// Root returns the topmost table of which r is a partition, or else r.
func (s *Survey) Root(r *Relation) *Relation {
	for s.Relations[r.Parent] != nil {
		r = s.Relations[r.Parent]
	}
	return r
}
