-- Functions, procedures and DO blocks.

-- case: plpgsql-control-flow
CREATE FUNCTION collatz(n bigint) RETURNS int LANGUAGE plpgsql IMMUTABLE STRICT AS $$ DECLARE steps int := 0; BEGIN WHILE n <> 1 LOOP n := CASE WHEN n % 2 = 0 THEN n / 2 ELSE 3 * n + 1 END; steps := steps + 1; END LOOP; RETURN steps; END $$;
SELECT n, collatz(n), collatz(NULL) FROM generate_series(1, 9) n ORDER BY collatz(n), n;
CREATE FUNCTION spelled(VARIADIC xs int[]) RETURNS text LANGUAGE plpgsql AS $$ DECLARE x int; s text := ''; BEGIN <<outer_loop>> FOREACH x IN ARRAY xs LOOP FOR i IN REVERSE x..1 BY 2 LOOP CONTINUE outer_loop WHEN i = 3; EXIT outer_loop WHEN i = 8; CASE i WHEN 1, 2 THEN s := s || 'low '; ELSE s := s || i || ' '; END CASE; END LOOP; END LOOP; RETURN s; END $$;
SELECT spelled(2, 7, 4, 10, 1);
CREATE FUNCTION fib(n int) RETURNS numeric LANGUAGE plpgsql AS $$ BEGIN IF n < 2 THEN RETURN n; END IF; RETURN fib(n - 1) + fib(n - 2); END $$;
SELECT fib(12);
CREATE FUNCTION bottomless(n int) RETURNS int LANGUAGE plpgsql AS $$ BEGIN RETURN bottomless(n + 1); END $$;
-- error: 54001
SELECT bottomless(1);
SET statement_timeout = '100ms';
-- error: 57014
DO $$ BEGIN LOOP BEGIN PERFORM 1; EXCEPTION WHEN others THEN NULL; END; END LOOP; END $$;
RESET statement_timeout;

-- case: plpgsql-rows
CREATE TABLE pl_item (id int PRIMARY KEY, name text NOT NULL, price numeric(6,2));
INSERT INTO pl_item VALUES (1, 'pen', 1.5), (2, 'ink', 7), (3, 'pad', NULL);
CREATE FUNCTION pl_dearer(than numeric DEFAULT 1) RETURNS SETOF pl_item LANGUAGE plpgsql STABLE AS $$ DECLARE r pl_item%ROWTYPE; BEGIN FOR r IN SELECT * FROM pl_item WHERE price > than ORDER BY id LOOP r.price := r.price * 1.005; RETURN NEXT r; END LOOP; RETURN QUERY EXECUTE 'SELECT * FROM pl_item WHERE id = $1' USING 3; END $$;
SELECT * FROM pl_dearer();
SELECT name FROM pl_dearer(than => 2) ORDER BY 1;
SELECT i.id, count(d.id) FROM pl_item i LEFT JOIN LATERAL pl_dearer(i.price) d ON true GROUP BY 1 ORDER BY 1;
CREATE FUNCTION pl_stats(OUT total numeric, OUT n bigint) LANGUAGE plpgsql AS $$ BEGIN SELECT sum(price), count(*) INTO total, n FROM pl_item; END $$;
SELECT * FROM pl_stats();
SELECT (pl_stats()).n, pl_stats()::text;
CREATE FUNCTION pl_names() RETURNS TABLE (id int, label text) LANGUAGE plpgsql AS $$ DECLARE c CURSOR FOR SELECT i.id, i.name FROM pl_item i ORDER BY 1; BEGIN OPEN c; LOOP FETCH c INTO id, label; EXIT WHEN NOT FOUND; RETURN NEXT; END LOOP; CLOSE c; END $$;
SELECT * FROM pl_names();
CREATE FUNCTION pl_one(wanted int) RETURNS text LANGUAGE plpgsql AS $$ DECLARE r record; BEGIN SELECT * INTO STRICT r FROM pl_item WHERE id >= wanted; RETURN r.name; END $$;
SELECT pl_one(3);
-- error: P0003
SELECT pl_one(1);
-- error: P0002
SELECT pl_one(4);
CREATE FUNCTION pl_clash(id int) RETURNS text LANGUAGE plpgsql AS $$ BEGIN RETURN (SELECT name FROM pl_item WHERE id = id); END $$;
-- error: 42702
SELECT pl_clash(1);
-- error: 2BP01
DROP TABLE pl_item;

