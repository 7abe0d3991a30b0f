CREATE TABLE accounts (id int PRIMARY KEY, name text NOT NULL);
CREATE TABLE events (id bigint PRIMARY KEY, account int NOT NULL, kind text NOT NULL, amount numeric(10,2), at timestamptz NOT NULL, props jsonb, tags text[]);
INSERT INTO accounts SELECT n, 'account ' || n FROM generate_series(0, 9999) n;
-- Account 0 has half of the rows.
INSERT INTO events SELECT n, CASE WHEN n % 2 = 0 THEN 0 ELSE n * 7 % 10000 END, 'kind ' || n % 13, n % 9973 / 100.0,
    timestamptz '2025-01-01 00:00+00' + n * interval '30 seconds', jsonb_build_object('order', n % 50021, 'plan', 'p' || n % 3), ARRAY['t' || n % 20011, 'all']
  FROM generate_series(1, current_setting('bench.rows')::int) n;
CREATE INDEX ON events (at);
CREATE INDEX ON events (account, at);
CREATE INDEX ON events (amount);
CREATE INDEX ON events USING gin (props);
CREATE INDEX ON events USING gin (tags);
ANALYZE;
