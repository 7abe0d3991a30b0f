CREATE TABLE t (id int PRIMARY KEY, name text, price numeric(6,2))
INSERT INTO t VALUES (1, 'één', 1.5), (2, E'a\tb', NULL), (3, '', 3)
;
SELECT 1; SELECT nothing; SELECT 2
SELECT 'é'; SELEC 2
INSERT INTO t VALUES (4); INSERT INTO t VALUES (4)
SELECT $1; SELECT 1
-- Integer literals, which may become parameters.
SELECT name, 7, -2147483648, - 5, 1.5, 1e2, 2147483648, 007 FROM t WHERE id = 1
SELECT name, 8, -2147483648, - 6, 1.5, 1e2, 2147483648, 008 FROM t WHERE id = 2
SELECT 1.234::numeric(4,1), 'abc'::varchar(2), '1 2''3', id AS "4" FROM t WHERE id=1
SELECT price, id FROM t ORDER BY 2 DESC LIMIT 2
SELECT (ARRAY[4,5])[2], round(price, 1), substr(name, 2), 1 / 2, 3 + '4' FROM t WHERE id IN (1, 9)
SELECT CASE WHEN id > 0 THEN 1 END, coalesce(price, 0), 999999999 * 2 FROM t WHERE id = 2
SELECT 999999999 * 9
SELECT 12 + nothing FROM t
UPDATE t SET price = price + -1 WHERE id = 3 RETURNING price
INSERT INTO t VALUES (5, 6, 123456)
-- Prepared statements.
PREPARE find (bigint) AS SELECT * FROM t WHERE id = $1
PREPARE find AS SELECT 1
EXECUTE find (1 + 1)
EXECUTE find ('3')
EXECUTE find (1, 2)
EXECUTE nothing
PREPARE put AS INSERT INTO t VALUES ($1, $2)
SELECT name, statement, parameter_types, from_sql FROM pg_prepared_statements ORDER BY 1
EXECUTE put (7, 'seven')
ALTER TABLE t ADD extra int
EXECUTE put (8, 'eight')
EXECUTE find (1)
DEALLOCATE find
DEALLOCATE find
DEALLOCATE ALL
EXECUTE put (9, 'nine')
PREPARE instant AS SELECT '2024-01-01'::timestamptz
SET timezone = 'Asia/Tokyo'
EXECUTE instant
SELECT '2024-01-01'::timestamptz
RESET timezone
SELECT '2024-01-01'::timestamptz
CREATE SCHEMA other; CREATE TABLE other.t (id int); PREPARE total AS SELECT count(*) FROM t
SET search_path = other, public
EXECUTE total
DISCARD ALL
EXECUTE total
SHOW search_path
DISCARD PLANS
DISCARD TEMP
DISCARD SEQUENCES
BEGIN; DISCARD ALL
ROLLBACK
-- Cursors.
DECLARE c CURSOR FOR SELECT 1
BEGIN
DECLARE c CURSOR FOR SELECT id FROM t ORDER BY id
DELETE FROM t WHERE id > 3
FETCH 2 FROM c
FETCH BACKWARD 1 FROM c
FETCH ALL FROM c
DECLARE b BINARY CURSOR FOR SELECT 1
FETCH b
SELECT name, statement, is_holdable, is_binary FROM pg_cursors WHERE name <> '' ORDER BY 1
DECLARE n NO SCROLL CURSOR FOR SELECT id FROM t ORDER BY id
FETCH ABSOLUTE 2 FROM n
FETCH PRIOR FROM n
ROLLBACK
DECLARE h CURSOR WITH HOLD FOR SELECT 1 / (id - 3) FROM t
FETCH h
-- COPY out.
COPY t TO STDOUT
COPY t (name, id) TO STDOUT (FORMAT csv, HEADER, FORCE_QUOTE (id))
COPY (SELECT id, price FROM t ORDER BY id) TO STDOUT (FORMAT binary)
COPY (DELETE FROM t WHERE id = 8 RETURNING id) TO STDOUT
COPY (DELETE FROM t) TO STDOUT
CREATE VIEW v AS SELECT 1
COPY v TO STDOUT
-- Maintenance.
VACUUM
VACUUM ANALYZE t
ANALYZE
ANALYZE nothing
SELECT 1; VACUUM
CHECKPOINT
UNLISTEN *
LOCK t
BEGIN; LOCK t, other.t; LOCK nothing
END
DROP TABLE IF EXISTS nothing
SET client_min_messages = warning
DROP TABLE IF EXISTS nothing
-- A deferred check fails the commit.
CREATE TABLE child (id int REFERENCES t DEFERRABLE INITIALLY DEFERRED)
INSERT INTO child VALUES (99)
BEGIN; INSERT INTO child VALUES (99); SET application_name = lost
COMMIT
SHOW application_name
