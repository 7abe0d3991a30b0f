'[1,5]'::int4range, ' ( 1 , "5" ) '::int8range, 'EMPTY '::numrange, '[,]'::int4range, '(1,2)'::int4range, '[1.50,1.5]'::numrange, '[\1,2)'::int4range
'[2,1]'::int4range
'[1,2'::int4range
'[1,2,3]'::int4range
'["",2]'::int4range
'[1,2147483647]'::int4range
daterange('2024-01-01', '5874897-12-31', '[]')
int4range(1, 2, NULL)
int4range(1, 2, '[[')
int4range(NULL, NULL), int8range(1, NULL), numrange(1, 2.5), int4range('[1,2]'), lower('ABC'), upper(NULL::int4range)
int4range(1, 5) @> '[2,3)', '[2,3)' <@ int4range(1, 5), int4range(1, 5) @> 3, 3 <@ ANY (ARRAY[int4range(1, 5)]), int4range(1, 5) IN ('[1,4]', 'empty')
int4range(1, 5) @> '3'
int4range(1, 5) @> 3::bigint
int4range(1, 5) && int8range(1, 5)
int4range(1, 5)::int8range
isempty('empty')
numrange(1.0, 2) = numrange(1.00, 2.0), ARRAY[numrange(1.0, 2)] @> ARRAY[numrange(1, 2)], greatest(int4range(1, 2), 'empty', '(,0)'), range_lt(int4range(1, 2), int4range(1, 3))
SET TimeZone = 'Asia/Kolkata'
'[2024-01-01,2024-02-01 10:00+02]'::tstzrange, '{"[2024-01-01,)",empty,NULL}'::tstzrange[], ROW('[2024-01-01,)'::tstzrange), to_jsonb(ARRAY['[2024-01-01,)'::tstzrange])
'[2024-01-01,)'::text::tstzrange::varchar, tstzrange('2024-01-01', '2024-02-01') @> '2024-01-31 23:59'::timestamptz, upper('[2024-01-01,2024-02-01)'::tstzrange) - '2024-01-01'
SET DateStyle = 'SQL, DMY'
'[01/02/2024,02/02/2024]'::daterange, '[01/02/2024,infinity]'::tsrange, json_build_object('[01/02/2024,)'::daterange, '[01/02/2024,)'::tsrange)
