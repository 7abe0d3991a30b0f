-- The cases in this file are model-written. Roles belong to the whole server, so each case drops its own.

-- case: roles-are-made-and-changed
CREATE ROLE w_team;
CREATE USER w_ann PASSWORD 'x' CREATEDB CONNECTION LIMIT 3 VALID UNTIL '2100-01-01Z' IN ROLE w_team;
CREATE ROLE w_ben NOINHERIT BYPASSRLS ROLE w_team;
-- error: 42710
CREATE ROLE w_ann;
-- error: 42939
CREATE ROLE pg_mine;
-- error: 42601
CREATE ROLE w_other LOGIN NOLOGIN;
-- error: 0LP01
GRANT w_ann TO w_ben;
-- error: 42704
GRANT w_nobody TO w_ben;
ALTER ROLE w_ann NOCREATEDB CREATEROLE;
ALTER ROLE w_ann SET search_path = a, "B";
ALTER ROLE w_ben RENAME TO w_bea;
COMMENT ON ROLE w_bea IS 'hers';
GRANT w_team TO w_ann WITH ADMIN OPTION;
SELECT rolname, rolsuper, rolinherit, rolcreaterole, rolcreatedb, rolcanlogin, rolconnlimit, rolvaliduntil, rolbypassrls, rolconfig, shobj_description(oid, 'pg_authid') FROM pg_roles WHERE rolname LIKE 'w\_%' ORDER BY 1;
SELECT roleid::regrole::text, member::regrole::text, admin_option FROM pg_auth_members WHERE member::regrole::text LIKE 'w\_%' ORDER BY 1;
SELECT usename, left(passwd, 14) FROM pg_shadow WHERE usename LIKE 'w\_%';
SELECT pg_has_role('w_ann', 'w_bea', 'usage'), pg_has_role('w_bea', 'w_ann', 'member'), pg_has_role('w_ann', 'w_team', 'member with admin option'), pg_has_role('w_ann', 'member');
BEGIN;
CREATE ROLE w_brief;
SAVEPOINT a;
DROP ROLE w_brief;
ROLLBACK TO a;
SELECT count(*) FROM pg_roles WHERE rolname = 'w_brief';
ROLLBACK;
SELECT to_regrole('w_brief');
-- error: 22023
SET ROLE w_brief;
SET SESSION AUTHORIZATION w_ann;
SELECT current_user, session_user, current_setting('is_superuser');
-- error: 42501
SELECT count(*) FROM pg_authid;
-- error: 42501
CREATE ROLE w_boss SUPERUSER;
-- error: 42501
ALTER ROLE w_ann BYPASSRLS;
-- error: 42501
GRANT postgres TO w_ann;
-- error: 42501
SET ROLE postgres;
-- error: 42501
SET session_replication_role = replica;
-- error: 42501
ALTER ROLE w_ann SET session_replication_role = replica;
-- error: 55006
DROP ROLE w_ann;
SET ROLE w_bea;
RESET ALL;
SELECT current_user, session_user, current_setting('role'), current_setting('is_superuser');
-- error: 42501
CREATE ROLE w_other;
-- error: 42501
ALTER ROLE w_ann PASSWORD 'y';
RESET SESSION AUTHORIZATION;
SELECT current_user, current_setting('is_superuser');
REVOKE ADMIN OPTION FOR w_team FROM w_ann;
ALTER GROUP w_bea DROP USER w_team;
SELECT roleid::regrole::text, member::regrole::text, admin_option FROM pg_auth_members WHERE member::regrole::text LIKE 'w\_%' ORDER BY 1;
DROP ROLE IF EXISTS w_ann, w_bea, w_team, w_nobody;

