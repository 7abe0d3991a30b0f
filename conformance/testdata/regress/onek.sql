-- Stands in for a data file of Postgres's regression tests.
INSERT INTO onek SELECT u, i, u % 2, u % 4, u % 10, u % 20, u % 100, u % 1000, u % 2000, u % 5000, u, u % 100 * 2 + 1, u % 100 * 2,
  chr(65 + u % 26) || chr(65 + u / 26) || 'AAAA', chr(65 + i % 26) || chr(65 + i / 26) || 'AAAA', (ARRAY['AAAAxx', 'HHHHxx', 'OOOOxx', 'VVVVxx'])[1 + i % 4]
FROM (SELECT i, i * 37 % 100 AS u FROM generate_series(0, 99) i) s;
