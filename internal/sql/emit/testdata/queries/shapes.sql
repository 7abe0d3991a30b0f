SELECT FROM sale WHERE id < 3
SELECT count(*) FROM (SELECT FROM sale UNION SELECT FROM team) s
SELECT 1 WHERE false
SELECT 1, 'a', NULL, 1.50, 0.1::float8, now() > '1999-01-01' LIMIT 1
VALUES (1, 1.5, 'a'), (2, 2, NULL), (3, NULL, 'c') ORDER BY 2 DESC
SELECT sum(x), array_agg(x) FROM (VALUES (1.5), (2), ((SELECT max(price) FROM sale))) v (x)
SELECT id, (SELECT max(x) FROM (VALUES (qty), (id)) v (x)) FROM sale ORDER BY id
-- Limits
SELECT id FROM sale ORDER BY id LIMIT NULL OFFSET 5
SELECT id FROM sale ORDER BY id LIMIT 9223372036854775807 OFFSET 9223372036854775807
SELECT id FROM sale LIMIT 0
SELECT id FROM sale LIMIT -1
SELECT id FROM sale OFFSET -1
SELECT id FROM sale ORDER BY id DESC LIMIT (SELECT count(*) FROM team) OFFSET (SELECT 1)
SELECT qty FROM sale ORDER BY qty OFFSET 1 FETCH FIRST 2 ROWS WITH TIES
SELECT id, ARRAY(SELECT s.id FROM sale s ORDER BY abs(s.id - t.id), s.id LIMIT t.id) FROM team t ORDER BY id
-- Joins
SELECT t.id, s.id, p.name FROM team t LEFT JOIN (sale s JOIN team p ON p.id = s.team AND p.parent IS NOT NULL) ON s.team = t.id ORDER BY 1, 2
SELECT t.id, s.one, s.c FROM team t LEFT JOIN (SELECT team, 1 AS one, coalesce(price, 0) AS c FROM sale WHERE id > 4) s ON s.team = t.id ORDER BY 2, 1
SELECT * FROM (SELECT id, name FROM team) t FULL JOIN (SELECT id + 3 AS id, price FROM sale) s USING (id) ORDER BY id
SELECT t.id, s.id FROM team t LEFT JOIN sale s ON s.id = (SELECT max(id) FROM sale WHERE team = t.id) ORDER BY 1
SELECT t.id, s.id FROM team t LEFT JOIN sale s ON s.team = t.id AND EXISTS (SELECT FROM edge WHERE id = s.id AND n < t.id) ORDER BY 1, 2
SELECT a.id, b.id FROM sale a JOIN sale b ON a.free = b.free AND a.span = b.span AND a.doc = b.doc AND a.id < b.id
SELECT count(*) FROM team a, team b LEFT JOIN team c ON true, vacant RIGHT JOIN team d ON false
SELECT t.id, l.* FROM team t LEFT JOIN LATERAL (SELECT id, price, span, ratio, day, t.name FROM sale WHERE team = t.id ORDER BY id DESC LIMIT 2) l ON l.id + t.id <> 7 ORDER BY 1, 2
SELECT t.id, a.x, b.y FROM team t, LATERAL (SELECT t.budget * 2 AS x) a, LATERAL (SELECT a.x + 1 AS y UNION ALL SELECT 0) b ORDER BY 1, 3
SELECT count(*) FROM team t, LATERAL (SELECT FROM sale WHERE team = t.id) l
SELECT s.id, t.name FROM sale s, unnest(s.nums) n JOIN team t ON t.id = n ORDER BY 1, 2
SELECT t.id, l.docs FROM team t LEFT JOIN LATERAL (SELECT coalesce(json_agg(x), '[]') AS docs FROM (SELECT id, price FROM sale WHERE team = t.id ORDER BY id DESC) x) l ON true ORDER BY 1
-- Functions that return rows
SELECT id, unnest(nums), generate_series(1, 3) FROM sale ORDER BY id
SELECT id, generate_series(1, unnest(nums)) FROM sale WHERE id < 4 ORDER BY id LIMIT 5
SELECT team, unnest(array_agg(id ORDER BY id DESC)) FROM sale GROUP BY team ORDER BY team
SELECT s.id, n, i FROM sale s LEFT JOIN unnest(s.nums) WITH ORDINALITY u (n, i) ON n > 1 ORDER BY 1, 3
SELECT s.id, e.* FROM sale s, jsonb_each(s.doc) e WHERE jsonb_typeof(s.doc) = 'object' ORDER BY 1, 2
SELECT s.id, e.* FROM sale s, jsonb_each(s.doc) e
SELECT * FROM ROWS FROM (generate_series(1.5, 3), unnest('{a,"b\"\\",NULL}'::text[]), upper('x')) WITH ORDINALITY
SELECT * FROM unnest('{"\\x00ff"}'::bytea[], '{NaN,0.1}'::float8[], '{t}'::bool[], '{1 day}'::interval[], '{00000000-0000-0000-0000-000000000002}'::uuid[]) u (b, f, o, i, r) WHERE o OR f < 1
SELECT id, ARRAY(SELECT n * 2 FROM unnest(nums) n WHERE n > 0), (SELECT sum(g) FROM generate_series(1, id) g) FROM sale ORDER BY id
SELECT sum(g), count(*), md5(string_agg(g::text, '')) FROM generate_series(20000, 1, -1) g
SELECT * FROM generate_series(1, 3, 0)
SELECT t.id, g FROM team t JOIN generate_series(2, 3) g ON g = t.id ORDER BY 1
SELECT * FROM generate_series(1, 100000) LIMIT 2
-- Subqueries
SELECT id, qty IN (SELECT qty FROM sale WHERE id > 4), qty NOT IN (SELECT n FROM vacant), price IN (SELECT free / 4 FROM sale), (team, qty) IN (SELECT id, parent + 6 FROM team), (team, qty) NOT IN (SELECT id, 3 FROM team) FROM sale ORDER BY id
SELECT id, qty >= ALL (SELECT qty FROM sale o WHERE o.team = s.team), free < ANY (SELECT budget FROM team), qty > ALL (SELECT n FROM vacant), note LIKE ANY (SELECT '%' || id || '%' FROM team), qty <> ANY (SELECT 3) FROM sale s ORDER BY id
SELECT id FROM sale WHERE (team, mood) IN (SELECT team, max(mood) FROM sale GROUP BY team) AND price > ANY (SELECT budget FROM team)
SELECT id FROM team t WHERE 1 IN (SELECT parent FROM team WHERE id = t.id) OR NOT EXISTS (SELECT 1 FROM sale WHERE team = t.id OFFSET 1)
SELECT id, (SELECT coalesce(price, 0) FROM sale WHERE id = t.id), (SELECT avg(qty) FROM sale WHERE team = t.id), (SELECT count(*) FROM sale WHERE team = t.id), (SELECT note FROM sale WHERE team = t.id ORDER BY t.id, id DESC LIMIT 1) FROM team t ORDER BY id
SELECT (SELECT id FROM sale) FROM team
SELECT (SELECT id FROM sale) FROM vacant
SELECT id, CASE WHEN id = 3 THEN (SELECT id FROM sale WHERE team = t.id) END FROM team t ORDER BY id
SELECT team, (SELECT name FROM team WHERE id = s.team), (SELECT sum(s.qty)), (SELECT max(t.id + s.team) FROM team t GROUP BY s.team) FROM sale s GROUP BY team ORDER BY (SELECT -s.team)
SELECT ARRAY(SELECT nums FROM sale WHERE id IN (1, 7) ORDER BY id DESC), ARRAY(SELECT n FROM vacant)
SELECT id, (SELECT count(*) FROM (SELECT team FROM sale WHERE id > t.id GROUP BY ROLLUP (team)) g), (SELECT max(r) FROM (SELECT sum(free) OVER (ORDER BY id) AS r FROM sale WHERE team = t.id) w) FROM team t ORDER BY id
-- Set operations
SELECT qty FROM sale INTERSECT ALL SELECT 3 FROM team ORDER BY 1
SELECT team FROM sale EXCEPT ALL SELECT parent FROM team ORDER BY 1
SELECT count(*) FROM (SELECT free FROM sale UNION SELECT budget FROM team) s
SELECT round(x) FROM (SELECT free FROM sale INTERSECT SELECT 10.000 UNION ALL SELECT 3) s (x)
SELECT free FROM sale UNION SELECT 10.000
SELECT span FROM sale EXCEPT SELECT interval '720 hours' ORDER BY 1
SELECT price FROM sale UNION SELECT budget FROM team UNION SELECT 7 ORDER BY 1
SELECT tag FROM sale WHERE id > 5 EXCEPT SELECT code FROM team
(SELECT id FROM sale ORDER BY id DESC LIMIT 2) UNION ALL (SELECT id FROM team ORDER BY id DESC) UNION ALL (WITH w AS (SELECT 9) TABLE w)
SELECT id FROM sale EXCEPT (SELECT id FROM team EXCEPT SELECT 2) ORDER BY 1
-- WITH
WITH w AS (SELECT random() AS r FROM team) SELECT count(*) FROM w a JOIN w b ON a.r = b.r
SELECT count(*) FROM (SELECT random() AS r FROM many) s WHERE r <> r OR r > r
SELECT count(*) FROM (SELECT random() AS r FROM many UNION ALL SELECT 1) s WHERE r <> r
SELECT count(DISTINCT gen_random_uuid()), count(DISTINCT random() < 2) FROM many
SELECT bool_and(r >= before) FROM (SELECT r, lag(r) OVER () AS before FROM (SELECT random() AS r FROM many ORDER BY 1) a) b
SELECT count(*) FROM (SELECT id FROM many ORDER BY random() LIMIT 3) s
WITH a AS (SELECT id, coalesce(budget, 0) AS b FROM team) SELECT x.id, (WITH c AS (SELECT b FROM a WHERE id > x.id) SELECT sum(b) FROM c) FROM a x ORDER BY 1
WITH RECURSIVE up AS (SELECT id, parent, ARRAY[id] AS path, budget::numeric AS total FROM team WHERE parent IS NULL UNION ALL SELECT t.id, t.parent, path || t.id, total + t.budget FROM team t JOIN up ON t.parent = up.id WHERE t.id <> ALL (path)) SELECT * FROM up ORDER BY path
WITH RECURSIVE r AS (SELECT id, name, budget FROM team WHERE id = 4 UNION SELECT t.id, t.name, t.budget FROM r JOIN team c ON c.id = r.id JOIN team t ON t.id = c.parent) SELECT * FROM r ORDER BY id
WITH RECURSIVE n (i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n) SELECT i FROM n LIMIT 4
WITH RECURSIVE n (i) AS (SELECT 2147483646 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n
WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT j FROM n, LATERAL (SELECT i * 2 AS j) l WHERE j < 20) SELECT array_agg(i) FROM n
WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT j FROM n, unnest(ARRAY[i * 2, i * 3]) j WHERE j < 20) SELECT sum(i) FROM n
WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM (SELECT i FROM n WHERE i < 4) s) SELECT i FROM n
WITH RECURSIVE n (x) AS (SELECT 1.0 UNION SELECT x * 1.0 FROM n) SELECT x FROM n -- refused by DuckDB
SELECT id, (WITH RECURSIVE up AS (SELECT t.parent AS p UNION ALL SELECT parent FROM team, up WHERE id = p) SELECT count(p) FROM up) FROM team t ORDER BY id
-- Mixtures
SELECT json_agg(t ORDER BY id) FROM team t
SELECT * FROM jsonb_to_recordset('[{"a":1,"b":"2020-01-01","c":1.5},{"a":2}]') AS x(a int, b date, c numeric(5,2)) WHERE c = 1.5 OR b IS NULL
SELECT x.* FROM sale, jsonb_to_record(doc) AS x(a numeric) WHERE jsonb_typeof(doc) = 'object'
SELECT id, regexp_split_to_table(note, '') FROM sale ORDER BY 1 LIMIT 6
SELECT (jsonb_each(doc)).* FROM sale WHERE id IN (1, 6)
SELECT DISTINCT unnest(nums) FROM sale ORDER BY 1
SELECT unnest(nums), count(*) FROM sale GROUP BY 1 ORDER BY 1
SELECT id, row_number() OVER (ORDER BY id DESC), unnest(nums) FROM sale ORDER BY 1
SELECT generate_series(1, 3), generate_series(1, 2)
SELECT d::date, (SELECT count(*) FROM sale WHERE day = d::date) FROM generate_series('2024-02-28'::date, '2024-03-02', '1 day') d ORDER BY 1
SELECT a, b FROM generate_series(1, 3) a, generate_series(a, 3) b ORDER BY 1, 2
SELECT a, b FROM generate_series(1, 3) a LEFT JOIN generate_series(a, 2) b ON true ORDER BY 1, 2
SELECT a, b FROM generate_series(1, 3) a FULL JOIN unnest('{2,5}'::int[]) b ON a = b ORDER BY 1, 2
SELECT a, b FROM unnest('{1,2}'::int[]) a RIGHT JOIN unnest('{2,5}'::int[]) b ON a = b ORDER BY 1, 2
SELECT * FROM generate_series(1, (SELECT max(id) FROM team))
SELECT id FROM team t WHERE EXISTS (SELECT 1 FROM sale s FULL JOIN edge e ON e.id = s.id WHERE s.team = t.id)
SELECT id, (SELECT count(*) FROM sale s FULL JOIN edge e ON e.id = s.id AND e.id = t.id) FROM team t
SELECT id, (SELECT count(*) FROM sale s LEFT JOIN edge e ON e.id = s.id AND e.id > t.id WHERE e.id IS NULL) FROM team t
SELECT id, (SELECT id FROM sale WHERE team = t.id UNION SELECT t.id ORDER BY 1 DESC LIMIT 1) FROM team t
SELECT id, (SELECT count(*) FROM (SELECT qty FROM sale WHERE team = t.id EXCEPT ALL SELECT t.id) x) FROM team t
SELECT id, (SELECT (SELECT max(s.id + t.id + e.id) FROM edge e) FROM sale s WHERE s.id = t.id) FROM team t
SELECT id, (SELECT string_agg(x, ',') FROM (SELECT DISTINCT ON (qty) note AS x FROM sale WHERE team = t.id ORDER BY qty DESC) q) FROM team t
SELECT id, (SELECT avg(coalesce(price, 0)) + t.budget FROM sale WHERE team = t.id), (SELECT sum(free) FROM sale WHERE team = t.id), (SELECT stddev(qty) FROM sale WHERE team = t.id), (SELECT regr_count(id, qty) FROM sale WHERE team = t.id) FROM team t
SELECT (SELECT span::text) FROM sale -- refused by DuckDB
SELECT l.* FROM sale, LATERAL (SELECT date '2024-02-01' + span FROM team WHERE id = 1) l -- refused by DuckDB
SELECT sum((SELECT max(id) FROM team WHERE id <= s.id)), count(*) FILTER (WHERE EXISTS (SELECT 1 FROM team WHERE id = s.qty)) FROM sale s
SELECT (SELECT name FROM team WHERE id = s.team), count(*) FROM sale s GROUP BY 1
SELECT team FROM sale s GROUP BY team HAVING sum(price) > (SELECT avg(price) FROM sale WHERE team <> s.team)
SELECT avg(qty) IN (SELECT 1.5), avg(qty) = ANY ('{1.5,0}') FROM sale GROUP BY team
SELECT team, avg(qty) a FROM sale GROUP BY team ORDER BY a DESC NULLS LAST, 1 FETCH FIRST 2 ROWS WITH TIES
SELECT team, (SELECT 1 WHERE avg(qty) > 1) FROM sale GROUP BY team
SELECT id FROM sale WHERE EXISTS (SELECT sum(id) FROM vacant) AND NOT EXISTS (SELECT 1 FROM team LIMIT 0) AND EXISTS (SELECT 1/0 FROM team)
SELECT id FROM sale ORDER BY 1 LIMIT 2.5
SELECT 1 FROM sale ORDER BY 1 + 1, NULL::int LIMIT 2
SELECT NULL UNION SELECT NULL
SELECT NULL::numeric UNION ALL SELECT price FROM sale
SELECT 1 UNION SELECT 1.0 UNION SELECT 2.5::float8
SELECT '{"a":1}'::json UNION ALL SELECT doc::json FROM sale
SELECT count(*) FROM (SELECT 1 EXCEPT SELECT 1) x
SELECT * FROM (VALUES (1, ARRAY[1]), (2, NULL)) v(a, b), unnest(b) u
SELECT column1 + 1 FROM (VALUES (1.5), ('NaN'), (2)) v ORDER BY 1
WITH a AS (SELECT 1 AS x), b AS (SELECT x + 1 AS x FROM a), c AS (SELECT * FROM a UNION SELECT * FROM b) SELECT * FROM c, b ORDER BY 1
WITH unused AS (SELECT 1 / 0) SELECT 1
WITH unused AS (SELECT id / 0 FROM sale) SELECT 1
WITH RECURSIVE a AS (SELECT n FROM b), b AS (SELECT 1 AS n UNION ALL SELECT n + 1 FROM b WHERE n < 3) SELECT * FROM a
WITH RECURSIVE a AS (SELECT 1 UNION SELECT 2) SELECT * FROM a
WITH RECURSIVE r(n) AS (SELECT 1 UNION SELECT 5 UNION ALL SELECT n + 1 FROM r WHERE n < 3) SELECT * FROM r
WITH RECURSIVE r(n) AS (SELECT 1 UNION SELECT DISTINCT n + 1 FROM r, team WHERE n < 3) SELECT * FROM r
WITH RECURSIVE r(n) AS ((SELECT min(id) FROM team) UNION ALL SELECT (SELECT min(id) FROM team WHERE id > n) FROM r WHERE n IS NOT NULL) SELECT * FROM r
WITH RECURSIVE r(n) AS ((SELECT id FROM team ORDER BY id LIMIT 1) UNION ALL SELECT l.id FROM r, LATERAL (SELECT id FROM team WHERE id > n ORDER BY id LIMIT 1) l) SELECT * FROM r
WITH RECURSIVE r AS (SELECT id, 0 AS d FROM team WHERE id = 1 UNION ALL SELECT t.id, d + 1 FROM team t JOIN (r JOIN team p ON p.id = r.id) ON t.parent = p.id) SELECT * FROM r -- refused by SQLite
WITH RECURSIVE r AS (SELECT id, 0 AS d FROM team WHERE id = 1 UNION ALL SELECT t.id, d + 1 FROM r LEFT JOIN team t ON t.parent = r.id WHERE d < 3) SELECT * FROM r
WITH RECURSIVE r(d) AS (SELECT date '2024-01-31' UNION ALL SELECT (d + interval '1 month')::date FROM r WHERE d < '2024-05-01') SELECT * FROM r
WITH RECURSIVE r(a, b) AS (SELECT 0::numeric, 1::numeric UNION ALL SELECT b, a + b FROM r WHERE b < 1e45) SELECT max(b) FROM r
SELECT id, (SELECT count(*) FROM sale o WHERE o.span > s.span), span IN (SELECT span FROM sale WHERE id = 1) FROM sale s
