-- The cases in this file are model-written.

-- case: bulk-load-of-every-storage-class
CREATE TABLE w_bulk_load (id int PRIMARY KEY, big bigint, f float8, t text, b bytea, n numeric, at timestamp);
INSERT INTO w_bulk_load SELECT g, nullif(g % 3 - 1, 0) * 9223372036854775807, CASE WHEN g % 7 = 0 THEN 'NaN' ELSE g / 8.0::float8 END, repeat('é', g % 4), decode(repeat('00ff', g % 3), 'hex'), g / 4.0, timestamp '2024-01-01' + g * interval '1.5 s' FROM generate_series(1, 1200) AS g;
UPDATE w_bulk_load SET t = 'changed' WHERE id % 100 = 0;
-- error: 23505
INSERT INTO w_bulk_load (id) SELECT 2000 - g FROM generate_series(1, 1200) AS g;
DELETE FROM w_bulk_load WHERE id % 150 = 0;
SELECT count(*), sum(big), sum(n), max(at), sum(length(t)), sum(length(b)) FROM w_bulk_load;
