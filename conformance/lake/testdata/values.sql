-- The cases in this file are model-written. In each, Trino's own answer would not be Postgres's, or might not.

-- case: integers
CREATE TABLE ints (id int PRIMARY KEY, s smallint, i int, b bigint);
INSERT INTO ints VALUES (1, 32767, 2147483647, 9223372036854775807), (2, -32768, -2147483648, -9223372036854775808), (3, 7, -7, 0),
  (4, NULL, NULL, NULL), (5, 1, 1, 9223372036854775807), (6, -1, -1, -1);
SELECT sum(s), sum(i), sum(b), avg(s), avg(i), avg(b), count(b), sum(b) FILTER (WHERE b > 0) FROM ints;
SELECT sum(i / 2), sum(i % 4), sum(s / -3), sum(i + 1::bigint) FROM ints;
SELECT count(*), sum(i), avg(i), min(i), count(DISTINCT i) FROM ints WHERE id > 9;
SELECT 1, count(*) FROM ints WHERE id > 9 GROUP BY 1;
SELECT count(*) FROM ints WHERE CASE WHEN b = 0 THEN false ELSE 10 / b >= 0 END;
-- error: 22003
SELECT sum(s + s) FROM ints;
-- error: 22003
SELECT count(*) FROM ints WHERE i + 1 > 0;
-- error: 22003
SELECT max(b / -1) FROM ints;
-- error: 22003
SELECT max(abs(i)) FROM ints;
-- error: 22012
SELECT sum(id / b) FROM ints;
-- error: 21000
SELECT count(*), (SELECT id FROM ints WHERE id > 2) FROM ints;
-- error: 21000
SELECT count(*) FROM ints WHERE id = (SELECT id FROM ints WHERE id > 2);
SELECT id FROM ints WHERE i NOT IN (SELECT s FROM ints);
SELECT id FROM ints WHERE i NOT IN (SELECT s FROM ints WHERE id > 9);
SELECT id FROM ints WHERE i <> ALL ('{1,-7}') OR s = ANY ('{NULL,1}');
SELECT id FROM ints a WHERE (SELECT count(*) FROM ints b WHERE b.i = a.s) = 0;
SELECT id FROM ints a WHERE (SELECT coalesce(max(b.id), 9) FROM ints b WHERE b.i > a.s) > 4;
SELECT s > 0, id % 2, count(*), count(DISTINCT b), sum(DISTINCT b), grouping(s > 0) FROM ints GROUP BY CUBE (1, 2);
SELECT a.id, b.id FROM ints a FULL JOIN ints b ON a.s = b.i AND to_hex(a.id) <> '5';
SELECT a.id, b.id FROM ints a LEFT JOIN ints b ON a.s = b.i AND to_hex(b.id) <> '5' AND a.id < 6 AND b.id > 1 WHERE a.id > 1 AND b.id IS NULL;
WITH halves AS (SELECT id % 2 AS half, sum(i) AS total FROM ints GROUP BY 1) SELECT half FROM halves WHERE total = (SELECT max(total) FROM halves);
SELECT count(*) FROM (SELECT s FROM ints EXCEPT SELECT i FROM ints) others;

-- case: numerics
CREATE TABLE numerics (id int PRIMARY KEY, small numeric(5,2), wide numeric(38,10), free numeric, tame numeric, odd numeric(4,1), tens numeric(3,-1));
INSERT INTO numerics VALUES (1, 1.50, 9999999999999999999999999999.9999999999, 1.0, 1.0, 'NaN', 120), (2, -0.05, 9999999999999999999999999999.9999999999, 1.00, 1.00, 1.5, NULL),
  (3, 999.99, 0.0000000001, 'Infinity', 2.125, -0.5, 9990), (4, NULL, NULL, 0.123456789012345678, NULL, NULL, -10), (5, 0, -1, 1e40, -7, 0, 0);