-- case: plpgsql-exceptions
CREATE TABLE pl_once (k int PRIMARY KEY, note text);
CREATE FUNCTION pl_try(key int) RETURNS text LANGUAGE plpgsql AS $$ DECLARE what text; n bigint; BEGIN INSERT INTO pl_once VALUES (key + 100, 'kept') ON CONFLICT DO NOTHING; BEGIN INSERT INTO pl_once VALUES (key + 1000 + (SELECT count(*) FROM pl_once), 'undone'), (key, 'new'); GET DIAGNOSTICS n = ROW_COUNT; RETURN n; EXCEPTION WHEN unique_violation THEN GET STACKED DIAGNOSTICS what = CONSTRAINT_NAME; RETURN SQLSTATE || ' ' || what; END; END $$;
SELECT pl_try(k) FROM unnest(ARRAY[1, 1, 2]) k;
SELECT * FROM pl_once ORDER BY k;
-- error: 22023
DO $$ BEGIN DELETE FROM pl_once; RAISE EXCEPTION 'no % way', 1 USING ERRCODE = 'invalid_parameter_value'; END $$;
-- error: P0004
DO $$ BEGIN ASSERT (SELECT count(*) FROM pl_once) = 0; EXCEPTION WHEN others THEN NULL; END $$;
DO 'BEGIN CREATE TYPE pl_mood AS ENUM (''ok''); EXCEPTION WHEN duplicate_object THEN null; END';
DO 'BEGIN CREATE TYPE pl_mood AS ENUM (''ok''); EXCEPTION WHEN duplicate_object THEN null; END';
DO $$ DECLARE t text; BEGIN FOR t IN SELECT tablename FROM pg_tables WHERE tablename = 'pl_once' LOOP EXECUTE format('ALTER TABLE %I ADD mood pl_mood DEFAULT %L', t, 'ok'); END LOOP; END $$;
SELECT count(mood) FROM pl_once;
-- error: 42601
CREATE FUNCTION pl_broken() RETURNS int LANGUAGE plpgsql AS $$ BEGIN RETURN 1 END $$;

-- case: procedures
CREATE TABLE pl_batch (n int PRIMARY KEY);
CREATE PROCEDURE pl_fill(upto int, INOUT kept int DEFAULT 0) LANGUAGE plpgsql AS $$ BEGIN FOR i IN 1..upto LOOP INSERT INTO pl_batch VALUES (i); IF i % 2 = 0 THEN COMMIT; kept := kept + 1; ELSE ROLLBACK; END IF; END LOOP; END $$;
CALL pl_fill(5);
SELECT * FROM pl_batch ORDER BY 1;
BEGIN;
-- error: 2D000
CALL pl_fill(1);
ROLLBACK;
-- error: 42809
SELECT pl_fill(1);

-- case: sql-functions
CREATE TABLE fn_tally (name text PRIMARY KEY, n int NOT NULL);
CREATE FUNCTION fn_bump(text) RETURNS int LANGUAGE sql AS $$ INSERT INTO fn_tally VALUES ($1, 0) ON CONFLICT DO NOTHING; UPDATE fn_tally SET n = n + 1 WHERE name = $1 RETURNING n $$;
SELECT fn_bump(x) FROM unnest(ARRAY['a', 'b', 'a']) x;
SELECT fn_bump(name) FROM fn_tally ORDER BY name;
CREATE FUNCTION fn_twice(x int) RETURNS int IMMUTABLE RETURN x * 2;
CREATE FUNCTION fn_last(anyarray) RETURNS anyelement LANGUAGE sql IMMUTABLE AS 'SELECT $1[cardinality($1)]';
SELECT fn_twice(n), fn_last(ARRAY[name, 'z']), fn_last(ARRAY[1.5, n]) FROM fn_tally ORDER BY 1;
CREATE TABLE fn_user (a int CHECK (fn_twice(a) < 10), b int DEFAULT fn_twice(4), c int GENERATED ALWAYS AS (fn_twice(a)) STORED);
CREATE INDEX ON fn_user (fn_twice(a));
INSERT INTO fn_user (a) VALUES (2) RETURNING *;
-- error: 23514
INSERT INTO fn_user (a) VALUES (5);
-- error: 2BP01
DROP FUNCTION fn_twice;
ALTER FUNCTION fn_twice RENAME TO fn_double;
INSERT INTO fn_user (a) VALUES (3) RETURNING *;
SELECT pg_get_functiondef('fn_bump'::regproc), pg_get_function_arguments('fn_last'::regproc), 'fn_double(int)'::regprocedure::text;
SELECT proname, provolatile, pronargs, prorettype FROM pg_proc WHERE proname LIKE 'fn\_%' ORDER BY 1;
-- error: 42P13
CREATE FUNCTION fn_wrong() RETURNS int LANGUAGE sql AS 'SELECT now()';

