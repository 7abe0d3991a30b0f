'10.1.2.3'::inet, '10.1.2.3/8'::inet, '10/8'::inet, '10.1'::cidr, '1.2.3.4.'::inet, '224'::cidr, '0x0a'::cidr
'::1.2.3.4'::inet, '::ffff:1.2.3.4/100'::inet, '::2'::inet, '1:0:0:1:0:0:0:1'::inet, '1:2:3:4:5:6:7::'::inet, '::'::cidr
'10.1.2.3/8'::cidr
'10.1'::inet
'fe80::1%eth0'::inet
''::inet
abbrev('::ffff:1.2.3.0/120'::cidr), abbrev('::1.2.0.0/112'::cidr), abbrev('::/0'::cidr), abbrev('::/64'::cidr), abbrev('::102/128'::cidr), abbrev('0.0.0.0/0'::cidr)
-- A cast to text shows the mask, and the output function does not.
'1.2.3.4'::inet::text, '1.2.3.4'::inet::varchar(5), '1.2.3.4'::cidr::char(12), '1.2.3.4'::inet::name, concat('1.2.3.4'::inet), '1.2.3.4'::inet || 'x'::text, quote_literal('1.2.3.4'::inet)
'1.2.3.4'::cidr::inet, '1.2.3.4/8'::inet::cidr, inet('1.2.3.4'), cidr('1.2.3.4/8'::inet), '1.2.3.4'::text::inet, coalesce('1.2.3.4'::cidr, '::1'::inet)
'1.2.3.4'::cidr = '1.2.3.4', '1.2.3.4'::inet IN ('1.2.3.4/32', '::1'), '1.2.3.4'::inet << ANY ('{1/8,::/0}'), '1.2.3.4'::inet <<= ALL (ARRAY['1/8'::cidr])
'{1.2.3.4,NULL,::1/64}'::inet[], '{1.2.3.4}'::cidr[]::inet[], '{1.2.3.4}'::inet[]::text[], array_position('{::1,1.2.3.4}'::inet[], '1.2.3.4/32')
to_json('1.2.3.4'::inet), to_jsonb('{1.2.3.4,::/0}'::cidr[]), json_build_object('1.2.3.4'::inet, ROW('::1'::inet)), ROW('::1'::cidr)
'::'::inet - 'ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff', '::8000:0:0:0'::inet - '::1', '::'::inet - '::8000:0:0:0'
'::8000:0:0:0'::inet - '::'
'255.255.255.255'::inet + 1
'1.2.3.4'::inet::int
'1.2.3.4'::inet = '1.2.3.4'::text
