row_to_json(ROW(1, ARRAY[1, 2]), true)
row_to_json(ROW())
array_to_json('{{1,2},{3,4}}'::int[], true)
array_to_json(ARRAY['a', NULL])
'{"a":1.0,"b":{"c":[1,2,{"d":3}]}}'::jsonb @> '{"a":1,"b":{"c":[{},2]}}'
'{"a":[1]}'::jsonb @> '{"a":1}'
'[1,[2]]'::jsonb @> '[2]'
'[10,"a"]'::jsonb @> '1'
'[10,"a"]'::jsonb @> '"a"'
'"a"'::jsonb @> '["a"]'
'[]'::jsonb <@ '{}'
'[1,1]'::jsonb <@ '[1]'
'{"a":null}'::jsonb ? 'a'
'["a",1]'::jsonb ? '1'
'"a"'::jsonb ? 'a'
'{"a":1}'::jsonb ?| ARRAY['b', NULL, 'a']
'{"a":1}'::jsonb ?& ARRAY['a', NULL]
'{"a":1}'::jsonb ?& ARRAY['a', 'b']
'{"bb":1,"c":2}'::jsonb || '{"bb":[],"a":0}'
'[1]'::jsonb || '{"a":1}'
'{}'::jsonb || '[]'
'1'::jsonb || 'null'
'{"a":1,"b":2}'::jsonb - 'a'
'["a",1,"a"]'::jsonb - 'a'
'{"a":1,"b":2,"c":3}'::jsonb - ARRAY['a', 'c', NULL]
'1'::jsonb - 'a'
'[1,2,3]'::jsonb - -1
'[1,2,3]'::jsonb - 3
'{}'::jsonb - 0
'{"a":[1,{"b":2}]}'::jsonb #- '{a,1,b}'
'{"a":[1]}'::jsonb #- '{a,x}'
'{"a":1}'::jsonb #- '{a,NULL}'
'{"a":1}'::jsonb #- '{b,NULL}'
'[]'::jsonb #- '{x}'
'1'::jsonb #- '{}'
jsonb_set('{"a":[1,2]}', '{a,-1}', '"x"')
jsonb_set('{"a":[1,2]}', '{a,-9}', '"x"')
jsonb_set('{"a":[1,2]}', '{a,9}', '"x"')
jsonb_set('{"a":[1,2]}', '{a,9}', '"x"', false)
jsonb_set('{"aa":1}', '{b}', '{}')
jsonb_set('{"a":1}', '{b,c}', '2')
jsonb_set('{"a":1}', '{}', '2')
jsonb_set('{"a":1}', '{{a}}', '2')
jsonb_set('1', '{a}', '2')
jsonb_insert('[1,2]', '{1}', '9')
jsonb_insert('[1,2]', '{-1}', '9', true)
jsonb_insert('[]', '{5}', '9')
jsonb_insert('{"a":1}', '{a}', '9')
jsonb_set_lax('{"a":1}', '{a}', NULL)
jsonb_set_lax('{"a":1}', '{a}', '2', true, 'nonsense')
jsonb_set_lax('{"a":1}', '{a}', NULL, true, 'delete_key')
jsonb_set_lax('{"a":1}', '{a}', NULL, true, 'return_target')
jsonb_set_lax('{"a":1}', '{a}', NULL, true, 'raise_exception')
jsonb_set_lax('{"a":1}', '{a}', '2', true, NULL)
jsonb_pretty('{"a":[1,{"b":[]},{}],"c":"x"}')
jsonb_pretty('1')
'2.5'::jsonb::int
'1e10'::jsonb::int
'1.255'::jsonb::numeric(4,2)
'0.1'::jsonb::float4
'true'::jsonb::bool
'1'::jsonb::bool
'"1"'::jsonb::float8
'null'::jsonb::int8
'{"b":1, "a":2}'::json::jsonb::json
'"\u0000"'::json::jsonb
'1e200000'::jsonb
'{"a":1.0}'::jsonb = '{"a":1}'
* FROM json_to_recordset('[{"a": 1}, {"b": {"x":  1}}]') AS t(a int, b text)
* FROM jsonb_to_recordset('[{"a": 1.50}]') AS t(a numeric(3,1))
* FROM json_to_record('{"a": 1, "b": [1, 2], "c": "x"}') AS t(a int, b int[], d text)
* FROM jsonb_to_record('{"a": "abc"}') AS t(a varchar(2))
