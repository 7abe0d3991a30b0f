-- The cases in this file are model-written.
-- case: upsert-forms
CREATE TABLE a_stock (sku text, site int, qty numeric(8,2) NOT NULL DEFAULT 0, tags text[], doc jsonb DEFAULT '{}', gone date, UNIQUE NULLS NOT DISTINCT (sku, site));
CREATE UNIQUE INDEX ON a_stock (lower(sku)) WHERE gone IS NULL AND site > 5;
INSERT INTO a_stock (sku, site, qty) VALUES ('a', NULL, 1.005), ('B', 9, 2);
INSERT INTO a_stock (sku, qty) VALUES ('a', 3) ON CONFLICT (site, sku) DO UPDATE SET (qty, tags) = (a_stock.qty + excluded.qty, a_stock.tags || 'x'::text) RETURNING *;
INSERT INTO a_stock (sku, site) VALUES ('b', 7) ON CONFLICT (lower(sku)) WHERE gone IS NULL AND site > 5 DO UPDATE SET doc = a_stock.doc || to_jsonb(excluded.*) RETURNING doc;
-- error: 23505
INSERT INTO a_stock (sku, site) VALUES ('b', 7) ON CONFLICT (sku, site) DO NOTHING;
INSERT INTO a_stock AS s SELECT * FROM a_stock ON CONFLICT (sku, site) DO UPDATE SET qty = (SELECT max(qty) FROM a_stock) WHERE s.* IS DISTINCT FROM excluded.* OR s.site = 9;
-- error: 42702
INSERT INTO a_stock (sku) VALUES ('a') ON CONFLICT (sku, site) DO UPDATE SET qty = qty + 1;
WITH new AS (INSERT INTO a_stock (sku) VALUES ('a'), ('c') ON CONFLICT DO NOTHING RETURNING sku) SELECT sku, true FROM new UNION ALL SELECT sku, false FROM a_stock ORDER BY 1;
SELECT * FROM a_stock ORDER BY sku;
-- case: keys-that-shift
CREATE TABLE a_rank (id int PRIMARY KEY, pos int UNIQUE DEFERRABLE, alt int UNIQUE);
INSERT INTO a_rank VALUES (1, 1, 1), (2, 2, 2), (3, 3, 3);
UPDATE a_rank SET pos = pos + 1;
-- error: 23505
UPDATE a_rank SET alt = alt + 1;
BEGIN;
SET CONSTRAINTS ALL DEFERRED;
UPDATE a_rank SET pos = 2 WHERE id = 3;
-- error: 23505
SET CONSTRAINTS a_rank_pos_key IMMEDIATE;
COMMIT AND CHAIN;
SELECT * FROM a_rank ORDER BY id;
END;
-- case: foreign-key-forms
CREATE TABLE a_org (tenant int, id int, boss int, PRIMARY KEY (tenant, id), FOREIGN KEY (tenant, boss) REFERENCES a_org ON DELETE CASCADE);
CREATE TABLE a_desk (tenant int DEFAULT 1, owner bigint DEFAULT 1, FOREIGN KEY (tenant, owner) REFERENCES a_org MATCH FULL ON DELETE SET DEFAULT ON UPDATE RESTRICT);
INSERT INTO a_org VALUES (1, 3, 2), (1, 2, 1), (1, 1, NULL);
INSERT INTO a_desk VALUES (1, 3), (NULL, NULL);
-- error: 23503
INSERT INTO a_desk VALUES (1, NULL);
-- error: 23503
UPDATE a_org SET id = 4 WHERE id = 3;
DELETE FROM a_org WHERE id = 2 RETURNING *;
-- error: 23503
DELETE FROM a_org;
-- error: 2BP01
DROP TABLE a_org;
DROP TABLE a_org CASCADE;
SELECT * FROM a_desk ORDER BY 1;
-- case: chained-writes
CREATE TABLE a_head (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, total numeric);
CREATE TABLE a_line (head int REFERENCES a_head, n serial, amount numeric(5,1));
WITH h AS (INSERT INTO a_head DEFAULT VALUES RETURNING id), l AS (INSERT INTO a_line (head, amount) SELECT id, x FROM h, unnest(ARRAY[1.25, 2.35]) x RETURNING *) SELECT sum(amount), (SELECT count(*) FROM a_line) FROM l;
UPDATE a_head h SET total = s.total FROM (SELECT head, avg(amount) AS total FROM a_line GROUP BY 1) s WHERE s.head = h.id RETURNING h.*, s.*;
WITH r AS (SELECT n, row_number() OVER (ORDER BY amount DESC) AS place FROM a_line) UPDATE a_line SET n = place * 10 FROM r WHERE r.n = a_line.n;
WITH u AS (UPDATE a_line SET amount = 0) DELETE FROM a_head WHERE false;
-- error: 21000
MERGE INTO a_line l USING (VALUES (10), (10)) s (n) ON l.n = s.n WHEN MATCHED THEN UPDATE SET amount = 1;
UPDATE a_head SET (total) = (SELECT sum(amount) FROM a_line WHERE head = id) RETURNING (SELECT count(*) FROM a_line), total, row_to_json(a_head);
SELECT * FROM a_line ORDER BY n;
-- case: migration-forms
CREATE TYPE a_state AS ENUM ('new', 'old');
CREATE TABLE a_mig (id serial PRIMARY KEY, state text DEFAULT 'new', at timestamp, flag int, doc text, csv text, price float8);
INSERT INTO a_mig (at, flag, doc, csv, price) VALUES ('2024-01-01 10:00', 1, '{"b":1, "a":2}', 'x,y', 1.005);
-- error: 42804
ALTER TABLE a_mig ALTER state TYPE a_state USING state::a_state;
ALTER TABLE a_mig ALTER state DROP DEFAULT, ALTER state TYPE a_state USING state::a_state, ALTER state SET DEFAULT 'old';
ALTER TABLE a_mig ALTER at TYPE timestamptz USING at AT TIME ZONE 'Asia/Tokyo', ALTER flag TYPE boolean USING flag <> 0, ALTER doc TYPE jsonb USING doc::jsonb, ALTER csv TYPE text[] USING string_to_array(csv, ','), ALTER price TYPE numeric(6,2), ALTER id TYPE bigint;
ALTER TABLE a_mig ADD n bigserial UNIQUE, ADD twice numeric GENERATED ALWAYS AS (price * 2) STORED, ADD CHECK (price > 5) NOT VALID;
-- error: 23514
ALTER TABLE a_mig VALIDATE CONSTRAINT a_mig_price_check;
-- error: 23502
ALTER TABLE a_mig ADD required int NOT NULL;
ALTER TYPE a_state RENAME VALUE 'new' TO 'fresh';
ALTER TYPE a_state RENAME TO a_phase;
-- error: 2BP01
DROP TYPE a_phase;
CREATE TABLE a_mig_copy (LIKE a_mig INCLUDING ALL);
CREATE INDEX CONCURRENTLY IF NOT EXISTS a_mig_doc ON a_mig USING gin (doc jsonb_path_ops);
ALTER TABLE a_mig DROP CONSTRAINT a_mig_pkey, ADD PRIMARY KEY (n, id);
SELECT * FROM a_mig;
SELECT column_name, data_type, column_default, is_nullable FROM information_schema.columns WHERE table_schema = 'public' AND table_name = 'a_mig_copy' ORDER BY ordinal_position;
-- case: sequence-limits
CREATE SEQUENCE a_seq AS smallint MAXVALUE 2;
-- error: 55000
SELECT currval('a_seq');
-- error: 2200H
SELECT nextval('a_seq') FROM generate_series(1, 3);
ALTER SEQUENCE a_seq CYCLE;
SELECT nextval('a_seq'), setval('a_seq', 2, false), nextval('a_seq');
SELECT last_value, is_called FROM a_seq;
-- case: stored-extremes
CREATE TABLE a_edge (n numeric, d date, ts timestamptz, f float8, t timetz, i interval day to second(1), c "char", big numeric(50,10));
INSERT INTO a_edge VALUES ('NaN', 'infinity', '-infinity', 'NaN', '10:00+02', '1 day 2.26 s', 'x', 1e39), ('-Infinity', '0044-03-15 BC', '12000-01-01Z', 5e-324, '09:00+00', '100 hours', '', 'NaN');
SELECT * FROM a_edge ORDER BY n;
SELECT sum(n), max(d), min(ts), max(f), max(t), sum(i), sum(big) FROM a_edge;
-- case: prepared-and-cursors
CREATE TABLE a_cur (id int PRIMARY KEY, v text);
PREPARE put (int, text) AS INSERT INTO a_cur VALUES ($1, $2) RETURNING *;
EXECUTE put(1.6, 5);
EXECUTE put(3, 'c');
BEGIN;
LOCK a_cur IN SHARE ROW EXCLUSIVE MODE;
DECLARE c SCROLL CURSOR FOR SELECT * FROM a_cur ORDER BY id;
DELETE FROM a_cur;
FETCH LAST FROM c;
FETCH BACKWARD ALL FROM c;
ROLLBACK;
VACUUM ANALYZE a_cur;
DISCARD ALL;
-- case: update-parts-of-values
CREATE TABLE a_parts (id int PRIMARY KEY, doc jsonb, nums int[]);
INSERT INTO a_parts VALUES (1, '{"a": {"b": 1}, "l": [1]}', '{1,2,3}'), (2, NULL, NULL);
UPDATE a_parts SET nums[5] = 9, nums[1] = id RETURNING nums;
UPDATE a_parts SET doc['a']['c'] = '"x"', doc['l'][3] = 'true' RETURNING doc;
UPDATE a_parts SET doc['n'][0]['m'] = to_jsonb(id), doc['l'][-1] = NULL RETURNING doc;
-- error: 22023
UPDATE a_parts SET doc['a']['c']['d'] = '1';
-- error: 22023
UPDATE a_parts SET doc['l'][-9] = '1';
-- case: foreign-key-sets-some-columns
CREATE TABLE a_user (tenant int, id int, PRIMARY KEY (tenant, id));
CREATE TABLE a_post (tenant int NOT NULL, author int, FOREIGN KEY (tenant, author) REFERENCES a_user ON DELETE SET NULL (author));
INSERT INTO a_user VALUES (1, 1);
INSERT INTO a_post VALUES (1, 1);
DELETE FROM a_user;
SELECT *, (SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid = 'a_post'::regclass) FROM a_post;
-- case: writing-through-views
CREATE TABLE a_base (id serial PRIMARY KEY, name text NOT NULL, qty int DEFAULT 5, hidden boolean DEFAULT false);
CREATE VIEW a_shown AS SELECT qty AS amount, name, id, upper(name) AS loud FROM a_base WHERE NOT hidden;
CREATE VIEW a_many (n, label) AS SELECT amount, name FROM a_shown s WHERE s.amount > 3;
CREATE VIEW a_total AS SELECT sum(qty) FROM a_base;
INSERT INTO a_base (name, hidden) VALUES ('secret', true);
INSERT INTO a_shown (name) VALUES ('a'), ('b') RETURNING *;
INSERT INTO a_many VALUES (1, 'c') RETURNING *;
-- error: 0A000
INSERT INTO a_shown (name, loud) VALUES ('d', 'D');
-- error: 42703
INSERT INTO a_shown (name, hidden) VALUES ('d', true);
INSERT INTO a_shown AS s (id, name) VALUES (2, 'z') ON CONFLICT (id) DO UPDATE SET amount = s.amount + excluded.amount RETURNING loud, amount;
UPDATE a_many m SET n = m.n + 1, label = label || '!' RETURNING *;
UPDATE a_shown SET amount = DEFAULT FROM a_base b WHERE b.id = a_shown.id AND loud = 'C' RETURNING a_shown.*, b.qty;
DELETE FROM a_many WHERE n < 7;
-- error: 55000
DELETE FROM a_total;
CREATE VIEW a_ranked AS SELECT id, name, (SELECT count(*) FROM a_base o WHERE o.id < b.id) AS place FROM a_base b WHERE EXISTS (SELECT FROM a_base o WHERE o.id > b.id);
UPDATE a_ranked SET name = name || place WHERE place > 0 RETURNING id, name;
INSERT INTO a_ranked VALUES (50, 'y'), (51, 'z');
SELECT column_name, is_updatable FROM information_schema.columns WHERE table_name = 'a_shown' ORDER BY ordinal_position;
SELECT * FROM a_base ORDER BY id;
SELECT table_name, is_updatable, is_insertable_into FROM information_schema.views WHERE table_name IN ('a_shown', 'a_many', 'a_total') ORDER BY 1;
-- case: uuid-extensions
CREATE EXTENSION IF NOT EXISTS "uuid-ossp";
CREATE EXTENSION IF NOT EXISTS pgcrypto WITH SCHEMA public;
-- error: 42710
CREATE EXTENSION pgcrypto;
CREATE TABLE a_token (id uuid PRIMARY KEY DEFAULT uuid_generate_v4(), other uuid DEFAULT public.gen_random_uuid(), secret bytea DEFAULT gen_random_bytes(8));
INSERT INTO a_token DEFAULT VALUES;
SELECT substr(id::text, 15, 1), substr(other::text, 15, 1), length(secret), substr(uuid_generate_v1mc()::text, 15, 1) FROM a_token;
SELECT uuid_generate_v5(uuid_ns_dns(), 'example.org'), uuid_generate_v3(uuid_ns_url(), 'é'), uuid_nil(), digest('a', 'sha1'), hmac('a', 'key', 'SHA256');
-- error: 39000
SELECT gen_random_bytes(0);
SELECT column_default FROM information_schema.columns WHERE table_schema = 'public' AND table_name = 'a_token' ORDER BY ordinal_position;
SELECT extname, extversion, extnamespace::regnamespace FROM pg_extension ORDER BY 1;
-- error: 2BP01
DROP EXTENSION "uuid-ossp";
DROP EXTENSION "uuid-ossp" CASCADE;
-- error: 42883
SELECT uuid_generate_v4();
-- case: upsert-tells-insert-from-update
CREATE TABLE a_seen (k int PRIMARY KEY, n int);
INSERT INTO a_seen VALUES (1, 1);
INSERT INTO a_seen VALUES (1, 2), (2, 2) ON CONFLICT (k) DO UPDATE SET n = excluded.n RETURNING k, (xmax = 0) AS inserted;
-- case: remove-duplicates-by-ctid
CREATE TABLE a_dupes (v text);
INSERT INTO a_dupes VALUES ('a'), ('a'), ('b'), ('a'), ('b'), ('c');
DELETE FROM a_dupes WHERE ctid IN (SELECT ctid FROM a_dupes WHERE v = 'c' LIMIT 1);
DELETE FROM a_dupes a USING a_dupes b WHERE a.ctid > b.ctid AND a.v = b.v;
SELECT * FROM a_dupes ORDER BY 1;
-- case: stored-negative-zero
CREATE TABLE a_zero (id int PRIMARY KEY, d float8 UNIQUE, r real);
INSERT INTO a_zero VALUES (1, '-0', '-0');
-- error: 23505
INSERT INTO a_zero VALUES (2, 0, 0);
SELECT d::text, r::text, d = 0, d < 0, atan2(d, -1) FROM a_zero WHERE d = 0;
UPDATE a_zero SET d = -d RETURNING d::text;
SELECT d::text, r::text FROM a_zero;
-- case: materialized-views
CREATE TABLE a_fact (k text, n numeric(6,2));
INSERT INTO a_fact VALUES ('a', 1), ('a', 2), ('b', 3);
CREATE MATERIALIZED VIEW a_sums (k, total) AS SELECT k, sum(n) FROM a_fact GROUP BY k;
CREATE MATERIALIZED VIEW a_later AS SELECT max(total) FROM a_sums WITH NO DATA;
INSERT INTO a_fact VALUES ('c', 4);
SELECT * FROM a_sums ORDER BY k;
-- error: 55000
SELECT * FROM a_later;
-- error: 55000
REFRESH MATERIALIZED VIEW CONCURRENTLY a_sums;
CREATE UNIQUE INDEX ON a_sums (k);
REFRESH MATERIALIZED VIEW CONCURRENTLY a_sums;
REFRESH MATERIALIZED VIEW a_later;
SELECT * FROM a_sums, a_later ORDER BY k;
-- error: 42809
DELETE FROM a_sums;
-- error: 42809
TRUNCATE a_sums;
-- error: 42809
ALTER TABLE a_sums ADD x int;
-- error: 42809
DROP TABLE a_sums;
-- error: 2BP01
DROP TABLE a_fact;
ALTER TABLE a_fact RENAME n TO amount;
ALTER MATERIALIZED VIEW a_sums RENAME TO a_totals;
COMMENT ON MATERIALIZED VIEW a_totals IS 'By key';
REFRESH MATERIALIZED VIEW a_totals;
-- error: 0A000
REFRESH MATERIALIZED VIEW a_fact;
SELECT matviewname, hasindexes, ispopulated, definition FROM pg_matviews WHERE matviewname LIKE 'a\_%' ORDER BY 1;
SELECT relname, relkind, (SELECT count(*) FROM information_schema.tables WHERE table_name = relname) FROM pg_class WHERE relname = 'a_totals';
-- error: 2BP01
DROP MATERIALIZED VIEW a_totals;
DROP MATERIALIZED VIEW a_later;
-- case: domains
CREATE DOMAIN a_year AS integer CONSTRAINT a_year_range CHECK (VALUE >= 1901 AND VALUE <= 2155);
CREATE DOMAIN a_code AS varchar(4) NOT NULL DEFAULT 'none' CHECK (VALUE ~ '^[a-z]+$');
CREATE TABLE a_film (id int PRIMARY KEY, made a_year, code a_code);
INSERT INTO a_film (id, made) VALUES (1, 1999), (2, NULL) RETURNING *;
-- error: 23514
INSERT INTO a_film VALUES (3, 1800, 'x');
-- error: 23502
INSERT INTO a_film VALUES (3, 2000, NULL);
-- error: 22001
INSERT INTO a_film VALUES (3, 2000, 'toolong');
-- error: 23514
UPDATE a_film SET code = 'X';
SELECT made + 1, code, 2000::a_year FROM a_film ORDER BY id;
-- error: 23514
SELECT 5::a_year;
SELECT pg_typeof(made)::text, pg_typeof(made + 1) FROM a_film;
SELECT column_name, data_type, domain_name, udt_name, is_nullable, column_default, character_maximum_length FROM information_schema.columns WHERE table_name = 'a_film' ORDER BY ordinal_position;
SELECT format_type(atttypid, atttypmod), attnotnull FROM pg_attribute WHERE attrelid = 'a_film'::regclass AND attnum > 0 ORDER BY attnum;
SELECT typname, typtype, typbasetype, typtypmod, typnotnull, typdefault, typlen, typcategory, conname, pg_get_constraintdef(c.oid) FROM pg_type t JOIN pg_constraint c ON contypid = t.oid WHERE typname IN ('a_year', 'a_code') ORDER BY 1;
-- error: 23514
ALTER DOMAIN a_year ADD CONSTRAINT recent CHECK (VALUE > 2000);
-- error: 23502
ALTER DOMAIN a_year SET NOT NULL;
ALTER DOMAIN a_year DROP CONSTRAINT a_year_range;
ALTER DOMAIN a_code SET DEFAULT 'new';
ALTER DOMAIN a_code RENAME TO a_tag;
INSERT INTO a_film (id, made) VALUES (3, 1800) RETURNING *;
ALTER TABLE a_film ADD other a_tag;
ALTER TABLE a_film ALTER id TYPE a_year;
-- error: 2BP01
DROP DOMAIN a_tag;
SELECT * FROM a_film ORDER BY id;
DROP DOMAIN a_tag CASCADE;
SELECT * FROM a_film ORDER BY id;

