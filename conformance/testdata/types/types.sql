-- case: citext-compares-without-case
SELECT * FROM people ORDER BY id;
SELECT id, nick = 'A', nick = 'ä'::text, nick = plain, nick = short, nick = plain::citext, nick <> aliases[1], nick IS DISTINCT FROM 'B' FROM people;
SELECT id, nick < 'b', nick >= mail, nick BETWEEN 'A' AND 'É', nick < plain, nick::text < 'B' FROM people;
SELECT count(*) FROM people WHERE nick IN ('A', 'é', 'SS', 'i', 'σ');
SELECT count(*) FROM people WHERE nick = ANY ('{A,É}') OR nick NOT IN (SELECT nick FROM handles);
SELECT id, 'a' = ANY (aliases), aliases @> '{A}', aliases = '{a,a}', array_position(aliases, nick), CASE nick WHEN 'A' THEN 1 END, nullif(nick, 'B') FROM people;
SELECT p.id, h.n FROM people p JOIN handles h ON h.nick = p.nick;
SELECT id, n FROM people FULL JOIN handles USING (nick);
SELECT p.id, h.n FROM people p JOIN handles h ON h.nick = p.plain;
SELECT id, (SELECT n FROM handles h WHERE h.nick = p.nick) FROM people p;

-- case: citext-groups-and-sorts
SELECT count(*), min(id) FROM people GROUP BY nick ORDER BY nick;
SELECT count(*), min(id) FROM people GROUP BY ROLLUP (aliases);
SELECT count(DISTINCT nick), count(DISTINCT nick::text), count(DISTINCT mail), count(DISTINCT aliases) FROM people;
SELECT nick, sum(n) FROM handles GROUP BY nick ORDER BY 2 DESC, nick LIMIT 10;
SELECT id, nick FROM people ORDER BY nick DESC, id;
SELECT id FROM people ORDER BY aliases, mail, id LIMIT 40;
SELECT DISTINCT ON (nick) id FROM people ORDER BY nick, id;
SELECT count(*) FROM (SELECT nick FROM people UNION SELECT nick FROM handles) u;
SELECT count(*) FROM (SELECT nick FROM people EXCEPT ALL SELECT nick FROM handles) u;
SELECT count(*) FROM (SELECT nick FROM people INTERSECT SELECT plain FROM people) u;
SELECT n % 3, min(nick), max(nick), percentile_disc(0.5) WITHIN GROUP (ORDER BY nick), array_agg(nick ORDER BY nick) FROM handles GROUP BY 1;
SELECT string_agg(nick, ',' ORDER BY nick), string_agg(nick::text, ',' ORDER BY nick), string_agg(DISTINCT nick, ',') FROM handles;
SELECT id, rank() OVER (ORDER BY nick), count(*) OVER (PARTITION BY nick), greatest(nick, 'b') FROM people;

-- case: citext-functions
SELECT id, nick LIKE 'a%', nick NOT LIKE '%É%', nick ILIKE plain, nick::text LIKE 'a%', lower(nick), upper(nick), length(nick), nick || '!' FROM people;
SELECT split_part(mail, '@', 2), count(*) FROM people GROUP BY 1 ORDER BY 2 DESC, 1;
SELECT id, replace(mail, '.', '-'), split_part(mail, '@', 3), split_part(mail::text, '@', 3), nick::varchar(1), nick::char(4), plain::citext FROM people;
SELECT id, to_json(p), to_jsonb(aliases), unnest(aliases) FROM people p;
SELECT host, count(DISTINCT nick) FROM examples GROUP BY 1;
SELECT id, is_a(nick), is_a_as_made(nick), is_a(mail), before_z(nick) FROM people;

-- case: citext-letters
SELECT id, nick ~ '^a', nick !~ 'É$', nick SIMILAR TO '(a|b)%', strpos(mail, 'EXAMPLE'), replace(nick, 'a', '*'), regexp_replace(nick, 'B', '*'), translate(nick, 'a', 'x') FROM people;

-- case: citext-off-the-path
SET search_path = pg_catalog;
SELECT id, nick = 'A', nick IN ('a', 'b'), nick LIKE 'a%', nick < 'B', nick OPERATOR(public.=) 'A', split_part(mail, 'E', 2), nullif(nick, 'a') FROM public.people;
SELECT count(*), min(id) FROM public.people GROUP BY nick ORDER BY nick;
SELECT min(nick), public.min(nick), public.split_part(max(nick)::public.citext, '-', 3) FROM public.handles;
SELECT id, n FROM public.people JOIN public.handles USING (nick);
SELECT count(*) FROM public.examples;
SELECT id, public.is_a(nick), public.is_a_as_made(nick) FROM public.people;
-- error: 42883
SELECT id FROM public.nodes WHERE path = 'a';

-- case: domains
SELECT paid_in, sum(owed), avg(owed), max(owed), to_json(min(owed)), count(DISTINCT mail) FROM people GROUP BY 1 ORDER BY 1;
SELECT id, mail = 'A@B.IO', coalesce(mail, nick), owed / 100, paid_in < 'a', jsonb_build_array(owed, paid_in, mail) FROM people;

