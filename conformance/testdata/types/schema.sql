-- Drawn values of the types and collations that only a Postgres upstream has.
SET client_encoding = UTF8;
CREATE EXTENSION citext;
CREATE EXTENSION hstore;
CREATE EXTENSION ltree;
CREATE COLLATION by_number (provider = icu, locale = 'en-u-kn');
CREATE COLLATION english (locale = 'en_US.UTF-8');
CREATE DOMAIN address AS citext CHECK (VALUE LIKE '%@%');
CREATE DOMAIN cents AS bigint CHECK (VALUE >= 0);
CREATE DOMAIN currency AS text COLLATE "C" CHECK (VALUE ~ '^[A-Za-z]{3}$');

CREATE FUNCTION pg_temp.pick(VARIADIC choices text[]) RETURNS text LANGUAGE sql AS 'SELECT choices[1 + floor(random() * cardinality(choices))]';
CREATE FUNCTION pg_temp.spell(most int, glue text, VARIADIC parts text[]) RETURNS text LANGUAGE sql
	AS 'SELECT string_agg(pg_temp.pick(VARIADIC parts), glue) FROM generate_series(0, floor(random() * most)::int)';
CREATE FUNCTION pg_temp.word() RETURNS text LANGUAGE sql
	AS $$ SELECT pg_temp.spell(3, '', 'a', 'A', 'ä', 'Ä', 'b', 'B', 'z', 'é', 'É', 'ß', 'ss', 'I', 'İ', 'Σ', '2', '10', ' ', '-') $$;
CREATE FUNCTION pg_temp.upto(n int) RETURNS int LANGUAGE sql AS 'SELECT floor(random() * n)::int';
CREATE FUNCTION pg_temp.ends() RETURNS text LANGUAGE sql AS $$ SELECT pg_temp.pick('[)', '[]', '(]', '()') $$;
SELECT setseed(0.13);

CREATE TABLE people (id int PRIMARY KEY, team int, nick citext, mail address, aliases citext[], plain text, short varchar(20), owed cents, paid_in currency);
INSERT INTO people SELECT i, i % 7, CASE WHEN i % 19 > 0 THEN pg_temp.word() END, pg_temp.word() || '@' || pg_temp.pick('Example.com', 'example.COM', 'b.io'),
	ARRAY[pg_temp.word(), pg_temp.pick('a', 'A', NULL)], pg_temp.word(), pg_temp.word(), pg_temp.upto(1000), pg_temp.pick('USD', 'eur', 'GBP')
FROM generate_series(1, 300) i;
CREATE TABLE handles (nick citext PRIMARY KEY, n int);
INSERT INTO handles SELECT pg_temp.word(), i FROM generate_series(1, 200) i ON CONFLICT DO NOTHING;
CREATE VIEW examples AS SELECT id, nick, split_part(mail, '@', 2) AS host FROM people WHERE mail LIKE '%example%' AND nick NOT IN ('a', 'b') AND nick <> 'Z';

CREATE TABLE hosts (id int PRIMARY KEY, ip inet, net cidr, seen inet[]);
INSERT INTO hosts SELECT i, nullif(ip, '10.0.0.0'), network(set_masklen(ip, 8 * pg_temp.upto(5))), ARRAY[ip, NULL, '::1']
FROM (SELECT i, (pg_temp.pick('10.0.0.', '10.0.9.', '9.255.0.', '192.168.10.', '::ffff:10.0.0.', '2001:db8::', '::') || pg_temp.pick('0', '2', '10', '200') ||
	pg_temp.pick('', '', '/8', '/24'))::inet FROM generate_series(1, 300) i) drawn (i, ip);

CREATE TABLE spans (id int PRIMARY KEY, small int4range, big int8range, exact numrange, days daterange, local tsrange, period tstzrange, periods tstzrange[]);
INSERT INTO spans SELECT i, int4range(a, a + b, pg_temp.ends()), int8range(a * 10, b + 50, pg_temp.ends()),
	numrange(round(a, pg_temp.upto(2)), a + b * 0.5, pg_temp.ends()), daterange(date '2024-03-29' + a, date '2024-03-29' + a + b, pg_temp.ends()),
	tsrange(timestamp '2024-03-31' + a * interval '1 hour', 'infinity'), period, ARRAY[period, 'empty']
FROM (SELECT i, nullif(pg_temp.upto(12), 6) - 8, nullif(pg_temp.upto(5), 4) FROM generate_series(1, 200) i) drawn (i, a, b),
	tstzrange(timestamptz '2024-03-31 00:00+00' + a * interval '1 day', timestamptz '2024-03-31 03:00+00' + (a + b) * interval '1 day') period;

CREATE TABLE nodes (id int PRIMARY KEY, path ltree, links ltree[], pattern lquery, prefs hstore, earlier hstore[]);
INSERT INTO nodes SELECT i, CASE WHEN i % 23 > 0 THEN path END, ARRAY[path, 'b'], pg_temp.pick('*.a.*', 'a@.*', '!b{1,2}', 'a*')::lquery, nullif(prefs, 'b=>1'), ARRAY[prefs]
FROM (SELECT i, pg_temp.spell(4, '.', 'a', 'A', 'b', 'a_b', 'a1')::ltree,
	pg_temp.spell(3, ',', 'theme=>dark', 'theme=>Light', 'b=>1', 'b=>NULL', 'n=>12', '"é \""=>"a, b"')::hstore FROM generate_series(1, 200) i) drawn (i, path, prefs);

CREATE TABLE words (
	id int PRIMARY KEY, team int, own text, de text COLLATE "de-x-icu", sv varchar(9) COLLATE "sv-x-icu", tr text COLLATE "tr-x-icu", numbered text COLLATE by_number,
	padded char(8) COLLATE "de-x-icu", listed text[] COLLATE "sv-x-icu", folded citext COLLATE "sv-x-icu", bytes text COLLATE "C", en text COLLATE english);
INSERT INTO words SELECT i, i % 5, w, w, w, w, w, w, ARRAY[w, 'x'], w, w, w FROM (SELECT i, CASE WHEN i % 31 > 0 THEN pg_temp.word() END FROM generate_series(1, 300) i) drawn (i, w);
CREATE VIEW swedish AS SELECT id, sv, own COLLATE "sv-x-icu" AS made FROM words;
CREATE FUNCTION before_z(t text) RETURNS bool LANGUAGE sql IMMUTABLE AS $$ SELECT t < 'z' $$;
CREATE FUNCTION before_z_as_made(t text) RETURNS bool LANGUAGE sql IMMUTABLE RETURN t < 'z';
CREATE FUNCTION is_a(c citext) RETURNS bool LANGUAGE sql IMMUTABLE AS $$ SELECT c = 'a' $$;
CREATE FUNCTION is_a_as_made(c citext) RETURNS bool LANGUAGE sql IMMUTABLE RETURN c = 'a';
