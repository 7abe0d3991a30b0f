-- The cases in this file are model-written. They are where an engine left to itself answers otherwise.

-- case: corner-collation-decides-letters
SELECT id, w ILIKE 'é%', w ~* '^é', w ~ '^\w', w ~ '\mc', upper(w), lower(w), initcap(w), regexp_replace(w, '[[:alpha:]]', '.', 'g') FROM corners.words ORDER BY id;
SELECT id, upper(w || 'é'), lower(plain || w), substring(w FROM '\w+'), w SIMILAR TO '[[:upper:]]%', regexp_split_to_array(w, '\W') FROM corners.words ORDER BY id;
SELECT upper(max(w)), lower(string_agg(w, '' ORDER BY id)), upper((array_agg(w ORDER BY id))[1]) FROM corners.words;
WITH c AS (SELECT w FROM corners.words UNION ALL SELECT 'é') SELECT upper(w), upper((SELECT min(w) FROM c WHERE w > 'z')) FROM c;
SELECT id, m FROM corners.words, regexp_matches(w, '\w+', 'g') m;
SELECT id, upper(w COLLATE "default"), 'É' ILIKE ANY (ARRAY[w, 'é']), upper(lag(w) OVER (ORDER BY id)) FROM corners.words ORDER BY id;
SELECT upper((r).w), upper((r).plain) FROM (SELECT words AS r FROM corners.words) s;

-- case: corner-collation-written-or-of-a-name
SELECT id, upper(plain COLLATE "C"), plain ILIKE 'é%' COLLATE "POSIX" FROM corners.words ORDER BY id;
SELECT id, upper(plain::name), plain::name ~* 'é', plain::name ILIKE 'é%', upper('é'::name || plain) FROM corners.words ORDER BY id;
SELECT plain FROM corners.words ORDER BY plain || ''::name;
SELECT plain FROM corners.words ORDER BY plain::name || '';
SELECT * FROM (SELECT plain COLLATE "C" AS p FROM corners.words ORDER BY 1 LIMIT 9) s ORDER BY p DESC;
-- error: 42P21
SELECT plain COLLATE "C" < plain COLLATE "POSIX" FROM corners.words;

-- case: corner-subquery-that-no-row-needs
SELECT bool_and(g = 0 OR (SELECT id FROM corners.two WHERE two.g = t.g) = 3) FROM corners.points t;
SELECT id, g <> 0 AND (SELECT id FROM corners.two WHERE two.g = t.g) = 3 FROM corners.points t ORDER BY id;
SELECT id FROM corners.points t WHERE (SELECT id FROM corners.two WHERE two.g = t.g) = 3 AND g <> 0 ORDER BY id;
SELECT max((SELECT id FROM corners.two WHERE two.g = t.g)) FILTER (WHERE g > 0), max(coalesce(id, (SELECT id FROM corners.two))) FROM corners.points t;
SELECT id, EXISTS (SELECT FROM corners.two WHERE two.g = t.g AND two.id = 2) OR 6 / g > 3 FROM corners.points t ORDER BY id;
SELECT id, CASE WHEN g > 0 THEN (SELECT max(6 / t.g + two.id) FROM corners.two) END FROM corners.points t ORDER BY id;
SELECT id, g = 0 OR EXISTS (SELECT FROM corners.two WHERE two.id = 3 / t.g) FROM corners.points t ORDER BY id;

-- case: corner-value-that-no-row-needs
SELECT sum(2147483647 + (1 - g)) FILTER (WHERE g = 1), bool_and(g = 0 OR ((1 - g) * 100000)::int2 = 0) FROM corners.points;
SELECT id, CASE WHEN g = 1 THEN s END FROM (SELECT id, g, 6 / g AS s FROM corners.points) q ORDER BY 1;
WITH q AS (SELECT g, (SELECT id FROM corners.two WHERE two.g = t.g) AS s FROM corners.points t) SELECT sum(s) FILTER (WHERE g > 0) FROM q;

-- case: corner-subscript-of-null
SELECT id, (CASE WHEN g = 1 THEN ARRAY[id] END)[(1 - g) * 9999999999 + 1], (CASE WHEN g = 1 THEN ARRAY[id] END)[1:1 / g] FROM corners.two ORDER BY 2, 1;

