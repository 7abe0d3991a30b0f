-- Partitions, inheritance and materialized views.

-- case: range-and-list-partitions
CREATE TABLE reading (id serial, at date NOT NULL, site text NOT NULL, value numeric CHECK (value >= 0), PRIMARY KEY (id, at, site)) PARTITION BY RANGE (at);
CREATE TABLE reading_old PARTITION OF reading FOR VALUES FROM (MINVALUE) TO ('2024-01-01');
CREATE TABLE reading_24 PARTITION OF reading FOR VALUES FROM ('2024-01-01') TO ('2025-01-01') PARTITION BY LIST (site);
CREATE TABLE reading_24_north PARTITION OF reading_24 (value DEFAULT 7) FOR VALUES IN ('n', 'ne');
CREATE TABLE reading_24_rest (value numeric CONSTRAINT reading_value_check CHECK (value >= 0), site text NOT NULL, at date NOT NULL, id int NOT NULL);
ALTER TABLE reading_24 ATTACH PARTITION reading_24_rest DEFAULT;
CREATE INDEX ON reading (value) WHERE site <> 'x';
INSERT INTO reading (at, site, value) VALUES ('2020-02-02', 'n', 1), ('2024-01-01', 'ne', 2), ('2024-12-31', 's', 3) RETURNING tableoid::regclass::text, *;
-- error: 23514
INSERT INTO reading (at, site) VALUES ('2025-01-01', 'n');
-- error: 23514
INSERT INTO reading_24_rest VALUES (1, 'n', '2024-05-05', 9);
-- error: 42P17
CREATE TABLE reading_clash PARTITION OF reading FOR VALUES FROM ('2024-12-31') TO ('2026-01-01');
-- error: 23514
CREATE TABLE reading_24_south PARTITION OF reading_24 FOR VALUES IN ('s');
UPDATE reading SET at = '2024-06-01', site = 'w' WHERE id = 1 RETURNING tableoid::regclass::text, *;
-- error: 23514
UPDATE reading_24 SET at = '2023-01-01';
INSERT INTO reading VALUES (3, '2024-12-31', 's', 10), (8, '2001-01-01', 's', 1) ON CONFLICT (id, at, site) DO UPDATE SET value = reading.value + excluded.value RETURNING *;
MERGE INTO reading r USING (VALUES (2), (20)) v (id) ON r.id = v.id WHEN MATCHED THEN UPDATE SET site = 'e' WHEN NOT MATCHED THEN INSERT VALUES (v.id, '2024-03-03', 'n', 0);
ALTER TABLE reading ADD unit text DEFAULT 'mm', ALTER value TYPE numeric(5,1);
ALTER TABLE reading RENAME value TO amount;
SELECT tableoid::regclass::text, * FROM reading ORDER BY id;
SELECT * FROM reading_24_rest ORDER BY id;
SELECT count(*) FROM ONLY reading;
SELECT relname, relkind, relispartition, pg_get_expr(relpartbound, oid), pg_get_partkeydef(oid) FROM pg_class WHERE relname LIKE 'reading%' ORDER BY 1;
SELECT relid::text, parentrelid::text, isleaf, level FROM pg_partition_tree('reading');
SELECT pg_get_partition_constraintdef('reading_24'::regclass), pg_partition_root('reading_24_rest')::text;
-- error: 42P16
ALTER TABLE reading_old DROP unit;
-- error: 42P16
ALTER TABLE reading DROP site;
-- error: 2BP01
DROP INDEX reading_old_value_idx;
ALTER TABLE reading DETACH PARTITION reading_old;
DROP TABLE reading_24_north;
DELETE FROM reading WHERE amount > 10 RETURNING *;
SELECT id FROM reading ORDER BY 1;
DROP TABLE reading CASCADE;
SELECT relname FROM pg_class WHERE relname LIKE 'reading%' ORDER BY 1;

-- case: keys-and-triggers-of-partitions
CREATE TABLE shelf (id int PRIMARY KEY) PARTITION BY RANGE (id);
CREATE TABLE shelf_low PARTITION OF shelf FOR VALUES FROM (-10) TO (10);
CREATE TABLE shelf_high PARTITION OF shelf DEFAULT;
CREATE TABLE jar (shelf int REFERENCES shelf ON UPDATE CASCADE ON DELETE CASCADE, label text) PARTITION BY LIST ((shelf % 2));
CREATE TABLE jar_even PARTITION OF jar FOR VALUES IN (0, NULL);
CREATE TABLE jar_seen (n serial, what text);
CREATE FUNCTION jar_note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN INSERT INTO jar_seen (what) VALUES (concat_ws(' ', TG_OP, TG_TABLE_NAME, NEW)); RETURN NEW; END $$;
CREATE TRIGGER noted AFTER INSERT OR UPDATE OR DELETE ON jar FOR EACH ROW EXECUTE FUNCTION jar_note();
CREATE TABLE jar_odd PARTITION OF jar FOR VALUES IN (1);
INSERT INTO shelf VALUES (1), (2), (50);
INSERT INTO jar VALUES (1, 'jam'), (50, 'figs'), (NULL, 'nails');
-- error: 23503
INSERT INTO jar VALUES (3, 'air');
UPDATE shelf SET id = 60 WHERE id = 1;
-- error: 23503
ALTER TABLE shelf DETACH PARTITION shelf_high;
-- error: 2BP01
DROP TABLE shelf_high;
DELETE FROM shelf WHERE id = 50;
SELECT tableoid::regclass::text, * FROM jar;
SELECT what FROM jar_seen ORDER BY n;
TRUNCATE shelf CASCADE;
SELECT count(*) FROM jar_even;