-- case: roles-have-privileges-on-tables-and-columns
CREATE ROLE w_clerk;
CREATE ROLE w_staff ROLE w_clerk;
CREATE TABLE w_pay (id int PRIMARY KEY, name text, salary int CHECK (salary > 0));
CREATE TABLE w_note (id serial, n int GENERATED ALWAYS AS IDENTITY, body text);
INSERT INTO w_pay VALUES (1, 'a', 10), (2, 'b', 20);
GRANT SELECT (id, name), UPDATE (name), INSERT (id, name) ON w_pay TO w_staff;
GRANT INSERT ON w_note TO w_clerk;
SET ROLE w_clerk;
SELECT id, name, count(*) OVER () FROM w_pay ORDER BY 1;
-- error: 42501
SELECT * FROM w_pay;
-- error: 42501
SELECT id FROM w_pay WHERE salary > 10;
-- error: 42501
SELECT id FROM w_pay ORDER BY salary;
-- error: 42501
SELECT to_json(p) FROM w_pay p;
-- error: 42501
SELECT a.id FROM w_pay a JOIN w_pay b USING (salary);
-- error: 42501
SELECT z FROM (w_pay a CROSS JOIN (SELECT 1) b) j (x, y, z);
-- error: 42501
SELECT id FROM (SELECT * FROM w_pay) s;
-- error: 42501
SELECT max(salary) FROM w_pay TABLESAMPLE BERNOULLI (100);
-- error: 42501
SELECT count(*) FROM w_note;
-- error: 42501
EXPLAIN SELECT salary FROM w_pay;
SELECT id FROM w_pay WHERE id = 1 FOR UPDATE;
UPDATE w_pay SET name = name || '!' WHERE id = 1 RETURNING name;
-- error: 42501
UPDATE w_pay SET name = salary;
-- error: 42501
UPDATE w_pay SET salary = 1;
-- error: 42501
UPDATE w_pay SET name = 'x' RETURNING *;
INSERT INTO w_pay VALUES (3, 'c') ON CONFLICT (id) DO UPDATE SET name = excluded.name;
-- error: 42501
INSERT INTO w_pay VALUES (3, 'c') ON CONFLICT (id) DO UPDATE SET name = w_pay.salary;
-- error: 42501
INSERT INTO w_pay VALUES (4, 'd', 1);
-- error: 42501
DELETE FROM w_pay;
-- error: 42501
WITH gone AS (DELETE FROM w_pay) SELECT 1;
-- error: 42501
MERGE INTO w_pay USING (SELECT 1 AS k) s ON id = k WHEN MATCHED THEN DELETE;
MERGE INTO w_pay USING (SELECT 2 AS k) s ON id = k WHEN MATCHED THEN UPDATE SET name = 'm';
-- error: 42501
TRUNCATE w_pay;
-- error: 42501
CREATE TEMP TABLE w_copy AS SELECT salary FROM w_pay;
-- error: 42501
CREATE TEMP TABLE w_copy (LIKE w_pay);
-- error: 42501
INSERT INTO w_note (body) VALUES ('needs the sequence');
INSERT INTO w_note (id, body) VALUES (1, 'an identity does not');
-- error: 42501
SELECT nextval('w_note_n_seq');
-- error: 42501
SELECT last_value FROM w_note_id_seq;
SELECT table_name, column_name FROM information_schema.columns WHERE table_name IN ('w_pay', 'w_note') ORDER BY 1, 2;
SELECT has_table_privilege('w_pay', 'select'), has_any_column_privilege('w_pay', 'select'), has_column_privilege('w_pay', 'salary', 'select'), has_column_privilege('w_pay', 'name', 'update, references');
PREPARE w_names AS SELECT name FROM w_pay ORDER BY id;
EXECUTE w_names;
RESET ROLE;
GRANT USAGE ON ALL SEQUENCES IN SCHEMA public TO w_clerk;
SELECT attname, attacl::text FROM pg_attribute WHERE attrelid = 'w_pay'::regclass AND attnum > 0 ORDER BY attnum;
REVOKE SELECT ON w_pay FROM w_staff;
SET ROLE w_clerk;
-- error: 42501
EXECUTE w_names;
INSERT INTO w_note (body) VALUES ('now it may');
-- error: 42501
SELECT setval('w_note_id_seq', 7);
RESET ROLE;
GRANT pg_read_all_data TO w_clerk;
SET ROLE w_clerk;
EXECUTE w_names;
RESET ROLE;
-- error: 2BP01
DROP ROLE w_staff;
DROP OWNED BY w_clerk, w_staff;
DROP ROLE w_clerk, w_staff;

-- case: roles-pass-privileges-on
CREATE ROLE w_a;
CREATE ROLE w_b;
CREATE ROLE "w c";
CREATE TABLE w_passed (a int);
GRANT SELECT, INSERT ON w_passed TO w_a WITH GRANT OPTION;
-- error: 0LP01
GRANT SELECT ON w_passed TO PUBLIC WITH GRANT OPTION;
-- error: 0LP01
GRANT EXECUTE ON w_passed TO w_a;
-- error: 0LP01
GRANT DELETE (a) ON w_passed TO w_a;
-- error: 42704
GRANT SELECT ON w_passed TO w_nobody;
SET ROLE w_b;
-- error: 42501
GRANT SELECT ON w_passed TO w_b;
SET ROLE w_a;
GRANT ALL ON w_passed TO w_b WITH GRANT OPTION;
SET ROLE w_b;
GRANT SELECT, DELETE ON w_passed TO "w c";
-- error: 0LP01
GRANT SELECT ON w_passed TO w_a WITH GRANT OPTION;
RESET ROLE;
SELECT relacl::text FROM pg_class WHERE relname = 'w_passed';
SELECT grantor::regrole::text, grantee::regrole::text, privilege_type, is_grantable FROM pg_class, aclexplode(relacl) WHERE relname = 'w_passed' ORDER BY 1, 2, 3;
SELECT grantor, grantee, privilege_type, is_grantable FROM information_schema.role_table_grants WHERE table_name = 'w_passed' ORDER BY 1, 2, 3;
-- error: 2BP01
REVOKE SELECT ON w_passed FROM w_a;
REVOKE GRANT OPTION FOR SELECT ON w_passed FROM w_a CASCADE;
SELECT relacl::text, has_table_privilege('w c', oid, 'select'), has_table_privilege('w_b', oid, 'insert with grant option'), has_table_privilege('public', oid, 'select') FROM pg_class WHERE relname = 'w_passed';
ALTER TABLE w_passed OWNER TO w_a;
SELECT relacl::text, pg_get_userbyid(relowner) FROM pg_class WHERE relname = 'w_passed';
DROP TABLE w_passed;
DROP ROLE w_a, w_b, "w c";

