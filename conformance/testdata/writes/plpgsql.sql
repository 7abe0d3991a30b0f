-- The cases in this file are model-written.

-- case: loops-labels-and-recursion
CREATE FUNCTION w_flow(n int, step int DEFAULT 1) RETURNS text LANGUAGE plpgsql AS $$ <<top>> DECLARE out text := ''; i int := 100; half CONSTANT numeric(4,1) := n / 2.0; same ALIAS FOR $1; BEGIN FOR i IN REVERSE n..1 BY step LOOP CONTINUE WHEN i = 3; out := out || i || ':' || top.i || ' '; END LOOP; <<outer_loop>> WHILE true LOOP LOOP i := i + 1; EXIT outer_loop WHEN i > 102; END LOOP; END LOOP; CASE same WHEN 1, 2 THEN out := out || 'few'; WHEN 5 THEN out := out || 'five'; END CASE; IF n > 4 THEN RETURN out || half; ELSIF n > 1 THEN RETURN out || i; ELSE NULL; END IF; END top $$;
SELECT w_flow(5), w_flow(2), w_flow(step => 2, n => 5);
-- error: 20000
SELECT w_flow(3);
-- error: 2F005
SELECT w_flow(1);
-- error: 22004
SELECT w_flow(NULL);
CREATE FUNCTION w_fact(n int) RETURNS numeric LANGUAGE plpgsql IMMUTABLE STRICT AS $$ BEGIN RETURN CASE WHEN n = 0 THEN 1 ELSE n * w_fact(n - 1) END; END $$;
SELECT w_fact(30), w_fact(NULL);
-- error: 54001
SELECT w_fact(-1);

-- case: bad-bodies-are-refused
-- error: 42601
CREATE FUNCTION w_bad() RETURNS int LANGUAGE plpgsql AS $$ BEGIN x := 1; RETURN 1; END $$;
-- error: 42704
CREATE FUNCTION w_bad() RETURNS int LANGUAGE plpgsql AS $$ DECLARE x w_no_type; BEGIN RETURN 1; END $$;
-- error: 42804
CREATE FUNCTION w_bad() RETURNS void LANGUAGE plpgsql AS $$ BEGIN RETURN 1; END $$;
-- error: 22005
DO $$ DECLARE x CONSTANT int := 1; BEGIN x := 2; END $$;
-- error: 42704
DO $$ BEGIN NULL; EXCEPTION WHEN no_such_condition THEN NULL; END $$;
-- error: 42601
DO $$ BEGIN SELECT 1; END $$;
-- error: 42P13
CREATE FUNCTION w_bad() RETURNS int LANGUAGE sql AS 'SELECT ''a''::text';
-- error: 42P01
CREATE FUNCTION w_bad() RETURNS int LANGUAGE sql AS 'SELECT a FROM w_no_table';

-- case: rows-as-arguments-and-results
CREATE TABLE w_folk (id serial PRIMARY KEY, name varchar(10) NOT NULL, tags text[], born date);
INSERT INTO w_folk (name, tags, born) VALUES ('ada', '{a,b}', '1815-12-10'), ('bob', NULL, NULL);
CREATE FUNCTION w_one_of(wanted w_folk.id%TYPE) RETURNS w_folk LANGUAGE plpgsql STABLE AS $$ DECLARE p w_folk%ROWTYPE; BEGIN SELECT * INTO STRICT p FROM w_folk WHERE id = wanted; p.name := upper(p.name); p.tags[3] := 'c'; RETURN p; END $$;
SELECT * FROM w_one_of(1);
SELECT (w_one_of(2)).tags, w_one_of(1)::text, to_json(w_one_of(2)), pg_typeof(w_one_of(1))::text;
-- error: P0002
SELECT * FROM w_one_of(3);
CREATE FUNCTION w_label(p w_folk) RETURNS text LANGUAGE sql AS $$ SELECT p.name || '#' || $1.id $$;
SELECT w_label(p), p.w_label, w_label(ROW(7, 'x', NULL, NULL)) FROM w_folk p ORDER BY id;
-- error: 55000
DO $$ DECLARE r record; BEGIN PERFORM r.a; END $$;
-- error: 22001
DO $$ DECLARE p w_folk; BEGIN p.name := 'much too long a name'; END $$;
-- error: 2BP01
DROP TABLE w_folk;