SELECT * FROM numerics WHERE id > 0;
SELECT sum(small), avg(small), sum(small * small), sum(small - 0.125), sum(round(small, 1)), sum(round(small, 4)), sum(small::int), sum(tens), max(-small) FROM numerics;
SELECT id, sum(CASE WHEN id < 3 THEN small ELSE 0 END), sum(coalesce(small, 1.2345) * 2.0), sum(nullif(small, 0) + tame) FROM numerics GROUP BY id;
SELECT CASE WHEN id < 3 THEN small ELSE 0 END::text, count(*) FROM numerics GROUP BY 1;
SELECT sum(wide), avg(wide) FROM numerics;
SELECT sum(wide * wide), sum(wide + 0.00000000001) FROM numerics;
SELECT count(*) FROM numerics WHERE wide > 0.000000000099999999999;
SELECT sum(small / 3), sum(small) / 7 FROM numerics;
SELECT sum(tame), avg(tame), sum(tame * tame), count(DISTINCT tame) FROM numerics;
SELECT tame::text, count(*) FROM numerics GROUP BY 1;
SELECT count(*) FROM numerics GROUP BY tame;
SELECT sum(free), max(free), count(DISTINCT free) FROM numerics WHERE id <> 3;
SELECT id FROM numerics WHERE free > 1;
SELECT sum(odd), max(odd), count(odd) FROM numerics;
SELECT id FROM numerics WHERE odd > 1 OR odd IS NULL;
SELECT id FROM numerics WHERE small < 'NaN' AND id > 1;
-- error: 22003
SELECT sum(small::numeric(4,2)) FROM numerics;

-- case: floats
CREATE TABLE floats (id int PRIMARY KEY, f float8, r real);
INSERT INTO floats VALUES (1, 'NaN', 0.1), (2, '-0', '-0'), (3, 0, 'NaN'), (4, 'Infinity', 3.4e38), (5, 1e308, 1e-40), (6, 1e308, NULL), (7, NULL, '-Infinity'), (8, 0.1, 2), (9, 5e-324, 2);
SELECT id, f::text, r::text FROM floats WHERE id > 0;
SELECT id, f > 1e308, f = f, f = 0, r = 0.1, r >= f, f IS DISTINCT FROM r, f < 'NaN', f > '-Infinity', count(*) FROM floats GROUP BY 1, 2, 3, 4, 5, 6, 7, 8, 9;
SELECT id FROM floats WHERE f > 1;
SELECT id FROM floats WHERE NOT f <= 1;
SELECT max(f), min(f) FILTER (WHERE id = 1), min(r), max(r) FILTER (WHERE id <> 3), count(DISTINCT f) FROM floats;
SELECT id, sum(f)::text, avg(f)::text FROM floats WHERE id IN (1, 2, 3, 7, 8) GROUP BY 1;
SELECT f::text, count(*) FROM floats GROUP BY 1;
SELECT id FROM floats WHERE id > 3 OR id = 1 ORDER BY f DESC, id LIMIT 3;
-- error: 22003
SELECT sum(f) FROM floats WHERE id IN (5, 6);

