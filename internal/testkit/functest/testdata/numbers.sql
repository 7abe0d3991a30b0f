1::int2 + 2::int8
32767::int2 + 1::int2
(-2147483648)::int4 / -1
-7 % 3
1 << 33
~5 | 8 & 12
@ -4.50
|/ 2
||/ 27
2 ^ 0.5
1.05 ^ 3
10 / 3.0
1::float4 / 3
0.1::float4 + 0.2::float4
round(2.01 / 2, 2)
round(1234.5, -2)
round(2.5::float8)
log(1000.0)
1.005::numeric(4,2)
100::numeric(2,0)
12345::numeric(3,-2)
1e23::float8
2.5::int + 2.5::float8::int
(-1)::oid
true::int
true::varchar(2)
'ab '::char(4)::varchar(3)
'abcd'::name::char(2)
generate_series(1, 3)
generate_series(1, 2, 0.5)
random() < 1
SET extra_float_digits = 0;
0.1::float8 + 0.2::float8
1e15::float8
123456789::float4
0.00001::float8
SET extra_float_digits = -14;
1234.5::float8
1234.5::float4