-- case: corner-constant-that-fails-while-planning
-- error: 22012
SELECT CASE WHEN id > 0 THEN 1 ELSE 1 / 0 END FROM corners.two;
-- error: 22003
SELECT id FROM corners.two WHERE id > 0 OR g = 2147483647 + 1;
-- error: 22012
SELECT coalesce(id, CASE WHEN g = 0 THEN 1 % (2 - 2) END) FROM corners.two;
-- error: 2201E
SELECT g, sum(id + ln(0.0)) FILTER (WHERE id < 0) FROM corners.two GROUP BY g;
-- error: 22P02
SELECT CASE WHEN count(*) < 0 THEN ('1' || 'x')::int END FROM corners.two;
-- error: 22012
SELECT 1 FROM corners.two JOIN corners.points USING (id) WHERE id < 0 ORDER BY x + 1 / 0;

-- case: corner-constant-that-planning-drops
SELECT CASE WHEN 1 = 0 THEN 1 / 0 WHEN g = 0 THEN 1 WHEN true THEN 2 ELSE 1 / 0 END, coalesce(g, 1, 1 / 0), g = 0 AND false AND 1 / 0 = 1 FROM corners.two;
SELECT CASE WHEN g = nullif(1, 1) THEN 1 / 0 END, CASE WHEN g = 0 OR true THEN 1 ELSE 1 / 0 END, CASE 1 WHEN 2 THEN 1 / 0 END FROM corners.two;
SELECT CASE WHEN never THEN 1 / 0 END FROM (SELECT id, false AS never, 1 / 0 AS unused FROM corners.two) s;
SELECT CASE WHEN false THEN sum(g + 1 / 0) END FROM corners.two WHERE id < 0;
SELECT CASE WHEN 1 = 0 THEN sum(id / g) WHEN count(*) > 9 THEN 0 WHEN 2 > 1 THEN avg(id / (g + 1)) ELSE 1 + max(6 / g) END FROM corners.two;
WITH unused AS (SELECT 1 / 0) SELECT id, CASE WHEN id < 0 THEN 1 / (extract(year FROM now()) * 0) END FROM corners.two;

-- case: corner-grouping-sets-of-one-expression
SELECT g AS a, g AS b, count(*) FROM corners.points GROUP BY a, ROLLUP (b);
SELECT g + 1, g + 1, sum(id) FROM corners.points GROUP BY CUBE (1, 2);
SELECT g AS a, count(*), grouping(g) FROM corners.points GROUP BY ROLLUP (a, g);

-- case: corner-set-functions-after-distinct-on
SELECT DISTINCT ON (g) g, id, generate_series(1, 3) FROM corners.points ORDER BY g, id;
SELECT DISTINCT ON (g) unnest(ARRAY[id, g]) + 1, x FROM corners.points ORDER BY g DESC, id DESC LIMIT 3;
SELECT DISTINCT ON (g) g, generate_series(1, id - 1) FROM corners.points ORDER BY g, id;
SELECT DISTINCT ON (g) g, generate_series(1, 3) AS n FROM corners.points ORDER BY g, n DESC;
SELECT DISTINCT ON (g) g, generate_series(1, 2) FROM corners.points GROUP BY g ORDER BY g;

-- case: corner-infinite-frame-offsets
SELECT id, count(*) OVER (ORDER BY x RANGE BETWEEN 'inf' FOLLOWING AND 'inf' FOLLOWING), sum(id) OVER (ORDER BY x RANGE BETWEEN 'inf' PRECEDING AND 'inf' PRECEDING) FROM corners.points ORDER BY id;
SELECT id, sum(id) OVER (ORDER BY x RANGE BETWEEN 'inf' PRECEDING AND 'inf' FOLLOWING), sum(id) OVER (ORDER BY x DESC RANGE BETWEEN 'inf' PRECEDING AND 1 FOLLOWING) FROM corners.points ORDER BY id;
SELECT id, max(id) OVER (ORDER BY x::real DESC RANGE BETWEEN 'inf'::real FOLLOWING AND UNBOUNDED FOLLOWING), avg(id) OVER (ORDER BY x NULLS FIRST RANGE BETWEEN UNBOUNDED PRECEDING AND 'inf' PRECEDING) FROM corners.points ORDER BY id;
SELECT id, sum(id) OVER (ORDER BY x RANGE BETWEEN 1 PRECEDING AND 2 FOLLOWING) FROM corners.points ORDER BY id;