-- case: user-aggregates
CREATE TABLE ag_score (who text, n int, id uuid);
INSERT INTO ag_score VALUES ('a', NULL, NULL), ('a', 3, '00000000-0000-0000-0000-000000000002'), ('a', 4, '00000000-0000-0000-0000-000000000001'), ('b', NULL, NULL);
CREATE FUNCTION ag_keep(anyelement, anyelement) RETURNS anyelement LANGUAGE sql IMMUTABLE STRICT AS 'SELECT $1';
CREATE AGGREGATE ag_first(anyelement) (sfunc = ag_keep, stype = anyelement);
CREATE AGGREGATE ag_product(int) (sfunc = int84mul, stype = bigint, initcond = 1);
CREATE FUNCTION ag_middle(xs int[]) RETURNS numeric LANGUAGE sql AS 'SELECT avg(x) FROM unnest(xs) x';
CREATE AGGREGATE ag_mean(int) (sfunc = array_append, stype = int[], finalfunc = ag_middle, initcond = '{}');
CREATE FUNCTION ag_smaller(uuid, uuid) RETURNS uuid LANGUAGE sql STRICT AS 'SELECT least($1, $2)';
CREATE AGGREGATE max(uuid) (sfunc = ag_smaller, stype = uuid);
SELECT who, ag_first(n ORDER BY n DESC), ag_first(who), ag_product(n), ag_mean(n) FILTER (WHERE n > 0), max(id), max(n) FROM ag_score GROUP BY 1 ORDER BY 1;
SELECT ag_product(n), ag_mean(n) FROM ag_score WHERE false;
SELECT n, ag_product(n) OVER (ORDER BY n ROWS 1 PRECEDING) FROM generate_series(1, 4) n ORDER BY 1;
SELECT who, ag_product(n) FILTER (WHERE n > 3), (SELECT ag_product(s.n)) FROM ag_score s GROUP BY 1 ORDER BY 1;
CREATE VIEW ag_view AS SELECT ag_product(DISTINCT n) FROM ag_score;
ALTER AGGREGATE ag_product(int) RENAME TO ag_times;
SELECT * FROM ag_view;
-- error: 2BP01
DROP AGGREGATE ag_times(int);
-- error: 2BP01
DROP FUNCTION ag_keep;
DROP AGGREGATE ag_first(anyelement);

-- case: unquoted-bodies-keep-their-meaning
CREATE TABLE ub_item (id int PRIMARY KEY, n int, spare int);
CREATE TABLE ub_note (id int, weight int);
INSERT INTO ub_item VALUES (1, 1, 0), (2, 2, 0);
INSERT INTO ub_note VALUES (1, 5), (2, 6);
CREATE FUNCTION ub_starred(OUT id int, OUT weight int) BEGIN ATOMIC SELECT * FROM ub_note WHERE id = 1 UNION ALL SELECT ub_note.* FROM ub_note LIMIT 1; END;
CREATE FUNCTION ub_counted(least_weight int) RETURNS bigint RETURN (SELECT count(*) FROM ub_item JOIN ub_note USING (id) WHERE weight > least_weight AND EXISTS (SELECT FROM ub_note WHERE id = n));
CREATE FUNCTION ub_spelled() RETURNS text RETURN (SELECT ROW(o.*)::text || (SELECT x FROM (SELECT 1 AS k) x)::text || (to_jsonb(o) ->> 'id') FROM ub_note o WHERE id = 2);
CREATE PROCEDURE ub_cleared() BEGIN ATOMIC UPDATE ub_item SET spare = NULL; END;
ALTER TABLE ub_note ADD least_weight int DEFAULT 100, ADD n int, ADD x int, ADD o int;
SELECT ub_starred(), ub_counted(5), ub_spelled();
-- error: 2BP01
ALTER TABLE ub_item DROP n;
-- error: 2BP01
ALTER TABLE ub_item DROP spare;
ALTER TABLE ub_note DROP least_weight;
ALTER TABLE ub_item DROP spare CASCADE;
SELECT proname FROM pg_proc WHERE proname LIKE 'ub\_%';