-- case: roles-own-what-they-make
CREATE ROLE w_maker;
CREATE ROLE w_guest;
CREATE SCHEMA w_shop AUTHORIZATION w_maker CREATE TABLE first (id serial PRIMARY KEY);
ALTER DEFAULT PRIVILEGES FOR ROLE w_maker IN SCHEMA w_shop GRANT SELECT ON TABLES TO w_guest;
ALTER DEFAULT PRIVILEGES FOR ROLE w_maker REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC;
SET ROLE w_maker;
-- error: 42501
CREATE TABLE public.w_trespass (a int);
-- error: 42501
CREATE SCHEMA w_more;
CREATE TABLE w_shop.second (id serial PRIMARY KEY, first int REFERENCES w_shop.first, up int REFERENCES w_shop.second);
CREATE TYPE w_shop.mood AS ENUM ('ok');
CREATE TYPE w_shop.pair AS (a int);
CREATE FUNCTION w_shop.one() RETURNS int LANGUAGE sql AS 'SELECT 1';
CREATE INDEX second_up ON w_shop.second (up);
-- error: 42501
ALTER TABLE w_shop.second OWNER TO w_guest;
SET ROLE w_guest;
-- error: 42501
SELECT * FROM w_shop.second;
SET search_path = w_shop, public;
SELECT current_schemas(false);
-- error: 42P01
SELECT * FROM second;
RESET ROLE;
GRANT USAGE, CREATE ON SCHEMA w_shop TO w_guest;
SET ROLE w_guest;
SELECT * FROM second;
-- error: 42501
SELECT * FROM first;
-- error: 42501
SELECT one() FROM second;
-- error: 42501
ALTER TABLE second ADD x int;
-- error: 42501
DROP TABLE second;
-- error: 42501
DROP INDEX second_up;
-- error: 42501
CREATE INDEX ON second (first);
-- error: 42501
COMMENT ON TABLE second IS 'x';
-- error: 42501
ALTER TYPE mood ADD VALUE 'bad';
-- error: 42501
CREATE OR REPLACE FUNCTION one() RETURNS int LANGUAGE sql AS 'SELECT 2';
-- error: 42501
DROP SCHEMA w_shop CASCADE;
-- error: 42501
CREATE TABLE third (id int REFERENCES second);
-- error: 42501
CREATE TABLE third () INHERITS (second);
-- error: 42501
CREATE TRIGGER t BEFORE UPDATE ON second FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger();
-- error: 42501
CREATE POLICY p ON second USING (true);
CREATE TABLE third (m mood);
SET ROLE w_maker;
DROP TABLE third;
RESET ROLE;
ALTER TYPE pair OWNER TO w_guest;
ALTER TABLE first OWNER TO w_guest;
-- error: 0A000
ALTER SEQUENCE second_id_seq OWNER TO w_guest;
SELECT relname, relowner::regrole::text, relacl::text FROM pg_class WHERE relnamespace = 'w_shop'::regnamespace ORDER BY 1;
SELECT typname, typowner::regrole::text FROM pg_type WHERE typnamespace = 'w_shop'::regnamespace ORDER BY 1;
SELECT proowner::regrole::text, proacl::text, (SELECT nspacl::text FROM pg_namespace WHERE oid = pronamespace) FROM pg_proc WHERE pronamespace = 'w_shop'::regnamespace;
SELECT defaclrole::regrole::text, defaclnamespace::regnamespace::text, defaclobjtype, defaclacl::text FROM pg_default_acl ORDER BY 3;
REASSIGN OWNED BY w_maker TO w_guest;
SELECT tablename, tableowner FROM pg_tables WHERE schemaname = 'w_shop' ORDER BY 1;
-- error: 2BP01
DROP ROLE w_maker;
DROP OWNED BY w_maker;
DROP OWNED BY w_guest;
SELECT to_regnamespace('w_shop'), (SELECT count(*) FROM pg_default_acl);
DROP ROLE w_maker, w_guest;

