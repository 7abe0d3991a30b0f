-- The cases in this file are model-written.

-- case: catalog-probes-at-connect
SELECT 'pg_class'::regclass::oid;
SELECT set_config('application_name', 'x', false);
SELECT DISTINCT dattablespace FROM pg_database;

-- case: catalog-reflects-a-table
CREATE TABLE w_reflected (id serial PRIMARY KEY, name varchar(9), price numeric(6,2), ok boolean, ratio float8);
SELECT relname, pg_catalog.pg_get_partkeydef(oid) FROM pg_catalog.pg_class WHERE relname LIKE 'w\_reflected%' AND relnamespace = 'public'::regnamespace ORDER BY 1;
SELECT has_any_column_privilege(current_user, '"public"."w_reflected"', 'select');
SELECT attname, pg_catalog.format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = 'w_reflected'::regclass AND attnum > 0 ORDER BY attnum;
SELECT table_name FROM information_schema.tables WHERE table_schema = 'public' AND table_name LIKE ANY (ARRAY['%yoda%', 'sqlite%', 'w\_reflected']);
SELECT 1, 2.5::float8, true, count(*) FROM w_reflected;
SELECT * FROM w_reflected;

-- case: catalog-names-and-numbers
CREATE TABLE "w Named" (a int);
SELECT '"w Named"'::regclass::text, to_regclass('nope'), to_regclass('nowhere.nope'), 'int'::regtype, 'varchar(3)[]'::regtype, to_regtype('nope'), '"w Named"'::regtype::text;
SELECT 'now'::regproc, 'lower(text)'::regprocedure, 'pg_catalog'::regnamespace::oid, 'array_recv'::regproc::oid, format_type(1042, NULL), format_type(1042, -1), format_type(1, NULL);
-- error: 42P01
SELECT 'nope'::regclass;
-- error: 42602
SELECT 'a b'::regclass;
-- error: 42725
SELECT 'lower'::regproc;
-- error: 22023
SELECT has_table_privilege('"w Named"', 'select, nope');
-- error: 42703
SELECT has_column_privilege('"w Named"', 'b', 'select');
SELECT has_table_privilege(1, 'select'), pg_table_is_visible(1), pg_get_viewdef(1), pg_get_indexdef(1), obj_description(25, 'pg_type');
SELECT acldefault('r', 10)::text, pg_encoding_to_char(6), pg_char_to_encoding('latin1'), (SELECT count(*) FROM pg_get_keywords());
SELECT privilege_type, grantee FROM aclexplode(acldefault('T', 10)) ORDER BY 2;
SELECT * FROM pg_options_to_table('{a=1,b}');
SELECT * FROM information_schema._pg_expandarray('3 5'::int2vector);

-- case: inputs-of-generated-columns
CREATE TABLE boxes (w int DEFAULT 1, h int, area int GENERATED ALWAYS AS (w * h + w) STORED, one int GENERATED ALWAYS AS (1) STORED);
SELECT table_schema, column_name, dependent_column FROM information_schema.column_column_usage WHERE table_name = 'boxes' ORDER BY 2;

-- case: asking-about-one-table
CREATE SCHEMA asked;
CREATE TABLE asked.twin (a int PRIMARY KEY, b text DEFAULT 'x');
CREATE TABLE twin (c int REFERENCES asked.twin, d date DEFAULT '2024-01-01');
SELECT n.nspname, a.attname, pg_get_expr(d.adbin, d.adrelid), k.contype, c.relhastriggers FROM pg_attribute a JOIN pg_class c ON c.oid = a.attrelid JOIN pg_namespace n ON n.oid = c.relnamespace LEFT JOIN pg_attrdef d ON d.adrelid = c.oid AND d.adnum = a.attnum LEFT JOIN pg_constraint k ON k.conrelid = c.oid AND a.attnum = ANY (k.conkey) WHERE c.relname = 'twin' AND a.attnum > 0;
SELECT c.relname, i.indisprimary FROM pg_class c LEFT JOIN pg_index i ON i.indrelid = c.oid AND c.relnamespace = 'asked'::regnamespace AND c.oid = 'asked.twin'::regclass WHERE c.relname LIKE 'twin%';
SELECT a.attname FROM pg_class c, pg_attribute a WHERE a.attrelid = c.oid AND c.relname = 'twin_pkey';
SELECT table_schema, column_name FROM information_schema.columns WHERE table_name = 'twin';

-- case: extended-statistics
CREATE TABLE tallied (a int, b text, c int);
CREATE STATISTICS tallied_pair (mcv, ndistinct) ON b, a FROM tallied;
CREATE STATISTICS tallied_upper ON (upper(b)), c FROM tallied;
CREATE STATISTICS IF NOT EXISTS tallied_pair ON a, c FROM tallied;
-- error: 42P17
CREATE STATISTICS tallied_one ON a FROM tallied;
ALTER STATISTICS tallied_pair SET STATISTICS 500;
ALTER TABLE tallied RENAME b TO name;
SELECT stxname, stxkeys::text, stxkind::text, stxstattarget, pg_get_statisticsobjdef(oid), pg_get_statisticsobjdef_columns(oid) FROM pg_statistic_ext;
ALTER TABLE tallied DROP c;
DROP STATISTICS tallied_pair;
-- error: 42704
DROP STATISTICS tallied_upper;
