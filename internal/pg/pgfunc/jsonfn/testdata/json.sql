' {"b" : [1, 2.50, 1e2, -0.0], "aa":null, "a":"\u00e9\n\/", "b":{"c":true}} '::json
'{"a":1,"b":{"c": [1, "x"]},"a":2}'::json -> 'a'
'{"a":1,"b":{"c":  [1, "x"]}}'::json -> 'b'
'{"a":"x\ty\ud83d\ude00"}'::json ->> 'a'
'{"\u0061":null}'::json -> 'a'
'{"a":null}'::json ->> 'a'
'{"a":1,"b":"\u0000"}'::json -> 'a'
'{"a":1,"b":"\ud83d"}'::json -> 'a'
'[1, "b", [2 ,3]]'::json -> -1
'[1, "b"]'::json ->> 1
'[1]'::json -> 1
'[1]'::json -> -2
'[1]'::json -> '0'
'{"0":1}'::json -> 0
'"a"'::json -> 0
'7'::json ->> -1
'{"a":[{"b":1},{"b":"z"}]}'::json #> '{a,-1,b}'
'{"a":[{"b":1},{"b":"z"}]}'::json #>> '{a," +1",b}'
'{"a":{"b":1},"a":{"c":2}}'::json #> '{a,b}'
'{"a":[1]}'::json #> '{a,x}'
'{"a":[1]}'::json #> '{a,NULL}'
' [1,  2] '::json #> '{}'
' 1 '::json #> '{}'
' 1 '::json #>> '{}'
'"a"'::json #>> '{}'
'1'::json #> '{0}'
json_extract_path('{"a":{"b":2}}', 'a', 'b')
json_extract_path_text('{"a":{"b":"q"}}', 'a', 'b')
json_typeof(' -1')
json_typeof('false')
json_typeof('null')
json_array_length('[1,[2,3],{"a":"]"}]')
json_array_length('[ ]')
json_array_length('{}')
json_array_length('1')
json_strip_nulls('{"a": null, "b": [null, {"c": null, "d": "\u0041"}], "e": 1e1}')
json_each('{"b": [1,  2], "a": "x", "b": null}')
json_each_text('{"b": [1,  2], "a": "x", "c": null}')
json_each('[]')
json_each_text('1')
json_array_elements('[1, "a" , {"b" :null}, null]')
json_array_elements_text('[1, "a" , {"b" :null}, null]')
json_array_elements('{}')
json_array_elements_text('1')
json_object_keys('{"bb":1,"c":2,"bb":3}')
json_object_keys('[]')
json_object_keys('1')
to_json(E'a"\\\x01\x7f'::text)
to_json('ab'::char(4))
to_json(1.50)
to_json('NaN'::numeric)
to_json(1e20::float8)
to_json('-Infinity'::float4)
to_json(true)
to_json(12::oid)
to_json('\x00ff'::bytea)
to_json('1 day 2 hours'::interval)
to_json('0044-03-15 BC'::date)
to_json('2024-01-02 03:04:05.6'::timestamp)
to_json('infinity'::timestamptz)
to_json('[0:1][1:2]={{1,2},{3,NULL}}'::int[])
to_json('{}'::int[])
to_json(ARRAY['{"a" :1}'::json])
to_json(ROW(1, 'a b'::text, ARRAY[ROW(2.0, NULL::int)], '{"a":1}'::jsonb))
json_build_array()
json_build_array(1, 'a', NULL, ARRAY[1, 2], '{"a":1}'::json)
json_build_object()
json_build_object('b', 1, 2, NULL, true, 'x', 'b', ROW(1, 2), 1.50, now() IS NULL)
json_build_object('a')
json_build_object('a', 1, NULL, 2)
json_build_object(ARRAY[1], 2)
json_build_object('"a"'::jsonb, 2)
json_object('{a,1,b,NULL}')
json_object('{{a,1},{b,2}}')
json_object('{}')
json_object('{a}')
json_object('{{a,1,2}}')
json_object('{{{a,1}}}')
json_object('{NULL,1}')
json_object('{a,b}', '{1,NULL}')
json_object('{a,b}', '{1}')
json_object('{a}', '{}')
json_populate_record(ROW(1, 'x'::text, 3), '{"f1": "5", "f2": {"a":  1}}')
json_populate_record(ROW(1, 2), '{"f1": null}')
json_populate_record(ROW(1), '{"f1": 1.5}')
json_populate_record(ROW(1), '[]')
json_populate_record(ROW(1), NULL)
json_populate_record(ROW(ARRAY[1], ARRAY[1]), '{"f1": [[1, 2], [3, null]], "f2": "{4}"}')
json_populate_record(ROW(ARRAY[1]), '{"f1": [[1, 2], [3]]}')
json_populate_record(ROW(ARRAY[1]), '{"f1": [[1], 3]}')
json_populate_record(ROW(ARRAY[1]), '{"f1": 3}')
json_populate_record(ROW(ARRAY[1]), '{"f1": []}')
json_populate_record(ROW('1'::json, '1'::jsonb), '{"f1": "\u0041", "f2": {"b":1,"a":2}}')
json_populate_record(1, '{}')
json_populate_recordset(ROW(1, 2), '[{"f1": 5}, {"f2": 6}]')
json_populate_recordset(ROW(1, 2), '[1]')
json_populate_recordset(ROW(1, 2), '{}')
SET TimeZone = 'Asia/Kolkata';
SET DateStyle = 'German';
to_json(ARRAY['2024-01-02 03:04:05+00'::timestamptz])
json_build_object('2024-01-02'::date, '1800-01-02 03:04:05+00'::timestamptz)