-- case: idioms-of-migrations
SELECT uuid_in(overlay(md5('a') PLACING '4' FROM 13)::cstring), int4in('12'::cstring), pg_catalog.jsonb_in(NULL::text::cstring);
-- error: 22P02
SELECT uuid_in('no'::text::cstring);
CREATE TABLE im_client (id uuid DEFAULT uuid_in(md5('b')::cstring), last text);
INSERT INTO im_client (last) VALUES ('gone');
ALTER TABLE im_client DROP last, ADD last text;
TABLE im_client;
COMMENT ON TYPE im_client IS 'of the row';
SELECT obj_description(oid, 'pg_class'), obj_description(reltype, 'pg_type'), (SELECT description FROM pg_description WHERE objoid = reltype) FROM pg_class WHERE relname = 'im_client';
-- error: 3F000
SELECT cron.schedule('nightly', 'VACUUM');

-- case: definitions-as-schema-tools-read-them
CREATE TABLE st_read (a varchar(3) DEFAULT NULL, b numeric(4,1) DEFAULT NULL, c int DEFAULT NULL, d interval(2) DEFAULT NULL, grid int[][], live bool CHECK (live IS NOT FALSE OR c > 0 IS TRUE));
INSERT INTO st_read (c) VALUES (1);
ALTER TABLE st_read ADD e char(2) DEFAULT NULL;
CREATE UNIQUE INDEX st_read_live ON st_read (c) WHERE live IS TRUE;
CREATE TABLE st_like (LIKE st_read INCLUDING DEFAULTS);
SELECT attname, attndims, atthasdef, pg_get_expr(adbin, adrelid) FROM pg_attribute LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum WHERE attrelid IN ('st_read'::regclass, 'st_like'::regclass) AND attnum > 0;
SELECT pg_get_constraintdef(oid), pg_get_constraintdef(oid, true), pg_get_indexdef('st_read_live'::regclass) FROM pg_constraint WHERE conrelid = 'st_read'::regclass;
TABLE st_read;
CREATE TABLE St_A_Name_That_Runs_On_And_On_Past_The_Sixty_Three_Bytes_That_Are_Kept ("a column whose name is long too, and is cut within the letter é" int);
DROP OPERATOR IF EXISTS ~*~ (text, text);
DROP TEXT SEARCH CONFIGURATION IF EXISTS st_none;
DROP SERVER IF EXISTS st_none;
CREATE FUNCTION st_kind() RETURNS "char" LANGUAGE plpgsql AS $$ DECLARE r pg_class; BEGIN SELECT * INTO r FROM pg_class WHERE relname = 'st_read'; RETURN r.relkind; END $$;
SELECT st_kind();
