#!/bin/sh
# Writes the system relations' definitions and built-in rows from the PostgreSQL 15 server that the PG* variables name.
set -eu
cd "$(dirname "$0")/data"

query() { psql -XAt -v ON_ERROR_STOP=1 -c "$1"; }

table() {
	{
		echo "# Generated from PostgreSQL 15's catalog by internal/sql/pgcatalog/generate.sh. Do not edit."
		query "COPY ($2) TO STDOUT"
	} >"$1.tsv"
}

# rows copies some of a relation's rows, with functions as OIDs and without privileges or expression trees.
rows() {
	columns=$(query "
		SELECT string_agg(CASE atttypid WHEN 'regproc'::regtype THEN attname || '::oid' WHEN 'pg_node_tree'::regtype THEN 'NULL'
			WHEN 'aclitem[]'::regtype THEN 'NULL' ELSE attname END, ', ' ORDER BY attnum)
		FROM pg_attribute WHERE attrelid = '$1'::regclass AND attnum > 0")
	table "$1" "SELECT $columns FROM $1 WHERE $2 ORDER BY 1"
}

table relations "
	SELECT c.oid, relnamespace::regnamespace, relname, relkind, relisshared, string_agg(
		concat_ws(' ', attname, coalesce(nullif(typbasetype, 0), atttypid), attnotnull), ' ' ORDER BY attnum)
	FROM pg_class c JOIN pg_attribute ON attrelid = c.oid AND attnum > 0 JOIN pg_type t ON t.oid = atttypid
	WHERE c.oid < 16384 AND relkind IN ('r', 'v') GROUP BY c.oid ORDER BY c.oid"

table keywords "SELECT * FROM pg_get_keywords()"
table encodings "SELECT n, pg_encoding_to_char(n) FROM generate_series(0, 63) n WHERE pg_encoding_to_char(n) <> ''"

for relation in pg_am pg_cast pg_extension pg_language pg_opclass pg_operator pg_opfamily pg_tablespace pg_ts_config; do
	rows $relation "oid < 16384"
done
rows pg_type "oid < 10000"
rows pg_proc "oid < 10000"
rows pg_range "rngtypid < 10000"
rows pg_collation "collname IN ('default', 'C', 'POSIX', 'ucs_basic', 'C.utf8')"
rows pg_description "classoid IN ('pg_am'::regclass, 'pg_extension'::regclass, 'pg_language'::regclass, 'pg_type'::regclass)"
rows pg_available_extensions "name = 'plpgsql'"
