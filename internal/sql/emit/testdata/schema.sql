CREATE TYPE mood AS ENUM ('sad', 'ok', 'glad');

CREATE TABLE team (id int PRIMARY KEY, parent int, name text NOT NULL, code char(4), budget numeric(9,2));
INSERT INTO team VALUES (1, NULL, 'Root', 'r', 1000), (2, 1, 'north', 'n', 250.5), (3, 1, 'South', 'so', NULL),
  (4, 2, 'Ås', 'n', 0), (5, NULL, 'idle', NULL, -12.25);

CREATE TABLE sale (
  id int PRIMARY KEY, team int, qty smallint, big bigint, price numeric(8,2), rate numeric(4,4), free numeric, ratio float8,
  weight real, note varchar(20), tag char(3), mood mood, paid bool, day date, at timestamp, zoned timestamptz, clock time,
  span interval, ref uuid, doc jsonb, nums int[], blob bytea
);
INSERT INTO sale VALUES
  (1, 1, 3, 9000000000000000000, 19.99, 0.0750, 1.0, 0.1, 0.1, '12', 'a', 'glad', true, '2024-01-31', '2024-01-31 10:00:00.5', '2024-03-10 06:30+00', '09:00', '1 mon', 'ffffffff-0000-0000-0000-000000000001', '{"a": 1.0}', '{1,2}', '\xff00'),
  (2, 1, 0, 9000000000000000000, 0.01, 0.5, 1.00, 0.2, 2.5, 'x7', 'a  ', 'sad', false, '2024-02-29', '2024-02-29 23:59:59', '2024-03-10 07:30+00', '23:30', '30 days', '00000000-0000-0000-0000-000000000002', '{"a": 1}', '{}', '\x'),
  (3, 2, -7, -5, -3.50, -0.0001, 10, -1.5, NULL, '', 'B', 'ok', NULL, '2024-03-01', '2024-03-01 00:00', '2024-03-11 06:30+00', '00:00', '-1 day 25:00', '7fffffff-0000-0000-0000-000000000003', '[1, "two", null]', '{3,NULL}', '\x00'),
  (4, 2, 7, 12, 19.99, NULL, 9.999, 0.3, 1e10, 'straße', 'n', 'glad', true, '2023-12-31', '2023-12-31 12:30', '2023-11-05 05:30+00', '12:00', '01:00', '80000000-0000-0000-0000-000000000004', '"s"', '{1,2}', '\x7f'),
  (5, 2, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
  (6, 3, 32767, 0, 999999.99, 0.9999, -0.000000000000000000000000000001, 1e300, -3, '50%_\', 'so', 'sad', false, '2021-01-03', '2021-01-03 00:00:01', '2021-01-03 00:00+00', '12:00:00.000001', '1 year', NULL, '{"b": [1, 2]}', '{10}', '\x8000'),
  (7, NULL, 3, 7, 2.50, 0.0750, 100, 0, 0, 'É é', 'n', 'ok', true, '2024-03-01', '2024-03-01 00:00', '2024-03-11 06:30+00', '09:00', '0', NULL, 'null', '{2,1}', NULL);

-- Values at the ends of their types. DuckDB holds a column with one that it lacks as text.
CREATE TABLE edge (id int PRIMARY KEY, n int, amount numeric(6,2), f float8, day date, at timestamp, s text);
INSERT INTO edge VALUES
  (1, 2147483647, 'NaN', 'NaN', 'infinity', 'infinity', 'ǅ İ ſ ŉ'),
  (2, -2147483648, 1.5, 'Infinity', '-infinity', '-infinity', E'a\nb'),
  (3, -1, -1.5, '-Infinity', '0044-03-15 BC', '0044-03-15 12:00 BC', ' it''s $1 "q" '),
  (4, 0, 0, 1e-300, '12000-06-01', '12000-06-01 01:02:03', '😀é'),
  (5, 1, NULL, -2.5, '1969-12-31', '1969-12-31 23:59:59.25', E'\u00a0x\u00a0');

-- No engine may compute on this table's columns as they are stored.
CREATE TABLE raw_item (id int, amount numeric(6,2), day date, name text, ok bool);
INSERT INTO raw_item VALUES (10, 2.5, '2024-01-02', 'b', true), (9, 10, '2023-05-06', 'a', false), (2, NULL, NULL, NULL, NULL);

CREATE TABLE vacant (n int, s text, amount numeric(6,2));

CREATE TABLE many (id int PRIMARY KEY, bucket int, amount numeric(10,2), free numeric, f float8, label text, at timestamptz);
INSERT INTO many SELECT i, i % 7, (i * 7919 % 100003) / 100.0, round((i * 104729 % 9973) / 7.0, i % 4), (i * 31 % 1009) / 7.0, 'k' || i * 13 % 101,
  timestamptz '2023-01-01 00:00+00' + i * interval '173 minutes' FROM generate_series(1, 5000) i;
