CREATE EXTENSION citext
'Ab'::citext, citext('Ab'), citext('Ab'::text), citext(true), citext('1.2.3.4'::inet), '{A,"b c",NULL}'::citext[], ROW('A b'::citext)
'Ab '::citext::char(5), 'Ab '::citext::varchar(1), 'a  '::char(3)::citext, 1::citext, '1'::citext::int, false::citext, 't'::citext::bool, 'a'::citext::name, 'a'::name::citext
'1.2.3.4'::inet::citext, '1.2.3.4'::cidr::citext, '1.2.3.4'::citext::inet, 'a'::citext::"char", 'a'::"char"::citext, '{A}'::citext[]::text[], '{A}'::text[]::citext[]
'a'::citext IN ('A', 'B'), 'a'::citext IN ('A'::text, 'B'), 'a'::citext IN ('A'), 'a'::citext = ANY ('{A}'), 'a'::citext = ANY ('{A}'::text[]), 'a'::text = ANY ('{A}'::citext[])
'a'::citext BETWEEN 'A' AND 'A', CASE 'a'::citext WHEN 'A' THEN 1 ELSE 2 END, ('a'::citext, 1) < ('A', 2), 'a'::citext LIKE ANY ('{A%}')
'a'::citext OPERATOR(public.=) 'A', 'a'::citext OPERATOR(pg_catalog.=) 'A', public.strpos('aB', 'b'), pg_catalog.strpos('aB'::citext, 'b'), strpos('aB', 'b')
'a'::text OPERATOR(public.=) 'A'::text
coalesce('a'::citext, 'b'), coalesce('a'::citext, 'b'::text), coalesce('a'::citext, 'b'::varchar), coalesce('a'::varchar, 'b'::citext), ARRAY['a'::citext, 'B']
'a'::citext || 'B', lower('É'::citext), upper('é'::citext), length('ab'::citext), substr('aB'::citext, 2), concat('a'::citext, 1), format('%I', 'A'::citext), md5('A'::citext)
split_part('aXbxc'::citext, 'x', 2), split_part('aXbxc'::citext, 'x'::text, 2), split_part('aXbxc'::varchar, 'x', 2), split_part('a@b'::citext, '@', 3)
array_position('{a,B}'::citext[], 'b'), array_remove('{a,B}'::citext[], 'A'), '{a}'::citext[] = '{A}', '{a}'::citext[] && '{A}', '{a}'::citext[] || 'B'::citext
to_json('A'::citext), to_jsonb('{A,1}'::citext[]), jsonb_build_object('K'::citext, '1'::citext), citext_eq('a', 'A')
'a'::citext < 'B' COLLATE "C", 'É'::citext COLLATE "C" = 'é', 'É'::citext COLLATE "C" LIKE 'é'
'a'::char(2) = 'a ' COLLATE "C", 1 = '1' COLLATE "C", concat('a' COLLATE "C"), ROW('a' COLLATE "C"), 'a' COLLATE "C" IS NULL, 'a' COLLATE "C", upper('é' COLLATE "C")
'a'::citext + 1
