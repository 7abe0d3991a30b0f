package postgres

import "strings"

// schemaPublicationsSince is the first version that has pg_publication_namespace.
const schemaPublicationsSince = 150000

// Every change to a catalog row gives it a new xmin, so a change that is undone still shows. VACUUM and ANALYZE
// write in place, and do not. Nothing here takes a lock on the relation, or depends on a setting or a privilege.
const fingerprintSQL = `(WITH RECURSIVE yoda_family (member, link) AS (
		SELECT (@oid)::pg_catalog.oid, NULL::pg_catalog.xid
		UNION ALL SELECT i.inhrelid, i.xmin FROM yoda_family f, LATERAL (
			SELECT inhrelid, xmin FROM pg_catalog.pg_inherits WHERE inhparent = f.member OFFSET 0) i)
	SELECT pg_catalog.hashtextextended(pg_catalog.concat(` + StartedSQL + `,
		ARRAY(SELECT (SELECT pg_catalog.concat_ws(' ', c.oid, f.link, c.xmin, c.relfilenode,
			(SELECT nspname FROM pg_catalog.pg_namespace WHERE oid = c.relnamespace),
			ARRAY(SELECT xmin FROM pg_catalog.pg_attribute WHERE attrelid = c.oid AND attnum > 0 ORDER BY attnum),
			ARRAY(SELECT xmin FROM pg_catalog.pg_index WHERE indrelid = c.oid AND (indisprimary OR indisreplident) ORDER BY indexrelid),
			ARRAY(SELECT oid FROM pg_catalog.pg_publication_rel WHERE prrelid = c.oid ORDER BY oid),
			CASE WHEN c.relkind = 'v' THEN ARRAY(
				SELECT pg_catalog.concat_ws(' ', r.xmin, d.refobjid, d.refobjsubid,
					(pg_catalog.pg_identify_object(d.refclassid, d.refobjid, d.refobjsubid)).identity)
				FROM pg_catalog.pg_rewrite r JOIN pg_catalog.pg_depend d ON d.classid = r.tableoid AND d.objid = r.oid
				WHERE r.ev_class = c.oid ORDER BY r.oid, d.refclassid, d.refobjid, d.refobjsubid) END,
			CASE WHEN EXISTS (SELECT FROM pg_catalog.pg_attribute WHERE attrelid = c.oid AND atttypid >= 16384) THEN ARRAY(
				SELECT a.xmin FROM pg_catalog.pg_class t JOIN pg_catalog.pg_attribute a ON a.attrelid = t.oid
				WHERE t.relkind = 'c' ORDER BY t.oid, a.attnum) END)
			FROM pg_catalog.pg_class c WHERE c.oid = f.member) FROM yoda_family f ORDER BY f.member),
		ARRAY(SELECT xmin FROM pg_catalog.pg_enum ORDER BY oid),
		ARRAY(SELECT xmin FROM pg_catalog.pg_publication ORDER BY oid)@schemas) COLLATE pg_catalog."C", 0)::pg_catalog.text)`

// FingerprintSQL returns a text expression for the relation whose OID the expression oid gives, on a server of that
// version. It changes with the relation's name, columns, key, storage, partitions, children, row security, grants,
// publications and view definition, with any enum's labels, and when the server restarts.
// The expression oid must not refer to the aliases a, c, d, f, i, r or t.
func FingerprintSQL(version int, oid string) string {
	schemas := ""
	if version >= schemaPublicationsSince {
		schemas = ", ARRAY(SELECT oid FROM pg_catalog.pg_publication_namespace ORDER BY oid)"
	}
	return strings.NewReplacer("@oid", oid, "@schemas", schemas).Replace(fingerprintSQL)
}

const userSchema = `nspname !~ '^pg_' AND nspname <> 'information_schema'`

// digestSQL changes with anything that a Survey holds. Temporary tables, which come and go, do not count.
func digestSQL(version int) string {
	catalogs := []string{"pg_enum", "pg_inherits", "pg_publication", "pg_publication_rel", "pg_namespace WHERE " + userSchema,
		"pg_type WHERE oid >= 16384 AND typrelid = 0 AND typelem = 0", "pg_rewrite WHERE oid >= 16384",
		"pg_extension", "pg_collation WHERE oid >= 16384", "pg_operator WHERE oid >= 16384", "pg_cast WHERE oid >= 16384",
		"pg_event_trigger", "pg_policy", "pg_constraint WHERE contype = 'f' AND conrelid IN (SELECT oid FROM pg_class WHERE relpersistence <> 't')", userFunctions}
	if version >= schemaPublicationsSince {
		catalogs = append(catalogs, "pg_publication_namespace")
	}
	var sql strings.Builder
	sql.WriteString("SELECT concat_ws(' ', " + StartedSQL + ", " + rolesDigestSQL)
	for _, from := range catalogs {
		sql.WriteString(", (SELECT sum(hashtextextended(xmin::text, 0)) FROM " + from + ")")
	}
	sql.WriteString(`, (SELECT sum(hashtextextended(concat_ws(' ', c.oid, c.xmin,
		has_table_privilege(c.oid, 'SELECT'), has_schema_privilege(c.relnamespace, 'USAGE'), pg_has_role(c.relowner, 'USAGE'),
		c.relrowsecurity AND row_security_active(c.oid),
		ARRAY(SELECT xmin FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 ORDER BY attnum),
		ARRAY(SELECT xmin FROM pg_index WHERE indrelid = c.oid ORDER BY indexrelid)), 0))
		FROM pg_class c WHERE c.oid >= 16384 AND c.relpersistence <> 't' AND c.relkind IN ('r', 'p', 'v', 'm', 'f', 'c'))) AS digest`)
	return sql.String()
}
