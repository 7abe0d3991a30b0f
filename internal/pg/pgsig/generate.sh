#!/bin/sh
# Writes the signature tables from the PostgreSQL 15 server that the PG* variables name.
set -eu
cd "$(dirname "$0")"

table() {
	{
		echo "# Generated from PostgreSQL 15's catalog by internal/pg/pgsig/generate.sh. Do not edit."
		psql -XAt -F "$(printf '\t')" -v ON_ERROR_STOP=1 -c "$2"
	} >"$1"
}

table ../pgtypes/types.tsv "
	SELECT oid, typname, format_type(oid, NULL), typlen, typcategory, typispreferred, typelem, typarray
	FROM pg_type WHERE oid < 10000 ORDER BY oid"

table procs.tsv "
	SELECT p.oid, proname, proargtypes, prorettype, prokind, proisstrict, provolatile, proretset, provariadic,
		coalesce(aggkind, 'n'), coalesce(aggnumdirectargs, 0),
		(SELECT string_agg(n, ' ' ORDER BY i) FROM unnest(proargnames, proargmodes) WITH ORDINALITY a(n, m, i)
			WHERE coalesce(m, 'i') IN ('i', 'v', 'b')),
		(SELECT string_agg(n || ' ' || t, ' ' ORDER BY i)
			FROM unnest(proargnames, proargmodes, proallargtypes) WITH ORDINALITY a(n, m, t, i)
			WHERE m IN ('o', 't', 'b') AND n <> ''),
		pg_get_expr(proargdefaults, 0)
	FROM pg_proc p LEFT JOIN pg_aggregate ON aggfnoid = p.oid
	WHERE pronamespace = 'pg_catalog'::regnamespace AND 'internal'::regtype <> ALL (proargtypes::oid[])
	ORDER BY proname, p.oid"

table operators.tsv "
	SELECT oprname, oprleft, oprright, oprcode::oid FROM pg_operator ORDER BY 1, 2, 3"

table casts.tsv "
	SELECT castsource, casttarget, castcontext, castmethod FROM pg_cast ORDER BY 1, 2"