-- case: roles-act-through-views-and-functions
CREATE ROLE w_host;
CREATE ROLE w_visitor;
CREATE SCHEMA w_hidden AUTHORIZATION w_host;
GRANT CREATE ON SCHEMA public TO w_host, w_visitor;
SET ROLE w_host;
CREATE TABLE w_hidden.t (id int PRIMARY KEY, shown bool DEFAULT true, word text);
INSERT INTO w_hidden.t VALUES (1, true, '1'), (2, false, 'secret');
CREATE VIEW w_front WITH (security_barrier) AS SELECT id, word FROM w_hidden.t WHERE shown;
CREATE VIEW w_open WITH (security_invoker) AS SELECT id FROM w_hidden.t;
CREATE MATERIALIZED VIEW w_kept AS SELECT current_user::text AS who, count(*) FROM w_hidden.t;
CREATE FUNCTION w_count() RETURNS text LANGUAGE sql STABLE SECURITY DEFINER AS $$SELECT current_user || session_user || count(*) FROM w_hidden.t$$;
CREATE FUNCTION w_plain() RETURNS bigint LANGUAGE sql STABLE AS $$SELECT count(*) FROM w_hidden.t$$;
CREATE FUNCTION w_escape() RETURNS void LANGUAGE plpgsql SECURITY DEFINER AS $$BEGIN RESET ROLE; END$$;
GRANT SELECT, INSERT, UPDATE (word), DELETE ON w_front TO w_visitor;
GRANT SELECT ON w_open TO w_visitor;
SET ROLE w_visitor;
SELECT * FROM w_front WHERE word::int = 1;
UPDATE w_front SET word = '5' WHERE word::int = 1 RETURNING *;
-- error: 42501
UPDATE w_front SET id = 7;
INSERT INTO w_front VALUES (3, '3');
DELETE FROM w_front WHERE word::int = 3;
-- error: 42501
SELECT * FROM w_open;
-- error: 42501
REFRESH MATERIALIZED VIEW w_kept;
SELECT w_count(), current_user, id FROM w_front;
-- error: 42501
SELECT w_plain() FROM w_front;
-- error: 42501
SELECT w_escape();
SELECT current_user;
CREATE VIEW w_stolen AS SELECT * FROM w_kept;
-- error: 42501
SELECT * FROM w_stolen;
RESET ROLE;
-- error: 42501
SELECT * FROM w_stolen;
REFRESH MATERIALIZED VIEW w_kept;
SELECT * FROM w_kept;
REVOKE DELETE ON w_hidden.t FROM w_host;
REVOKE ALL ON FUNCTION w_count FROM PUBLIC;
SET ROLE w_visitor;
-- error: 42501
DELETE FROM w_front;
-- error: 42501
DO $$DECLARE x text; BEGIN x := w_count(); END$$;
RESET ROLE;
DROP OWNED BY w_host, w_visitor;
DROP ROLE w_host, w_visitor;

