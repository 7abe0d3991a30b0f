-- A table that is large enough for derived columns, and for Postgres to leave the order of its rows open.
CREATE TYPE mood AS ENUM ('sad', 'calm', 'glad');
CREATE TABLE visits (
  id int PRIMARY KEY, g int NOT NULL, url text, city text, props jsonb, tags text[], codes int[], amount numeric, price numeric, wide numeric(65,30),
  quantity int, ms float8, began timestamptz, ended timestamptz, mood mood, note text,
  room text DEFAULT repeat('for more derived columns than a real table has ', 4));
INSERT INTO visits SELECT n, n % 7,
  CASE WHEN n % 101 > 0 THEN 'https://' || (ARRAY['shop.example', 'Shop.example', 'élan.example'])[1 + n % 3] || '/p/' || substr(md5(n::text), 1, 6) || '?ref=' || n % 11 END,
  (ARRAY['apple', 'Apple', 'Éclair', 'zebra', '_under', NULL, 'de Vries'])[1 + n % 13 % 7],
  CASE WHEN n % 97 = 0 THEN NULL WHEN n % 89 = 0 THEN '[1, "a", 2.50]' ELSE jsonb_build_object(
    'plan', (ARRAY['free', 'pro', 'Team'])[1 + n % 3], 'n', n % 50, 'kind', CASE WHEN n % 5 = 0 THEN 'text' ELSE 'number' END,
    'mixed', CASE WHEN n % 5 = 0 THEN 'junk' ELSE (n % 1000)::text END, 'at', '2025-01-' || 1 + n % 28 || ' 10:00',
    'cart', jsonb_build_object('total', round((n * 37 % 100000) / 100.0, n % 3), 'items', CASE WHEN n % 4 = 0 THEN '[]' ELSE jsonb_build_array(n % 9, 'x', jsonb_build_object('q', n % 4)) END))
    || CASE WHEN n % 6 = 0 THEN '{"flag": true, "gone": null}' ELSE '{}' END::jsonb END,
  CASE WHEN n % 31 > 0 THEN (ARRAY['bug', 'a b', 'x,bug,y', '', 'ui', 'NULL'])[1 + n % 5:n % 7] END, ARRAY[n % 10, n % 100],
  CASE WHEN n % 19 > 0 THEN round((n * 7919 % 1000003 - 300000) / 1000.0, n % 4) END, (n % 5000) * 0.01, (n % 5) * 0.05,
  n % 9, CASE WHEN n % 17 > 0 THEN (n * 31 % 4099) / 8.0 - 100 END,
  timestamptz '2025-01-01 00:00+00' + n * interval '431 seconds', CASE WHEN n % 3 > 0 THEN timestamptz '2025-01-01 00:00+00' + n * interval '431 seconds' + (n % 997) * interval '17 minutes' END,
  (enum_range(NULL::mood))[1 + n % 3], NULL
FROM generate_series(1, 52000) n;
ALTER TABLE visits ALTER props SET STORAGE EXTERNAL;
CREATE EXTENSION ltree;
CREATE TABLE leases (id int PRIMARY KEY, ip inet, stay tstzrange, seats int4range, path ltree);
INSERT INTO leases SELECT n, CASE n % 9 WHEN 0 THEN NULL WHEN 1 THEN 'a00::'::inet + n ELSE set_masklen('10.0.0.0'::inet + n * 67, (ARRAY[32, 32, 16, 8, 0])[1 + n % 5]) END,
  tstzrange(CASE WHEN n % 7 > 1 THEN at WHEN n % 7 = 1 THEN '-infinity' END, CASE WHEN n % 11 > 1 THEN at + n % 4 * interval '1 day' WHEN n % 11 = 1 THEN 'infinity' END, (ARRAY['[)', '[]', '(]', '()'])[1 + n % 13 % 4]),
  CASE WHEN n % 23 > 0 THEN int4range(n % 6, n % 6 + n % 5) END, (ARRAY['a.b' || n % 13, 'a.b' || n % 5 || '.c', '', 'a'])[1 + n % 4]::ltree
