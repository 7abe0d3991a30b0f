CREATE EXTENSION hstore
''::hstore, 'bb=>1, a=>2, a=>3, c => NULL, d=>"NULL",'::hstore, hstore('a=>1'), ARRAY['a=>1'::hstore, NULL], ROW('a=>1'::hstore), 'a=>1'::hstore::text, 'a=>1'::text::hstore
'a=>1'::hstore -> 'a', 'a=>1'::hstore ? 'a', 'a=>1'::hstore @> 'a=>1', 'a=>1'::hstore || 'b=>2', 'a=>1'::hstore - 'a=>1', 'a=>1'::hstore ?| '{a}', 'a=>1'::hstore = 'a=>"1"'
'a=>1'::hstore - 'a'
'a=>1'::hstore < 'a=>2'
'a=>1'::hstore || 'x'::text, ('1=>x'::hstore)[1], '{a,1}'::text[]::hstore, delete('a=>1'::hstore, 'a'), isexists('a=>1', 'a'), tconvert('a', NULL)
'{"a": 1}'::jsonb ? 'a', '{"a": 1}'::jsonb -> 'a', 'a' || 'b', ARRAY[1] @> '{1}'
hstore('{a,b,c}'::text[])
hstore('{{a,b,c}}'::text[])
json_build_object('a=>1'::hstore, 1)
json_build_array('a=>1'::hstore, ''::hstore), jsonb_build_object('k', 'bb=>1,c=>NULL'::hstore)
(each('a=>1,b=>NULL')).value
