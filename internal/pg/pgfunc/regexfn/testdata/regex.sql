'north-east' ~ 'east'
'abc' !~ '^b'
'École' ~* '^é'
'abc' !~* 'B'
'ab'::char(4) ~ 'b$'
'ab'::name ~ '^(ab)$'
'a' ~ '('
regexp_like(E'a\nb', '^b', 'n')
regexp_like(E'a\nb', 'a.b', 'p')
regexp_like('a.b', 'A.B', 'qi')
regexp_like('a', 'a', 'qx')
regexp_like('ab', 'a b # c', 'x')
regexp_like('a', 'a', 'g')
regexp_like('a', 'a', 'z')
regexp_match('abcd', '(a|ab)(c|bcd)(d*)')
regexp_match('b', '(a)?(b)')
regexp_match('abc01234xyz', '(.*?)(\d+)(.*)')
regexp_match('a', 'b')
regexp_match('a', 'a', 'g')
regexp_matches('A12 B3', '([A-Z])([0-9]+)', 'g')
regexp_matches('ab', 'x*', 'g')
regexp_matches('aa', 'a')
regexp_replace('abc', 'a|ab', 'X')
regexp_replace('Café au lait', '\W', '-', 'g')
regexp_replace('abc', '(b)', '[\1\2\&\\\x\0]\')
regexp_replace('éé', '', '-', 'g')
regexp_replace('1234567', '(\d)(?=(\d{3})+$)', '\1,', 'g')
regexp_replace('aaaa', 'a', 'X', 2)
regexp_replace('aaaa', 'a', 'X', 2, 0)
regexp_replace('aaaa', 'A', 'X', 1, 3, 'ig')
regexp_replace('aaaa', '^a', 'X', 2)
regexp_replace('a', '', 'X', 3)
regexp_replace('a', 'a', 'X', 0)
regexp_replace('a', 'a', 'X', 1, -1)
regexp_replace('a', 'a', 'X', '1')
regexp_split_to_array(' a  b ', '\s+')
regexp_split_to_array('a b', '\s*')
regexp_split_to_array('', ',')
regexp_split_to_array('a', 'a', 'g')
regexp_split_to_table('aXbxc', 'x', 'i')
regexp_count('ababé', 'b', 3)
regexp_count('ab', '', 3)
regexp_count('aA', 'a', 1, 'i')
regexp_instr('ééab', 'a(b)', 1, 1, 1, '', 1)
regexp_instr('abab', 'b', 1, 2)
regexp_instr('ab', 'b', 1, 1, 0, '', 1)
regexp_instr('ab', 'b', 1, 1, 0, '', 2)
regexp_instr('ab', 'b', 1, 1, 2)
regexp_instr('ab', 'b', 1, 0)
regexp_substr('a1b22', '\d+', 1, 2)
regexp_substr('ab', '(x)?b', 1, 1, '', 1)
regexp_substr('ab', 'b', 1, 1, '', -1)
substring('foobar' from 'o(.)b')
substring('foobar' from 'o.b')
substring('foo' from 'foo(bar)?')
substring('foobar' similar '%#"o_b#"%' escape '#')
substring('foobar' similar '#"o_b#"%' escape '#')
substring('aaab' from 'a*#"a*b' for '#')
substring('a' from '#"#"#"' for '#')
'abc' SIMILAR TO '%(b|d)%'
'a.c' NOT SIMILAR TO 'a.c'
'a%' SIMILAR TO 'a!%' ESCAPE '!'
'a' SIMILAR TO 'a' ESCAPE 'xx'
similar_to_escape('[^]%_][[:alpha:]_]_(^$.)\d[\]%]%')
similar_to_escape('[\]\%', '')
similar_to_escape('[^^]%]%é%', 'é')
similar_escape('a\%', NULL)
'a' ~ '[[:x:]]'
'a' ~ '[a'
'a' ~ '[b-a]'
'a' ~ '[\1]'
'a' ~ '[[..]]'
