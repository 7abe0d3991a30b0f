SELECT current_user, session_user, current_role, user, current_schema, current_schemas(true), current_schemas(false)
SELECT current_database() = current_catalog, pg_is_in_recovery(), version() LIKE 'PostgreSQL 15.%', pg_backend_pid() > 0
SELECT current_setting('TimeZone'), current_setting('no.such', true)
SELECT current_setting('no.such')
SELECT set_config('search_path', '', false)
SELECT current_schema(), current_schemas(true)
SELECT set_config('search_path', NULL, false), set_config('work_mem', '2048', false), set_config('DateStyle', 'german', false)
SELECT date '2024-02-03'
SELECT set_config('app.tenant', '7', true), current_setting('app.tenant')
SELECT current_setting('app.tenant')
SELECT set_config(NULL, 'x', true)
SELECT set_config('timezone', 'nowhere', true)
SELECT pg_sleep(0.001), pg_sleep(-1), pg_sleep_for('1 ms'), pg_sleep_until('2000-01-01'), pg_client_encoding(), getdatabaseencoding()
SELECT txid_current_if_assigned()
SELECT txid_current() = txid_current()
SELECT pg_cancel_backend(0)
SELECT pg_advisory_lock(1), pg_try_advisory_lock(1), pg_advisory_lock_shared(0, 1)
SELECT pg_advisory_unlock(1)
SELECT pg_advisory_unlock(1)
SELECT pg_advisory_unlock(1)
SELECT pg_advisory_unlock(0, 1)
SELECT pg_advisory_unlock_all(); CLOSE ALL; UNLISTEN *; RESET ALL
SELECT pg_advisory_unlock_shared(0, 1)
CREATE SEQUENCE s
SELECT last_value, is_called FROM s
SELECT nextval('s')
SELECT last_value, is_called FROM s
SET statement_timeout = 20
SELECT pg_sleep(60)
RESET statement_timeout
SET default_transaction_read_only = on
SELECT nextval('s')
BEGIN READ WRITE; SELECT nextval('s'); COMMIT
SELECT setting, unit FROM pg_settings WHERE name IN ('max_index_keys', 'work_mem') ORDER BY name
