#!/bin/sh
# Rewrites the zone tables from a PostgreSQL 15 installation. PGHOST and the like name its server.
set -eu
header="# Generated from PostgreSQL 15 by internal/pg/datetime/generate.sh. Do not edit."
{
	echo "$header"
	psql -XAtc "select name from pg_timezone_names
		where name !~ '^(posix|right|localtime)' order by name collate \"C\""
} >zones.tsv
{
	echo "$header"
	echo "# abbreviation, seconds east, daylight time, the zone whose history defines it"
	psql -XAtF ' ' -c "select abbrev, extract(epoch from utc_offset)::int, is_dst from pg_timezone_abbrevs" |
		awk -v OFS='\t' 'NR == FNR { if ($1 ~ /^[A-Z]/ && $2 ~ /\//) zone[$1] = $2; next } { print $1, $2, $3, zone[$1] }' \
			"${PGSHARE:-/usr/share/postgresql/15}/timezonesets/Default" -
} >abbreviations.tsv