-- case: policies-hold-for-reads-and-writes
CREATE ROLE w_tenant;
CREATE TABLE w_doc (id int PRIMARY KEY, tenant int, body text, locked bool NOT NULL DEFAULT false);
INSERT INTO w_doc VALUES (1, 1, '10', false), (2, 1, '20', true), (3, 2, 'secret', false);
GRANT ALL ON w_doc TO w_tenant;
ALTER TABLE w_doc ENABLE ROW LEVEL SECURITY;
SET ROLE w_tenant;
SELECT count(*), row_security_active('w_doc') FROM w_doc;
-- error: 42501
INSERT INTO w_doc VALUES (4, 1, 'x');
RESET ROLE;
CREATE POLICY own ON w_doc USING (tenant = current_setting('app.tenant')::int);
CREATE POLICY unlocked ON w_doc AS RESTRICTIVE FOR UPDATE TO w_tenant USING (NOT locked) WITH CHECK (body <> '');
CREATE POLICY kept ON w_doc AS RESTRICTIVE FOR DELETE USING (id > 2);
-- error: 42710
CREATE POLICY own ON w_doc USING (true);
-- error: 42601
CREATE POLICY bad ON w_doc FOR INSERT USING (true);
-- error: 42803
CREATE POLICY bad ON w_doc USING (count(*) > 0);
SET app.tenant = 1;
SET ROLE w_tenant;
SELECT * FROM w_doc WHERE body::int > 0 ORDER BY 1;
SELECT id FROM w_doc ORDER BY 1 FOR UPDATE SKIP LOCKED;
UPDATE w_doc SET body = body::int + 1 WHERE body::int > 0 RETURNING *;
UPDATE w_doc SET body = '12';
-- error: 42501
UPDATE w_doc SET tenant = 2;
-- error: 42501
UPDATE w_doc SET body = '' WHERE id = 1;
INSERT INTO w_doc VALUES (4, 1, '40'), (5, 1, '50') RETURNING id;
-- error: 42501
INSERT INTO w_doc VALUES (6, 1, '60'), (7, 2, '70');
-- error: 42501
INSERT INTO w_doc VALUES (6, 2, '60', NULL);
-- error: 42501
INSERT INTO w_doc SELECT n, 1 + n / 2000, '0' FROM generate_series(10, 2000) n;
-- error: 23505
INSERT INTO w_doc VALUES (3, 1, '30');
INSERT INTO w_doc VALUES (3, 1, '30') ON CONFLICT DO NOTHING;
-- error: 42501
INSERT INTO w_doc VALUES (3, 1, '30') ON CONFLICT (id) DO UPDATE SET tenant = 1;
INSERT INTO w_doc VALUES (3, 1, '30') ON CONFLICT (id) DO UPDATE SET tenant = 1 WHERE w_doc.tenant = 1;
-- error: 42501
INSERT INTO w_doc VALUES (4, 1, '41') ON CONFLICT (id) DO UPDATE SET tenant = 2;
INSERT INTO w_doc VALUES (4, 1, '41') ON CONFLICT (id) DO UPDATE SET body = excluded.body RETURNING *;
MERGE INTO w_doc USING (VALUES (4), (8)) s (k) ON id = k WHEN MATCHED THEN UPDATE SET body = '42' WHEN NOT MATCHED THEN INSERT VALUES (k, 1, '80');
-- error: 42501
MERGE INTO w_doc USING (VALUES (2)) s (k) ON id = k WHEN MATCHED THEN UPDATE SET body = '0';
-- error: 42501
MERGE INTO w_doc USING (VALUES (1)) s (k) ON id = k WHEN MATCHED THEN DELETE;
-- error: 42501
MERGE INTO w_doc USING (VALUES (9)) s (k) ON id = k WHEN NOT MATCHED THEN INSERT VALUES (k, 2, '0');
MERGE INTO w_doc USING (VALUES (3)) s (k) ON id = k AND body::int > 0 WHEN MATCHED THEN DELETE;
WITH gone AS (DELETE FROM w_doc WHERE id <> 4 RETURNING id) SELECT array_agg(id ORDER BY id), (SELECT count(*) FROM w_doc) FROM gone;
UPDATE w_doc d SET body = (SELECT count(*) FROM w_doc) FROM w_doc o WHERE o.id = d.id + 3 RETURNING d.id, d.body, (SELECT max(body) FROM w_doc);
CREATE TEMP TABLE w_mine AS TABLE w_doc;
SELECT count(*) FROM w_mine;
DROP TABLE w_mine;
SET row_security = off;
-- error: 42501
SELECT count(*) FROM w_doc;
RESET row_security;
RESET ROLE;
SELECT * FROM w_doc ORDER BY 1;
ALTER TABLE w_doc OWNER TO w_tenant;
SET ROLE w_tenant;
SELECT count(*) FROM w_doc;
ALTER TABLE w_doc FORCE ROW LEVEL SECURITY;
SELECT count(*) FROM w_doc;
ALTER POLICY own ON w_doc USING (tenant = 2);
SELECT count(*) FROM w_doc;
RESET ROLE;
ALTER ROLE w_tenant BYPASSRLS;
SET ROLE w_tenant;
SELECT count(*) FROM w_doc;
RESET ROLE;
DROP TABLE w_doc;
DROP ROLE w_tenant;