-- case: sets-polymorphism-and-variadics
CREATE TABLE w_wares (id int PRIMARY KEY, price numeric(6,2));
INSERT INTO w_wares VALUES (1, 2.5), (2, 10), (3, NULL);
CREATE FUNCTION w_priced(floor numeric) RETURNS TABLE (item int, cost numeric) LANGUAGE plpgsql AS $$ BEGIN RETURN QUERY SELECT id, price FROM w_wares WHERE price >= floor ORDER BY id; IF NOT FOUND THEN item := -1; RETURN NEXT; END IF; RETURN QUERY EXECUTE 'SELECT $1, $2' USING 99, floor; END $$;
SELECT * FROM w_priced(2) WITH ORDINALITY;
SELECT i.id, p.* FROM w_wares i, LATERAL w_priced(i.price * 2) p ORDER BY 1, 2;
SELECT w_priced(5)::text;
CREATE FUNCTION w_all_wares() RETURNS SETOF w_wares LANGUAGE sql AS 'SELECT * FROM w_wares ORDER BY id';
SELECT id, price, to_jsonb(i) FROM w_all_wares() i;
CREATE FUNCTION w_any() RETURNS SETOF record LANGUAGE plpgsql AS $$ BEGIN RETURN NEXT ROW(1, 'a'::text); END $$;
SELECT * FROM w_any() AS t (a int, b text);
-- error: 42804
SELECT * FROM w_any() AS t (a int, b int);
CREATE FUNCTION w_slices(a anyarray) RETURNS SETOF anyarray LANGUAGE plpgsql AS $$ DECLARE part a%TYPE; BEGIN FOREACH part SLICE 1 IN ARRAY a LOOP RETURN NEXT part; END LOOP; END $$;
SELECT w_slices(ARRAY[[1, 2], [3, 4]]), w_slices(ARRAY['x']);
CREATE FUNCTION w_total(VARIADIC n numeric[]) RETURNS numeric LANGUAGE sql RETURN (SELECT sum(x) FROM unnest(n) x);
SELECT w_total(1, 2.5), w_total(VARIADIC ARRAY[4, 5]);

-- case: routines-see-what-postgres-shows-them
CREATE TABLE w_slugs (id int PRIMARY KEY, slug text UNIQUE);
CREATE FUNCTION w_free_slug(base text) RETURNS text LANGUAGE plpgsql AS $$ DECLARE s text := base; n int := 1; BEGIN WHILE EXISTS (SELECT FROM w_slugs WHERE slug = s) LOOP n := n + 1; s := base || n; END LOOP; RETURN s; END $$;
INSERT INTO w_slugs SELECT i, w_free_slug('a') FROM generate_series(1, 3) i;
INSERT INTO w_slugs VALUES (4, w_free_slug('b')), (5, w_free_slug('b'));
UPDATE w_slugs SET slug = w_free_slug('c') WHERE id < 3;
SELECT * FROM w_slugs ORDER BY id;
CREATE FUNCTION w_add_slug(n int) RETURNS bigint LANGUAGE sql AS $$ INSERT INTO w_slugs VALUES (n + 10); SELECT count(*) FROM w_slugs $$;
CREATE FUNCTION w_count_slugs() RETURNS bigint LANGUAGE sql STABLE AS 'SELECT count(*) FROM w_slugs';
SELECT id, w_add_slug(id), w_count_slugs() FROM w_slugs WHERE id < 3 ORDER BY id;
BEGIN;
DELETE FROM w_slugs WHERE id > 10;
SELECT id, w_add_slug(id), w_count_slugs() FROM w_slugs ORDER BY id;
COMMIT;
CREATE FUNCTION w_to_int(t text) RETURNS int LANGUAGE plpgsql IMMUTABLE AS $$ BEGIN RETURN t::int; EXCEPTION WHEN invalid_text_representation THEN RETURN -1; END $$;
BEGIN;
ALTER TABLE w_slugs ADD COLUMN n int;
UPDATE w_slugs SET n = w_to_int(slug) WHERE w_to_int(slug) < 0;
COMMIT;
SELECT count(*), sum(n) FROM w_slugs;
BEGIN READ ONLY;
-- error: 25006
SELECT w_add_slug(50);
ROLLBACK;

