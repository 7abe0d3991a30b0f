CREATE TABLE a (id serial PRIMARY KEY, name varchar(20) NOT NULL UNIQUE DEFAULT 'x', price numeric(6,2) DEFAULT 0 CHECK (price > 0), at timestamptz DEFAULT now(), d date DEFAULT CURRENT_DATE, ts timestamp(3) DEFAULT CURRENT_TIMESTAMP, tags text[] DEFAULT '{}', meta jsonb DEFAULT '{"a":1}', n int DEFAULT -1, f float8 DEFAULT 1.5, c char(3) DEFAULT 'ab', ok bool DEFAULT 't', big bigint DEFAULT 5000000000, u uuid DEFAULT gen_random_uuid(), i interval DEFAULT '1 day', nothing text DEFAULT NULL)
CREATE TABLE a (id int)
CREATE TABLE IF NOT EXISTS a (id int)
CREATE TABLE b (id bigint GENERATED ALWAYS AS IDENTITY (START 10 INCREMENT 5), a_id int REFERENCES a ON DELETE CASCADE DEFERRABLE INITIALLY DEFERRED, x int, y int, total int GENERATED ALWAYS AS (x * (y + 1)) STORED, PRIMARY KEY (id), UNIQUE (x, y), UNIQUE (id), CHECK (x < y), CHECK (x > 0), CHECK (x <> 5), CONSTRAINT named CHECK (x IN (1, 2, 3) OR y IS NULL AND NOT x BETWEEN 7 AND 9)) WITH (fillfactor = 90)
CREATE TABLE states (s varchar(10) CHECK (s IN ('new', 'done')), t text CHECK (t NOT IN ('a', 'b') AND t LIKE 'x%' AND length(t) > 2), k text COLLATE "C", CHECK (CASE WHEN s = 'new' THEN t IS NULL ELSE coalesce(t, k) <> '' END))
CREATE UNLOGGED TABLE "Mixed Case" ("Col" int, col int, "rowid" text, "select" int PRIMARY KEY)
CREATE TABLE "mixed case" (x int)
INSERT INTO "Mixed Case" VALUES (1, 2, 'r', 4) RETURNING *
SELECT * FROM "mixed case"
CREATE TABLE empty ()
CREATE TABLE a_table_with_a_very_long_name_that_goes_on_and_on_and_on_foreve (a_column_with_a_long_name_that_also_goes_on serial UNIQUE PRIMARY KEY, another_column_with_quite_a_long_name int UNIQUE CHECK (another_column_with_quite_a_long_name > 0))
CREATE TABLE copy_all (extra int, LIKE b INCLUDING ALL)
CREATE TABLE copy_plain (LIKE a)
CREATE TABLE tree (id int PRIMARY KEY, parent int, FOREIGN KEY (parent) REFERENCES tree (id) MATCH FULL ON UPDATE SET NULL, UNIQUE NULLS NOT DISTINCT (parent) INCLUDE (id))
CREATE TABLE made AS SELECT g AS n, 'v' || g AS label, 1.5::numeric(4,1) AS d FROM generate_series(1, 3) g
CREATE TABLE made_empty (k) AS SELECT n, label FROM made WITH NO DATA
CREATE TABLE IF NOT EXISTS made AS SELECT 1
CREATE TABLE from_values AS VALUES (1, 'a'), (2, 'b')
CREATE TABLE from_cte AS WITH w AS (SELECT n FROM made) SELECT * FROM w UNION ALL SELECT 9
SELECT n, label INTO selected FROM made WHERE n > 1
SELECT * FROM selected, from_values, from_cte ORDER BY 1, 3, 5
CREATE INDEX ON a (name DESC, price NULLS FIRST)
CREATE INDEX ON a (lower(name), (n + 1), (n * 2)) WHERE ok AND n > 0
CREATE INDEX a_like ON a (name varchar_pattern_ops) INCLUDE (n) WITH (fillfactor = 70)
CREATE UNIQUE INDEX CONCURRENTLY a_price ON a USING btree (price)
CREATE INDEX ON a USING gin (meta jsonb_path_ops)
CREATE INDEX ON a USING gin (tags)
CREATE INDEX ON a USING hash (name)
SELECT indexdef FROM pg_indexes WHERE tablename = 'a' ORDER BY 1
DROP INDEX a_meta_idx, a_tags_idx, a_name_idx
CREATE INDEX ON a ((meta ->> 'a'))
CREATE INDEX IF NOT EXISTS a_like ON a (n)
CREATE INDEX a ON a (n)
CREATE INDEX ON a (missing)
CREATE INDEX ON a (now())
CREATE INDEX ON a USING gin (name)
CREATE INDEX ON a (n text_ops)
CREATE UNIQUE INDEX ON a USING hash (n)
CREATE INDEX ON a USING nope (n)
CREATE TABLE bad (a int, a text)
CREATE TABLE bad (a int PRIMARY KEY, b int PRIMARY KEY)
CREATE TABLE bad (a int, PRIMARY KEY (b))
CREATE TABLE bad (a int, UNIQUE (a, a))
CREATE TABLE bad (a nope)
CREATE TABLE bad (a json PRIMARY KEY)
CREATE TABLE bad (a int DEFAULT 'x')
CREATE TABLE bad (a int DEFAULT now())
CREATE TABLE bad (a int NULL NOT NULL)
CREATE TABLE bad (a int DEFAULT 1 DEFAULT 2)
CREATE TABLE bad (a int CHECK (a))
CREATE TABLE bad (a int CHECK (a > 0) DEFERRABLE)
CREATE TABLE bad (a text GENERATED ALWAYS AS IDENTITY)
CREATE TABLE bad (a int GENERATED ALWAYS AS (b) STORED, b int GENERATED ALWAYS AS (1) STORED)
CREATE TABLE bad (a float8 GENERATED ALWAYS AS (random()) STORED)
CREATE TABLE bad (a int REFERENCES nope)
CREATE TABLE bad (a int REFERENCES made)
CREATE TABLE bad (a int REFERENCES made (n))
CREATE TABLE bad (a text REFERENCES a)
CREATE TABLE bad (a int REFERENCES b (x, y))
CREATE TABLE bad (xmin int)
CREATE TABLE bad (a int COLLATE "C")
CREATE TABLE bad (a int) WITH (nope = 1)
CREATE TABLE bad (a int, CONSTRAINT c CHECK (a > 0), CONSTRAINT c UNIQUE (a))
CREATE TABLE nope.bad (a int)
CREATE TABLE bad AS SELECT 1 a, 2 a
CREATE SEQUENCE s AS smallint INCREMENT -2 CYCLE
CREATE SEQUENCE IF NOT EXISTS s
CREATE SEQUENCE bad INCREMENT 0
CREATE SEQUENCE bad MINVALUE 5 MAXVALUE 5
CREATE SEQUENCE bad START 0
CREATE SEQUENCE bad AS integer MAXVALUE 5000000000
SELECT nextval('s'), nextval('s')
ALTER SEQUENCE s RESTART WITH -100 OWNED BY made.n
SELECT nextval('s'), pg_get_serial_sequence('made', 'n'), pg_get_serial_sequence('b', 'id'), pg_get_serial_sequence('a', 'n')
ALTER SEQUENCE s AS bigint NO CYCLE
ALTER SEQUENCE s MINVALUE -50
ALTER SEQUENCE IF EXISTS nope RESTART
ALTER SEQUENCE a RESTART
COMMENT ON TABLE a IS 'the table'
COMMENT ON COLUMN public.a.name IS 'the column'
COMMENT ON INDEX a_like IS 'the index'
COMMENT ON CONSTRAINT named ON b IS 'the constraint'
COMMENT ON SCHEMA public IS 'the schema'
COMMENT ON VIEW a IS 'no'
COMMENT ON COLUMN a.nope IS 'no'
SELECT obj_description('a'::regclass), obj_description('a_like'::regclass, 'pg_class'), col_description('a'::regclass, 2), col_description('a'::regclass, 1)
CREATE EXTENSION IF NOT EXISTS plpgsql WITH SCHEMA pg_catalog
