CREATE TABLE t (id int PRIMARY KEY, grp text, name varchar(10), price numeric(6,2), at timestamp, doc jsonb, list int[])
CREATE TABLE u (id int PRIMARY KEY, t_id int, n bigint)
INSERT INTO t VALUES (1, 'a', 'one', 1.5, '2024-01-02 03:04', '{"k": 1}', '{1,2}'), (2, 'a', 'two', 2.5, '2024-02-03', '{"k": 2}', '{3}'), (3, 'b', NULL, NULL, NULL, NULL, NULL)
INSERT INTO u VALUES (1, 1, 10), (2, 1, 20), (3, 2, 30)
CREATE VIEW plain AS SELECT * FROM t WHERE price > 1 AND (name = 'one' OR name IS NULL) ORDER BY id DESC LIMIT 5 OFFSET 0
CREATE VIEW joined (a, b) AS SELECT x.id, u.n * (2 + x.id) - 1 FROM t x LEFT JOIN u ON u.t_id = x.id JOIN t y ON y.id = x.id, plain
CREATE VIEW grouped AS SELECT grp, date_trunc('month', at) AS month, count(*), sum(price) FILTER (WHERE id > 0) AS total, string_agg(name, ',' ORDER BY id) AS names, count(DISTINCT name) AS kinds FROM t GROUP BY 1, 2 HAVING count(*) > 0 ORDER BY 3
CREATE VIEW windowed AS SELECT id, row_number() OVER (PARTITION BY grp ORDER BY id DESC), sum(price) OVER (ORDER BY id ROWS BETWEEN 1 PRECEDING AND CURRENT ROW) FROM t
CREATE VIEW nested AS SELECT id, (SELECT max(n) FROM u WHERE t_id = t.id) AS top FROM t WHERE EXISTS (SELECT 1 AS one FROM t WHERE id = 1) AND id IN (SELECT t_id FROM u)
CREATE VIEW derived AS SELECT s.grp, s.n FROM (SELECT grp, count(*) AS n FROM t GROUP BY grp) s
CREATE VIEW combined AS SELECT id FROM t UNION ALL SELECT id FROM u UNION ALL SELECT 7 AS id
CREATE VIEW common AS WITH w AS (SELECT id, grp FROM t) SELECT DISTINCT grp FROM w
CREATE VIEW counted AS WITH RECURSIVE r(n) AS (SELECT 1 AS n UNION ALL SELECT n + 1 AS n FROM r earlier WHERE n < 3) SELECT n FROM r
CREATE VIEW computed AS SELECT DISTINCT ON (grp) grp, doc ->> 'k' AS k, list[1] AS first, extract(year FROM at) AS year, -price AS negative, id::text AS label, nullif(id, 1) AS n, greatest(id, 2) AS g FROM t ORDER BY grp, id
CREATE VIEW functions AS SELECT g, e FROM generate_series(1, 2) g, t, unnest(t.list) e
CREATE VIEW listed AS SELECT * FROM (VALUES (1, 'x'), (2, 'y')) v(column1, column2)
CREATE OR REPLACE VIEW derived AS SELECT grp, count(*) AS n, min(id) AS least FROM t GROUP BY grp
CREATE OR REPLACE VIEW derived AS SELECT grp FROM t
CREATE OR REPLACE VIEW derived AS SELECT grp AS other, 1::bigint AS n, 1 AS least FROM t
CREATE OR REPLACE VIEW derived AS SELECT grp, 1 AS n, 1 AS least FROM t
CREATE OR REPLACE VIEW t AS SELECT 1
CREATE VIEW bad AS SELECT id, id FROM t
CREATE VIEW bad (a, b) AS SELECT 1
-- These are stored in other words than Postgres's, and must only give its rows.
CREATE VIEW odd1 AS SELECT * FROM t FULL JOIN u USING (id)
CREATE VIEW odd2 AS SELECT grp, name, grouping(grp, name) AS g, count(*) FROM t GROUP BY ROLLUP (grp, name)
CREATE VIEW odd3 AS SELECT row_to_json(t)::text AS j, (SELECT json_agg(x ORDER BY x.id)::text FROM u x) AS agg FROM t
CREATE VIEW odd4 AS SELECT id, unnest(list) AS x, CASE grp WHEN 'a' THEN 1 END AS c, grp IS DISTINCT FROM name AS d, (id > 1) IS NOT TRUE AS b FROM t
CREATE VIEW odd5 AS (SELECT id FROM t ORDER BY id LIMIT 2) EXCEPT (SELECT 1 INTERSECT SELECT 1) UNION SELECT 2.5 ORDER BY 1
CREATE VIEW odd6 AS SELECT t.id, l.n FROM t, LATERAL (SELECT n FROM u WHERE t_id = t.id ORDER BY n LIMIT 1) l WHERE t.id <> ALL (SELECT 3) AND (t.id, 1) IN (SELECT t_id, 1 FROM u) AND grp LIKE ANY (ARRAY['a%'])
CREATE VIEW odd7 AS SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY price) AS median, concat('a', 1, NULL) AS c, substring(max(name) FROM 2) AS s, trim(' a ') AS tr, max(at) AT TIME ZONE 'UTC' AS z FROM t
CREATE VIEW odd8 AS VALUES (1, 'a'), (2, NULL)
CREATE VIEW odd9 AS SELECT e.key, e.value::text, o.* FROM t, jsonb_each(doc) e, unnest(list) WITH ORDINALITY o
CREATE VIEW odd10 AS SELECT t.id, t.name, jsonb_agg(u ORDER BY u.id) AS us, 1 AS one FROM t LEFT JOIN u ON u.t_id = t.id GROUP BY t.id ORDER BY one
ALTER TABLE t RENAME grp TO "group"
ALTER TABLE u RENAME TO "User"
SELECT * FROM plain ORDER BY 1
SELECT * FROM joined ORDER BY 1, 2
SELECT * FROM grouped ORDER BY 1, 2
SELECT * FROM windowed ORDER BY 1
SELECT * FROM nested ORDER BY 1
SELECT * FROM combined, common, counted, listed ORDER BY 1, 2, 3, 4
SELECT * FROM computed ORDER BY 1
SELECT * FROM functions ORDER BY 1, 2
SELECT * FROM odd1 ORDER BY 1
SELECT * FROM odd2 ORDER BY 1, 2, 3
SELECT * FROM odd3 ORDER BY 1
SELECT * FROM odd4 ORDER BY 1, 2
SELECT * FROM odd5 ORDER BY 1
SELECT * FROM odd6 ORDER BY 1
SELECT * FROM odd7
SELECT * FROM odd8 ORDER BY 1
SELECT * FROM odd9 ORDER BY 3
SELECT * FROM odd10 ORDER BY 1
DROP VIEW odd1, odd2, odd3, odd4, odd5, odd6, odd7, odd8, odd9, odd10