-- case: procedures-keep-what-they-commit
CREATE TABLE w_batches (n int);
CREATE PROCEDURE w_load(upto int, INOUT kept int DEFAULT 0) LANGUAGE plpgsql AS $$ DECLARE r record; BEGIN FOR r IN SELECT generate_series(1, upto) AS i LOOP INSERT INTO w_batches VALUES (10 / (5 - r.i)); IF r.i % 2 = 1 THEN COMMIT; kept := kept + 1; ELSE ROLLBACK; END IF; END LOOP; END $$;
CALL w_load(4);
-- error: 22012
CALL w_load(5);
DO $$ DECLARE n int := 10; BEGIN CALL w_load(1, n); INSERT INTO w_batches VALUES (n); END $$;
SELECT * FROM w_batches ORDER BY 1;
-- error: 2D000
DO $$ BEGIN COMMIT; EXCEPTION WHEN division_by_zero THEN NULL; END $$;

-- case: cursors-in-routines
CREATE TABLE w_walk AS SELECT generate_series(1, 5) AS n;
CREATE FUNCTION w_walked() RETURNS int[] LANGUAGE plpgsql AS $$ DECLARE c SCROLL CURSOR (above int) FOR SELECT n FROM w_walk WHERE n > above ORDER BY n; seen int[]; x int; BEGIN OPEN c(1); FETCH LAST FROM c INTO x; seen := seen || x; MOVE BACKWARD 2 IN c; FETCH c INTO x; seen := seen || x; CLOSE c; FOR r IN c(above := 3) LOOP DELETE FROM w_walk; seen := seen || r.n; END LOOP; RETURN seen; END $$;
CREATE FUNCTION w_opened(c refcursor) RETURNS refcursor LANGUAGE plpgsql AS $$ BEGIN OPEN c FOR EXECUTE 'SELECT n * $1 AS m FROM w_walk ORDER BY 1' USING 10; RETURN c; END $$;
BEGIN;
SELECT w_opened('w_c');
SELECT w_walked();
FETCH 2 FROM w_c;
COMMIT;

-- case: migrations-in-do-blocks
CREATE TYPE w_do_mood AS ENUM ('a', 'b');
DO $$ DECLARE t text; n int := 2; BEGIN FOREACH t IN ARRAY ARRAY['w_do_a', 'w_do_b'] LOOP EXECUTE format('CREATE TABLE %I (m w_do_mood); INSERT INTO %1$I VALUES (''b'')', t); END LOOP; FOR t IN SELECT tablename FROM pg_tables WHERE tablename LIKE 'w\_do\_%' LOOP EXECUTE format('ALTER TABLE %I ADD n int DEFAULT 4', t); END LOOP; CREATE TABLE w_do_c AS SELECT n * 2 AS twice; DROP TABLE w_do_b; END $$;
SELECT m::text, n, twice FROM w_do_a, w_do_c;
CREATE OR REPLACE FUNCTION pg_temp.w_try(OUT response w_do_a, OUT caught text) RETURNS record LANGUAGE plpgsql AS $$ BEGIN INSERT INTO w_do_a VALUES ('a') RETURNING * INTO response; EXCEPTION WHEN unique_violation THEN GET STACKED DIAGNOSTICS caught = PG_EXCEPTION_DETAIL; END $$;
SELECT (w_try.response).m::text, (w_try.response).n, w_try.caught FROM pg_temp.w_try();
DROP FUNCTION IF EXISTS pg_temp.w_try();

-- case: routines-in-definitions
CREATE SCHEMA w_lib;
CREATE FUNCTION w_lib.twice(n int, plus int DEFAULT 0) RETURNS int LANGUAGE sql IMMUTABLE PARALLEL SAFE SET search_path = w_lib, pg_temp AS 'SELECT 2 * n + plus';
COMMENT ON FUNCTION w_lib.twice IS 'doubles';
CREATE TABLE w_uses (a int DEFAULT w_lib.twice(2) CHECK (w_lib.twice(a) < 100), b int GENERATED ALWAYS AS (w_lib.twice(a, 1)) STORED);
CREATE VIEW w_uses_view AS SELECT w_lib.twice(b) AS c FROM w_uses;
CREATE INDEX ON w_uses (w_lib.twice(a));
INSERT INTO w_uses DEFAULT VALUES;
-- error: 23514
INSERT INTO w_uses VALUES (50);
ALTER FUNCTION w_lib.twice(int, int) RENAME TO doubled;
INSERT INTO w_uses DEFAULT VALUES RETURNING *;
SELECT * FROM w_uses_view;
SELECT oid::regprocedure::text, provolatile, pronargdefaults, proargnames, proconfig, obj_description(oid, 'pg_proc'), pg_get_functiondef(oid), pg_function_is_visible(oid) FROM pg_proc WHERE oid = 'w_lib.doubled(int, int)'::regprocedure;
SELECT routine_type::text, data_type::text, type_udt_name::text, routine_definition::text FROM information_schema.routines WHERE routine_schema = 'w_lib';
-- error: 42723
CREATE FUNCTION w_lib.doubled(n int, plus int) RETURNS int LANGUAGE sql AS 'SELECT 1';
-- error: 42P13
CREATE OR REPLACE FUNCTION w_lib.doubled(n int, plus int DEFAULT 0) RETURNS bigint LANGUAGE sql AS 'SELECT 1';
-- error: 2BP01
DROP FUNCTION w_lib.doubled;
DROP SCHEMA w_lib CASCADE;
SELECT * FROM w_uses;

