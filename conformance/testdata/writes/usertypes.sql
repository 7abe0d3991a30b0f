-- The cases in this file are model-written.
-- case: types-domain-columns
CREATE DOMAIN u_code AS varchar(5) NOT NULL DEFAULT 'none' CHECK (VALUE ~ '^[a-z]+$');
CREATE DOMAIN u_positive AS numeric(6,2) CONSTRAINT above_zero CHECK (VALUE > 0);
CREATE DOMAIN u_small AS u_positive CHECK (VALUE < 100) CHECK (VALUE <> 13);
CREATE DOMAIN u_id AS int NOT NULL;
CREATE TABLE u_items (id u_id PRIMARY KEY, code u_code UNIQUE, price u_small, parent int REFERENCES u_items, CHECK (price <> id));
INSERT INTO u_items VALUES (1, 'ab', 1.005), (2, DEFAULT, NULL) RETURNING *;
-- error: 23514
INSERT INTO u_items VALUES (3, 'A', 1);
-- error: 22001
INSERT INTO u_items VALUES (3, 'abcdef', 1);
-- error: 23502
INSERT INTO u_items VALUES (3, NULL, 1);
-- error: 23502
INSERT INTO u_items (code) VALUES ('c');
-- error: 23514
INSERT INTO u_items SELECT 3, 'c', 0.001;
-- error: 23514
UPDATE u_items SET price = price + 99;
-- error: 23514
INSERT INTO u_items VALUES (1, 'z') ON CONFLICT (id) DO UPDATE SET price = 13;
-- error: 23505
INSERT INTO u_items (id) VALUES (3);
SELECT *, pg_typeof(price)::text, pg_typeof(price + 1)::text, pg_typeof(coalesce(code, code))::text, pg_typeof(coalesce(code, 'x'))::text, pg_typeof(id::int)::text FROM u_items ORDER BY code;
SELECT 'abcdefg'::u_code, 5::u_small, NULL::u_small, max(code), sum(price), array_agg(id ORDER BY id) FROM u_items WHERE id IN (1, 2) AND code LIKE '%';
-- error: 23514
SELECT (id - 1)::u_positive FROM u_items;
-- error: 23502
SELECT parent::u_id FROM u_items;
PREPARE u_take (u_small) AS SELECT $1;
EXECUTE u_take(5);
-- error: 23514
EXECUTE u_take(500);
CREATE TABLE u_copy AS SELECT id, price, price * 2 AS twice FROM u_items;
CREATE VIEW u_view AS SELECT code, (id + 1)::u_positive AS next FROM u_items;
SELECT * FROM u_view ORDER BY 1;
SELECT attrelid::regclass::text, attname, format_type(atttypid, atttypmod), atttypmod, attnotnull FROM pg_attribute WHERE attrelid IN ('u_copy'::regclass, 'u_view'::regclass) AND attnum > 0 ORDER BY 1, 2;
SELECT column_name, data_type, udt_name, domain_name, is_nullable, character_maximum_length, numeric_precision, column_default FROM information_schema.columns WHERE table_name = 'u_items' ORDER BY 1;
SELECT typname, typtype, typcategory, typlen, typbasetype::regtype::text, typtypmod, typnotnull, typdefault, typcollation FROM pg_type WHERE typname ~ '^_?u_(code|small|id)$' ORDER BY 1;
SELECT conname, contypid::regtype::text, pg_get_constraintdef(oid) FROM pg_constraint WHERE conname ~ '^(u_(code|small|items_check)|above)' ORDER BY 1;
SELECT domain_name, data_type, character_maximum_length, domain_default FROM information_schema.domains WHERE domain_name ~ '^u_(code|small|id)$' ORDER BY 1;
-- error: 23502
ALTER TABLE u_copy ADD other u_id;
ALTER TABLE u_copy ADD code u_code;
-- error: 23514
ALTER TABLE u_copy ALTER twice TYPE u_small USING twice * 100;
ALTER TABLE u_copy ALTER twice TYPE u_small, ALTER price TYPE numeric;
SELECT * FROM u_copy ORDER BY id;
-- case: types-domain-changes
CREATE DOMAIN u_age AS int;
CREATE TABLE u_ages (id int PRIMARY KEY, age u_age);
INSERT INTO u_ages VALUES (1, -1), (2, NULL);
-- error: 23514
ALTER DOMAIN u_age ADD CHECK (VALUE >= 0);
-- error: 23502
ALTER DOMAIN u_age SET NOT NULL;
ALTER DOMAIN u_age ADD CONSTRAINT born CHECK (VALUE >= 0) NOT VALID;
UPDATE u_ages SET id = id + 10;
-- error: 23514
INSERT INTO u_ages VALUES (3, -1);
-- error: 23514
ALTER DOMAIN u_age VALIDATE CONSTRAINT born;
UPDATE u_ages SET age = 1;
ALTER DOMAIN u_age VALIDATE CONSTRAINT born;
ALTER DOMAIN u_age SET NOT NULL;
ALTER DOMAIN u_age SET DEFAULT 18;
INSERT INTO u_ages VALUES (4) RETURNING *;
ALTER DOMAIN u_age RENAME CONSTRAINT born TO alive;
COMMENT ON CONSTRAINT alive ON DOMAIN u_age IS 'not negative';
COMMENT ON DOMAIN u_age IS 'years';
CREATE FUNCTION u_even(int) RETURNS bool LANGUAGE sql IMMUTABLE RETURN $1 % 2 = 0 OR $1 = 1;
ALTER DOMAIN u_age ADD CONSTRAINT even CHECK (u_even(VALUE));
ALTER FUNCTION u_even RENAME TO u_is_even;
CREATE SCHEMA u_types;
ALTER DOMAIN u_age SET SCHEMA u_types;
ALTER DOMAIN u_types.u_age RENAME TO years;
-- error: 23514
INSERT INTO u_ages VALUES (5, 3);
SELECT conname, pg_get_constraintdef(oid), obj_description(oid, 'pg_constraint'), obj_description(contypid, 'pg_type'), contypid::regtype::text FROM pg_constraint WHERE contypid = 'u_types.years'::regtype ORDER BY 1;
-- error: 2BP01
DROP FUNCTION u_is_even;
DROP FUNCTION u_is_even CASCADE;
ALTER DOMAIN u_types.years DROP CONSTRAINT alive;
ALTER DOMAIN u_types.years DROP CONSTRAINT IF EXISTS alive;
ALTER DOMAIN u_types.years DROP NOT NULL;
ALTER DOMAIN u_types.years DROP DEFAULT;
INSERT INTO u_ages VALUES (5, -3), (6, DEFAULT) RETURNING *;
-- error: 2BP01
DROP DOMAIN u_types.years;
DROP SCHEMA u_types CASCADE;
SELECT * FROM u_ages ORDER BY id;
-- error: 42809
DROP DOMAIN u_ages;
-- error: 42804
CREATE DOMAIN u_bad AS record;
-- error: 42601
CREATE DOMAIN u_bad AS int UNIQUE;
-- error: 42710
CREATE DOMAIN u_ages AS int;
-- error: 42703
CREATE DOMAIN u_bad AS int CHECK (other > 0);
-- case: types-domains-and-containers
CREATE TYPE u_mood AS ENUM ('sad', 'ok', 'glad');
CREATE DOMAIN u_good AS u_mood CHECK (VALUE > 'sad');
CREATE DOMAIN u_digit AS int CHECK (VALUE BETWEEN 0 AND 9);
CREATE DOMAIN u_pair AS int[] CHECK (cardinality(VALUE) = 2);
CREATE DOMAIN u_doc AS jsonb CHECK (jsonb_typeof(VALUE -> 'n') = 'number');
CREATE TABLE u_boxes (id int PRIMARY KEY, mood u_good, digits u_digit[], pair u_pair, doc u_doc);
INSERT INTO u_boxes VALUES (1, 'ok', '{1,2}', ARRAY[1, 2], '{"n": 1}'), (2, 'glad', ARRAY[3], '{3,4}', NULL);
-- error: 23514
INSERT INTO u_boxes (id, digits) VALUES (3, '{1,10}');
-- error: 23514
UPDATE u_boxes SET digits[1] = 10;
-- error: 23514
UPDATE u_boxes SET pair[3] = 1;
-- error: 23514
UPDATE u_boxes SET doc['n'] = '"a"';
-- error: 23514
UPDATE u_boxes SET pair = pair || 1;
-- error: 23514
SELECT ARRAY[1]::u_pair;
UPDATE u_boxes SET digits[2] = 9, pair[1] = 7, pair[2] = 8;
ALTER TYPE u_mood ADD VALUE 'wild';
ALTER TYPE u_mood RENAME VALUE 'sad' TO 'low';
ALTER TYPE u_mood RENAME VALUE 'ok' TO 'fine';
INSERT INTO u_boxes (id, mood) VALUES (3, 'wild');
-- error: 23514
INSERT INTO u_boxes (id, mood) VALUES (4, 'low');
SELECT *, digits[1], pg_typeof(digits)::text, pg_typeof(digits[1])::text, pg_typeof(pair[1])::text, 9 = ANY (digits), to_jsonb(digits), doc ->> 'n' FROM u_boxes ORDER BY mood;
SELECT id, d, pg_typeof(d)::text FROM u_boxes, unnest(digits) d ORDER BY 1, 2;
-- case: types-domains-in-routines
CREATE DOMAIN u_percent AS int NOT NULL CHECK (VALUE BETWEEN 0 AND 100);
CREATE FUNCTION u_twice(p u_percent) RETURNS u_percent LANGUAGE plpgsql AS $$ DECLARE q u_percent := p; BEGIN q := q + 1; RETURN p * 2; END $$;
CREATE FUNCTION u_half(p int) RETURNS u_percent LANGUAGE sql AS 'SELECT p / 2';
SELECT u_twice(20), u_half(20), pg_typeof(u_twice(1))::text;
-- error: 23514
SELECT u_twice(101);
-- error: 23514
SELECT u_twice(60);
-- error: 23502
SELECT u_twice(NULL);
-- error: 23514
SELECT u_half(400);
-- error: 23502
DO $$ DECLARE q u_percent; BEGIN END $$;
-- error: 23514
DO $$ DECLARE q u_percent := 1; BEGIN SELECT 200 INTO q; END $$;
SELECT pg_get_function_arguments('u_twice'::regproc), pg_get_function_result('u_twice'::regproc);
-- error: 2BP01
DROP DOMAIN u_percent;
DROP FUNCTION u_twice(u_percent);
-- case: types-composite-columns
CREATE DOMAIN u_zip AS text CHECK (length(VALUE) = 5);
CREATE TYPE u_address AS (street varchar(10), zip u_zip, since date);
CREATE TYPE u_contact AS (home u_address, phones text[]);
CREATE TABLE u_people (id int PRIMARY KEY, address u_address UNIQUE DEFAULT ROW('none', NULL, NULL), contact u_contact, past u_address[]);
INSERT INTO u_people VALUES (1, ROW('Main St', '12345', '2020-01-01'), ROW(ROW('a,b', NULL, NULL), '{1,2}'), ARRAY[ROW('x', '00000', NULL)::u_address]), (2, '(High,54321,)', NULL, '{"(y,,)"}');
INSERT INTO u_people (id) VALUES (3);
-- error: 23505
INSERT INTO u_people (id) VALUES (4);
-- error: 23514
INSERT INTO u_people VALUES (4, '(a,1,)');
-- error: 23514
INSERT INTO u_people VALUES (4, ROW('a', '1', NULL));
-- error: 22001
INSERT INTO u_people VALUES (4, ROW('much too long', NULL, NULL));
-- error: 22P02
INSERT INTO u_people VALUES (4, '(a)');
-- error: 42846
INSERT INTO u_people VALUES (4, ROW(1, 2));
INSERT INTO u_people (id, address.street, address.since) VALUES (4, 'Low', '2021-02-03');
UPDATE u_people SET address.street = upper((address).street), address.since = '2022-02-02', contact.home.zip = '11111', past[1].street = 'z' WHERE id < 3;
-- error: 23514
UPDATE u_people SET address.zip = '1';
-- error: 42703
UPDATE u_people SET address.city = '1';
SET datestyle = German;
SELECT * FROM u_people ORDER BY address;
RESET datestyle;
SELECT id, (address).*, (contact).home.zip, past[1].street, address IS NULL, address IS NOT NULL, to_jsonb(contact), pg_typeof(past)::text FROM u_people ORDER BY id;
SELECT id, p.* FROM u_people, unnest(past) p ORDER BY id;
SELECT address, count(*) FROM u_people WHERE address >= '(Low,,)'::u_address OR address = '(HIGH,54321,2022-02-02)'::u_address GROUP BY 1 ORDER BY 1;
SELECT * FROM jsonb_populate_record(NULL::u_address, '{"street": "a", "zip": "12345"}');
-- error: 23514
SELECT * FROM jsonb_populate_record(NULL::u_address, '{"street": "a", "zip": "1"}');
SELECT p, p.zip FROM unnest(ARRAY[NULL, '(a,,)']::u_address[]) p;
CREATE VIEW u_streets AS SELECT id, (address).street, contact, ROW('v', NULL, NULL)::u_address AS made FROM u_people;
ALTER TYPE u_address RENAME ATTRIBUTE street TO road;
ALTER TYPE u_address RENAME TO u_place;
COMMENT ON TYPE u_place IS 'where';
SELECT *, (contact).home.road FROM u_streets ORDER BY id;
SELECT column_name, data_type, udt_name FROM information_schema.columns WHERE table_name IN ('u_people', 'u_place') ORDER BY 1;
SELECT attribute_name, data_type, attribute_udt_name FROM information_schema.attributes WHERE udt_name = 'u_place' ORDER BY ordinal_position;
SELECT relkind, typtype, typcategory, obj_description(t.oid, 'pg_type'), format_type(typarray, NULL) FROM pg_type t JOIN pg_class c ON c.oid = typrelid WHERE typname = 'u_place';
-- error: 42809
SELECT * FROM u_place;
-- error: 42809
DROP TABLE u_place;
-- error: 2BP01
DROP TYPE u_place;
DROP VIEW u_streets;
ALTER TABLE u_people DROP contact;
DROP TYPE u_place CASCADE;
SELECT *, ROW('{1}')::u_contact FROM u_people ORDER BY id;
-- case: types-composite-results
CREATE TYPE u_total AS (name text, n int);
CREATE FUNCTION u_totals(top int) RETURNS SETOF u_total LANGUAGE plpgsql AS $$ DECLARE t u_total; BEGIN FOR i IN 1..top LOOP t.name := 'n' || i; t.n := i; RETURN NEXT t; END LOOP; END $$;
CREATE FUNCTION u_label(t u_total) RETURNS text LANGUAGE sql AS 'SELECT t.name || t.n';
SELECT t.*, t, u_label(t) FROM u_totals(2) t;
SELECT * FROM json_populate_recordset(NULL::u_total, '[{"n": 1}, {"name": "b"}]');
SELECT * FROM coalesce(NULL, ('c', 3)::u_total), json_populate_record(('a', 1)::u_total, '{"n": 2}') p;
ALTER TYPE u_total ADD ATTRIBUTE share numeric(3,1), ALTER ATTRIBUTE n TYPE bigint;
SELECT *, u_label(('a', 1, 2)) FROM u_totals(1);
ALTER TYPE u_total DROP ATTRIBUTE share;
SELECT ('a', 1)::u_total, '(b,2)'::u_total::text;
-- error: 42P16
ALTER TYPE u_total ADD ATTRIBUTE self u_total[];
-- error: 42710
CREATE TYPE u_total AS (a int);
-- error: 42701
CREATE TYPE u_twins AS (a int, a int);

