-- The cases in this file are model-written.

-- case: triggers-keep-their-order-among-cascades
CREATE TABLE w_fired (n serial, what text);
CREATE FUNCTION w_note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN INSERT INTO w_fired (what) VALUES (concat_ws(' ', TG_NAME, TG_TABLE_NAME, TG_WHEN, TG_LEVEL, TG_OP, TG_ARGV[0], OLD, NEW, pg_trigger_depth())); RETURN coalesce(NEW, OLD); END $$;
CREATE TABLE w_trunk (id int PRIMARY KEY, v text, twice int GENERATED ALWAYS AS (id * 2) STORED);
CREATE TABLE w_twig (id int, parent int REFERENCES w_trunk ON DELETE CASCADE ON UPDATE CASCADE);
CREATE TRIGGER b BEFORE INSERT OR UPDATE OR DELETE ON w_trunk FOR EACH ROW EXECUTE FUNCTION w_note('x', 2);
CREATE TRIGGER a AFTER INSERT OR UPDATE OR DELETE ON w_trunk FOR EACH ROW EXECUTE FUNCTION w_note();
CREATE TRIGGER changed AFTER UPDATE OF v ON w_trunk FOR EACH ROW WHEN (OLD.* IS DISTINCT FROM NEW.*) EXECUTE FUNCTION w_note();
CREATE TRIGGER sb BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON w_trunk EXECUTE FUNCTION w_note();
CREATE TRIGGER sa AFTER INSERT OR UPDATE OR DELETE OR TRUNCATE ON w_trunk EXECUTE FUNCTION w_note();
CREATE TRIGGER c AFTER UPDATE OR DELETE ON w_twig FOR EACH ROW EXECUTE FUNCTION w_note();
CREATE TRIGGER cb BEFORE UPDATE OR DELETE ON w_twig EXECUTE FUNCTION w_note();
CREATE TRIGGER cs AFTER UPDATE OR DELETE ON w_twig EXECUTE FUNCTION w_note();
INSERT INTO w_trunk VALUES (1, 'a'), (2, 'b');
INSERT INTO w_twig VALUES (1, 1), (2, 2);
INSERT INTO w_trunk VALUES (2, 'b'), (3, 'c') ON CONFLICT (id) DO UPDATE SET v = excluded.v;
UPDATE w_trunk SET id = 5, v = 'z' WHERE id = 1;
UPDATE w_trunk SET v = 'none' WHERE false;
MERGE INTO w_trunk p USING (VALUES (3)) s (id) ON p.id = s.id WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT VALUES (s.id);
DELETE FROM w_trunk;
TRUNCATE w_trunk CASCADE;
SELECT what FROM w_fired ORDER BY n;
SELECT tgname, tgtype, tgnargs, tgargs, tgattr::text, pg_get_triggerdef(oid), pg_get_triggerdef(oid, true) FROM pg_trigger WHERE tgrelid = 'w_trunk'::regclass AND NOT tgisinternal ORDER BY 1;
-- error: 2BP01
ALTER TABLE w_trunk DROP COLUMN v;

-- case: triggers-follow-their-switches
CREATE TABLE w_papers (id int PRIMARY KEY, title text NOT NULL, version int, size int GENERATED ALWAYS AS (length(title)) STORED);
CREATE FUNCTION w_touch() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN IF NEW.id < 0 THEN RETURN NULL; END IF; NEW.title := coalesce(NEW.title, 'untitled'); NEW.version = coalesce(OLD.version, 0) + 1; RETURN NEW; END $$;
CREATE TRIGGER touch BEFORE INSERT OR UPDATE ON w_papers FOR EACH ROW EXECUTE PROCEDURE w_touch();
INSERT INTO w_papers (id) VALUES (1), (-1), (2) RETURNING *;
INSERT INTO w_papers (id) SELECT generate_series(3, 1500);
UPDATE w_papers SET title = 'x' WHERE id < 3 RETURNING *, (SELECT max(version) FROM w_papers);
ALTER TABLE w_papers ENABLE REPLICA TRIGGER touch;
UPDATE w_papers SET title = 'y' WHERE id = 1 RETURNING *;
SET session_replication_role = replica;
UPDATE w_papers SET title = 'y' WHERE id = 1 RETURNING *;
CREATE TABLE w_paper_refs (paper int REFERENCES w_papers);
INSERT INTO w_paper_refs VALUES (-5);
RESET session_replication_role;
ALTER TABLE w_papers RENAME version TO revision;
ALTER TABLE w_papers ENABLE TRIGGER USER;
-- error: 42703
UPDATE w_papers SET title = 'z';
DROP TRIGGER touch ON w_papers;
SELECT count(*), sum(revision), sum(size) FROM w_papers;

-- case: triggers-that-write-their-own-table
CREATE TABLE w_chain (id int PRIMARY KEY, n int DEFAULT 0);
CREATE TABLE w_chain_log (entry jsonb);
INSERT INTO w_chain VALUES (1), (2), (3);
CREATE FUNCTION w_bump_next() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN INSERT INTO w_chain_log VALUES (to_jsonb(NEW)); UPDATE w_chain SET n = n + 1 WHERE id = NEW.id + 1; RETURN NEW; END $$;
CREATE TRIGGER bump BEFORE UPDATE ON w_chain FOR EACH ROW EXECUTE FUNCTION w_bump_next();
-- error: 27000
UPDATE w_chain SET n = 10;
WITH u AS (UPDATE w_chain SET n = 10 WHERE id = 1 RETURNING *) SELECT u.n, (SELECT sum(n) FROM w_chain) FROM u;
CREATE OR REPLACE TRIGGER bump AFTER UPDATE ON w_chain FOR EACH ROW EXECUTE FUNCTION w_bump_next();
UPDATE w_chain SET n = n + 100;
SELECT * FROM w_chain ORDER BY id;
SELECT count(*), sum((entry ->> 'n')::int) FROM w_chain_log;
CREATE FUNCTION w_forever() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN INSERT INTO w_chain_log VALUES (NULL); RETURN NULL; END $$;
CREATE TRIGGER forever AFTER INSERT ON w_chain_log FOR EACH ROW EXECUTE FUNCTION w_forever();
-- error: 54001
INSERT INTO w_chain_log VALUES (NULL);

