#!/bin/sh
# Writes the keywords that need quoting from the PostgreSQL 15 server that the PG* variables name.
set -eu
cd "$(dirname "$0")"
{
	echo "# Generated from PostgreSQL 15's catalog by internal/pg/pgtypes/keywords.sh. Do not edit."
	psql -XAt -v ON_ERROR_STOP=1 -c "SELECT word FROM pg_get_keywords() WHERE catcode <> 'U' ORDER BY 1"
} >keywords.tsv
