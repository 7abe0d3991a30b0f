ARRAY[[1, 2], [3, 4]]
ARRAY[ARRAY[1], ARRAY[1, 2]]
ARRAY[NULL::int[], '{}']
ARRAY[NULL::int[], '{1}']
ARRAY['', 'null', 'a b', 'a"\', NULL, '{']
ARRAY['\x00'::bytea]
ARRAY[ROW(1, 'a "b"'::text, ''::text, NULL::int)]
('[0:1][3:4]={{1,2},{3,4}}'::int[])[1][3]
('{{1,2},{3,4}}'::int[])[1]
('[0:1][3:4]={{1,2},{3,4}}'::int[])[:][4:9]
('{{1,2},{3,4}}'::int[])[2:]
('{1,2}'::int[])[2:1]
('3 4'::int2vector)[0]
'3 4'::int2vector::int2[]
'3 4'::oidvector::int8[]
''::oidvector
''::oidvector::oid[]::text
array_upper(''::oidvector, 1)
'[2:3]={1.55,NULL}'::numeric[]::numeric(3,1)[]
'{1.5,2.5}'::numeric[]::int[]
'{abc}'::text[]::varchar(2)[]
'{a}'::char(3)[]
'{x}'::text[]::int[]
'{1,2}'::int[]::text
'[0:1]={1,2}'::int[] || 3
0 || '[5:6]={1,2}'::int[]
array_append(NULL, 1)
array_append('{1}'::int[], NULL)
array_prepend(1, '{{1}}')
'[0:1]={1,2}'::int[] || '[7:7]={3}'::int[]
'{}'::int[] || '[7:7]={3}'::int[]
'{{1,2}}'::int[] || '{3,4}'::int[]
'{3,4}'::int[] || '[0:0][1:2]={{1,2}}'::int[]
'{{1,2}}'::int[] || '{{3}}'::int[]
'{{1,2}}'::int[] || '{3}'::int[]
'{{{1}}}'::int[] || '{3}'::int[]
array_cat(NULL::int[], NULL)
array_cat(NULL, '{}'::int[])
ARRAY[1] || 2.5
ARRAY[1.0, 2] @> ARRAY[1.00, 1]
ARRAY[1, NULL] @> ARRAY[NULL::int]
'{}' <@ ARRAY[1]
'{{1,2},{3,4}}'::int[] && '{4,5}'
ARRAY[NULL::int] && ARRAY[NULL::int]
ARRAY['1'::json] @> ARRAY['1'::json]
array_ndims('{{1}}'::int[])
array_ndims('{}'::int[])
array_dims('[-1:0][1:1]={{1},{2}}'::int[])
array_length('{{1,2,3}}'::int[], 2)
array_length('{}'::int[], 1)
array_lower('[4:4]={1}'::int[], 1)
array_upper('{1}'::int[], 0)
cardinality('{{1,2},{3,4}}'::int[])
array_position('[0:2]={a,NULL,a}'::text[], 'a', 1)
array_position('{a,NULL}'::text[], NULL)
array_position('{a}'::text[], 'b')
array_position('{a}'::text[], 'b', NULL)
array_position('{{a}}'::text[], 'a')
array_positions('{1,2,1.0}'::numeric[], 1)
array_positions('{}'::int[], 1)
array_positions(NULL::int[], 1)
array_remove('[0:2]={1,NULL,1}'::int[], 1)
array_remove('{NULL}'::int[], NULL)
array_remove('{{1}}'::int[], 1)
array_replace('{{1,NULL},{2,1}}'::int[], 1, NULL)
array_replace('{1,NULL}'::int[], NULL, 5)
array_fill(7, ARRAY[2, 2], ARRAY[0, -1])
array_fill(NULL::text, ARRAY[2])
array_fill(1, ARRAY[0])
array_fill(1, ARRAY[-1])
array_fill(1, '{}')
array_fill(1, NULL)
array_fill(1, ARRAY[1, NULL])
array_fill(1, ARRAY[1], ARRAY[1, 1])
array_fill(1, ARRAY[1, 1, 1, 1, 1, 1, 1])
array_fill(1, ARRAY[2], ARRAY[2147483647])
trim_array('[0:2]={1,2,3}'::int[], 1)
trim_array('{{1,2},{3,4}}'::int[], 2)
trim_array('{}'::int[], 1)
array_to_string('{{t,NULL},{f,t}}'::bool[], '-')
array_to_string(ARRAY[NULL, 1], ', ', '*')
array_to_string(ARRAY[1], NULL, '*')
string_to_array('a,,b,', ',')
string_to_array('aé', NULL)
string_to_array('ab', '')
string_to_array('', ',')
string_to_array('a--b--', '--', '')
string_to_array(NULL, ',')
string_to_table('a,x,b', ',', 'x')
unnest('{{1,NULL},{3,4}}'::int[])
unnest(ARRAY['1 day'::interval])
generate_subscripts('[-1:1]={1,2,3}'::int[], 1, true)
generate_subscripts('{1}'::int[], 2)
width_bucket(5, ARRAY[1, 5, 9])
width_bucket('a'::text, ARRAY['b'])
width_bucket(5, ARRAY[1, NULL])
SET TimeZone = 'Asia/Tokyo';
SET DateStyle = 'SQL, DMY';
SET bytea_output = 'escape';
'{2024-01-02 03:04}'::timestamptz[]
ROW('2024-01-02'::date, ARRAY['\x00'::bytea])
array_to_string(ARRAY['2024-01-02'::date], '')
