CREATE EXTENSION citext;
CREATE EXTENSION hstore;
CREATE EXTENSION ltree;
CREATE TYPE stage AS ENUM ('new', 'paid', 'shipped', 'returned');
CREATE TABLE customers (id uuid PRIMARY KEY, email citext NOT NULL UNIQUE, name text COLLATE "en-US-x-icu" NOT NULL, prefs hstore, team ltree);
CREATE TABLE events (
  id uuid PRIMARY KEY, tenant int NOT NULL, customer uuid NOT NULL, at timestamptz NOT NULL, done timestamptz, stage stage NOT NULL, url text NOT NULL,
  props jsonb NOT NULL, tags text[] NOT NULL, amount numeric, quantity int NOT NULL, ms float8, ip inet, stay tstzrange);
INSERT INTO customers SELECT md5('c' || n)::uuid, 'User' || n || (ARRAY['@Example.com', '@example.com', '@corp.io'])[1 + n % 3],
    (ARRAY['Ann', 'bob', 'Çelik', 'Dörte', 'Zoë'])[1 + n % 5] || ' ' || substr(md5(n::text), 1, 6), hstore('theme', (ARRAY['dark', 'light'])[1 + n % 2]),
    ('org.d' || n % 7 || '.t' || n % 100)::ltree
  FROM generate_series(0, 19999) n;
INSERT INTO events SELECT md5('e' || n)::uuid, CASE WHEN n % 2 = 0 THEN 0 ELSE n % 199 END, md5('c' || h % 20000)::uuid, at,
    CASE WHEN n % 5 > 0 THEN at + h % 9973 * interval '37 seconds' END, (enum_range(NULL::stage))[1 + h % 4],
    'https://' || (ARRAY['shop.example.com', 'Blog.example.com', 'élan.example.org'])[1 + h % 3] || '/p/' || h % 200003 || '?ref=' || n % 17,
    jsonb_build_object('plan', (ARRAY['free', 'pro', 'team'])[1 + h % 7 % 3], 'browser', (ARRAY['chrome', 'firefox', 'safari', 'edge'])[1 + h % 11 % 4], 'score', h % 101,
      'session', md5(n::text), 'cart', jsonb_build_object('total', round(h % 99991 / 100.0, 2), 'skus', jsonb_build_array('s' || h % 40, 's' || n % 23))),
    (ARRAY['bug', 'ui', 'api', 'needs review', 'infra'])[1 + h % 5:1 + h % 5 + n % 3], round(h % 1000003 / 1000.0, 1 + n % 2), 1 + h % 9, h % 100003 / 16.0,
    '10.0.0.0'::inet + h % 60013, tstzrange(at, at + h % 72 * interval '1 hour')
  FROM generate_series(1, current_setting('bench.rows')::int) n,
    LATERAL (SELECT abs(hashint4(n) / 2) AS h, timestamptz '2025-01-01 00:00+00' + n * (interval '365 days' / current_setting('bench.rows')::int) AS at) made;
CREATE INDEX ON events (at);
CREATE INDEX ON events (tenant, at);
CREATE INDEX ON events (customer);
CREATE INDEX ON events USING gin (props jsonb_path_ops);
CREATE INDEX ON events USING gin (tags);
CREATE FUNCTION with_tax(net numeric) RETURNS numeric LANGUAGE sql IMMUTABLE RETURN net * 1.19;
CREATE VIEW sales WITH (security_invoker = true) AS SELECT at, stage, props ->> 'plan' AS plan, amount FROM events WHERE stage <> 'new';
CREATE ROLE tenant LOGIN;
GRANT SELECT ON customers, events, sales TO tenant;
ALTER TABLE events ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON events USING (tenant = current_setting('app.tenant')::int);
ANALYZE;
-- Reports
/* first urls */ SELECT url FROM events WHERE quantity <> $n ORDER BY url LIMIT 10
/* least url */ SELECT stage, min(url) FROM events WHERE ms > $n GROUP BY 1 ORDER BY 1
/* percentiles */ SELECT percentile_cont(ARRAY[0.5, 0.9, 0.99]) WITHIN GROUP (ORDER BY ms) FROM events WHERE ms > $n
/* cart totals */ SELECT date_trunc('month', at), sum((props #>> '{cart,total}')::numeric) FROM events WHERE at > '2025-01-01 00:0$n+00' GROUP BY 1 ORDER BY 1
/* scores */ SELECT props ->> 'browser', avg((props ->> 'score')::int), count(*) FROM events WHERE (props ->> 'score')::int > $n GROUP BY 1 ORDER BY 1
/* containment */ SELECT stage, count(*) FILTER (WHERE props @> '{"plan": "pro", "score": $n}') FROM events GROUP BY 1 ORDER BY 1
/* skus */ SELECT sku, count(*) FROM events, jsonb_array_elements_text(props #> '{cart,skus}') sku WHERE quantity <> $n GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 10
/* hosts */ SELECT regexp_replace(url, '^https?://([^/]+)/.*$', '\1'), count(*) FROM events WHERE ms > $n GROUP BY 1 ORDER BY 1
/* pattern */ SELECT count(*) FROM events WHERE url ~ '/p/[0-9]*$n7[?]ref=1[0-9]$'
/* tags */ SELECT tag, count(*), sum(quantity) FROM events, unnest(tags) tag WHERE ms > $n GROUP BY 1 ORDER BY 1
/* tagged */ SELECT stage, count(*) FROM events WHERE 'needs review' = ANY (tags) OR tags && ARRAY['ui', 't$n'] GROUP BY 1 ORDER BY 1
/* revenue */ SELECT plan, sum(with_tax(amount)), avg(amount), stddev(amount) FROM sales WHERE amount > $n.5 GROUP BY 1 ORDER BY 1
/* ratios */ SELECT stage, avg(amount / quantity) FROM events WHERE ms > $n GROUP BY 1 ORDER BY 1
/* durations */ SELECT date_trunc('week', at), avg(done - at), max(done - at) FROM events WHERE done - at > '$n minutes' GROUP BY 1 ORDER BY 1
/* statistics */ SELECT stage, stddev(ms)::numeric(12, 4), corr(ms, quantity)::numeric(12, 8), percentile_disc(0.9) WITHIN GROUP (ORDER BY ms) FROM events WHERE ms > $n GROUP BY 1 ORDER BY 1
/* networks */ SELECT network(set_masklen(ip, 20)), count(DISTINCT ip) FROM events WHERE ms > $n GROUP BY 1 ORDER BY 1
/* stays */ SELECT stage, avg(upper(stay) - lower(stay)) FROM events WHERE stay && tstzrange('2025-02-01 00:0$n+00', '2025-11-01 00:00+00') GROUP BY 1 ORDER BY 1
/* customers */ SELECT c.email, c.name, sum(e.amount) FROM events e JOIN customers c ON c.id = e.customer WHERE e.ms > $n GROUP BY 1, 2 ORDER BY 3 DESC, 2, 1 LIMIT 10
/* teams */ SELECT c.prefs -> 'theme', count(DISTINCT e.customer) FROM events e JOIN customers c ON c.id = e.customer WHERE NOT c.team <@ 'org.d$n' GROUP BY 1 ORDER BY 1
/* tenant: plans */ SELECT plan, date_trunc('month', at), sum(amount) FROM sales WHERE amount > $n GROUP BY 1, 2 ORDER BY 1, 2
