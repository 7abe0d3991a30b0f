CREATE EXTENSION ltree
'a.b'::ltree, ''::ltree, '{a.b,"",NULL}'::ltree[], 'a.b'::ltree::text, ltree2text('a.b'), text2ltree('a.b'), to_json('a.b'::ltree), to_jsonb('{a.b}'::ltree[])
'a.b'::ltree <@ 'a', 'a' @> 'a.b'::ltree, 'a.b'::ltree ~ '*.b', 'a.b'::ltree ? '{*.b}', 'a.b'::ltree || 'c', 'c'::text || 'a'::ltree, 'a.b'::ltree IN ('a.b', 'c'), 'a.b'::ltree <@ ANY ('{a,c}')
'a.b'::ltree < 'a_b', 'a.b'::ltree < 'a0', 'B'::ltree < 'a', lca('{}'::ltree[]), lca('a.b.c', 'a.b.c', 'a.b.d.e')
repeat('a', 255)::ltree
repeat('a', 256)::ltree
repeat('a', 1001)::lquery
'*{2,1}'::lquery
'*{65536}'::lquery
'*{65535}.a{0,65535}.*{0,}.b@*%'::lquery
ARRAY['a'::ltree, NULL] @> 'a'::ltree
'{{a}}'::ltree[] ~ 'a'
'a'::lquery = 'a'
'a'::ltree LIKE 'a'
'abc' ~ 'b', 'abc'::varchar ~ 'b', ARRAY[1] <@ '{1}'
