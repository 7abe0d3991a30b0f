-- The cases in this file are model-written.
-- case: types-feed-reader-search
CREATE TABLE y_entries (id bigserial PRIMARY KEY, title text NOT NULL, content text, published date NOT NULL, document_vectors tsvector);
CREATE INDEX y_entries_vectors ON y_entries USING gin (document_vectors);
CREATE INDEX y_entries_title ON y_entries USING gist (to_tsvector('english', title));
INSERT INTO y_entries (title, content, published) VALUES ('Running a database', '<p>Databases are <b>stored</b> in files. See https://example.org/docs</p>', '2024-01-01'), ('Cats and dogs', 'A dog runs; cats sleep on the database server', '2024-01-02'), ('Empty', NULL, '2024-01-03');
UPDATE y_entries SET document_vectors = setweight(to_tsvector(left(coalesce(title, ''), 500000)), 'A') || setweight(to_tsvector(left(coalesce(content, ''), 500000)), 'B') RETURNING id, document_vectors;
SELECT id, ts_rank(document_vectors, plainto_tsquery('database runs')) - extract(epoch FROM date '2024-02-01' - published::timestamp)::float * 0.0000001 FROM y_entries WHERE document_vectors @@ plainto_tsquery('database runs') ORDER BY 2 DESC;
SELECT id, ts_headline(content, q), ts_rank_cd(document_vectors, q) FROM y_entries, websearch_to_tsquery('"cats sleep" or files -dog') q WHERE q @@ document_vectors ORDER BY id;
SELECT lexeme, count(*), max(positions[1]) FROM y_entries, unnest(document_vectors) GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 5;
SELECT unnest(document_vectors) FROM y_entries WHERE id = 3;
SELECT DISTINCT document_vectors FROM y_entries ORDER BY 1;
SET default_text_search_config = simple;
SHOW default_text_search_config;
SELECT id, to_tsvector(title) FROM y_entries WHERE title @@ 'and' ORDER BY id;
RESET default_text_search_config;
SELECT id FROM y_entries WHERE title @@ 'and' OR title @@ 'run' ORDER BY id;
-- error: 22023
SET default_text_search_config = klingon;
-- error: 42P17
CREATE INDEX ON y_entries USING gin (to_tsvector(title));
SELECT indexdef FROM pg_indexes WHERE tablename = 'y_entries' ORDER BY 1;
SELECT cfgname FROM pg_ts_config WHERE cfgname IN ('simple', 'english') ORDER BY 1;
-- case: types-generated-search-column
CREATE TABLE y_pages (id int PRIMARY KEY, lang regconfig NOT NULL DEFAULT 'english', body text, words tsvector GENERATED ALWAYS AS (to_tsvector(lang, body)) STORED, alert tsquery UNIQUE, all_words tsvector[]);
INSERT INTO y_pages (id, body, alert) VALUES (1, 'The cats', 'a & (b & c)'), (2, 'more cats', 'a & b & c');
INSERT INTO y_pages (id, lang, body, all_words) VALUES (3, 'simple', 'The cats', ARRAY['a:1 b'::tsvector]);
-- error: 23505
INSERT INTO y_pages (id, alert) VALUES (4, 'a:A & b & c');
SELECT id, lang::text, words, alert, all_words FROM y_pages ORDER BY alert, id;
SELECT id FROM y_pages WHERE words @@ to_tsquery(lang, 'cats:*') AND words <> 'cat:2' ORDER BY id;
SELECT column_name, data_type, udt_name, column_default, generation_expression FROM information_schema.columns WHERE table_name = 'y_pages' ORDER BY ordinal_position;
-- case: types-search-triggers
CREATE TABLE y_posts (id int PRIMARY KEY, title text, body varchar(50), lang regconfig, a tsvector, b tsvector);
CREATE TRIGGER a BEFORE INSERT OR UPDATE ON y_posts FOR EACH ROW EXECUTE FUNCTION tsvector_update_trigger(a, 'pg_catalog.english', title, body);
CREATE TRIGGER b BEFORE INSERT OR UPDATE ON y_posts FOR EACH ROW EXECUTE PROCEDURE tsvector_update_trigger_column(b, lang, body);
INSERT INTO y_posts VALUES (1, 'The title of', 'bodies here', 'simple'), (2, NULL, 'cats', 'english') RETURNING id, a, b;
UPDATE y_posts SET title = 'Dogs' WHERE id = 2 RETURNING a, b;
UPDATE y_posts SET a = 'kept' WHERE id = 1 RETURNING a;
-- error: 22004
INSERT INTO y_posts (id) VALUES (3);
SELECT pg_get_triggerdef(oid) FROM pg_trigger WHERE tgrelid = 'y_posts'::regclass ORDER BY 1;
-- case: types-addresses
CREATE TABLE y_nets (net cidr PRIMARY KEY, name text);
CREATE TABLE y_sessions (id int PRIMARY KEY, ip inet UNIQUE, net cidr REFERENCES y_nets ON UPDATE CASCADE, seen inet[]);
CREATE INDEX ON y_sessions USING gist (ip inet_ops);
INSERT INTO y_nets VALUES ('10/8', 'a'), ('192.168.1', 'b'), ('2001:db8::/32', 'c');
INSERT INTO y_sessions VALUES (1, '10.0.0.10', '10.0.0.0/8', '{1.2.3.4,::1}'), (2, '10.0.0.9/32', NULL, NULL), (3, '2001:DB8::0:1', '2001:db8::/32', '{}'), (4, '10.0.0.9/8', NULL, NULL);
-- error: 23505
INSERT INTO y_sessions (id, ip) VALUES (5, '10.0.0.9');
-- error: 23503
INSERT INTO y_sessions (id, net) VALUES (5, '11/8');
-- error: 22P02
INSERT INTO y_nets VALUES ('10.0.0.1/8');
INSERT INTO y_sessions (id, ip) VALUES (5, '10.0.0.9') ON CONFLICT (ip) DO UPDATE SET seen = ARRAY[excluded.ip] RETURNING *;
UPDATE y_nets SET net = '10/7' WHERE name = 'a';
SELECT s.*, n.name, host(ip), ip::text AS shown FROM y_sessions s LEFT JOIN y_nets n ON ip << n.net ORDER BY ip;
SELECT min(ip), max(ip), count(DISTINCT ip) FROM y_sessions WHERE ip > '10.0.0.9/8' OR '::1' = ANY (seen);
ALTER TABLE y_nets ALTER name TYPE inet USING net;
-- error: 42804
ALTER TABLE y_sessions ALTER ip TYPE text;
DROP INDEX y_sessions_ip_idx;
ALTER TABLE y_sessions ALTER ip TYPE text;
SELECT ip FROM y_sessions UNION ALL SELECT name::text FROM y_nets ORDER BY 1;
-- case: types-ranges
CREATE TABLE y_stays (id int PRIMARY KEY, nights daterange UNIQUE, during tstzrange, price numrange UNIQUE, rooms int4range[] DEFAULT ARRAY[int4range(1, 3)]);
CREATE INDEX ON y_stays USING gist (during);
INSERT INTO y_stays VALUES (1, '[2024-01-01,2024-01-05]', '[2024-01-01 10:00+02,)', '[1.0,2)'), (2, 'empty', tstzrange('2023-01-01Z', '2024-01-02Z'), '(,10]'), (3, '(,2024-01-02)', NULL, '[1,10)');
-- error: 23505
INSERT INTO y_stays (id, nights) VALUES (4, '(2023-12-31,2024-01-06)');
-- error: 23505
INSERT INTO y_stays (id, price) VALUES (4, '[1,2.00)');
-- error: 22000
INSERT INTO y_stays (id, price) VALUES (4, '[2,1)');
SET timezone = 'Asia/Tokyo';
SELECT * FROM y_stays ORDER BY nights;
SELECT a.id, b.id, a.during * b.during, upper(a.nights) FROM y_stays a JOIN y_stays b ON a.during && b.during AND a.id < b.id;
SELECT id FROM y_stays WHERE price @> 1.5 AND price <> '[1,2)' ORDER BY price DESC;
CREATE TABLE y_free (id int PRIMARY KEY, hours int4multirange UNIQUE);
CREATE INDEX ON y_free USING gist (hours);
INSERT INTO y_free VALUES (1, '{[1,3), [2,5], [9,)}'), (2, '{}'), (3, int4multirange(int4range(1, 2)));
-- error: 23505
INSERT INTO y_free VALUES (4, '{[1,1]}');
SELECT *, '{[0,24)}' - hours FROM y_free ORDER BY hours;
SELECT range_agg(nights), range_agg(during), range_intersect_agg(price), range_intersect_agg(nights) FILTER (WHERE id > 5) FROM y_stays;
SELECT range_agg(hours), range_intersect_agg(hours) FROM y_free WHERE hours @> 1;
-- case: types-bit-strings
CREATE TABLE y_jobs (id int PRIMARY KEY, states bit(8) DEFAULT B'11110101', flags varbit(4) UNIQUE, one bit, masks bit(2)[]);
INSERT INTO y_jobs (id, flags, one, masks) VALUES (1, '10', '1', '{01,10}'), (2, B'1', B'0', NULL), (3, B'010', NULL, NULL);
-- error: 22026
INSERT INTO y_jobs (id, states) VALUES (4, B'1');
-- error: 22001
INSERT INTO y_jobs (id, flags) VALUES (4, B'10101');
-- error: 23505
INSERT INTO y_jobs (id, flags) VALUES (4, '010');
UPDATE y_jobs SET states = set_bit(states, id, 0) # 3::bit(8);
SELECT *, get_bit(states, 2), states::int FROM y_jobs ORDER BY flags;
SELECT bit_and(states), bit_or(states), bit_xor(states), count(DISTINCT one) FROM y_jobs WHERE states & B'10000000' <> 0::bit(8);
SELECT column_name, data_type, character_maximum_length, column_default FROM information_schema.columns WHERE table_name = 'y_jobs' ORDER BY 1;
SELECT format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = 'y_jobs'::regclass AND attnum > 0 ORDER BY attnum;
SELECT pg_advisory_xact_lock(hashtext('queue')), hashtextextended('queue', 0);
-- case: types-case-insensitive-text
CREATE EXTENSION citext;
CREATE TABLE y_users (mail citext PRIMARY KEY CHECK (mail ~ '^[a-z]+@' AND mail NOT IN ('root@x', 'admin@x')), nick citext, aliases citext[]);
CREATE UNIQUE INDEX ON y_users (nick) WHERE nick <> 'anon';
CREATE TABLE y_logins (mail citext REFERENCES y_users ON DELETE CASCADE ON UPDATE CASCADE, n int);
INSERT INTO y_users VALUES ('Ann@x', 'Änn', '{A,b}'), ('bo@x', 'ANON', NULL), ('Cy@x', 'anon', NULL);
-- error: 23505
INSERT INTO y_users VALUES ('ANN@X');
-- error: 23505
INSERT INTO y_users VALUES ('di@x', 'änn');
-- error: 23514
INSERT INTO y_users VALUES ('ROOT@x');
INSERT INTO y_users VALUES ('BO@X', 'bo') ON CONFLICT (mail) DO UPDATE SET nick = excluded.nick RETURNING *;
INSERT INTO y_logins VALUES ('ann@X', 1), ('BO@x', 2), ('cy@x', 3);
CREATE VIEW y_active AS SELECT mail, n, nullif(nick, 'ANON') AS nick FROM y_users JOIN y_logins USING (mail) WHERE mail LIKE '%@X' AND nick IS DISTINCT FROM 'BO';
SELECT * FROM y_active ORDER BY mail DESC;
SELECT mail, mail::text = 'ann@x', 'a' = ANY (aliases), pg_typeof(mail)::text FROM y_users WHERE mail = 'ann@x';
UPDATE y_users SET mail = 'ANN@x' WHERE mail = 'ann@x';
DELETE FROM y_users WHERE mail = 'CY@X';
SELECT * FROM y_logins ORDER BY n;
SET search_path = '';
SELECT count(*) FROM public.y_users WHERE mail = 'ann@x';
SELECT count(*) FROM public.y_active;
SELECT indexdef FROM pg_indexes WHERE tablename = 'y_users' ORDER BY 1;
RESET search_path;
SELECT typname, typtype, typcategory, typlen, typcollation FROM pg_type WHERE typname ~ 'citext' ORDER BY 1;
SELECT column_name, data_type, udt_schema, udt_name FROM information_schema.columns WHERE table_name = 'y_users' ORDER BY 1;
-- error: 2BP01
DROP TYPE citext;
-- error: 2BP01
DROP EXTENSION citext;
-- case: types-key-value-pairs
CREATE EXTENSION IF NOT EXISTS hstore;
CREATE TABLE y_people (id int PRIMARY KEY, extra hstore DEFAULT '');
CREATE INDEX ON y_people USING gin (extra);
CREATE UNIQUE INDEX ON y_people ((extra -> 'google_id'));
INSERT INTO y_people VALUES (1, 'google_id=>7, css=>"a b"'), (2, hstore('k', NULL)), (3, DEFAULT);
-- error: 23505
UPDATE y_people SET extra = extra || hstore('google_id', '7') WHERE id = 2;
UPDATE y_people SET extra['n'] = id::text, extra['k'] = 'v' WHERE id > 1;
UPDATE y_people SET extra = delete(extra, 'css') WHERE extra ? 'css';
SELECT id, extra, extra -> 'n', extra['k'] AS k, to_jsonb(extra) FROM y_people ORDER BY extra;
SELECT id, key, value FROM y_people, each(extra) ORDER BY 1, 2;
CREATE TABLE y_audit (changed hstore);
CREATE FUNCTION y_audit() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN INSERT INTO y_audit VALUES (hstore(NEW.*) - hstore(OLD)); RETURN NEW #= hstore('id', (NEW.id * 2)::text); END $$;
CREATE TRIGGER audit BEFORE UPDATE ON y_people FOR EACH ROW EXECUTE FUNCTION y_audit();
UPDATE y_people SET id = 10 WHERE id = 1 RETURNING id;
SELECT changed, hstore(ROW(1, NULL, 'a b')), (populate_record(NULL::y_people, changed)).id FROM y_audit;
DROP TABLE y_audit;
DROP FUNCTION y_audit CASCADE;
CREATE TABLE y_flat AS SELECT id, extra -> 'google_id' AS google_id, extra FROM y_people;
ALTER TABLE y_people DROP COLUMN extra;
DROP EXTENSION hstore CASCADE;
SELECT * FROM y_flat ORDER BY id;
-- error: 42704
SELECT ''::hstore;
-- case: types-trigrams-and-trees
CREATE SCHEMA y_ext;
CREATE EXTENSION pg_trgm WITH SCHEMA y_ext;
CREATE EXTENSION ltree;
CREATE EXTENSION btree_gin;
CREATE TABLE y_names (id int PRIMARY KEY, name varchar(40), path ltree UNIQUE);
CREATE INDEX y_names_trgm ON y_names USING gin (id, name y_ext.gin_trgm_ops);
CREATE INDEX ON y_names USING gist (path);
INSERT INTO y_names VALUES (1, 'PostgreSQL', 'a.b'), (2, 'postgres server', 'a.b.c'), (3, 'SQLite', 'a_b');
-- error: 42883
SELECT name % 'postgres' FROM y_names;
SELECT indexdef FROM pg_indexes WHERE tablename = 'y_names' ORDER BY 1;
SET search_path = public, y_ext;
SELECT name, similarity(name, 'postgre'), 'serve' <% name FROM y_names WHERE name % 'postgre' ORDER BY name <-> 'postgre';
SET pg_trgm.similarity_threshold = 0.5;
SELECT id, show_limit() FROM y_names WHERE name % 'postgre';
SELECT set_limit(0.05);
SELECT count(*) FROM y_names WHERE name % 'postgresql lite';
CREATE VIEW y_near AS SELECT id FROM y_names WHERE name % 'sqlite' AND path ~ '*.!b';
RESET search_path;
SELECT * FROM y_near ORDER BY id;
SELECT path, nlevel(path) FROM y_names WHERE path <@ 'a' OR id = 3 ORDER BY path;
DROP VIEW y_near;
-- error: 2BP01
DROP EXTENSION pg_trgm;
-- case: types-password-hashes
CREATE EXTENSION IF NOT EXISTS pgcrypto;
CREATE TABLE y_secrets (name text PRIMARY KEY, hash text);
INSERT INTO y_secrets VALUES ('a', crypt('one', gen_salt('bf', 4))), ('b', crypt('two', gen_salt('md5')));
SELECT name, hash = crypt('one', hash), hash = crypt('two', hash) FROM y_secrets ORDER BY 1;
-- case: types-exclusion
CREATE EXTENSION IF NOT EXISTS btree_gist;
CREATE TABLE y_bookings (id int PRIMARY KEY, room int, starts date, ends date, state text DEFAULT 'held', EXCLUDE USING gist (room WITH =, daterange(starts, ends) WITH &&) WHERE (state <> 'cancelled'));
INSERT INTO y_bookings VALUES (1, 1, '2024-01-01', '2024-01-05'), (2, 1, '2024-01-05', '2024-01-07'), (3, 2, '2024-01-01', NULL), (4, NULL, '2024-01-01', NULL), (5, NULL, '2024-01-01', NULL);
-- error: 23P01
INSERT INTO y_bookings VALUES (6, 1, '2024-01-04', '2024-01-05');
INSERT INTO y_bookings VALUES (6, 1, '2024-01-04', '2024-01-05', 'cancelled');
-- error: 23P01
UPDATE y_bookings SET state = 'held';
UPDATE y_bookings SET ends = ends + 1 WHERE id = 2;
INSERT INTO y_bookings VALUES (7, 2, '2025-01-01', NULL), (8, 3, NULL, NULL), (9, 3, NULL, NULL) ON CONFLICT DO NOTHING RETURNING id;
INSERT INTO y_bookings VALUES (7, 2, '2025-01-01', NULL) ON CONFLICT ON CONSTRAINT y_bookings_room_daterange_excl DO NOTHING;
-- error: 42809
INSERT INTO y_bookings VALUES (7, 2) ON CONFLICT ON CONSTRAINT y_bookings_room_daterange_excl DO UPDATE SET room = 1;
-- error: 23P01
INSERT INTO y_bookings VALUES (7, 2) ON CONFLICT (id) DO NOTHING;
-- error: 23P01
ALTER TABLE y_bookings ADD EXCLUDE (room WITH =);
-- error: 42809
ALTER TABLE y_bookings ADD EXCLUDE (room WITH <);
ALTER TABLE y_bookings ADD CONSTRAINT one_state EXCLUDE USING gist (starts WITH =, state WITH <>) DEFERRABLE INITIALLY DEFERRED;
BEGIN;
UPDATE y_bookings SET state = 'paid' WHERE id = 1;
UPDATE y_bookings SET state = 'paid' WHERE starts = '2024-01-01';
COMMIT;
BEGIN;
UPDATE y_bookings SET state = 'held' WHERE id = 1;
-- error: 23P01
COMMIT;
CREATE TABLE y_rebookings (LIKE y_bookings INCLUDING ALL);
ALTER TABLE y_rebookings RENAME ends TO until;
-- error: 23P01
INSERT INTO y_rebookings VALUES (1, 1), (2, 1);
SELECT conname, contype, conkey, pg_get_constraintdef(c.oid), indisexclusion, indisunique FROM pg_constraint c JOIN pg_index ON indexrelid = conindid WHERE conrelid IN ('y_bookings'::regclass, 'y_rebookings'::regclass) ORDER BY 1;
-- error: 2BP01
ALTER TABLE y_rebookings DROP until;
ALTER TABLE y_rebookings DROP until CASCADE;
ALTER TABLE y_rebookings DROP state;
INSERT INTO y_rebookings VALUES (1, 1), (2, 1);
SELECT * FROM y_bookings ORDER BY id;
