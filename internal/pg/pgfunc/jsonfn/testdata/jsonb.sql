' {"b" : [1, 2.50, 1e2, -0.0], "aa":null, "a":"\u00e9\n\/", "b":{"c":true}} '::jsonb
'{"a":1,"b":{"c": [1, "x"]},"a":2}'::jsonb -> 'a'
'{"a":1,"b":{"c":  [1, "x"]}}'::jsonb -> 'b'
'{"a":"x\ty\ud83d\ude00"}'::jsonb ->> 'a'
'{"\u0061":null}'::jsonb -> 'a'
'{"a":null}'::jsonb ->> 'a'
'{"a":1,"b":"\u0000"}'::jsonb -> 'a'
'{"a":1,"b":"\ud83d"}'::jsonb -> 'a'
'[1, "b", [2 ,3]]'::jsonb -> -1
'[1, "b"]'::jsonb ->> 1
'[1]'::jsonb -> 1
'[1]'::jsonb -> -2
'[1]'::jsonb -> '0'
'{"0":1}'::jsonb -> 0
'"a"'::jsonb -> 0
'7'::jsonb ->> -1
'{"a":[{"b":1},{"b":"z"}]}'::jsonb #> '{a,-1,b}'
'{"a":[{"b":1},{"b":"z"}]}'::jsonb #>> '{a," +1",b}'
'{"a":{"b":1},"a":{"c":2}}'::jsonb #> '{a,b}'
'{"a":[1]}'::jsonb #> '{a,x}'
'{"a":[1]}'::jsonb #> '{a,NULL}'
' [1,  2] '::jsonb #> '{}'
' 1 '::jsonb #> '{}'
' 1 '::jsonb #>> '{}'
'"a"'::jsonb #>> '{}'
'1'::jsonb #> '{0}'
jsonb_extract_path('{"a":{"b":2}}', 'a', 'b')
jsonb_extract_path_text('{"a":{"b":"q"}}', 'a', 'b')
jsonb_typeof(' -1')
jsonb_typeof('false')
jsonb_typeof('null')
jsonb_array_length('[1,[2,3],{"a":"]"}]')
jsonb_array_length('[ ]')
jsonb_array_length('{}')
jsonb_array_length('1')
jsonb_strip_nulls('{"a": null, "b": [null, {"c": null, "d": "\u0041"}], "e": 1e1}')
jsonb_each('{"b": [1,  2], "a": "x", "b": null}')
jsonb_each_text('{"b": [1,  2], "a": "x", "c": null}')
jsonb_each('[]')
jsonb_each_text('1')
jsonb_array_elements('[1, "a" , {"b" :null}, null]')
jsonb_array_elements_text('[1, "a" , {"b" :null}, null]')
jsonb_array_elements('{}')
jsonb_array_elements_text('1')
jsonb_object_keys('{"bb":1,"c":2,"bb":3}')
jsonb_object_keys('[]')
jsonb_object_keys('1')
to_jsonb(E'a"\\\x01\x7f'::text)
to_jsonb('ab'::char(4))
to_jsonb(1.50)
to_jsonb('NaN'::numeric)
to_jsonb(1e20::float8)
to_jsonb('-Infinity'::float4)
to_jsonb(true)
to_jsonb(12::oid)
to_jsonb('\x00ff'::bytea)
to_jsonb('1 day 2 hours'::interval)
to_jsonb('0044-03-15 BC'::date)
to_jsonb('2024-01-02 03:04:05.6'::timestamp)
to_jsonb('infinity'::timestamptz)
to_jsonb('[0:1][1:2]={{1,2},{3,NULL}}'::int[])
to_jsonb('{}'::int[])
to_jsonb(ARRAY['{"a" :1}'::json])
to_jsonb(ROW(1, 'a b'::text, ARRAY[ROW(2.0, NULL::int)], '{"a":1}'::jsonb))
jsonb_build_array()
jsonb_build_array(1, 'a', NULL, ARRAY[1, 2], '{"a":1}'::json)
jsonb_build_object()
jsonb_build_object('b', 1, 2, NULL, true, 'x', 'b', ROW(1, 2), 1.50, now() IS NULL)
jsonb_build_object('a')
jsonb_build_object('a', 1, NULL, 2)
jsonb_build_object(ARRAY[1], 2)
jsonb_build_object('"a"'::jsonb, 2)
jsonb_object('{a,1,b,NULL}')
jsonb_object('{{a,1},{b,2}}')
jsonb_object('{}')
jsonb_object('{a}')
jsonb_object('{{a,1,2}}')
jsonb_object('{{{a,1}}}')
jsonb_object('{NULL,1}')
jsonb_object('{a,b}', '{1,NULL}')
jsonb_object('{a,b}', '{1}')
jsonb_object('{a}', '{}')
jsonb_populate_record(ROW(1, 'x'::text, 3), '{"f1": "5", "f2": {"a":  1}}')
jsonb_populate_record(ROW(1, 2), '{"f1": null}')
jsonb_populate_record(ROW(1), '{"f1": 1.5}')
jsonb_populate_record(ROW(1), '[]')
jsonb_populate_record(ROW(1), NULL)
jsonb_populate_record(ROW(ARRAY[1], ARRAY[1]), '{"f1": [[1, 2], [3, null]], "f2": "{4}"}')
jsonb_populate_record(ROW(ARRAY[1]), '{"f1": [[1, 2], [3]]}')
jsonb_populate_record(ROW(ARRAY[1]), '{"f1": [[1], 3]}')
jsonb_populate_record(ROW(ARRAY[1]), '{"f1": 3}')
jsonb_populate_record(ROW(ARRAY[1]), '{"f1": []}')
jsonb_populate_record(ROW('1'::json, '1'::jsonb), '{"f1": "\u0041", "f2": {"b":1,"a":2}}')
jsonb_populate_record(1, '{}')
jsonb_populate_recordset(ROW(1, 2), '[{"f1": 5}, {"f2": 6}]')
jsonb_populate_recordset(ROW(1, 2), '[1]')
jsonb_populate_recordset(ROW(1, 2), '{}')
SET TimeZone = 'Asia/Kolkata';
SET DateStyle = 'German';
to_jsonb(ARRAY['2024-01-02 03:04:05+00'::timestamptz])
jsonb_build_object('2024-01-02'::date, '1800-01-02 03:04:05+00'::timestamptz)
