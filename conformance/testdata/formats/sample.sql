-- What TestStoredFormatsOpen puts in a new sample, and the questions whose answers it records there.
-- case: writes
CREATE SCHEMA shop;
CREATE TYPE mood AS ENUM ('sad', 'fine');
CREATE TABLE people (id serial PRIMARY KEY, name text NOT NULL UNIQUE, mood mood DEFAULT 'fine', age int CHECK (age >= 0), spare text);
CREATE UNIQUE INDEX ON people (lower(name));
COMMENT ON TABLE people IS 'who buys';
CREATE TABLE shop.orders (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, person int REFERENCES people ON DELETE CASCADE,
  total numeric(10,2), doubled numeric GENERATED ALWAYS AS (total * 2) STORED);
CREATE VIEW spending AS SELECT name, sum(total) AS total FROM people p JOIN shop.orders o ON o.person = p.id GROUP BY 1;
CREATE TABLE kinds (
  b boolean, s smallint, r real, f float8, n numeric, c char(3), y bytea, d date, t time, ts timestamp, tz timestamptz,
  i interval, u uuid, j json, jb jsonb, a int[]);
CREATE TABLE gone (id int PRIMARY KEY);
INSERT INTO people (name, age, spare) VALUES ('Ann', 30, 'x'), ('Bo', 40, 'y'), ('Cy', 50, 'z'), ('Élodie', NULL, NULL);
INSERT INTO shop.orders (person, total) VALUES (1, 19.90), (2, 5), (3, 7.25);
INSERT INTO kinds VALUES
  (true, 1, 0.1, 'NaN', 1.500, 'ab', '\x00ff', '2024-02-29', '23:59:59.5', '2024-05-01 09:00', '2024-05-01 09:00+09',
   '1 mon 2 days 03:00', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', '{"b": 1,  "a": 2}', '{"b": 1, "a": [2.50]}', '{1,NULL}'),
  (false, 2, NULL, 1e300, 'Infinity', NULL, '', 'infinity', NULL, '0044-03-15 BC', '-infinity', NULL, NULL, NULL, 'null', '{}');
INSERT INTO gone VALUES (1);
UPDATE people SET mood = 'sad' WHERE id = 1;
UPDATE kinds SET s = 3 WHERE s = 2;
DELETE FROM people WHERE id IN (2, 3);
SELECT yoda.forget('people', '{"id": 3}');
ALTER TABLE people ALTER age TYPE bigint, DROP spare, ADD tier int NOT NULL DEFAULT 4;
DROP TABLE gone;
CREATE EXTENSION citext;
CREATE DOMAIN tag AS citext CHECK (VALUE <> '');
CREATE TYPE place AS (host inet, span int4range);
CREATE TABLE notes (id int, owner name DEFAULT current_user, tag tag, at place, doc jsonb, price numeric, words tsvector, PRIMARY KEY (id)) PARTITION BY RANGE (id);
CREATE TABLE notes_1 PARTITION OF notes FOR VALUES FROM (0) TO (100);
CREATE INDEX ON notes USING gin (doc);
CREATE INDEX ON notes (price);
CREATE FUNCTION index_note() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.words := to_tsvector(NEW.tag); RETURN NEW; END';
CREATE TRIGGER index_note BEFORE INSERT ON notes FOR EACH ROW EXECUTE FUNCTION index_note();
CREATE ROLE reader LOGIN;
GRANT SELECT ON notes TO reader;
ALTER TABLE notes ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON notes TO reader USING (owner = current_user);
INSERT INTO notes VALUES (1, 'reader', 'Roses', ('10.0.0.1', '[1,3)'), '{"a": 1}', 9.5), (2, DEFAULT, 'Tulips', NULL, '{"a": 2}', 10);
CREATE MATERIALIZED VIEW prices AS SELECT sum(price) FROM notes;

-- case: questions
SELECT * FROM people ORDER BY id;
SELECT * FROM shop.orders ORDER BY id;
SELECT * FROM kinds ORDER BY s;
SELECT * FROM spending ORDER BY name;
SELECT * FROM followed ORDER BY id;
SELECT * FROM yoda_history.people ORDER BY _yoda_seq;
SELECT * FROM yoda_history_shop.orders ORDER BY _yoda_seq;
SELECT * FROM yoda_history.kinds ORDER BY _yoda_seq;
SELECT * FROM yoda_history.gone ORDER BY _yoda_seq;
SELECT * FROM yoda_history.followed ORDER BY _yoda_seq;
SELECT count(*) FROM yoda.erasures;
SELECT obj_description('people'::regclass, 'pg_class');
SELECT conname, pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid IN ('people'::regclass, 'shop.orders'::regclass) ORDER BY 1;
SELECT * FROM notes WHERE doc @> '{"a": 1}' AND price < 10 AND tag = 'ROSES';
SELECT * FROM prices;
SELECT policyname, roles, qual, has_table_privilege('reader', 'notes', 'SELECT') FROM pg_policies;
SELECT pg_get_triggerdef(oid) FROM pg_trigger WHERE tgname = 'index_note' ORDER BY 1;
SELECT txn, role FROM yoda.transactions WHERE txn = (SELECT max(_yoda_txn) FROM notes_1);