-- case: corner-frames-that-end-among-peers
SELECT id, count(*) OVER (PARTITION BY id > 8 ORDER BY g RANGE BETWEEN UNBOUNDED PRECEDING AND 0 PRECEDING) FROM corners.points ORDER BY id;
SELECT id, count(*) OVER (ORDER BY at DESC RANGE BETWEEN '1 day' FOLLOWING AND '2 days' FOLLOWING) FROM corners.points WHERE at < 'infinity' ORDER BY id;
SELECT id, count(*) OVER (ORDER BY (g - 1) - 9223372036854775807 DESC RANGE BETWEEN 5 FOLLOWING AND 9 FOLLOWING) FROM corners.points ORDER BY id;

-- case: corner-whole-row-under-aliases
SELECT row_to_json(w), (w).a, to_jsonb(w.*) FROM corners.two w (a, b) ORDER BY a;
SELECT (w).*, row_to_json(s) FROM corners.two w (a), (SELECT 1, 2) s (p, q) ORDER BY a;
SELECT t.id, to_json(w), (w).b FROM corners.points t LEFT JOIN corners.two w (a, b) ON a = t.id ORDER BY 1;

-- case: corner-comparing-across-types
SELECT id, day > at, day = at, day <= at::timestamptz, day IN (at, '2000-01-01'::timestamp), nullif(day, at) FROM corners.points ORDER BY id;
SELECT count(*) FROM corners.points WHERE date '2202020-10-05' > at;
SELECT id, day < ALL (SELECT at FROM corners.points WHERE at < '2100-01-01'), nullif(x::real, 1.5::float8) FROM corners.points ORDER BY id;

-- case: corner-negative-zero
SELECT id, x, x::text AS t, x::real AS r FROM corners.points ORDER BY x, id;
SELECT id, lag(x) OVER (ORDER BY x, id)::text FROM corners.points;
SELECT g, sum(x)::text, avg(x)::text, sum(x::real)::text, sum(-abs(x)) FILTER (WHERE id = 4)::text, sum(x - x)::text FROM corners.points WHERE x = 0 GROUP BY ROLLUP (g);

-- case: corner-zero-of-an-outer-query
SELECT p.id, l.* FROM corners.points p, LATERAL (SELECT p.x AS same FROM corners.two ORDER BY id LIMIT 1) l ORDER BY 1;
SELECT id, (SELECT max(p.x::text || g) FROM corners.two) FROM (SELECT id, x FROM corners.points) p ORDER BY 1;
SELECT id, (SELECT count(*) FROM corners.two WHERE abs(two.g - p.x) < 1) FROM corners.points p ORDER BY 1;
SELECT id, (SELECT sum(two.id * m.x) FROM corners.two) FROM (SELECT * FROM corners.months) m ORDER BY 1;

-- case: corner-frames-at-the-ends-of-months
SELECT id, count(*) OVER (ORDER BY at RANGE '1 month' PRECEDING), sum(id) OVER (ORDER BY at RANGE BETWEEN '1 month' FOLLOWING AND '2 months' FOLLOWING) FROM corners.months ORDER BY id;
SELECT id, count(*) OVER (PARTITION BY x > 5 ORDER BY at DESC RANGE BETWEEN '1 month' PRECEDING AND '1 month' FOLLOWING) FROM corners.months ORDER BY id;

-- case: corner-grouping-by-a-key-beside-json
SELECT id, doc, count(*) FROM corners.points GROUP BY id;
SELECT id, doc, ARRAY[doc], count(*) FROM corners.points GROUP BY id, ROLLUP (g);

-- case: corner-what-postgres-rejects
-- error: 42803
SELECT rank(g) WITHIN GROUP (ORDER BY id) FROM corners.two;
-- error: 42803
SELECT percentile_disc(g) WITHIN GROUP (ORDER BY id) FROM corners.two;
-- error: 54000
SELECT (ARRAY[g])[1][2][3][4][5][6][7] FROM corners.two;
-- error: 42883
SELECT text(two) FROM corners.two;
-- error: 42P01
SELECT * FROM corners.two FOR UPDATE OF points;

-- case: corner-what-postgres-accepts
SELECT g(two) FROM corners.two;
SELECT g, rank(g + 1) WITHIN GROUP (ORDER BY id), percentile_disc(g) WITHIN GROUP (ORDER BY id) FROM corners.two GROUP BY g;

