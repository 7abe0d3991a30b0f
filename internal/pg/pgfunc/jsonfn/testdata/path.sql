' lax $.a[1 to last, 2].*.**{1 to last}.**{2}.**[*].**{last}'::jsonpath
'strict -$.a + 2*-3 - (1-2)'::jsonpath
'$ ? (@.a == 1 && !(@.b > "x" || exists(@.c)) && (@ <> $v) is unknown)'::jsonpath
'(1+2).abs() + (1).type() /* note */ + -(-.5) + 1.e2'::jsonpath
'$."a\u00e9\x41\v".b\u{1F600}.SIZE().type ? (@ like_regex "a" flag "qismi")'::jsonpath
'$.a.datetime("HH")'::jsonpath
''::jsonpath
'$ +'::jsonpath
'$ ? (1)'::jsonpath
'$ = 1'::jsonpath
'$ > 1 > 2'::jsonpath
'@'::jsonpath
'last'::jsonpath
'1a'::jsonpath
'"a'::jsonpath
'"\u0000"'::jsonpath
'$ like_regex "("'::jsonpath
'$ like_regex "a" flag "z"'::jsonpath
'{"a":[1,2,3]}'::jsonb @? '$.a[*] ? (@ > 2)'
'{"a":1}'::jsonb @? 'strict $.b'
'{"a":[1,2,3]}'::jsonb @@ '$.a[*] > 2'
'{"a":1}'::jsonb @@ '$.a'
jsonb_path_match('{"a":1}', '$.a')
jsonb_path_exists('{"a":1}', 'strict $.b')
jsonb_path_query('{"a":[1,2,3,4]}', '$.a[*] ? (@ >= $min && @ <= $max)', '{"min":2,"max":3}')
jsonb_path_query('1', '$x')
jsonb_path_query('1', '$', '[]')
jsonb_path_query('{"b":1,"a":[2]}', '$.keyvalue()')
jsonb_path_query_first('[]', '$[*]')
jsonb_path_query_first_tz('[5,6]', '$[last]')
jsonb_path_query_array('[{"a":1},2,{"a":3}]', 'strict $[*].a', '{}', true)
jsonb_path_query_array('["1.50"," 2e3 ",0.10]', '$.double()')
jsonb_path_query_array('"nan"', '$.double()')
jsonb_path_query_array('1e400', '$.double()')
jsonb_path_query_array('["a\nb","A"]', '$ ? (@ like_regex "^b" flag "m" || @ like_regex "a$" flag "i")')
