-- Triggers.

-- case: row-and-statement-triggers
CREATE TABLE tg_log (id serial PRIMARY KEY, line text);
CREATE FUNCTION tg_note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN INSERT INTO tg_log (line) VALUES (concat_ws(' ', TG_NAME, TG_WHEN, TG_LEVEL, TG_OP, TG_TABLE_NAME, TG_ARGV[0], to_jsonb(OLD), NEW::text)); RETURN coalesce(NEW, OLD); END $$;
CREATE FUNCTION tg_tidy() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN IF NEW.title = '' THEN RETURN NULL; END IF; NEW.title := initcap(NEW.title); NEW.edits := coalesce(OLD.edits + 1, 0); RETURN NEW; END $$;
CREATE TABLE tg_doc (id int PRIMARY KEY, title text, edits int NOT NULL);
CREATE TABLE tg_page (doc int REFERENCES tg_doc ON DELETE CASCADE);
CREATE TRIGGER a_tidy BEFORE INSERT OR UPDATE ON tg_doc FOR EACH ROW EXECUTE FUNCTION tg_tidy();
CREATE TRIGGER b_changed AFTER UPDATE OF title ON tg_doc FOR EACH ROW WHEN (OLD.title IS DISTINCT FROM NEW.title) EXECUTE FUNCTION tg_note('why');
CREATE TRIGGER c_whole BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON tg_doc EXECUTE FUNCTION tg_note();
CREATE TRIGGER d_gone AFTER DELETE ON tg_page FOR EACH ROW EXECUTE PROCEDURE tg_note();
INSERT INTO tg_doc VALUES (1, 'one'), (2, ''), (3, 'three') RETURNING *;
INSERT INTO tg_page VALUES (1), (3);
UPDATE tg_doc SET title = CASE id WHEN 1 THEN 'one' ELSE 'drei' END RETURNING *;
INSERT INTO tg_doc VALUES (1, 'uno') ON CONFLICT (id) DO UPDATE SET title = excluded.title RETURNING *;
DELETE FROM tg_doc WHERE id = 3;
ALTER TABLE tg_doc DISABLE TRIGGER a_tidy;
INSERT INTO tg_doc VALUES (4, '', 9) RETURNING *;
SET session_replication_role = replica;
INSERT INTO tg_page VALUES (77);
DELETE FROM tg_page;
RESET session_replication_role;
TRUNCATE tg_doc CASCADE;
SELECT line FROM tg_log ORDER BY id;
SELECT tgname, tgtype, tgenabled, pg_get_triggerdef(oid) FROM pg_trigger WHERE tgrelid = 'tg_doc'::regclass AND NOT tgisinternal ORDER BY 1;
SELECT trigger_name, event_manipulation, action_timing, action_statement FROM information_schema.triggers WHERE event_object_table = 'tg_doc' ORDER BY 1, 2;
-- error: 2BP01
DROP FUNCTION tg_tidy;
DROP TRIGGER a_tidy ON tg_doc;
DROP FUNCTION tg_tidy;

-- case: transition-tables
CREATE TABLE tg_line (id int PRIMARY KEY, amount int);
CREATE TABLE tg_total AS SELECT 0::bigint AS amount;
CREATE FUNCTION tg_sum() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN UPDATE tg_total SET amount = amount + (SELECT sum(a.amount - b.amount) FROM added a JOIN removed b USING (id)); RETURN NULL; END $$;
CREATE TRIGGER summed AFTER UPDATE ON tg_line REFERENCING OLD TABLE removed NEW TABLE added EXECUTE FUNCTION tg_sum();
INSERT INTO tg_line SELECT n, n FROM generate_series(1, 600) n;
UPDATE tg_line SET amount = amount * 2 WHERE id % 3 = 0;
SELECT * FROM tg_total;

-- case: instead-of-triggers
CREATE TABLE tg_person (id serial PRIMARY KEY, given text, family text);
CREATE VIEW tg_names AS SELECT id, given || ' ' || family AS name FROM tg_person;
CREATE FUNCTION tg_split() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN DELETE FROM tg_person WHERE id = OLD.id; IF TG_OP = 'DELETE' THEN RETURN OLD; END IF; INSERT INTO tg_person (given, family) VALUES (split_part(NEW.name, ' ', 1), split_part(NEW.name, ' ', 2)) RETURNING id INTO NEW.id; RETURN NEW; END $$;
CREATE TRIGGER split INSTEAD OF INSERT OR UPDATE OR DELETE ON tg_names FOR EACH ROW EXECUTE FUNCTION tg_split();
INSERT INTO tg_names (name) VALUES ('Ada Byron'), ('Alan Turing') RETURNING *;
UPDATE tg_names SET name = 'Ada Lovelace' WHERE id = 1 RETURNING *;
DELETE FROM tg_names WHERE name LIKE 'Alan%';
SELECT * FROM tg_person;

-- case: deferred-constraint-triggers
CREATE TABLE tg_entry (amount int);
CREATE FUNCTION tg_balanced() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN IF (SELECT sum(amount) FROM tg_entry) <> 0 THEN RAISE check_violation; END IF; RETURN NULL; END $$;
CREATE CONSTRAINT TRIGGER balanced AFTER INSERT ON tg_entry INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION tg_balanced();
BEGIN;
INSERT INTO tg_entry VALUES (5);
INSERT INTO tg_entry VALUES (-5);
COMMIT;
BEGIN;
INSERT INTO tg_entry VALUES (1);
-- error: 23514
COMMIT;
BEGIN;
INSERT INTO tg_entry VALUES (1);
-- error: 23514
SET CONSTRAINTS balanced IMMEDIATE;
ROLLBACK;
SELECT * FROM tg_entry ORDER BY 1;
