-- Literals
1, 2147483648, -2147483648, 9223372036854775808, 1.50, 1e3, 'a', NULL, true
-- Overloads and implicit casts
1 + 1.5, 1::int2 + 1, 1::float4 * 2, 1.5 * 2::float4, '1' + 2, 2 ^ 3, - 1::int2, 5 / 2, 'a' || 1, 1 || 'a', 'a' || 'b'
'1' + '2'
1 || 2
true + 1
round(1), round(1.55, 1), round('1.5'), abs('-1'), length('abc'), substr('abcdef', 2)
round(1.5::float8, 1)
date '2024-01-31' + 1, date '2024-01-31' + interval '1 month', timestamp '2024-01-01' - '2023-01-01', interval '1' year
date '2024-01-01' + '1 day'
date_trunc('month', date '2024-02-03'), extract(year FROM date '2024-02-03')
make_interval(days => 2), make_interval(1, 2, secs => 1.5), jsonb_set('{}', '{a}', '1')
make_interval(nope => 2)
concat(1, 'a', NULL), concat_ws(',', VARIADIC ARRAY[1, 2]), jsonb_extract_path('{"a":{"b":1}}', 'a', 'b')
text(1), int4('12'), date('2024-01-02'), float8(1), pg_typeof('a')::oid
nosuch(1)
-- Comparisons
1 = 1.0, 1 < 2::int8, 0.15::real = 0.15, 'a' < 'B', 'ab'::char(4) = 'ab ', date '2024-01-01' = timestamp '2024-01-01', 'a'::name = 'a'::text
'1'::text = 1
'{}'::json = '{}'::json
1 IN (1, NULL), 2 IN (1, NULL), 2 NOT IN (1, 3), 1 IN (1.0, 2), 'a' IN ('b'), 0.1::real IN (0.1, 0.2), 0.1::real IN (0.1)
2 BETWEEN 1 AND 3, 2 NOT BETWEEN 1 AND NULL, 2 BETWEEN SYMMETRIC 3 AND 1, 5 NOT BETWEEN SYMMETRIC 3 AND 1
(1, 2) < (1, 3), (1, NULL) < (2, 0), (1, NULL) < (1, 0), (1, 2) >= (1, 2), (1, '2') = (1, 2), (1, NULL) <> (2, 2), (1, 2) IN ((1, 3), (1, 2))
(1, 2) = (1, 2, 3)
1 IS DISTINCT FROM NULL, NULL IS NOT DISTINCT FROM NULL, (1, NULL::int) IS DISTINCT FROM (1, NULL::int), 1 IS DISTINCT FROM 1.0
(NULL, NULL) IS NULL, (1, NULL) IS NULL, (1, NULL) IS NOT NULL, NULL IS UNKNOWN, NULL::bool IS NOT TRUE, false IS FALSE
1 = ANY ('{1,2}'), 3 = ANY (ARRAY[1, NULL]), 3 <> ALL ('{}'::int[]), NULL::int = ANY ('{}'::int[]), 1.0 = ANY (ARRAY[1]), 'ab' LIKE ANY (ARRAY['x', 'a%'])
1 = ANY (1)
'a' < 'B' COLLATE "C", 'a' LIKE 'A', 'a%' LIKE 'a!%' ESCAPE '!', 'abc' SIMILAR TO 'a%', 'abc' ~ 'b'
-- Conditionals
CASE WHEN false THEN 1 WHEN true THEN 2.5 END, CASE 2 WHEN 1 THEN 'a' WHEN 2 THEN 'b' ELSE 'c' END, CASE WHEN true THEN 1 ELSE 1 / 0 END
CASE WHEN true THEN 1 ELSE true END
CASE WHEN 1 THEN 1 END
CASE floor(random()) WHEN 1 THEN 'one' WHEN 0 THEN 'zero' END, CASE floor(random()) WHEN 1 THEN 1 WHEN 2 THEN 2 ELSE 3 END
coalesce(NULL, 0, 1.50), coalesce(NULL, NULL), nullif(1, 1), nullif(1, 2.0), nullif('a'::varchar, 'b'), greatest(1, 2.5, NULL), least('b', 'a')
true AND NULL, false AND NULL, true OR NULL, NOT NULL
1 AND true
-- Casts and modifiers
'abcdef'::varchar(3), 'a'::char(3), 1.005::numeric(5,2), '1.5'::numeric::int, 1::text, '2024-01-01 10:00:00.6'::timestamp(0), '1'::interval hour
true::date
'x'::int
1::nosuch
1::int4(3)
'a'::varchar(0)
-- Arrays and rows
ARRAY[1, 2.5], ARRAY['a', NULL], ARRAY[[1, 2], [3, 4]], ARRAY[]::int[], ARRAY['1', '2']::int[], ARRAY[1] || 2, ARRAY[1] || '{2}', array_append(ARRAY[1], 2.5)
ARRAY[]
(ARRAY[1, 2, 3])[2], (ARRAY[1, 2, 3])[2:], (ARRAY[1, 2, 3])[:1], (ARRAY[[1, 2], [3, 4]])[2][1], (ARRAY[1])[NULL], ('{"a":[1,2]}'::jsonb)['a'][1]
(1)[1]
array_length('{1}', 1)
(ROW(1, 'a'::text)).f2, (ROW(1, 2)).*
-- Set-returning functions
generate_series(1, 3) * 2
* FROM jsonb_each('{"a":1}')
(jsonb_each_text('{"a":1}')).value
CASE WHEN true THEN generate_series(1, 2) END
5 # 3, '3'::text::interval day