-- case: partitions-as-a-dump-makes-them
CREATE TABLE dumped (k int NOT NULL, v text) PARTITION BY LIST (k);
CREATE TABLE dumped_1 (k int NOT NULL, v text);
ALTER TABLE ONLY dumped ATTACH PARTITION dumped_1 FOR VALUES IN (1);
ALTER TABLE ONLY dumped ADD CONSTRAINT dumped_pkey PRIMARY KEY (k);
ALTER TABLE ONLY dumped_1 ADD CONSTRAINT dumped_1_pkey PRIMARY KEY (k);
SELECT indisvalid FROM pg_index WHERE indrelid = 'dumped'::regclass;
ALTER INDEX dumped_pkey ATTACH PARTITION dumped_1_pkey;
SELECT indisvalid, pg_get_indexdef(indexrelid) FROM pg_index WHERE indrelid = 'dumped'::regclass;
CREATE VIEW dumped_view AS SELECT v, k FROM dumped;
INSERT INTO dumped_view VALUES ('a', 1), ('b', 1) ON CONFLICT DO NOTHING;
UPDATE dumped_view SET v = v || '!' RETURNING *;

-- case: inheritance
CREATE TABLE place (name text NOT NULL, people int DEFAULT 0 CHECK (people >= 0));
CREATE TABLE capital (country text, name text) INHERITS (place);
INSERT INTO place VALUES ('Leeds', 5);
INSERT INTO capital (name, country) VALUES ('Oslo', 'no');
-- error: 23514
UPDATE place SET people = people - 1;
UPDATE place SET people = people + 1 RETURNING *;
ALTER TABLE place ADD founded int DEFAULT 1000;
CREATE VIEW plain_place AS SELECT name FROM ONLY place;
SELECT *, (SELECT count(*) FROM plain_place) FROM capital;
DELETE FROM ONLY place;
SELECT * FROM place;
ALTER TABLE place DROP people;
SELECT attname, attislocal, attinhcount FROM pg_attribute WHERE attrelid = 'capital'::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum;
-- error: 2BP01
DROP TABLE place;
ALTER TABLE capital NO INHERIT place;
SELECT count(*) FROM place;

-- case: hash-partitions
CREATE TABLE spread (n bigint, name text, id uuid, day date) PARTITION BY HASH (n, name, id, day);
CREATE TABLE spread_0 PARTITION OF spread FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE spread_1 PARTITION OF spread FOR VALUES WITH (MODULUS 4, REMAINDER 1);
CREATE TABLE spread_3 PARTITION OF spread FOR VALUES WITH (MODULUS 4, REMAINDER 3);
INSERT INTO spread SELECT nullif(n, 3) * -1000000007::bigint, repeat('é', n), md5(n::text)::uuid, date '1999-12-20' + n FROM generate_series(1, 30) n;
SELECT tableoid::regclass::text, array_agg(length(name) ORDER BY name) FROM spread GROUP BY 1;

-- case: keys-in-the-catalog-for-each-partition
CREATE TABLE zone (id int PRIMARY KEY) PARTITION BY LIST (id);
CREATE TABLE zone_1 PARTITION OF zone FOR VALUES IN (1);
CREATE TABLE visit (id int UNIQUE DEFERRABLE, zone int REFERENCES zone ON DELETE CASCADE DEFERRABLE INITIALLY DEFERRED);
CREATE TABLE zone_2 PARTITION OF zone FOR VALUES IN (2);
SELECT c.conname, pg_get_constraintdef(c.oid), p.conname, c.conindid::regclass::text FROM pg_constraint c LEFT JOIN pg_constraint p ON p.oid = c.conparentid WHERE c.conrelid = 'visit'::regclass;
SELECT tgrelid::regclass::text, tgfoid::regproc::text, tgtype, tgdeferrable, tgisinternal, regexp_replace(pg_get_triggerdef(oid), '\d+"', '') FROM pg_trigger WHERE tgrelid::regclass::text ~ '^(zone|visit)';
-- error: 42P16
ALTER TABLE visit DROP CONSTRAINT visit_zone_fkey1;
ALTER TABLE zone DETACH PARTITION zone_2;
SELECT conname FROM pg_constraint WHERE conrelid = 'visit'::regclass;
INSERT INTO zone VALUES (1);
BEGIN;
INSERT INTO visit VALUES (1, 1);
SAVEPOINT pending;
-- error: 55006
ALTER TABLE visit DROP CONSTRAINT visit_zone_fkey;
ROLLBACK TO pending;
SET CONSTRAINTS ALL IMMEDIATE;
ALTER TABLE visit DROP CONSTRAINT visit_zone_fkey;
COMMIT;

-- case: a-row-as-its-parents
CREATE TABLE shape (a int, b text);
CREATE TABLE circle_shape (r int, b text, a int);
ALTER TABLE circle_shape INHERIT shape;
INSERT INTO circle_shape VALUES (1, 'b', 3);
SELECT row_to_json(c::shape)::text FROM circle_shape c;

-- case: dropping-from-only-one-of-two-parents
CREATE TABLE op_first (n int CONSTRAINT positive CHECK (n > 0), m int);
CREATE TABLE op_second (n int CONSTRAINT positive CHECK (n > 0), m int);
CREATE TABLE op_child () INHERITS (op_first, op_second);
ALTER TABLE ONLY op_first DROP m, DROP CONSTRAINT positive;
SELECT attname, attislocal, attinhcount FROM pg_attribute WHERE attrelid = 'op_child'::regclass AND attnum > 0;
SELECT conislocal, coninhcount FROM pg_constraint WHERE conrelid = 'op_child'::regclass;
ALTER TABLE op_second DROP m;
TABLE op_child;
