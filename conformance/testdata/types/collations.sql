-- case: libc-and-c-columns
SELECT id FROM words ORDER BY bytes, id;
SELECT id FROM words ORDER BY en DESC, id LIMIT 50;
SELECT min(bytes), max(bytes), min(en), max(en), max(bytes || own), count(*) FILTER (WHERE bytes < 'a'), count(*) FILTER (WHERE en < own) FROM words;
SELECT id, upper(bytes), lower(en), bytes ILIKE 'ä%', en ILIKE 'ä%', bytes ~ '^\w+$', en ~* 'É' FROM words;
SELECT team, string_agg(DISTINCT bytes, ','), array_agg(DISTINCT en ORDER BY en DESC) FROM words GROUP BY 1;
SELECT id FROM words ORDER BY lower(own COLLATE "C") || 'x', id;

-- case: equality-needs-no-library
SELECT de, count(*), count(DISTINCT sv), max(length(tr)) FROM words WHERE de <> 'a' AND sv LIKE '%a%' GROUP BY de;
SELECT a.id, b.id FROM words a JOIN words b ON a.de = b.own WHERE a.id < 20;
SELECT id, de || '!', split_part(de, '-', 1), de ~ '^[a-z]+$', regexp_replace(de, '[0-9]+', '#', 'g'), to_json(w) FROM words w;

-- case: icu-sorts
SELECT id, de FROM words ORDER BY de, id;
SELECT id FROM words ORDER BY sv DESC NULLS LAST, id LIMIT 30;
SELECT id FROM words ORDER BY numbered, id;
SELECT id FROM words ORDER BY padded, listed, id;
SELECT id FROM words ORDER BY listed DESC, id;
SELECT id FROM words ORDER BY folded, id;
SELECT id FROM words ORDER BY own COLLATE "sv-x-icu", id;
SELECT id FROM words ORDER BY own COLLATE public.by_number, id;
SELECT id FROM words ORDER BY sv COLLATE "default", id;
SELECT id FROM words ORDER BY sv COLLATE "C", id;
SELECT id FROM words ORDER BY coalesce(substr(sv, 2) || own, 'x'), id;
SELECT sv, count(*) FROM words GROUP BY 1 ORDER BY 1;
SELECT DISTINCT sv FROM words ORDER BY sv;
SELECT DISTINCT ON (sv) id FROM words ORDER BY sv, id;
SELECT sv FROM words ORDER BY sv FETCH FIRST 5 ROWS WITH TIES;
SELECT own FROM words UNION SELECT sv FROM words ORDER BY 1;
WITH c AS MATERIALIZED (SELECT id, sv AS w FROM words) SELECT id FROM (SELECT * FROM c) d ORDER BY w, id;
SELECT id FROM swedish ORDER BY made, sv, id;
SELECT id FROM words, unnest(listed) e ORDER BY e, id;
SELECT id FROM words w ORDER BY (SELECT sv FROM words WHERE id = w.id), id;
SELECT id FROM (SELECT id, ROW(sv) AS r FROM words) d ORDER BY (r).f1, id;

-- case: icu-compares
SELECT id, sv < 'ä', 'z' <= sv, de BETWEEN 'a' AND 'b', sv > own, own < 'ä' COLLATE "sv-x-icu", (sv, id) > ('z', 100), padded < 'B', listed < '{ä}', folded < 'Z' FROM words;
SELECT id, sv < ANY ('{ä,b}'), sv >= ALL (SELECT own FROM words WHERE id < 5), greatest(sv, own, 'z'), least(de, 'Ä') < 'b' FROM words;
SELECT team, min(sv), max(sv), max(de), max(numbered), max(listed), max(own COLLATE "sv-x-icu"), max(own COLLATE "de-x-icu"), max(sv) > 'ö' FROM words GROUP BY 1 ORDER BY max(sv), 1;
SELECT team, string_agg(sv, ',' ORDER BY sv), array_agg(DISTINCT sv), string_agg(DISTINCT sv, ',' ORDER BY sv DESC), json_agg(id ORDER BY numbered, id) FROM words GROUP BY 1;
SELECT percentile_disc(0.9) WITHIN GROUP (ORDER BY sv), percentile_disc('{0.1,0.8}'::float8[]) WITHIN GROUP (ORDER BY sv DESC), mode() WITHIN GROUP (ORDER BY numbered), rank('ä') WITHIN GROUP (ORDER BY sv) FROM words;
SELECT id, rank() OVER (PARTITION BY team ORDER BY sv), max(sv) OVER (ORDER BY id ROWS 3 PRECEDING), count(*) OVER (ORDER BY numbered) FROM words;
SELECT id, before_z(sv), before_z(own), before_z_as_made(own) FROM words;

-- case: icu-changes-case
SELECT id, lower(de), upper(de), lower(tr), upper(tr), de ILIKE '%SS%', tr ILIKE 'i%', tr NOT ILIKE own, padded ILIKE 'ä ', folded LIKE 'ä%' FROM words;
SELECT upper(sv), count(*) FROM words GROUP BY 1 ORDER BY 1;