-- case: corner-a-group-that-is-left-out-may-fail
WITH c AS (SELECT id % 2 AS k, sum(10 / (id % 2)) AS v FROM corners.two GROUP BY 1) SELECT * FROM c WHERE k <> 0;
SELECT v + 1 FROM (SELECT id % 2 AS k, max(10 / (id % 2)) AS v FROM corners.two GROUP BY 1) s WHERE k = 1 AND v > 0;
SELECT id % 2, min(10 / (id % 2)) FROM corners.two GROUP BY 1 HAVING id % 2 > 0;
-- case: corner-whole-row-that-an-outer-join-lacks
WITH loose AS (SELECT a, b FROM corners.gaps) SELECT id, to_jsonb(l), l IS NULL, count(l) OVER () FROM loose l RIGHT JOIN corners.two ON a = id OR id = 3;
WITH loose AS (SELECT a, b FROM corners.gaps) SELECT count(l), count(t) FROM loose l FULL JOIN corners.two t ON a = id;
WITH loose AS (SELECT a, b FROM corners.gaps) SELECT id, jsonb_agg(l ORDER BY a), (SELECT count(*) FROM corners.two WHERE g = 0) FROM corners.two LEFT JOIN loose l ON a = id OR id = 3 GROUP BY id;
WITH loose AS (SELECT a, b FROM corners.gaps) SELECT id, (SELECT to_jsonb(l)), to_jsonb(m) FROM corners.two LEFT JOIN (loose l CROSS JOIN loose m) ON l.a = id OR id = 3;
WITH c AS (SELECT a, b FROM corners.gaps) SELECT id, to_jsonb(c), to_jsonb(d) FROM corners.two LEFT JOIN c ON a = id OR id = 3 LEFT JOIN c d ON d.a = id;
SELECT id, to_jsonb(e) FROM corners.two LEFT JOIN jsonb_each(CASE g WHEN 0 THEN '{"a": null}'::jsonb END) e ON true;
SELECT id, to_jsonb(e) FROM corners.two LEFT JOIN (VALUES (1, NULL), (NULL, NULL)) e ON column1 = id OR id = 3;
SELECT id, to_jsonb(e), e.* FROM corners.two LEFT JOIN (WITH x AS (SELECT a, b FROM corners.gaps) TABLE x UNION ALL TABLE x) e ON a = id OR id = 3;
SELECT id, to_jsonb(e) FROM corners.two LEFT JOIN LATERAL (SELECT g UNION ALL SELECT NULL) e ON id <> 2;
SELECT to_jsonb(e), count(*) FROM corners.two LEFT JOIN (SELECT DISTINCT a, b FROM corners.gaps) e ON a = id OR id = 3 GROUP BY e;
-- case: corner-search-and-cycle
WITH RECURSIVE s AS (TABLE corners.edges UNION ALL SELECT e.* FROM corners.edges e JOIN s x ON e.f = x.t) SEARCH BREADTH FIRST BY f, t SET seq CYCLE f, t SET c USING p SELECT *, to_json(seq) FROM s;
WITH RECURSIVE s AS (TABLE corners.edges UNION ALL SELECT e.* FROM corners.edges e, s WHERE e.f = s.t) SEARCH DEPTH FIRST BY f, t SET seq CYCLE w SET c TO 'Y' DEFAULT 'N' USING p SELECT * FROM s ORDER BY seq;
WITH RECURSIVE s (x) AS (SELECT 1 UNION ALL SELECT * FROM s WHERE NOT c) CYCLE x SET c USING p SELECT x, c, cardinality(p), to_json(p) FROM s;
-- error: 42601
WITH RECURSIVE s (x) AS (SELECT 1 UNION ALL SELECT 2) CYCLE x SET c USING p TABLE s;
-- error: 42601
WITH RECURSIVE s (x) AS (SELECT 1 UNION ALL TABLE s) CYCLE y SET c USING p TABLE s;
-- error: 42701
WITH RECURSIVE s (x) AS (SELECT 1 UNION ALL TABLE s) SEARCH DEPTH FIRST BY x, x SET seq TABLE s;
-- error: 42804
WITH RECURSIVE s (x) AS (SELECT 1 UNION ALL TABLE s) CYCLE x SET c TO true DEFAULT 55 USING p TABLE s;
-- case: corner-recursion-under-with
WITH RECURSIVE s (x) AS (WITH one AS (SELECT 1 AS step) SELECT step FROM one UNION ALL SELECT x + step FROM s, one WHERE x < 3) SELECT sum(x) FROM s, corners.two;
WITH RECURSIVE s (x) AS (SELECT 1 UNION ALL SELECT y FROM (SELECT x + 1 FROM s) z (y) WHERE y < 4) SELECT sum(x) FROM s, corners.two;
