#!/bin/sh
# Writes the names of Postgres 15's error conditions, from the list that its package installs.
set -eu
{
	echo "# Generated from PostgreSQL 15's errcodes.txt by internal/pg/pgerr/generate.sh. Do not edit."
	awk '$2 == "E" && NF == 4 { print $4 "\t" $1 }' "${1:-/usr/share/postgresql/15}/errcodes.txt"
} >conditions.tsv
