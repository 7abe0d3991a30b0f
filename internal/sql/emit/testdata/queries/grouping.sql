SELECT count(*), sum(n), avg(n), avg(amount), min(s), string_agg(s, ','), array_agg(n), regr_count(n, n), bool_or(n > 1), stddev(n), percentile_cont(0.5) WITHIN GROUP (ORDER BY n) FROM vacant
SELECT 1 FROM sale HAVING true
SELECT 1 FROM vacant HAVING count(*) > 0
SELECT 'k' || 1, count(*) FROM vacant GROUP BY 1
SELECT 5 + 0, count(1), sum(2), sum(1.5), max('a'), string_agg('a', ''), count(NULL), count(DISTINCT 1) FROM sale GROUP BY 1
SELECT count(DISTINCT free), count(DISTINCT span), count(DISTINCT doc), count(DISTINCT tag), count(DISTINCT nums), sum(DISTINCT price), avg(DISTINCT qty), sum(DISTINCT big) FROM sale
SELECT count(*) FROM sale GROUP BY free
SELECT count(*) FROM sale GROUP BY span, doc
SELECT tag, mood, paid, count(*) FROM sale GROUP BY 1, 2, 3 ORDER BY 1, 2, 3
SELECT min(free), max(free), max(span), min(mood), max(mood), max(tag), min(nums), max(clock), min(zoned), bool_and(paid), every(id > 0) FROM sale
SELECT sum(weight), avg(weight), sum(span), avg(span), sum(free), avg(free), bit_or(qty), stddev(price), var_pop(qty), variance(free), stddev_pop(big) FROM sale
SELECT team, stddev(price), variance(qty), stddev_pop(rate), var_samp(coalesce(rate, 0)), stddev(DISTINCT qty) FROM sale GROUP BY team ORDER BY team
SELECT array_agg(note ORDER BY price DESC NULLS LAST, id), array_agg(DISTINCT qty), string_agg(DISTINCT note, '/' ORDER BY note DESC), jsonb_object_agg(id, doc), json_agg(span ORDER BY mood, id DESC) FILTER (WHERE id > 2) FROM sale
SELECT percentile_cont(0.3) WITHIN GROUP (ORDER BY ratio DESC), percentile_disc(0) WITHIN GROUP (ORDER BY note), percentile_disc(1) WITHIN GROUP (ORDER BY mood), mode() WITHIN GROUP (ORDER BY qty), percentile_cont(0.5) WITHIN GROUP (ORDER BY qty) FILTER (WHERE paid), percentile_cont(NULL::float8) WITHIN GROUP (ORDER BY qty) FROM sale
SELECT percentile_cont(2) WITHIN GROUP (ORDER BY qty) FROM sale
SELECT team, percentile_disc(team / 4.0) WITHIN GROUP (ORDER BY id) FROM sale GROUP BY team ORDER BY team
SELECT bucket, sum(amount), avg(amount), sum(free), avg(free), max(free), stddev(amount), sum(amount / 3), percentile_cont(0.95) WITHIN GROUP (ORDER BY f), percentile_disc(0.33) WITHIN GROUP (ORDER BY amount), md5(string_agg(label, '' ORDER BY id)) FROM many GROUP BY 1 ORDER BY 1
SELECT sum(f), avg(f) FROM many
SELECT team, sum(free), avg(free) FILTER (WHERE id > 1), sum(free ORDER BY id), sum(price / 3) FROM sale GROUP BY team ORDER BY team
SELECT sum(x), avg(x) FROM (SELECT free FROM sale UNION ALL VALUES ('-Infinity'::numeric), (999999999999), (0.1234567)) s (x)
SELECT id, sum(price / nullif(qty, 0)), avg(rate / price), sum(7 / price), sum(coalesce(rate, 0) / -3), sum(big / price) FROM sale GROUP BY id ORDER BY id
SELECT id, sum(price / nullif(qty, 0)), avg(rate / 3), sum(7 / price), sum(coalesce(rate, 0) / -3), avg(DISTINCT price / 3) FROM sale GROUP BY id ORDER BY id
SELECT md5(string_agg(q::text, ' ' ORDER BY id)) FROM (SELECT id, sum((amount - 300) * id / (id * 7 % 10001 + 0.5)) AS q FROM many GROUP BY id) s
SELECT sum(price / qty) FROM sale
-- The order of a subquery
SELECT array_agg(id), json_agg(s), string_agg(note, ',') FROM (SELECT id, note FROM sale ORDER BY free DESC, id) s
SELECT md5(string_agg(label, '')) FROM (SELECT label FROM many ORDER BY amount, id) s
WITH s AS (SELECT id, team FROM sale ORDER BY id DESC) SELECT team, array_agg(id) FROM s GROUP BY team ORDER BY team
SELECT id, row_number() OVER () FROM (SELECT id FROM sale ORDER BY span, id DESC) s WHERE id <> 3
SELECT * FROM (SELECT id FROM sale ORDER BY mood, id LIMIT 5) s LIMIT 3 OFFSET 1
SELECT s.id, t.name FROM (SELECT id, team FROM sale ORDER BY id DESC LIMIT 4) s LEFT JOIN team t ON t.id = s.team ORDER BY 1 DESC
-- Grouping sets
SELECT team, mood, grouping(mood, team), count(*), sum(price), array_agg(id ORDER BY id) FROM sale GROUP BY CUBE (team, mood) ORDER BY 3, 1, 2
SELECT n, count(*) FROM vacant GROUP BY GROUPING SETS ((n), (), ())
SELECT count(*) FROM sale GROUP BY GROUPING SETS ((), ())
SELECT team FROM sale GROUP BY ROLLUP (team) HAVING team > 1 OR grouping(team) = 1 ORDER BY 1
SELECT coalesce(rate, 0), tag, grouping(tag), avg(qty) FROM sale GROUP BY ROLLUP (1, 2) ORDER BY 1, 2, 3, 4
SELECT id, id + 0, grouping(id) FROM team GROUP BY GROUPING SETS ((id), (id + 0)) ORDER BY 1, 2
SELECT team, grouping(team) FROM sale GROUP BY team
-- DISTINCT
SELECT DISTINCT free FROM sale
SELECT count(*) FROM (SELECT DISTINCT free, span FROM sale) s
SELECT DISTINCT 1, NULL::int FROM sale
SELECT DISTINCT ON (mood) mood, id FROM sale ORDER BY mood DESC, span, id
SELECT DISTINCT ON (free) id FROM sale ORDER BY free, id DESC LIMIT 3
SELECT DISTINCT ON (1) 'a', id FROM sale ORDER BY 1, 2
SELECT DISTINCT upper(tag), price FROM sale ORDER BY 2 DESC, 1 LIMIT 4
-- Mixtures
SELECT id, percentile_cont(0.5) WITHIN GROUP (ORDER BY 1.5) FROM sale GROUP BY id
SELECT percentile_disc(0.5) WITHIN GROUP (ORDER BY coalesce(price, 0)), percentile_disc(0.5) WITHIN GROUP (ORDER BY price DESC), percentile_cont(0.5) WITHIN GROUP (ORDER BY span), percentile_disc(ARRAY[0.1,0.9]) WITHIN GROUP (ORDER BY day) FROM sale
