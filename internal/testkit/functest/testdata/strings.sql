'a' || 1 || true || 1.50
'a'::char(3) || 'b'
'\x01'::bytea || '\x02'
concat('a'::char(3), true, NULL, 1.50, ARRAY[1, 2])
concat_ws(NULL, 1)
format('%s %L %I', true, 1.5, 'a b')
quote_literal(true)
quote_nullable(NULL::int)
num_nulls(1, NULL, 'a')
substring('héllo' FROM 2 FOR 3)
substring('hello' FOR 2)
overlay('hello' PLACING 'é' FROM 2 FOR 2)
position('l' IN 'héllo')
trim(BOTH 'x' FROM 'xaxx')
trim(LEADING FROM '  a ')
'50%' LIKE '50\%'
'50%' LIKE '50#%' ESCAPE '#'
'a\b' LIKE 'a\b' ESCAPE ''
'ÉA' NOT ILIKE 'é_'
'ab'::char(4) LIKE 'ab'
'abc' ^@ 'ab'
'a' ~<~ 'B'
normalize('é', NFD) IS NFD NORMALIZED
parse_ident('A."b c"')
pg_typeof(1.5)::oid
length(gen_random_uuid()::text)
repeat('ab', 1000000000)
lpad('a', 1000000000)
SET bytea_output = 'escape';
'\x00415c7fff'::bytea