-- case: transition-tables-of-an-upsert
CREATE TABLE w_shelf (id int PRIMARY KEY, qty int);
CREATE TABLE w_shelf_moves (op text, delta bigint, n bigint);
CREATE FUNCTION w_sum_moves() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN IF TG_OP = 'INSERT' THEN INSERT INTO w_shelf_moves SELECT TG_OP, sum(qty), count(*) FROM added; ELSE EXECUTE 'INSERT INTO w_shelf_moves SELECT $1, sum(n.qty - o.qty), count(*) FROM was o JOIN added n USING (id)' USING TG_OP; END IF; RETURN NULL; END $$;
CREATE TRIGGER i AFTER INSERT ON w_shelf REFERENCING NEW TABLE AS added EXECUTE FUNCTION w_sum_moves();
CREATE TRIGGER u AFTER UPDATE ON w_shelf REFERENCING OLD TABLE AS was NEW TABLE AS added EXECUTE FUNCTION w_sum_moves();
INSERT INTO w_shelf SELECT i, i FROM generate_series(1, 2000) i;
UPDATE w_shelf SET qty = qty * 2;
INSERT INTO w_shelf VALUES (1, 0), (0, 7) ON CONFLICT (id) DO UPDATE SET qty = 0;
SELECT * FROM w_shelf_moves ORDER BY 1, 2;

-- case: deferred-triggers-and-savepoints
CREATE TABLE w_books (entry int, amount numeric);
CREATE FUNCTION w_balanced() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN IF (SELECT sum(amount) FROM w_books WHERE entry = NEW.entry) <> 0 THEN RAISE check_violation; END IF; RETURN NULL; END $$;
CREATE CONSTRAINT TRIGGER w_balance AFTER INSERT ON w_books DEFERRABLE INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION w_balanced();
BEGIN;
INSERT INTO w_books VALUES (1, 5);
SAVEPOINT s;
INSERT INTO w_books VALUES (2, 5);
-- error: 55006
ALTER TABLE w_books ADD note text;
ROLLBACK TO s;
INSERT INTO w_books VALUES (1, -5);
COMMIT;
BEGIN;
INSERT INTO w_books VALUES (4, 1);
-- error: 23514
SET CONSTRAINTS w_balance IMMEDIATE;
ROLLBACK;
SELECT * FROM w_books ORDER BY 2;
SELECT contype, condeferred, pg_get_constraintdef(oid) FROM pg_constraint WHERE conname = 'w_balance';

-- case: unread-ctes-write-last
CREATE TABLE w_last (id int PRIMARY KEY, who text);
CREATE TABLE w_last_log (n serial, who text);
CREATE FUNCTION w_log_by() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN INSERT INTO w_last_log (who) VALUES (NEW.who); RETURN NEW; END $$;
CREATE TRIGGER a_same BEFORE UPDATE ON w_last FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger();
CREATE TRIGGER b_log AFTER INSERT OR UPDATE ON w_last FOR EACH ROW EXECUTE FUNCTION w_log_by();
WITH a AS (INSERT INTO w_last VALUES (1, 'first')), b AS (INSERT INTO w_last VALUES (2, 'second')) INSERT INTO w_last VALUES (3, 'main'), (4, 'main') RETURNING id;
WITH a AS (UPDATE w_last SET who = 'cte' WHERE id = 1) UPDATE w_last SET who = 'main' WHERE id IN (1, 3);
-- error: 23505
WITH a AS (DELETE FROM w_last WHERE id = 2) INSERT INTO w_last VALUES (2, 'again');
SELECT who FROM w_last_log ORDER BY n;

-- case: transition-tables-of-a-cascade
CREATE TABLE w_heirs (id int PRIMARY KEY, parent int REFERENCES w_heirs ON DELETE CASCADE);
CREATE TABLE w_heirs_log (n serial, gone text);
CREATE FUNCTION w_log_gone() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN INSERT INTO w_heirs_log (gone) SELECT TG_LEVEL || string_agg(id::text, '' ORDER BY id) FROM gone; RETURN NULL; END $$;
CREATE TRIGGER r AFTER DELETE ON w_heirs REFERENCING OLD TABLE AS gone FOR EACH ROW EXECUTE FUNCTION w_log_gone();
CREATE TRIGGER s AFTER DELETE ON w_heirs REFERENCING OLD TABLE AS gone EXECUTE FUNCTION w_log_gone();
INSERT INTO w_heirs VALUES (1, NULL), (2, 1), (3, 2), (5, NULL), (6, 5), (7, 6);
DELETE FROM w_heirs WHERE id = 1;
DROP TRIGGER r ON w_heirs;
DELETE FROM w_heirs WHERE id = 5;
SELECT gone FROM w_heirs_log ORDER BY n;