-- case: unique-index-on-a-sql-function
CREATE FUNCTION w_folded(t text) RETURNS text LANGUAGE sql IMMUTABLE STRICT AS $$ SELECT lower(trim(t)) $$;
CREATE TABLE w_handles (handle text, n int DEFAULT 1);
CREATE UNIQUE INDEX w_handles_key ON w_handles (w_folded(handle));
INSERT INTO w_handles VALUES ('Ada'), ('bob'), (NULL), (NULL);
-- error: 23505
INSERT INTO w_handles VALUES (' ADA ');
INSERT INTO w_handles VALUES ('BOB') ON CONFLICT (w_folded(handle)) DO UPDATE SET n = w_handles.n + 1 RETURNING *;
SELECT w_folded(handle), sum(n) FROM w_handles GROUP BY 1 ORDER BY 1;
-- error: 2BP01
DROP FUNCTION w_folded;

-- case: array-variables-element-by-element
CREATE FUNCTION w_sieve(n int, OUT primes int[], OUT total bigint) LANGUAGE plpgsql AS $$ DECLARE struck bool[] := array_fill(false, ARRAY[n]); j int; BEGIN total := 0; FOR i IN 2..n LOOP CONTINUE WHEN struck[i]; primes := primes || i; total := total + primes[array_length(primes, 1)]; j := 2 * i; WHILE j <= cardinality(struck) LOOP struck[j] := true; j := j + i; END LOOP; END LOOP; END $$;
SELECT primes[1:5], cardinality(primes), total FROM w_sieve(5000);
CREATE FUNCTION w_shuffled() RETURNS SETOF text LANGUAGE plpgsql AS $$ DECLARE a int[]; b int[]; s varchar(2)[] := '{a}'; z int := 0; BEGIN RETURN NEXT concat(cardinality(a), array_upper(a, 1), a[1], '|'); a[0] := 1; a[1] := 2; b := a; a[a[0]] := a[1] + cardinality(a); a := array_append(a, NULL); a[5] := 9; a[-1] := 0; b[2] := a[5]; RETURN NEXT concat(a, b, array_upper(a, 1), CASE WHEN z > 0 THEN a[1 / z] END); a := b || 7; a[1] := 5; RETURN NEXT concat(a, b, (SELECT sum(x) FROM unnest(a) x)); BEGIN s[2] := 'bc'; s[3] := 'def'; EXCEPTION WHEN string_data_right_truncation THEN RETURN NEXT s; END; a := '{{1,2},{3,4}}'; RETURN NEXT concat(a[1], cardinality(a), array_length(a, 1)); a := '{}'; RETURN NEXT concat(cardinality(a), array_length(a, 1)); END $$;
SELECT * FROM w_shuffled();

-- case: routines-are-called-as-often-as-in-postgres
CREATE TABLE w_five AS SELECT generate_series(1, 5) AS n;
CREATE SEQUENCE w_calls;
CREATE FUNCTION w_counted(n int) RETURNS int LANGUAGE plpgsql AS $$ BEGIN PERFORM nextval('w_calls'); RETURN n; END $$;
SELECT n, c FROM w_five JOIN w_counted(3) c ON n >= c ORDER BY n;
SELECT currval('w_calls');
SELECT w_counted(n) FROM w_five ORDER BY n DESC LIMIT 2 OFFSET 1;
SELECT currval('w_calls');
CREATE FUNCTION w_no_tenant() RETURNS int LANGUAGE plpgsql STABLE AS $$ BEGIN RAISE 'no tenant'; END $$;
SELECT w_no_tenant() FROM w_five WHERE n > 5;
-- error: P0001
SELECT w_no_tenant() FROM w_five;
