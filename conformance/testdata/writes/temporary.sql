-- The cases in this file are model-written.

-- case: temp-shadows-permanent
CREATE TABLE w_temp_shadow (v text);
INSERT INTO w_temp_shadow VALUES ('permanent');
CREATE TEMP TABLE w_temp_shadow (id serial PRIMARY KEY, v text UNIQUE CHECK (v <> ''));
INSERT INTO w_temp_shadow (v) VALUES ('temporary') RETURNING *;
-- error: 23505
INSERT INTO pg_temp.w_temp_shadow (v) VALUES ('temporary');
CREATE INDEX w_temp_shadow_ix ON w_temp_shadow (lower(v));
ALTER TABLE w_temp_shadow ADD COLUMN n int DEFAULT 3;
SELECT t.*, p.v, currval('w_temp_shadow_id_seq') FROM w_temp_shadow t, public.w_temp_shadow p;
SELECT relname, relpersistence, pg_table_is_visible(oid), relnamespace = pg_my_temp_schema() FROM pg_class WHERE relkind <> 'v' AND relname LIKE 'w\_temp\_shadow%' ORDER BY 1, 2;
SELECT table_type FROM information_schema.tables WHERE table_type <> 'VIEW' AND table_name = 'w_temp_shadow' ORDER BY 1;
DROP INDEX w_temp_shadow_ix;
DROP TABLE w_temp_shadow;
SELECT * FROM w_temp_shadow;

-- case: temp-on-commit
CREATE TEMP TABLE w_temp_emptied (n int) ON COMMIT DELETE ROWS;
BEGIN;
CREATE TEMP TABLE w_temp_dropped ON COMMIT DROP AS SELECT generate_series(1, 3) AS n;
INSERT INTO w_temp_emptied SELECT * FROM w_temp_dropped;
SELECT sum(n) FROM w_temp_emptied;
COMMIT;
SELECT count(*) FROM w_temp_emptied;
-- error: 42P01
SELECT * FROM w_temp_dropped;
-- error: 42P16
CREATE TABLE w_temp_not (n int) ON COMMIT DROP;

-- case: temp-views-and-references
CREATE TABLE w_temp_refs_p (id int PRIMARY KEY);
SELECT 1 AS id INTO TEMP w_temp_refs_t;
ALTER TABLE w_temp_refs_t ADD PRIMARY KEY (id);
-- error: 42P16
CREATE TEMP TABLE w_temp_refs_bad (id int REFERENCES w_temp_refs_p);
-- error: 42P16
CREATE TABLE w_temp_refs_bad (id int REFERENCES w_temp_refs_t);
-- error: 42P16
CREATE TEMP TABLE public.w_temp_refs_bad (id int);
CREATE TABLE pg_temp.w_temp_refs_c (id int REFERENCES w_temp_refs_t);
-- error: 23503
INSERT INTO w_temp_refs_c VALUES (2);
CREATE VIEW w_temp_refs_v AS SELECT id + 1 AS next FROM w_temp_refs_t;
ALTER TABLE w_temp_refs_t RENAME id TO k;
-- error: 0A000
ALTER TABLE w_temp_refs_t SET SCHEMA public;
CREATE TEMP SEQUENCE w_temp_refs_s;
SELECT next, nextval('w_temp_refs_s') FROM w_temp_refs_v;
BEGIN;
DISCARD TEMP;
SELECT to_regclass('w_temp_refs_v');
ROLLBACK;
SELECT * FROM w_temp_refs_v;
DISCARD ALL;
SELECT relname FROM pg_class WHERE relkind <> 'v' AND relname LIKE 'w\_temp\_refs%' ORDER BY 1;

-- case: temporary-rows-in-a-read-only-transaction
CREATE TABLE ro_lasting (n int);
CREATE TEMP TABLE ro_scratch (id serial, n int);
BEGIN READ ONLY;
INSERT INTO ro_scratch (n) VALUES (1), (2);
UPDATE ro_scratch SET n = n + 5 RETURNING *;
SELECT * FROM ro_scratch FOR UPDATE;
SAVEPOINT tried;
-- error: 25006
SELECT * FROM ro_scratch, ro_lasting FOR UPDATE;
ROLLBACK TO tried;
-- error: 25006
WITH gone AS (DELETE FROM ro_lasting RETURNING n) INSERT INTO ro_scratch (n) TABLE gone;
ROLLBACK TO tried;
-- error: 25006
TRUNCATE ro_scratch;
ROLLBACK TO tried;
COMMIT;
TABLE ro_scratch;

-- case: logged-tables-reference-only-logged-ones
CREATE TABLE lg_parent (id int PRIMARY KEY, up int REFERENCES lg_parent);
CREATE TABLE lg_child (id int REFERENCES lg_parent);
-- error: 42P16
ALTER TABLE lg_parent SET UNLOGGED;
ALTER TABLE lg_child SET UNLOGGED;
ALTER TABLE lg_parent SET UNLOGGED;
-- error: 42P16
ALTER TABLE lg_child SET LOGGED;
DROP TABLE lg_child, lg_parent;
