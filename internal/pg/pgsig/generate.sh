#!/bin/sh
# Writes the signature tables from the PostgreSQL 15 server that the PG* variables name.
set -eu
cd "$(dirname "$0")"

table() {
	{
		echo "# Generated from PostgreSQL 15's catalog by internal/pg/pgsig/generate.sh. Do not edit."
		psql -XAtq -F "$(printf '\t')" -v ON_ERROR_STOP=1 -c "$2"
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

# The extensions are made in a transaction that is never committed. Their types get pgtypes' standard OIDs.
contrib() {
	table "$1" "BEGIN; CREATE EXTENSION citext; CREATE EXTENSION hstore; CREATE EXTENSION ltree;
		CREATE EXTENSION pg_trgm; CREATE EXTENSION btree_gin; CREATE EXTENSION btree_gist;
		CREATE FUNCTION standard(oid) RETURNS oid LANGUAGE sql RETURN coalesce((15999 + array_position(
			'{citext,_citext,hstore,_hstore,ltree,_ltree,lquery,_lquery,ltxtquery,_ltxtquery}'::regtype[], \$1::regtype))::oid, \$1);
		CREATE VIEW member AS SELECT extname, classid, objid FROM pg_depend JOIN pg_extension e ON e.oid = refobjid WHERE deptype = 'e' AND extname <> 'plpgsql';
		CREATE VIEW callable AS SELECT extname, p.*, 15200 + row_number() OVER (ORDER BY extname ~ '^btree', extname, proname, p.oid) AS number
		FROM pg_proc p JOIN member ON (classid, objid) = (p.tableoid, p.oid)
		WHERE NOT (prorettype || proargtypes::oid[])::regtype[] && '{internal,cstring,ghstore,ltree_gist,gtrgm}';
		$2; ROLLBACK"
}

contrib contrib_procs.tsv "
	SELECT number, proname, (SELECT string_agg(standard(t)::text, ' ' ORDER BY i) FROM unnest(proargtypes) WITH ORDINALITY a(t, i)),
		standard(prorettype), prokind, proisstrict, provolatile, proretset, provariadic, 'n', 0, NULL,
		(SELECT string_agg(n || ' ' || t, ' ' ORDER BY i)
			FROM unnest(proargnames, proargmodes, proallargtypes) WITH ORDINALITY a(n, m, t, i) WHERE m = 'o'),
		NULL, extname
	FROM callable ORDER BY number"

contrib contrib_casts.tsv "
	SELECT standard(castsource), standard(casttarget), castcontext, castmethod, extname
	FROM pg_cast c JOIN member ON (classid, objid) = (c.tableoid, c.oid) ORDER BY 1, 2"

contrib contrib_operators.tsv "
	SELECT oprname, standard(oprleft), standard(oprright), number
	FROM pg_operator JOIN callable ON callable.oid = oprcode ORDER BY 1, 2, 3"

contrib contrib_opclasses.tsv "
	SELECT extname, 15500 + row_number() OVER (ORDER BY extname, c.oid), opcmethod, opcname, standard(opcintype), opcdefault
	FROM pg_opclass c JOIN member ON (classid, objid) = (c.tableoid, c.oid) ORDER BY 2"