FROM generate_series(1, 20000) n, LATERAL (SELECT timestamptz '2025-01-01 00:00+00' + n % 9 * interval '1 day' AS at) made;
CREATE TABLE groups (g int PRIMARY KEY, name text);
INSERT INTO groups SELECT n, 'Group ' || n FROM generate_series(2, 9) n;
CREATE VIEW carts AS SELECT id, g, props -> 'cart' AS cart, coalesce(props ->> 'plan', 'none') AS plan, url FROM visits WHERE id > 10;
-- Queries
-- Those after a plus must come to read a derived column. $n is a number that changes from round to round.
+SELECT g, sum((props #>> '{cart,total}')::numeric), avg((props -> 'cart' ->> 'total')::numeric) FROM visits GROUP BY 1 ORDER BY 1
+SELECT props ->> 'plan', count(*), max((props ->> 'n')::int) FROM visits WHERE (props ->> 'n')::int > $n GROUP BY 1 ORDER BY 1
+SELECT props -> 'plan', count(DISTINCT props -> 'n') FROM visits GROUP BY 1 ORDER BY 1
+SELECT sum((props ->> 'mixed')::int) FROM visits WHERE props ->> 'kind' = 'number'
+SELECT count(*) FROM visits WHERE props ->> 'kind' = 'number' AND (props ->> 'mixed')::int > $n
+SELECT sum((props ->> 'mixed')::int) FROM visits -- fails with 22P02
SELECT id FROM visits WHERE props ->> 'kind' = 'number' AND (props ->> 'mixed')::int = 99$n AND id < 3000
+SELECT to_char(began + interval '11 months', 'YYYY-"Q"Q SS') AS at, count(*) FROM visits GROUP BY 1 ORDER BY 1 LIMIT 9
+SELECT date_trunc('week', (props ->> 'at')::timestamptz), count(*) FROM visits GROUP BY 1 ORDER BY 1
+SELECT count(*) FILTER (WHERE props @> '{"plan": "pro", "n": $n.0}'), count(props @> '{"flag": true}'), count(*) FILTER (WHERE props @> '{"gone": null}') FROM visits
+SELECT count(*) FILTER (WHERE props @> '{"cart": {"items": [$n, "x"]}}'), count(*) FILTER (WHERE NOT '[2.5]' <@ props) FROM visits
+SELECT count(*) FILTER (WHERE props @> '{"cart": {"items": $n}}'), count(*) FILTER (WHERE props @> '{"plan": ["pro"]}') FROM visits
SELECT count(*) FILTER (WHERE props @> '{"cart": {"items": [{"q": $n}]}}'), count(*) FILTER (WHERE props @> '{}'), count(*) FILTER (WHERE props @> '1') FROM visits
+SELECT count(*) FROM visits WHERE props ? 'flag'
+SELECT count(*) FILTER (WHERE props -> 'n' > '$n'), count(*) FILTER (WHERE '$n.5' >= props -> 'n'), count(*) FILTER (WHERE props -> 'plan' = '"Team"') FROM visits
+SELECT item, count(*) FROM visits, jsonb_array_elements(props #> '{cart,items}') item GROUP BY 1 ORDER BY 1
+SELECT plan, sum((cart ->> 'total')::numeric * 1.$n) FROM carts GROUP BY 1 ORDER BY 1
+SELECT name, count(upper(initcap(c.plan))), count(cart ->> 'total'), sum(length(to_jsonb(c.plan)::text)) FROM groups LEFT JOIN carts c USING (g) GROUP BY 1 ORDER BY 1
+WITH v AS (SELECT * FROM visits WHERE id < 3000) SELECT sum(a.amount * b.quantity), sum(a.amount * a.quantity), count(a.props ->> 'plan') FROM v a JOIN v b ON a.id = b.id + 1
+SELECT tag, count(*) FROM visits, unnest(tags) tag GROUP BY 1 ORDER BY 1
+SELECT tag, count(*) FROM (SELECT unnest(tags) AS tag FROM visits) v GROUP BY 1 ORDER BY 1
+SELECT id, tag, place FROM visits, unnest(tags) WITH ORDINALITY t (tag, place) WHERE id % 2003 = $n ORDER BY 1, 3
+SELECT id, array_agg(code) FROM visits, unnest(codes) code GROUP BY 1 ORDER BY 1 LIMIT 1$n
+SELECT count(*) FILTER (WHERE 'bug' = ANY (tags)), count('' <> ALL (tags)), count(*) FILTER (WHERE 'NULL' <> ALL (tags)), count(*) FILTER (WHERE $n = ANY (codes)) FROM visits
+SELECT count(*) FILTER (WHERE tags @> '{"a b",""}'), count(*) FILTER (WHERE '{ui,none}' && tags), count(*) FILTER (WHERE '{$n,1$n}' <@ codes) FROM visits
SELECT count(*) FILTER (WHERE tags @> '{}'), count(*) FILTER (WHERE tags && '{NULL,ui}'), count(*) FILTER (WHERE tags <@ '{bug,ui}'), count(NULL = ANY (tags)) FROM visits
+SELECT url FROM visits WHERE id > $n ORDER BY url LIMIT 10
+SELECT id, url FROM visits ORDER BY url DESC, id LIMIT 1$n OFFSET 510
+SELECT v.url, name FROM groups LEFT JOIN visits v USING (g) ORDER BY v.url NULLS FIRST, name, id LIMIT 450
+SELECT md5(string_agg(url, '')) FROM (SELECT url FROM visits WHERE id % 9 = $n ORDER BY url OFFSET 1) v
+SELECT min(url), max(url), min(url) FILTER (WHERE g = $n), max(url) FILTER (WHERE g = 99), count(*) FROM visits
+SELECT city, min(url), max(url) FILTER (WHERE quantity > $n), avg(price / (quantity + 1)) FROM visits GROUP BY 1 ORDER BY 1
+SELECT g, min(city), max(city), max(props ->> 'plan') FROM visits GROUP BY ROLLUP (1) ORDER BY 1
+SELECT count(*) FILTER (WHERE url < 'https://shop.example/p/$n'), count(*) FILTER (WHERE city >= 'Apple'), count(*) FILTER (WHERE 'b' > city) FROM visits
+SELECT DISTINCT ON (g) g, url FROM visits ORDER BY g, url
+SELECT sum(place * g) FROM (SELECT g, rank() OVER (PARTITION BY mood ORDER BY city) AS place FROM visits) v
+SELECT regexp_replace(url, '^https?://([^/]+)/.*$', '\1'), count(*) FROM visits GROUP BY 1 ORDER BY 1
SELECT count(*) FILTER (WHERE url ~ '/p/[a-c]{2}\d.*=$n$'), count(*) FILTER (WHERE url ~* '^HTTPS://(É|S)\w+\.'), count(*) FILTER (WHERE url !~ '\yref\y=1(0|)\Z') FROM visits
+SELECT g, sum(amount), avg(amount), trim_scale(min(amount)), trim_scale(max(amount)), stddev(amount), sum(amount * quantity) FROM visits WHERE amount > -$n.5 GROUP BY 1 ORDER BY 1
+SELECT floor(amount / 125.0) * 125.0, count(*), sum(round(amount, 1)) FROM visits GROUP BY 1 ORDER BY 1
+SELECT id, amount, price FROM visits ORDER BY amount DESC NULLS LAST, id LIMIT 2$n
+SELECT sum(wide), max(wide), sum(price * (1 - wide)), count(DISTINCT amount), min(price) FROM visits
+SELECT mood, avg(amount / nullif(quantity, 0)), sum(price / 3) FROM visits GROUP BY 1 ORDER BY 1
+SELECT g, percentile_cont(0.$n) WITHIN GROUP (ORDER BY amount), percentile_disc(0.5) WITHIN GROUP (ORDER BY price) FROM visits GROUP BY 1 ORDER BY 1
SELECT g, percentile_cont(ARRAY[0, 0.5, 0.9$n, NULL, 1]) WITHIN GROUP (ORDER BY ms DESC), percentile_disc(ARRAY[0.9, 0.1]) WITHIN GROUP (ORDER BY ended) FROM visits GROUP BY 1 ORDER BY 1
SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY ended - began), avg(ended - began), sum(age(ended, '2024-01-31')), max(ended - began), avg(extract(epoch FROM ended - began) / 3600) FROM visits
SELECT extract(day FROM ended - began), sum(extract(epoch FROM age(ended, '2024-01-31'))), max(date_part('epoch', age(ended, began))) FROM visits WHERE ended - began > '$n days' GROUP BY 1 ORDER BY 1
SELECT g, stddev(ms)::float4, var_pop(ms)::float4, corr(ms, id)::float4, regr_slope(ms, quantity)::float4, regr_intercept(ms, id)::float4, regr_r2(ms, g), covar_samp(ms, id)::float4 FROM visits GROUP BY 1 ORDER BY 1
SELECT url, count(*) FROM visits GROUP BY 1 ORDER BY 2, 1 DESC LIMIT 1$n
SELECT left(url, 25), g, avg(quantity) FROM visits GROUP BY ROLLUP (1, 2) ORDER BY 3 DESC, 1, 2 LIMIT 2$n
SELECT quantity, url, city FROM visits WHERE url LIKE '%$n%' ORDER BY quantity DESC, city, url, id LIMIT 5 OFFSET 3
SELECT g, min(url), max(url) FROM (SELECT * FROM visits WHERE url LIKE '%a$n%' ORDER BY id LIMIT 900) v GROUP BY 1 ORDER BY 1
SELECT min(url), avg(price / (quantity + 1)), max(url) FROM visits WHERE url LIKE '%a$n%'
+SELECT split_part(url, '/', 3), sum(length(url)), max(left(city, 2)) FROM visits WHERE substr(url, 9, 1) <> '$n' GROUP BY 1 ORDER BY 1
SELECT g, mode() WITHIN GROUP (ORDER BY city), mode() WITHIN GROUP (ORDER BY url DESC) FILTER (WHERE id < 9$n), mode() WITHIN GROUP (ORDER BY mood), mode() WITHIN GROUP (ORDER BY note) FROM visits GROUP BY 1 ORDER BY 1
SELECT g, array_agg(DISTINCT city ORDER BY city DESC), string_agg(DISTINCT mood::text, '$n') FILTER (WHERE quantity > 1) FROM visits GROUP BY 1 ORDER BY 1
+SELECT ip << '10.$n.0.0/16', ip <<= '10.$n.0.0/16', '10.0.0.0/8' >>= ip, '::/0' >> ip, path <@ 'a.b$n', 'a' @> path, path <@ '', count(*) FROM leases GROUP BY 1, 2, 3, 4, 5, 6, 7
+SELECT stay && '(2025-01-0$n 00:00+00,2025-01-06 00:00+00)', stay @> '[2025-01-0$n 00:00+00,2025-01-05 00:00+00]', stay <@ '(2025-01-0$n 00:00+00,infinity)', '[-infinity,)' @> stay, count(*) FROM leases GROUP BY 1, 2, 3, 4
+SELECT stay @> '2025-01-0$n 00:00+00'::timestamptz, 'infinity'::timestamptz <@ stay, $n <@ seats, seats <@ '[1,$n]', '(,)' && seats, seats @> 'empty'::int4range, count(*) FROM leases GROUP BY 1, 2, 3, 4, 5, 6
