-- Each column c1 to c88 is a flag, a code, a number or a short text, in turn.
DO $$ BEGIN EXECUTE format($sql$
  CREATE TABLE hits AS SELECT n::bigint AS id, timestamp '2025-07-01' + n * (interval '30 days' / current_setting('bench.rows')::int) AS at,
    (h %% 180001)::bigint * 1000003 AS visitor, h %% 3001 %% (1 + h %% 97) AS site, h %% 229 AS region, (h %% 13 / 11 * (h %% 29))::smallint AS campaign, h %% 500009 AS address,
    'https://' || (ARRAY['www.example.com', 'News.example.org', 'search.example.net', 'élan.example.fr'])[1 + h %% 4] || '/' || substr(md5((h %% 150001)::text), 1, 12) || '?page=' || h %% 3 AS url,
    CASE WHEN h %% 3 > 0 THEN 'https://' || substr(md5((h %% 1009)::text), 1, 8) || '.example/' || h %% 70001 ELSE '' END AS referrer,
    (ARRAY['Cheap flights', 'weather today', 'Écoles', 'How to cook', 'the News'])[1 + h %% 5] || ' ' || substr(md5((h %% 90001)::text), 1, 10) AS title,
    CASE WHEN h %% 8 = 0 THEN (ARRAY['buy', 'Best', 'été', 'near me'])[1 + h / 8 %% 4] || ' ' || h %% 30011 ELSE '' END AS phrase, (800 + h %% 23 * 50)::smallint AS width, %s
  FROM generate_series(1, current_setting('bench.rows')::int) n, LATERAL (SELECT abs(hashint4(n) / 2) AS h OFFSET 0) made$sql$,
  (SELECT string_agg(format((ARRAY['(h %% %s = 0)::int::smallint', '(h %% %s)::smallint', 'h / %s %% 5003', '''v'' || h %% %s'])[1 + c % 4], c + 2) || ' AS c' || c, ', ') FROM generate_series(1, 88) c));
END $$;
ALTER TABLE hits ADD PRIMARY KEY (id);
CREATE INDEX ON hits (site, at);
ANALYZE;
-- Reports
/* campaigns */ SELECT campaign, count(*), avg(width) FROM hits WHERE campaign <> $n GROUP BY 1 ORDER BY 2 DESC, 1
/* sums */ SELECT sum(c1 + $n), sum(c2), avg(c5), max(c6), sum(c8), avg(visitor) FROM hits
/* visitors */ SELECT count(DISTINCT visitor) FROM hits WHERE region <> $n
/* phrases */ SELECT count(DISTINCT phrase) FROM hits WHERE region <> $n
/* regions */ SELECT region, count(DISTINCT visitor) FROM hits WHERE campaign <> $n GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 10
/* top phrases */ SELECT phrase, count(*), count(DISTINCT visitor) FROM hits WHERE phrase <> '' AND region <> $n GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 10
/* top visitors */ SELECT visitor, count(*) FROM hits WHERE region <> $n GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 10
/* top urls */ SELECT url, count(*) FROM hits WHERE region <> $n GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 10
/* addresses */ SELECT address, c1, count(*), sum(c4), avg(width) FROM hits WHERE region <> $n GROUP BY 1, 2 ORDER BY 3 DESC, 1, 2 LIMIT 10
/* search */ SELECT count(*) FROM hits WHERE url LIKE '%ab$n%'
/* search by case */ SELECT count(*) FROM hits WHERE title ILIKE '%NEWS $n%'
/* search and rank */ SELECT phrase, min(url), min(title), count(*) FROM hits WHERE title LIKE '%flights $n%' AND phrase <> '' GROUP BY 1 ORDER BY 4 DESC, 1 LIMIT 10
/* whole rows */ SELECT * FROM hits WHERE url LIKE '%abc$n%' ORDER BY at LIMIT 10
/* first phrases */ SELECT phrase FROM hits WHERE phrase <> '' AND region <> $n ORDER BY phrase LIMIT 10
/* latest phrases */ SELECT phrase FROM hits WHERE phrase <> '' AND region <> $n ORDER BY at, phrase LIMIT 10
/* lengths */ SELECT site, avg(length(url)), count(*) FROM hits WHERE region <> $n GROUP BY 1 HAVING count(*) > 1000 ORDER BY 2 DESC, 1 LIMIT 25
/* referrers */ SELECT regexp_replace(referrer, '^https?://([^/]+)/.*$', '\1'), avg(length(referrer)), min(referrer) FROM hits WHERE referrer <> '' AND region <> $n GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 25
/* hours */ SELECT date_trunc('hour', at), count(*) FROM hits WHERE c1 <> $n GROUP BY 1 ORDER BY 1 LIMIT 10 OFFSET 100