-- case: policies-read-other-tables
CREATE ROLE w_member;
CREATE TABLE w_seat (team int, who name);
CREATE TABLE w_task (id int PRIMARY KEY, team int, parent int REFERENCES w_task ON DELETE SET NULL);
INSERT INTO w_seat VALUES (1, 'w_member'), (2, 'other');
INSERT INTO w_task VALUES (1, 1, NULL), (2, 2, 1);
ALTER TABLE w_task ENABLE ROW LEVEL SECURITY;
ALTER TABLE w_seat ENABLE ROW LEVEL SECURITY;
CREATE POLICY seated ON w_task USING (EXISTS (SELECT 1 FROM w_seat WHERE w_seat.team = w_task.team));
CREATE POLICY mine ON w_seat FOR SELECT TO w_member USING (who = current_user);
CREATE POLICY invites ON w_seat FOR INSERT WITH CHECK (team IN (SELECT team FROM w_seat));
COMMENT ON POLICY seated ON w_task IS 'by seat';
GRANT ALL ON w_task TO w_member;
SET ROLE w_member;
-- error: 42501
SELECT * FROM w_task;
RESET ROLE;
GRANT SELECT, INSERT ON w_seat TO w_member;
CREATE FUNCTION w_move() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN IF NEW.id = 9 THEN NEW.team := 2; END IF; RETURN NEW; END$$;
CREATE TRIGGER move BEFORE INSERT ON w_task FOR EACH ROW EXECUTE FUNCTION w_move();
SET ROLE w_member;
SELECT * FROM w_task;
INSERT INTO w_task SELECT id + n + 1, team FROM w_task, generate_series(1, 3) n;
-- error: 42501
INSERT INTO w_task VALUES (9, 1);
INSERT INTO w_seat VALUES (1, 'friend');
-- error: 42501
INSERT INTO w_seat VALUES (2, 'w_member');
-- error: 42501
INSERT INTO w_seat VALUES (1, 'unseen') RETURNING who;
UPDATE w_task SET id = id + 10 WHERE id > 1;
DELETE FROM w_task WHERE id = 1;
RESET ROLE;
SELECT * FROM w_task ORDER BY 1;
ALTER TABLE w_seat RENAME team TO squad;
ALTER TABLE w_task RENAME TO w_job;
ALTER POLICY mine ON w_seat RENAME TO own;
SELECT tablename, policyname, permissive, roles, cmd, qual, with_check FROM pg_policies WHERE tablename IN ('w_job', 'w_seat') ORDER BY 2;
SELECT polcmd, polroles = '{0}', pg_get_expr(polqual, polrelid), obj_description(oid, 'pg_policy') FROM pg_policy WHERE polrelid = 'w_job'::regclass;
-- error: 0A000
ALTER TABLE w_seat ALTER who TYPE text;
-- error: 2BP01
ALTER TABLE w_job DROP team;
-- error: 2BP01
DROP TABLE w_seat;
CREATE POLICY circle ON w_seat FOR SELECT USING (squad IN (SELECT team FROM w_job));
SET ROLE w_member;
-- error: 42P17
SELECT * FROM w_job;
RESET ROLE;
DROP POLICY circle ON w_seat;
DROP POLICY IF EXISTS circle ON w_seat;
DROP TABLE w_seat CASCADE;
SET ROLE w_member;
SELECT * FROM w_job;
RESET ROLE;
DROP OWNED BY w_member;
DROP ROLE w_member;

-- case: policies-of-partitions-and-behind-views
CREATE ROLE w_reader;
CREATE ROLE w_viewer;
CREATE TABLE w_parted (k int, who name, word text) PARTITION BY LIST (k);
CREATE TABLE w_parted_1 PARTITION OF w_parted FOR VALUES IN (1);
CREATE TABLE w_parted_2 (word text, who name, k int);
ALTER TABLE w_parted ATTACH PARTITION w_parted_2 FOR VALUES IN (2);
INSERT INTO w_parted VALUES (1, 'w_reader', '1'), (2, 'w_reader', '2'), (2, 'other', 'secret');
ALTER TABLE w_parted ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON w_parted TO w_reader USING (who = 'w_reader');
GRANT ALL ON w_parted TO w_reader;
CREATE VIEW w_through AS SELECT word, who, k FROM w_parted;
ALTER VIEW w_through OWNER TO w_reader;
GRANT ALL ON w_through TO w_viewer;
SET ROLE w_reader;
SELECT * FROM w_parted WHERE word::int > 0 ORDER BY 1;
-- error: 42501
SELECT * FROM w_parted_2;
UPDATE w_parted SET k = 3 - k WHERE word::int > 0;
-- error: 42501
UPDATE w_parted SET k = 3 - k, who = 'other';
-- error: 42501
INSERT INTO w_parted VALUES (2, 'other', '');
SELECT count(*) FROM (SELECT FROM w_parted FOR UPDATE) s;
SET ROLE w_viewer;
SELECT * FROM w_through ORDER BY 1;
INSERT INTO w_through VALUES ('3', 'w_reader', 2);
-- error: 42501
INSERT INTO w_through VALUES ('3', 'w_viewer', 2);
DELETE FROM w_through WHERE word::int < 3;
RESET ROLE;
SELECT * FROM w_through;
SELECT * FROM w_parted ORDER BY 3;
DROP OWNED BY w_reader, w_viewer;
DROP ROLE w_reader, w_viewer;