-- case: networks
SELECT * FROM hosts ORDER BY ip, net DESC, id;
SELECT ip, count(*) FROM hosts GROUP BY ip ORDER BY 2 DESC, 1 LIMIT 20;
SELECT count(DISTINCT ip), count(DISTINCT net), count(DISTINCT seen), min(ip), max(ip), min(net), max(seen) FROM hosts;
SELECT id, ip << '10/8', ip <<= net, net >> ip, ip && '::/0', ip = net, ip < '10.0.0.10', ip IN ('::2', '10.0.0.2/32'), '::1' = ANY (seen) FROM hosts;
SELECT id, host(ip), masklen(ip), network(ip), family(ip), text(ip), abbrev(net), broadcast(ip), ip + 300, ip - network(ip), ip::text, ip::citext, ip || '', net::inet FROM hosts WHERE masklen(ip) > 24;
SELECT network(set_masklen(ip, 16)), count(*) FROM hosts GROUP BY 1 ORDER BY 1;
SELECT a.id, count(b.id), count(*) FILTER (WHERE b.ip = a.net) FROM hosts a LEFT JOIN hosts b ON b.ip <<= a.net WHERE a.id < 30 GROUP BY 1;
SELECT ip FROM hosts INTERSECT SELECT net FROM hosts ORDER BY 1;
SELECT array_agg(DISTINCT ip), json_agg(net ORDER BY id), jsonb_agg(seen ORDER BY id) FROM hosts;
-- error: 22003
SELECT ip + 4294967296 FROM hosts;

-- case: ranges
SELECT * FROM spans ORDER BY small, big DESC, exact, id;
SELECT small, count(*), count(DISTINCT exact), count(DISTINCT period) FROM spans GROUP BY 1 ORDER BY 1;
SELECT min(id), count(*) FROM spans GROUP BY exact ORDER BY exact;
SELECT id, small @> -3, small && '[0,2]', -3 <@ small, exact @> -4.5, days << '[2024-03-29,)', big >> '(,-50)', small -|- '[0,2]', exact = '[-3,-2.5)', period < '[2024-03-30,)' FROM spans;
SELECT id, lower(period), upper(period) - lower(period), isempty(small), upper_inf(big), lower_inc(exact), small * '[-4,0)', range_merge(days, '[2024-01-01,2024-01-02)') FROM spans;
SELECT m, count(*) FROM generate_series(timestamptz '2024-03-20', '2024-04-10', '1 day') m JOIN spans ON period @> m GROUP BY 1 ORDER BY 1;
SELECT a.id, count(*), count(*) FILTER (WHERE a.exact = b.exact) FROM spans a JOIN spans b ON a.period && b.period WHERE a.id < 20 GROUP BY 1;
SELECT id, int4range(id, id + 5, '[]'), tstzrange(lower(period), NULL), numrange(id, NULL) + '(,1e6]' FROM spans;
-- error: 22000
SELECT small + '[100,101)' FROM spans;

-- case: ranges-in-the-session's-zone
SET TIME ZONE 'Europe/Berlin';
SET DateStyle = German;
SELECT id, days, local, period, periods, period::text, period::text::tstzrange = period, to_json(s), period @> '[31.03.2024 02:00,31.03.2024 04:00)' FROM spans s;
SELECT period, count(*) FROM spans GROUP BY 1 ORDER BY 1;

-- case: hstore
SELECT * FROM nodes ORDER BY prefs, id;
SELECT prefs -> 'theme', count(*) FROM nodes GROUP BY 1 ORDER BY 1;
SELECT prefs, count(*), sum((prefs -> 'n')::int) FROM nodes GROUP BY prefs;
SELECT id, prefs ? 'b', prefs ?& '{b,n}', prefs ?| '{b,n}', prefs @> 'theme=>dark', prefs <@ 'b=>NULL,n=>12', prefs = 'n=>12', exist(prefs, 'b'), defined(prefs, 'b'), prefs['n'] FROM nodes;
SELECT id, prefs || 'b=>2', prefs - 'b'::text, akeys(prefs), avals(prefs), prefs::jsonb, to_json(n), to_jsonb(earlier), hstore('id', id::text), prefs::text FROM nodes n;
SELECT key, count(value), count(*) FROM nodes, each(prefs) GROUP BY 1 ORDER BY 1;
SELECT id, skeys(prefs), svals(prefs) FROM nodes;
SELECT json_agg(prefs ORDER BY id), jsonb_object_agg(id, prefs), count(DISTINCT prefs) FROM nodes;

-- case: ltree
SELECT id, path, links FROM nodes ORDER BY path, links, id;
SELECT subpath(path, 0, 1), max(nlevel(path)), count(*) FROM nodes GROUP BY 1 ORDER BY 1;
SELECT id, path <@ 'a', path @> 'a.b.a', path ~ '*.b.*', path ~ pattern, path ? '{a,*.A}', links @> 'b.b'::ltree, path = 'a', path < 'a.b', path IN ('a', 'A.b') FROM nodes;
SELECT id, path || 'x', 'top'::text || path, subltree(path, 0, 2), path::text, ltree2text(path), index(path, 'b'), lca(path, 'a.b.c'), to_jsonb(links) FROM nodes;
SELECT a.path, count(*) FROM nodes a JOIN nodes b ON b.path <@ a.path GROUP BY 1;
-- error: 22023
SELECT subpath(path, 3) FROM nodes;