-- case: texts
CREATE TABLE texts (id int PRIMARY KEY, t text, c char(4), "Mixed Case" varchar(9), y bytea, u uuid, j jsonb, a text[], i interval);
INSERT INTO texts VALUES (1, 'a', 'a', 'a ', '\x00ff', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', '{"a": 1.0}', '{a,NULL}', '1 mon'),
  (2, 'B', E'a\t', 'B', '', '00eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', '{"a": 1}', '{}', '30 days'), (3, 'é😀', 'é', E'x\ny', '\x80', NULL, NULL, NULL, NULL),
  (4, 'a ', '', '50%\', NULL, NULL, 'null', '{"b c"}', '-1 s'), (5, 'ß''', NULL, 'ﬀ', '\x7f', NULL, NULL, NULL, NULL);
SELECT * FROM texts WHERE id > 0;
SELECT min(t), max(t), min(t COLLATE "C"), max(t COLLATE "C"), min(c), count(DISTINCT j), count(DISTINCT i) FROM texts;
SELECT id FROM texts WHERE t > 'a' AND id > 0;
SELECT id FROM texts WHERE t COLLATE "C" > 'a';
SELECT id FROM texts WHERE c COLLATE "C" > 'a';
SELECT id FROM texts ORDER BY t, id LIMIT 2;
SELECT id FROM texts ORDER BY t COLLATE "C" DESC LIMIT 2 OFFSET 1;
SELECT id FROM texts ORDER BY y NULLS FIRST LIMIT 4;
SELECT id, c = 'a', c = t, c = "Mixed Case", c LIKE 'a', c LIKE 'a___', t LIKE '__', t LIKE '_', "Mixed Case" LIKE 'x_y', "Mixed Case" LIKE '%\\', t LIKE '%😀', count(*)
  FROM texts GROUP BY 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11;
SELECT length(t), substr(t, 2), left(t, 0), c || '.', btrim(c), strpos(t, ''), strpos(t, '😀'), upper(t), count(*) FROM texts GROUP BY 1, 2, 3, 4, 5, 6, 7, 8;
SELECT count(*) FROM texts WHERE t = 'ß''' OR u < 'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11' OR y = '\x00ff';
SELECT j ->> 'a', count(*) FROM texts GROUP BY 1;
SELECT DISTINCT i::text FROM texts;

-- case: own-types
CREATE TYPE mood AS ENUM ('sad', 'fine', 'glad');
CREATE DOMAIN price AS numeric(6,2) CHECK (VALUE >= 0);
CREATE EXTENSION citext;
CREATE TABLE owns (id int PRIMARY KEY, m mood, p price, c citext, "a.b" int);
INSERT INTO owns VALUES (1, 'sad', 1.5, 'Ann', 1), (2, 'glad', 0, 'ANN', 2), (3, 'fine', NULL, 'bob', 3), (4, NULL, 9999.99, NULL, NULL);
SELECT min(m), max(m), sum(p), max(p), count(DISTINCT c), sum("a.b") FROM owns;
SELECT id, m, p, c FROM owns WHERE m > 'sad' AND id > 0;
SELECT id FROM owns WHERE m IN ('sad', 'glad') AND c = 'ann' AND "a.b" > 0;
SELECT id FROM owns WHERE id > 0 ORDER BY m LIMIT 2;
SELECT count(*) FROM owns GROUP BY c;
SELECT a.id, b.id FROM owns a JOIN owns b ON a.c = b.c WHERE a.id > 0;
-- error: 23514
SELECT sum((p - 1)::price) FROM owns;

-- case: times
CREATE TABLE times (id int PRIMARY KEY, d date, ts timestamp, tz timestamptz, far timestamptz, at time);
INSERT INTO times VALUES (1, '2024-01-31', '2024-01-31 23:59:59.999999', '2024-03-10 07:30+00', 'infinity', '24:00'), (2, '1582-10-10', '1582-10-10 01:02:03', '1969-12-31 23:59:59.5+00', '-infinity', '00:00:00.5'),
  (3, '0100-02-28', '1969-12-31 23:59:59.999999', '0100-01-01 00:00+00', '9999-12-31 23:59:59.999999+00', NULL), (4, '2021-01-03', '2021-01-03', NULL, '0044-03-15 BC', '12:00');
SELECT id, d, ts, tz, at FROM times WHERE id > 0;
SELECT d + 30, d - 1, d + interval '1 month', ts - interval '1 month 1 day 1.5 s', tz + interval '1 day', d - date '2000-01-01', ts::date, count(*) FROM times GROUP BY 1, 2, 3, 4, 5, 6, 7;
SELECT extract(year FROM d), extract(week FROM d), extract(isoyear FROM d), extract(dow FROM ts), extract(doy FROM d), date_part('hour', tz), count(*) FROM times GROUP BY 1, 2, 3, 4, 5, 6;
SELECT date_trunc('week', ts), date_trunc('second', ts), date_trunc('month', tz), date_trunc('year', d), tz::date, count(*) FROM times GROUP BY 1, 2, 3, 4, 5;
SELECT id FROM times WHERE d < timestamp '2024-01-31 00:00:01' AND ts::date <> '1969-12-31';
SELECT id FROM times WHERE date_trunc('day', ts) <= '1969-12-31 01:00' OR tz > '2024-03-10 07:29:59.999999+00';
SELECT id FROM times WHERE d = '1582-10-10' OR tz < '0100-01-02 00:00+00';
SELECT id FROM times WHERE d < 'infinity' AND id > 1;
SELECT a.far, count(*) FROM times a, ints WHERE ints.id < 3 GROUP BY 1;
SET TIME ZONE 'America/New_York';
SELECT date_trunc('day', tz), tz + interval '1 day', extract(hour FROM tz), tz::date, d::timestamptz, count(*) FROM times GROUP BY 1, 2, 3, 4, 5;
