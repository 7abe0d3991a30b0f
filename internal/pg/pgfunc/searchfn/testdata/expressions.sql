to_tsvector('The quick brown foxes were jumping over the lazy dogs'' kennels'), get_current_ts_config()::text
to_tsvector('english', 'skis skies dying lying tying idly gently ugly early only singly sky news howe atlas cosmos bias andes')
to_tsvector('english', 'inning outing canning herring earring proceed exceed succeed generate communism arsenal university past pasted')
to_tsvector('english', 'caresses ponies ties agreed plastered motoring conflated troubled sized hopping added happy relational conditional')
to_tsvector('english', 'valency digitizer conformably radically differently vietnamization predication feudalism hopefulness sensibility')
to_tsvector('english', 'triplicate formative electrical revival allowance inference airliner gyroscopic adjustment adoption geologist biology')
to_tsvector('english', 'yes yearly saying enjoyed naïvely cafés Ünïcödé привет мир 你好世界 İstanbul ΣΟΦΟΣ x² ½ emergency evening organization')
to_tsvector('english', '<p class="a">Read <a href="http://example.org/a?b=1">this</a> &amp; mail me@example.org, v1.2.3 -4.5e6 /usr/bin/env</p>')
to_tsvector('simple', 'https://example.org:8080/path/page.html#top <script>var hidden = 1</script> shown <!-- not --> file.txt')
to_tsvector('simple', repeat('x', 2046) || ' a ' || repeat('y', 2047) || ' b'), to_tsvector('english', repeat('a', 996) || 'tings')
to_tsvector('english', repeat('a', 995) || 'tings')
to_tsvector('simple', repeat('a ', 300)), to_tsvector('simple', repeat('a ', 16380) || 'b c d e f f')
to_tsvector('simple', repeat('a ', 300)) || to_tsvector('simple', 'a a a b'), 'a:16383'::tsvector || 'a:1A b:2,3B'::tsvector
to_tsvector(''), to_tsquery(''), plainto_tsquery('the'), ''::tsvector @@ '!a', 'a'::tsvector @@ ''::tsquery, querytree(''), !! ''::tsquery
to_tsvector('pg_catalog.English', 'cats'), to_tsvector('simple'::text::regconfig, 'cats'), to_tsvector(3748, 'cats'), 'simple'::regconfig::oid
'german'::regconfig::text, 1::regconfig::text, ARRAY['simple']::regconfig[]::text
to_tsvector('klingon', 'a')
to_tsvector('english'::text, 'a')
'a:99999 b:1A,1B,2c c:3* ''d e'' \: f\''g'::tsvector, 'a:1 a:2 a'::tsvector
repeat('x', 2047)::tsvector
repeat('x', 2047)::tsquery
'a <16384> b'::tsquery
'a <16385> b'::tsquery
(repeat('!', 32) || 'a')::tsquery, !! (repeat('!', 32) || 'a')::tsquery
(repeat('!', 33) || 'a')::tsquery
websearch_to_tsquery('"supernovae stars" -crab or "the cat" or'), websearch_to_tsquery('signal -"segmentation fault"'), websearch_to_tsquery('""" )( dummy \\ query <->')
'a & (b & c)'::tsquery = 'a & b & c', 'a & (b & c)'::tsquery::text, 'a:A'::tsquery = 'a', tsquery_phrase('a', 'b', 10)
tsquery_phrase('a', 'b', -1)
ARRAY['a:1 b'::tsvector, NULL], ARRAY['a & !b'::tsquery], ROW('a'::tsvector, 'b | c'::tsquery), to_jsonb('a:1'::tsvector), to_json('a | (b | c)'::tsquery)
array_to_tsvector('{b,a,b}'), tsvector_to_array('b:1 a'), tsvector_to_array(''), ts_delete('a b c'::tsvector, ARRAY['a', NULL, 'c'])
array_to_tsvector('{a,NULL}')
array_to_tsvector('{a,""}')
setweight('a:1', 'x')
ts_filter('a:1', '{x}')
ts_filter('a:1', '{NULL}')
ts_rank('{1,1,1}', 'a'::tsvector, 'a')
ts_rank('{1,1,1,2}', 'a'::tsvector, 'a')
ts_rank('{1,1,1,NULL}', 'a'::tsvector, 'a')
ts_rank_cd('{}', 'a'::tsvector, 'a')
to_tsvector('{"b": "The fat rats", "a": ["of the", "dogs", 12, true, null, {"k": "cats"}]}'::jsonb), to_tsvector('simple', '{"b": "x y", "a": "z"}'::json)
jsonb_to_tsvector('{"b": "The fat rats", "keys": [1.50, true]}', '["all"]'), json_to_tsvector('simple', '{"b": 1e2, "a": false}', '["Key", "numeric"]')
jsonb_to_tsvector('"cats"', '"string"'), jsonb_to_tsvector('[1]', '[]')
jsonb_to_tsvector('{}', '["other"]')
jsonb_to_tsvector('{}', '[1]')
jsonb_to_tsvector('{}', '{}')