-- case: a-new-label-waits-for-its-commit
CREATE TYPE stage AS ENUM ('old');
BEGIN;
ALTER TYPE stage ADD VALUE 'new';
ALTER TYPE stage RENAME VALUE 'new' TO 'newer';
SELECT enum_first(NULL::stage);
SAVEPOINT before_use;
-- error: 55P04
SELECT 'newer'::stage;
ROLLBACK TO before_use;
-- error: 55P04
SELECT enum_range(NULL::stage);
ROLLBACK TO before_use;
COMMIT;
SELECT 'newer'::stage::text;

-- case: money-addresses-and-points
CREATE TABLE kiosk (mac macaddr PRIMARY KEY, takings money DEFAULT 0, place point);
CREATE INDEX ON kiosk USING gist (place);
INSERT INTO kiosk VALUES ('0800.2b01.0203', '$1,200.505', '(3,4)'), ('08:00:2b:01:02:04', 99.5, point(0.1, 0)), ('ff:00:2b:01:02:04', -7, NULL);
-- error: 23505
INSERT INTO kiosk VALUES ('08002B010203');
SELECT *, place <-> '(0,0)' FROM kiosk WHERE takings > '-8' ORDER BY takings;
SELECT trunc(mac), sum(takings), max(takings)::numeric FROM kiosk GROUP BY 1 ORDER BY 1;
-- error: 22003
SELECT sum(m) FROM unnest(ARRAY['0.05'::money, NULL, '92233720368547758.07']) m;