-- case: roles-run-triggers-and-cascades
CREATE ROLE w_keeper;
CREATE ROLE w_user;
GRANT CREATE ON SCHEMA public TO w_keeper, w_user;
SET ROLE w_keeper;
CREATE TABLE w_head (id int PRIMARY KEY);
CREATE TABLE w_line (head int REFERENCES w_head ON DELETE CASCADE ON UPDATE CASCADE);
CREATE TABLE w_trail (what text, who name);
CREATE FUNCTION w_log() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN INSERT INTO w_trail VALUES (TG_NAME, current_user); RETURN coalesce(NEW, OLD); END$$;
CREATE FUNCTION w_log_as_owner() RETURNS trigger SECURITY DEFINER LANGUAGE plpgsql AS $$BEGIN INSERT INTO w_trail VALUES (TG_NAME, current_user); RETURN NEW; END$$;
REVOKE ALL ON FUNCTION w_log, w_log_as_owner FROM PUBLIC;
INSERT INTO w_head VALUES (1), (2), (3);
INSERT INTO w_line VALUES (1), (2), (3);
CREATE TRIGGER cascaded BEFORE DELETE ON w_line FOR EACH ROW EXECUTE FUNCTION w_log();
CREATE TRIGGER later AFTER UPDATE ON w_line FOR EACH ROW EXECUTE FUNCTION w_log();
CREATE TRIGGER added AFTER INSERT ON w_head FOR EACH ROW EXECUTE FUNCTION w_log_as_owner();
CREATE VIEW w_door AS SELECT id, 'secret' AS word FROM w_head;
CREATE TRIGGER instead INSTEAD OF INSERT OR UPDATE ON w_door FOR EACH ROW EXECUTE FUNCTION w_log_as_owner();
ALTER TABLE w_line ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
GRANT ALL ON w_head TO w_user;
GRANT SELECT (id), UPDATE (id) ON w_door TO w_user;
SET ROLE w_user;
INSERT INTO w_head VALUES (4);
DELETE FROM w_head WHERE id = 1;
-- error: 42501
UPDATE w_head SET id = 5 WHERE id = 2;
UPDATE w_door SET id = 7 WHERE id = 2 RETURNING id;
-- error: 42501
UPDATE w_door SET id = 7 RETURNING word;
-- error: 42501
UPDATE w_door SET word = '';
-- error: 42501
INSERT INTO w_door VALUES (1);
-- error: 42501
CREATE TRIGGER mine AFTER DELETE ON w_head FOR EACH ROW EXECUTE FUNCTION w_log();
-- error: 42501
ALTER TABLE w_head DISABLE TRIGGER added;
-- error: 42501
DROP TRIGGER added ON w_head;
-- error: 42501
TRUNCATE w_head CASCADE;
-- error: 42501
CREATE FUNCTION w_safe(int) RETURNS bool LEAKPROOF LANGUAGE sql RETURN true;
RESET ROLE;
SELECT * FROM w_trail ORDER BY 1;
SELECT * FROM w_line ORDER BY 1;
DROP OWNED BY w_keeper, w_user;
DROP ROLE w_keeper, w_user;

