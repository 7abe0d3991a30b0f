-- Integers
SELECT id, qty / 2, qty % 3, -qty, abs(qty), qty + id, qty * 2, big / 7, qty & 6, qty | 8, qty::bigint, qty::text FROM sale ORDER BY id
SELECT qty + qty FROM sale
SELECT big + big FROM sale
SELECT big::int FROM sale
SELECT n + 1 FROM edge
SELECT -n FROM edge
SELECT abs(n) FROM edge
SELECT n / -1 FROM edge
SELECT n % -1 FROM edge
SELECT n::smallint FROM edge
SELECT id / qty FROM sale
SELECT count(*) FROM sale WHERE id % qty = 1
SELECT 1 / 0 FROM vacant
-- What must not be computed for rows that do not reach it
SELECT id FROM sale WHERE qty <> 0 AND 100 / qty > 1
SELECT id FROM sale WHERE 100 / qty > 1 AND qty <> 0
SELECT id FROM sale WHERE note ~ '^[0-9]+$' AND note::int > 5
SELECT id FROM sale WHERE qty = 0 OR 100 / qty > 1
SELECT id, qty <> 0 AND 100 / qty > 1, qty = 0 OR 100 / qty > 1 FROM sale
SELECT id, CASE WHEN note ~ '^[0-9]+$' THEN note::int END, coalesce(id, 1 / (id - id)) FROM sale
SELECT * FROM (SELECT note::int AS n FROM sale WHERE note ~ '^[0-9]+$') s WHERE n > 5
WITH s AS (SELECT 100 / qty AS n FROM sale WHERE qty <> 0) SELECT * FROM s WHERE n > 5
SELECT count(*) FROM many WHERE bucket <> 0 AND id / bucket > 100
SELECT sum(100 / qty) FILTER (WHERE qty <> 0) FROM sale
SELECT team FROM sale GROUP BY team HAVING count(note) > 2 AND 10 / (count(note) - 2) > 0
SELECT id FROM (SELECT id, 1 / qty AS unused FROM sale) s
SELECT CASE WHEN id > 100 THEN to_date('x', 'YYYY') END FROM sale
-- Numerics
SELECT id, price + rate, price - 1, price * rate, price * qty, -price, abs(rate), 1 - rate, price + free, price * 1.000 FROM sale ORDER BY id
SELECT id, price::text, rate::text, (price * rate)::text, (-rate)::text, price::int, price::float8, price::numeric(10,1), price::numeric(12,5) FROM sale ORDER BY id
SELECT id, round(price), round(price, 1), round(rate, 3), round(rate), round(price, 6), floor(price), ceil(price), ceil(rate), floor(rate), trunc(price) FROM sale ORDER BY id
SELECT id, big * price, big + 0.5, big::numeric * big * big FROM sale ORDER BY id
SELECT big * price, big + 0.5, price * price * price, big / 100.0 FROM sale WHERE id <> 6
SELECT big * price, price * price * price FROM sale
SELECT price * price * price * price * price * price FROM sale
SELECT sum(price * price * price), sum(big * price), sum(big), avg(big) FROM sale
SELECT price::numeric(5,2) FROM sale
SELECT sum(price::numeric(5,2)) FROM sale
SELECT price::smallint FROM sale
SELECT id, coalesce(price, 0), coalesce(rate, price, 1), CASE WHEN paid THEN price WHEN qty < 0 THEN rate ELSE 0 END * 2 + 0.5, nullif(price, 2.5) FROM sale ORDER BY id
SELECT team, sum(CASE WHEN paid THEN price ELSE 0 END), avg(coalesce(rate, 0)), max(coalesce(price, 0)), min(CASE WHEN paid THEN 1.5 END) FROM sale GROUP BY team ORDER BY team
SELECT coalesce(rate, 0) AS r, count(*) FROM sale GROUP BY 1 ORDER BY 1
SELECT DISTINCT coalesce(price, 0) FROM sale ORDER BY 1
SELECT coalesce(price, 0)::text || '!', coalesce(price, free), greatest(price, rate), least(price, 1) FROM sale ORDER BY id
SELECT id, price = 19.99, price = 19.990, price = 19.991, price > 19.989999999999999999999999999999999999999, price < 'NaN', price < 1e40, price IN (2.5, 0.010, NULL), price = rate, price > free FROM sale ORDER BY id
SELECT id, free = 1, free IN (10.0, 100), free <> 1.000, free IS DISTINCT FROM 1, free BETWEEN 1 AND 10 FROM sale ORDER BY id
SELECT id, amount, amount + 1, amount > 1, amount = 'NaN' FROM edge ORDER BY amount, id
SELECT sum(amount), max(amount), min(amount), count(DISTINCT amount) FROM edge
SELECT sum(x) FROM (SELECT CASE WHEN id = 1 THEN big::numeric * 10000000000000000000 ELSE 0.123456789 END AS x FROM sale) s
SELECT id, price / 100, price / -2.5, rate / 0.001, qty / 100.0, price / 10000, rate / 8 + price, price / 0.00004 * 2, id * 101 / 100.0, id * 10100 / 100.0 FROM sale ORDER BY id
SELECT id, big / 100.0 FROM sale ORDER BY id
SELECT bucket, sum(amount / 100), avg(amount / 0.5), sum(id / 1000.0), md5(string_agg((amount / 20)::text || (id * 3 / 1.000) || amount * amount / 6400, '' ORDER BY id)) FROM many GROUP BY 1 ORDER BY 1
SELECT md5(string_agg(concat_ws(' ', round(a / b, 2), floor(a / b), ceil(a / b), trunc(a / b), round(a / b), round(7 / b, 4), floor(a / 3) * 3), '' ORDER BY id)) FROM (SELECT id, amount - 500 AS a, (bucket - 3.5) * 4 AS b FROM many) s
SELECT id, round(big / price, 3), floor(extract(epoch FROM at) / 86400), round(price / rate, 10), round(price / NULL, 1) FROM sale ORDER BY id
SELECT round(price / qty, 2) FROM sale
-- Floats
SELECT id, ratio + 0.2, ratio * 3, ratio / 3, ratio - weight, -ratio, weight * 2, weight::float8, floor(ratio), ceil(ratio), id::float8 / 3, big::float8 FROM sale ORDER BY id
SELECT id, f + 1, f * 0, f / 2, abs(f), f > 1e308, f = 'NaN', f = f, greatest(f, 0) FROM edge ORDER BY f DESC
SELECT sum(ratio * ratio) FROM sale
SELECT sum(f * f) FROM edge WHERE id = 4
SELECT sum(1 / ratio) FROM sale
SELECT sum(sqrt(ratio)) FROM sale
SELECT sum(1e308::float8 + ratio) FROM sale
SELECT sum(f), avg(f), min(f), max(f) FROM edge
SELECT id FROM sale WHERE weight = 0.1::real OR ratio = 0.3 OR weight = 2.5
-- Text
SELECT id, length(s), octet_length(s), lower(s), upper(s), md5(s), btrim(s), ltrim(s), rtrim(s), s || '''', left(s, 2), right(s, 2), right(s, 0), substr(s, 2), substr(s, 2, 1), substr(s, 9, 0) FROM edge ORDER BY id
SELECT id, strpos(s, 'é'), strpos(s, ''), replace(s, '', 'x'), replace(s, ' ', '--'), split_part(s, ' ', 2), split_part(s, ' ', 9), starts_with(s, ''), s = ' it''s $1 "q" ' FROM edge ORDER BY id
SELECT id, s LIKE '__', s LIKE 'a_b', s LIKE '%', s ILIKE '%É', s ILIKE '%i%', s NOT LIKE '%$1%', s LIKE '_\é', s LIKE '\a%' FROM edge ORDER BY id
SELECT id, upper(note), note LIKE '50\%\_\\', note LIKE '', note NOT ILIKE 'X_', tag LIKE 'a', tag LIKE 'a__', tag || '|', length(tag) FROM sale ORDER BY id
SELECT id FROM sale WHERE note LIKE '50%\'
SELECT id, tag = 'a', tag = 'a     ', tag = 'abcd', tag < 'b', tag IN ('n', 'so '), tag = note FROM sale ORDER BY tag, id
SELECT s.id, t.id FROM sale s JOIN team t ON s.tag = t.code ORDER BY 1, 2
SELECT name FROM team ORDER BY name DESC
-- Other types
SELECT id, mood > 'sad', mood = 'ok', mood::text, greatest(mood, 'ok'), paid::int, NOT paid, paid IS TRUE, paid > false FROM sale ORDER BY mood DESC, id
SELECT id, ref, ref > '7fffffff-ffff-0000-0000-000000000000', blob, blob < '\x80' FROM sale ORDER BY ref, blob, id
SELECT id FROM sale ORDER BY blob DESC, id
SELECT id, doc = '{"a": 1.00}', nums = '{1,2}', nums < '{2}', span = '720 hours', span > '1 hour' FROM sale ORDER BY doc, id
SELECT id, (team, qty) < (2, 0), ROW(team, note), nums[1], ARRAY[price, 1] FROM sale ORDER BY nums, id
SELECT id, qty = ANY ('{3,NULL}'), qty <> ALL ('{3,7}'), qty = ANY ('{}'), qty = ANY (NULL::int[]), qty = ANY (nums), qty > ALL ('{1,2}') FROM sale ORDER BY id
SELECT id FROM sale WHERE price = ANY ('{2.5,19.990}') OR tag = ANY ('{B}') OR note = ANY ('{12}') OR mood = ANY ('{sad}') OR day = ANY ('{2020-01-01}')
-- Dates and times
SELECT id, day + 1, day - 31, day - date '2024-01-01', day + interval '1 month', day + interval '30 days', at - interval '1 year 1 day 1 hour', at - timestamp '2024-02-01 12:00', at::date, day::timestamp FROM sale ORDER BY id
SELECT id, date_trunc('week', at), date_trunc('quarter', zoned), date_trunc('second', at), date_trunc('YEAR', day), zoned AT TIME ZONE 'UTC', to_char(at, 'YYYY-MM-DD HH24:MI:SS'), to_char(zoned, 'Dy DD Mon'), to_char(at, 'DDD'), to_char(zoned, 'Month HH12 a.m.'), to_char(at, 'J SSSS'), to_char(at, NULL) FROM sale ORDER BY id
SELECT id, extract(year FROM day), extract(isoyear FROM day), extract(week FROM at), extract(dow FROM at), extract(isodow FROM day), extract(hour FROM zoned), extract(epoch FROM at), date_part('epoch', zoned), date_part('doy', day) FROM sale ORDER BY id
SELECT extract(hour FROM day) FROM sale
SELECT id, day + 1, at + interval '1 month', at::date, day::timestamp, date_trunc('month', at), date_trunc('week', at), date_trunc('minute', at), date_trunc('year', at), to_char(at, 'YYYY-MM') FROM edge ORDER BY at
SELECT id, extract(year FROM day), extract(month FROM at), extract(epoch FROM at), date_part('year', at), date_part('epoch', at) FROM edge ORDER BY day DESC
SELECT id, extract(year FROM day), extract(epoch FROM at), at - timestamp '2000-01-01' FROM edge WHERE id > 2 ORDER BY day DESC
SELECT day - date '2000-01-01' FROM edge
SELECT id FROM sale WHERE day <= timestamp '2024-02-29 12:00' AND day > timestamp '2023-12-31 00:00:01'
SELECT id FROM sale WHERE day = timestamp '2024-02-29 12:00' OR day >= timestamp '2024-02-29 00:00:01' OR day < timestamp '2021-01-03 01:00'
SET TIME ZONE 'America/New_York'
SELECT id, zoned::date, date_trunc('day', zoned), zoned + interval '1 day', extract(hour FROM zoned), to_char(zoned, 'HH24'), day::timestamptz, zoned > at, zoned - timestamptz '2024-03-09' FROM sale ORDER BY id
SET TIME ZONE 'Europe/Berlin'
SELECT date_trunc('month', at), zoned, count(*), min(at::date), max(extract(hour FROM at)), min(to_char(at, 'YYYY-MM-DD HH24')) FROM (SELECT at, date_trunc('week', at) > '2023-06-01' AS zoned FROM many) s GROUP BY 1, 2 ORDER BY 1, 2
SELECT date_trunc('month', at AT TIME ZONE 'America/Sao_Paulo'), count(*), max((at AT TIME ZONE 'Australia/Lord_Howe')::date) FROM many GROUP BY 1 ORDER BY 1
SET TIME ZONE 'Asia/Kathmandu'
SELECT md5(string_agg(concat_ws(' ', date_trunc('hour', at), date_trunc('day', at), extract(minute FROM at), extract(epoch FROM at), date(at)), '' ORDER BY id)) FROM many
SET TIME ZONE 'America/Havana'
SELECT md5(string_agg(concat_ws(' ', date_trunc('hour', t), date_trunc('day', t), to_char(t, 'DD HH24:MI'), t AT TIME ZONE 'Africa/Casablanca', t AT TIME ZONE 'MSK', t AT TIME ZONE 'UTC+3'), '' ORDER BY t)) FROM (SELECT at FROM many UNION ALL SELECT at - interval '54 years' FROM many UNION ALL SELECT at + interval '26 years' FROM many) s (t)
SET TIME ZONE '-7.5'
SELECT id, zoned::date, extract(hour FROM zoned) FROM sale ORDER BY id
SELECT zoned AT TIME ZONE 'Nowhere' FROM sale
SELECT id, date_bin('1 day 15 minutes', at, '2023-01-01 00:07'), date_bin('1 hour', zoned, '2020-01-01') FROM sale ORDER BY id
-- Columns that only Go can read
SELECT *, id + 1, amount * 2, NOT ok FROM raw_item ORDER BY id
SELECT t.id, r.id, r.day FROM team t FULL JOIN raw_item r ON r.id = t.id ORDER BY 1, 2
SELECT sum(amount), max(id), min(day), count(name) FROM raw_item WHERE id IN (9, 10) AND name <> 'z' AND id = id
SELECT id FROM raw_item WHERE id = 10 OR name = 'a'
-- Mixtures
SELECT id, greatest(note, 'a'), least(day, '2024-02-01'), greatest(paid, false), least(ref, ref), greatest(qty, big), least(blob, '\x01'), nullif(qty, 3::bigint), nullif(tag, 'a'), nullif(note, '') FROM sale
SELECT id, qty IN (3::bigint, id), CASE qty WHEN 3 THEN 'x' WHEN 7 THEN 'y' END, CASE mood WHEN 'ok' THEN 1 END, CASE (SELECT 1) WHEN id THEN 1 END FROM sale
SELECT row_to_json(t), to_jsonb(s) FROM team t LEFT JOIN (SELECT id, price FROM sale WHERE id > 3) s USING (id)
SELECT count(DISTINCT t), count(t) FROM team t
SELECT id FROM sale WHERE (id, note) IN ((1, '12'), (2, 'no'))
SELECT id, (ROW(id, note)).f1 FROM sale
SELECT round(ratio), ratio::int, ratio::numeric, weight::numeric, weight + weight, weight::text FROM sale WHERE id <> 6
SELECT -ratio, 0 * -ratio, (-ratio)::text FROM sale WHERE id = 7
SELECT -ratio FROM sale WHERE id = 7 GROUP BY 1
SELECT day + 2000000000 FROM sale
SELECT at - interval '9000 years' FROM sale
SELECT at + interval '0.000001 s', zoned - zoned, at - '2030-01-01 00:00:01' FROM sale
SELECT clock > '12:00', clock::interval, '24:00'::time > clock, clock::timetz FROM sale ORDER BY 4, id
SELECT id::oid, id::oid > 3::oid, 'a'::"char" < note::"char", note::name FROM sale ORDER BY 4, 1
SELECT id FROM sale WHERE NULL OR paid
SELECT id, paid AND NULL, NOT (paid OR NULL), note IS NULL, coalesce(NULL, NULL, note), (note || NULL) IS NULL FROM sale

-- Numerics that Go compares by their texts, and those of up to 128 bits.
SELECT a, b, a < b, a = b, a + b FROM unnest('{0,0.00,-0.5,-0.50,-0.51,9.9,10,-10,-9.99,9223372036854775807,9223372036854775808,-9223372036854775808,34028236692093846346337460743176821145.6,340282366920938463463374607431768211456,NaN,-Infinity}'::numeric[]) a, unnest('{0.0,-0.5,10.00,9223372036854775808.0,Infinity}'::numeric[]) b
-- Constants that DuckDB takes for the same.
SELECT id, ratio * 0::float8, ratio * '-0'::float8, coalesce(span, '1 day'), coalesce(span, '24 hours') FROM sale WHERE ratio BETWEEN -9 AND 9
-- Patterns that DuckDB tests, and some that it must not.
SELECT name, name ~ '^[a-r]+(th|le)?$', name !~* 'å|^S.{2,}H\Z', name ~ '\w\y', name ~ '^\w+$', name ~ '(o)\1', name ~ '\mn', name ~ '[^[:lower:]]s', name ~ '', name ~ 'a|', name ~ '(?n)^.$' FROM team
