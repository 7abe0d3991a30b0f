B'101', X'1fA', B'', 'x1F'::varbit, 'b10'::bit(2), '101'::bit, bit '101', B'1'::bit(3), B'101' = '101', B'10' || B'1'
B'12'
X'g'
'1 '::varbit
'1'::bit(0)
'1'::bit(1, 2)
'1'::varbit(83886081)
X'ffffffff'::int4, X'ffffffff'::int8, X'8000000000000000'::int8, (-2)::int8::bit(70), int4(B'11')
X'1ffffffff'::int4
('x' || substr(md5('a'), 1, 16))::bit(64)::bigint, ('x' || md5('a'))::bit(32)::int
ARRAY[B'1', B'01'], '{1,01}'::varbit(1)[], '{1,01}'::bit(2)[], to_json(B'10'), ROW(B'1', B''), greatest(B'1', B'01'), coalesce(NULL, B'1', '11'::varbit)
1::int2::bit(3)
1::varbit
