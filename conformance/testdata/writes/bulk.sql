-- The cases in this file are model-written.

-- case: bulk-load-of-every-storage-class
CREATE TABLE w_bulk_load (id int PRIMARY KEY, big bigint, f float8, t text, b bytea, n numeric, at timestamp);
INSERT INTO w_bulk_load SELECT g, nullif(g % 3 - 1, 0) * 9223372036854775807, CASE WHEN g % 7 = 0 THEN 'NaN' ELSE g / 8.0::float8 END, repeat('é', g % 4), decode(repeat('00ff', g % 3), 'hex'), g / 4.0, timestamp '2024-01-01' + g * interval '1.5 s' FROM generate_series(1, 1200) AS g;
UPDATE w_bulk_load SET t = 'changed' WHERE id % 100 = 0;
-- error: 23505
INSERT INTO w_bulk_load (id) SELECT 2000 - g FROM generate_series(1, 1200) AS g;
DELETE FROM w_bulk_load WHERE id % 150 = 0;
SELECT count(*), sum(big), sum(n), max(at), sum(length(t)), sum(length(b)) FROM w_bulk_load;

-- SQLite copies a small table, and alters a large one in place.
-- case: migrating-a-tiny-table
CREATE TABLE tiny (code text PRIMARY KEY, n int, doc jsonb, price numeric);
CREATE INDEX ON tiny USING gin (doc);
CREATE INDEX ON tiny (price);
INSERT INTO tiny SELECT 'c' || i, i, jsonb_build_object('k', i), i / 4.0 FROM generate_series(1, 9) i;
DELETE FROM tiny WHERE n % 3 = 0;
ALTER TABLE tiny ADD note text;
ALTER TABLE tiny RENAME n TO number;
ALTER TABLE tiny RENAME TO "Tiny";
ALTER TABLE "Tiny" ADD flag bool NOT NULL DEFAULT true, ALTER number TYPE bigint USING number * 2;
UPDATE "Tiny" SET note = 'seen' WHERE doc @> '{"k": 4}';
ALTER TABLE "Tiny" DROP flag, ADD flag bool;
-- error: 23502
ALTER TABLE "Tiny" ALTER note SET NOT NULL;
-- error: 23505
INSERT INTO "Tiny" (code) VALUES ('c1');
SELECT * FROM "Tiny" WHERE doc @> '{"k": 4}' OR price < 1;
SELECT count(*), sum(number), count(note), count(flag) FROM "Tiny";

-- case: migrating-a-vast-table
CREATE TABLE vast (code text PRIMARY KEY, n int, doc jsonb, price numeric);
CREATE INDEX ON vast USING gin (doc);
CREATE INDEX ON vast (price);
INSERT INTO vast SELECT 'c' || i, i, jsonb_build_object('k', i), i / 4.0 FROM generate_series(1, 12000) i;
DELETE FROM vast WHERE n % 3 = 0;
ALTER TABLE vast ADD note text;
ALTER TABLE vast RENAME n TO number;
ALTER TABLE vast RENAME TO "Vast";
ALTER TABLE "Vast" ADD flag bool NOT NULL DEFAULT true, ALTER number TYPE bigint USING number * 2;
UPDATE "Vast" SET note = 'seen' WHERE doc @> '{"k": 4}';
ALTER TABLE "Vast" DROP flag, ADD flag bool;
-- error: 23502
ALTER TABLE "Vast" ALTER note SET NOT NULL;
-- error: 23505
INSERT INTO "Vast" (code) VALUES ('c1');
SELECT * FROM "Vast" WHERE doc @> '{"k": 4}' OR price < 1;
SELECT count(*), sum(number), count(note), count(flag) FROM "Vast";