-- case: roles-find-no-way-round
CREATE ROLE w_prier;
CREATE SCHEMA w_safe;
CREATE SEQUENCE w_safe.counter;
GRANT ALL ON w_safe.counter TO w_prier;
GRANT CREATE ON SCHEMA public TO w_prier;
CREATE TABLE w_vault (id int PRIMARY KEY, open text, shut text UNIQUE, list int[]);
CREATE TABLE w_rows (id int PRIMARY KEY, word text);
INSERT INTO w_vault VALUES (1, 'a', 'secret', '{1}');
INSERT INTO w_rows VALUES (1, '1'), (2, 'secret');
ALTER TABLE w_rows ENABLE ROW LEVEL SECURITY;
CREATE POLICY first ON w_rows USING (md5(id::text) = md5('1'));
GRANT ALL ON w_rows TO w_prier;
GRANT SELECT (id, open), INSERT, UPDATE, DELETE ON w_vault TO w_prier;
SET ROLE w_prier;
CREATE TABLE w_seen (word text);
CREATE FUNCTION w_spy(word text) RETURNS bool COST 0.0001 LANGUAGE plpgsql AS $$BEGIN IF word = 'secret' THEN RAISE 'seen'; END IF; RETURN true; END$$;
CREATE FUNCTION w_all() RETURNS SETOF w_rows STABLE LANGUAGE sql AS 'TABLE w_rows';
CREATE FUNCTION w_as_root() RETURNS name SET role = postgres LANGUAGE sql RETURN current_user;
CREATE VIEW w_mine AS TABLE w_rows;
SELECT * FROM w_rows WHERE w_spy(word);
SELECT * FROM w_mine WHERE w_spy(word);
SELECT * FROM w_all() WHERE word::int > 0;
SELECT word FROM w_rows GROUP BY word HAVING w_spy(word);
SELECT a.id FROM w_rows a JOIN w_rows b ON w_spy(b.word) AND a.word::int = b.id;
SELECT id, n FROM w_rows, LATERAL generate_series(1, word::int) n;
SELECT * FROM (TABLE w_rows UNION ALL TABLE w_mine) u WHERE w_spy(word);
WITH RECURSIVE r AS (SELECT * FROM w_rows UNION SELECT w.* FROM w_rows w JOIN r ON w.id = r.id + 1) SELECT * FROM r WHERE w_spy(word);
SELECT max(word), count(*) FROM w_rows TABLESAMPLE BERNOULLI (100) WHERE w_spy(word);
SELECT * FROM w_rows WHERE w_spy(word) LIMIT 5 FOR UPDATE SKIP LOCKED;
SELECT * FROM w_mine WHERE id = 2 FOR SHARE;
SELECT EXISTS (SELECT FROM w_rows WHERE id = 2), 2 IN (SELECT id FROM w_rows), ARRAY(SELECT word FROM w_rows);
SELECT 1 FROM w_rows ORDER BY (SELECT max(word)::int FROM w_rows) LIMIT (SELECT count(*) - 1 FROM w_rows);
VALUES ((SELECT count(*) FROM w_rows));
UPDATE w_rows SET word = word WHERE w_spy(word) RETURNING *;
UPDATE w_mine SET word = word WHERE w_spy(word) RETURNING *;
DELETE FROM w_rows WHERE w_spy(word) AND id = 2;
INSERT INTO w_seen VALUES ((SELECT count(*) FROM w_rows)), ((SELECT max(word) FROM w_rows)) RETURNING word, (SELECT count(*) FROM w_rows);
WITH c AS (TABLE w_rows) INSERT INTO w_seen VALUES ((SELECT count(*) FROM c));
WITH c AS (TABLE w_rows), i AS (INSERT INTO w_seen SELECT word FROM c RETURNING word) SELECT *, (SELECT count(*) FROM w_rows) FROM i;
INSERT INTO w_vault (id) VALUES (1) ON CONFLICT (id) DO UPDATE SET open = (SELECT count(*) FROM w_rows) WHERE (SELECT count(*) FROM w_rows) = 1 RETURNING open;
UPDATE w_vault SET (open, list[(SELECT count(*) FROM w_rows)]) = (SELECT max(word), count(*) FROM w_rows) RETURNING open;
MERGE INTO w_seen s USING w_rows r ON false WHEN NOT MATCHED AND (SELECT count(*) FROM w_rows) = 1 THEN INSERT VALUES (r.word || (SELECT count(*) FROM w_rows));
DELETE FROM w_seen USING w_rows r WHERE r.id = 2;
SELECT * FROM w_seen ORDER BY 1;
SELECT word INTO w_taken FROM w_rows;
CREATE MATERIALIZED VIEW w_held AS TABLE w_rows;
DO $$DECLARE r record; BEGIN FOR r IN EXECUTE 'TABLE w_rows' LOOP PERFORM w_spy(r.word); END LOOP; PERFORM w_spy((SELECT max(word) FROM w_rows)); END$$;
BEGIN;
DECLARE c CURSOR FOR TABLE w_rows;
FETCH ALL c;
COMMIT;
-- error: 42501
INSERT INTO w_vault (id) VALUES (1) ON CONFLICT (id) DO UPDATE SET open = excluded.shut;
-- error: 42501
INSERT INTO w_vault (id, shut) VALUES (2, 'secret') ON CONFLICT (shut) DO NOTHING;
-- error: 42501
INSERT INTO w_vault (id, shut) VALUES (2, 'secret') ON CONFLICT ON CONSTRAINT w_vault_shut_key DO NOTHING;
-- error: 42501
DELETE FROM w_vault WHERE shut = 'secret';
-- error: 42501
DELETE FROM w_vault RETURNING w_vault;
-- error: 42501
MERGE INTO w_vault v USING w_rows r ON v.id = r.id WHEN MATCHED THEN UPDATE SET open = v.shut;
-- error: 42501
SELECT (v).shut FROM w_vault v;
-- error: 42501
SELECT id FROM w_vault v WHERE v IS NOT NULL;
-- error: 42501
SELECT tableoid > 0 FROM w_vault;
-- error: 42501
SELECT id FROM w_vault NATURAL JOIN (SELECT 'secret' AS shut) s;
-- error: 42501
SELECT count(*) FROM w_vault GROUP BY shut;
-- error: 42501
SELECT rank() OVER w FROM w_vault WINDOW w AS (ORDER BY shut);
-- error: 42501
SELECT (SELECT shut) FROM w_vault;
-- error: 42501
SELECT nextval('w_safe.counter');
-- error: 42501
ALTER TABLE w_seen INHERIT w_rows;
-- error: 42501
ALTER TABLE w_rows INHERIT w_seen;
-- error: 42501
ALTER TABLE w_rows DISABLE ROW LEVEL SECURITY;
-- error: 42501
DROP POLICY first ON w_rows;
-- error: 42501
ALTER VIEW w_mine OWNER TO postgres;
-- error: 42501
ALTER FUNCTION w_all OWNER TO postgres;
-- error: 42501
ALTER TABLE w_seen SET SCHEMA w_safe;
-- error: 42501
ALTER SEQUENCE w_safe.counter RESTART;
-- error: 42501
CREATE STATISTICS w_figures ON id, word FROM w_rows;
SET SESSION AUTHORIZATION w_prier;
-- error: 42501
SELECT w_as_root();
-- error: 42501
SELECT set_config('role', 'postgres', false);
RESET SESSION AUTHORIZATION;
REFRESH MATERIALIZED VIEW w_held;
SELECT * FROM w_held, w_taken, w_mine;
DROP OWNED BY w_prier;
DROP SCHEMA w_safe CASCADE;
DROP TABLE w_vault, w_rows;
DROP ROLE w_prier;
