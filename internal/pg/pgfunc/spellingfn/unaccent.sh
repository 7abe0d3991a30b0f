#!/bin/sh
# Writes what unaccent makes of each character, from the PostgreSQL 15 server that the PG* variables name.
set -eu
cd "$(dirname "$0")"
{
	echo "# Generated from PostgreSQL 15's unaccent by internal/pg/pgfunc/spellingfn/unaccent.sh. Do not edit."
	psql -XAtq -F "$(printf '\t')" -v ON_ERROR_STOP=1 -c "BEGIN" -c "CREATE EXTENSION IF NOT EXISTS unaccent" -c "
		SELECT n, unaccent(chr(n)) FROM generate_series(1, 1114111) n
		WHERE CASE WHEN n NOT BETWEEN 55296 AND 57343 THEN unaccent(chr(n)) <> chr(n) END ORDER BY 1" -c "ROLLBACK"
} >unaccent.tsv
