#!/bin/sh
# Writes the configurations and the English stop words of the PostgreSQL 15 server that the PG* variables name.
set -eu
cd "$(dirname "$0")"

table() {
	{
		echo "# Generated from PostgreSQL 15 by internal/pg/textsearch/generate.sh. Do not edit."
		psql -XAt -F "$(printf '\t')" -v ON_ERROR_STOP=1 -c "$2"
	} >"$1"
}

table configurations.tsv "SELECT oid, cfgname FROM pg_ts_config ORDER BY 1"
table english.tsv "
	SELECT regexp_split_to_table(rtrim(pg_read_file(setting || '/tsearch_data/english.stop'), e'\n'), e'\n')
	FROM pg_config WHERE name = 'SHAREDIR' ORDER BY 1"
