#!/bin/sh
# Writes the table of parameters from the PostgreSQL 15 server that the PG* variables name.
set -eu
cd "$(dirname "$0")"
{
	echo "# Generated from PostgreSQL 15's pg_settings by internal/pg/settings/generate.sh. Do not edit."
	psql -XAt -F "$(printf '\t')" -v ON_ERROR_STOP=1 -c "
		SELECT name, vartype, context, unit, boot_val, min_val, max_val, array_to_string(enumvals, ',')
		FROM pg_settings
		WHERE context IN ('user', 'superuser', 'internal') AND name !~ '^(shared_memory|ssl_library|extension_destdir)'
			OR name IN ('max_connections', 'max_prepared_transactions', 'max_locks_per_transaction', 'shared_buffers',
				'shared_preload_libraries', 'track_commit_timestamp', 'cluster_name', 'fsync', 'wal_level', 'log_timezone',
				'autovacuum_naptime', 'autovacuum_vacuum_scale_factor', 'autovacuum_vacuum_threshold')
		ORDER BY lower(name)"
} >parameters.tsv
