-- yoda-proxy's event trigger. It notes schema changes in the WAL, and takes out of yoda-proxy's publication the tables
-- that could not be written while they are in it. `yoda-proxy detach`, or dropping this schema, removes it.
DECLARE
	own constant name := @name;
	-- altered may have changed, and unsafe may have lost their replica identity. wide is set if any table may have changed.
	altered oid[] := '{}';
	unsafe oid[] := '{}';
	dropped bigint[];
	wide boolean := false;
	leaving oid[];
	entry record;
	context text;
	-- statement holds an ALTER TABLE's text in lower case, or is NULL if that cannot be had.
	statement text;
	-- The columns of described are listed, with the values that their older rows have in the partitions holders.
	described oid[];
	holders oid[] := '{}';
	note jsonb;
	payload bytea;
BEGIN
	IF TG_EVENT = 'table_rewrite' THEN
		holders := ARRAY[pg_event_trigger_table_rewrite_oid()];
		described := ARRAY[coalesce(pg_partition_root(holders[1])::oid, holders[1])];
		note := jsonb_build_object('rewritten', described[1]::bigint);
	END IF;
	BEGIN
		GET DIAGNOSTICS context = PG_CONTEXT;
		IF TG_TAG = 'ALTER TABLE' AND TG_EVENT <> 'ddl_command_start' THEN
			statement := lower(CASE WHEN strpos(context, chr(10)) = 0 THEN current_query()
				WHEN starts_with(split_part(context, chr(10), 2), 'SQL statement "') THEN context END COLLATE "C");
		END IF;
		IF TG_EVENT = 'ddl_command_start' THEN
			-- SET UNLOGGED fails before any event names its table, so only the statement's text can.
			context := concat(current_query(), ';', context);
			IF strpos(lower(context), 'unlogged') = 0 THEN
				RETURN;
			END IF;
			leaving := ARRAY(SELECT c.oid
				FROM regexp_matches(context, 'alter[[:space:]]+table[[:space:]]+(?:if[[:space:]]+exists[[:space:]]+)?(?:only[[:space:]]+)?'
					'((?:"[^"]*"|[^[:space:]";])+)[^;]*set[[:space:]]+unlogged', 'gi') found (groups),
				parse_ident(groups[1], false) parts, pg_class c JOIN pg_namespace n ON n.oid = relnamespace
				WHERE relname = parts[cardinality(parts)]::name AND nspname = coalesce(parts[cardinality(parts) - 1]::name, nspname)
				AND relkind IN ('r', 'p') AND pg_has_role(session_user, relowner, 'MEMBER'));
			-- yoda-proxy may be about to publish the table. It does that under this lock, which it holds only briefly.
			FOR attempt IN 1..25 LOOP
				EXIT WHEN leaving = '{}';
				BEGIN
					EXECUTE format('LOCK ONLY %s IN SHARE UPDATE EXCLUSIVE MODE', array_to_string(leaving::regclass[], ', ONLY '));
					EXIT;
				EXCEPTION WHEN lock_not_available THEN
				END;
			END LOOP;
		ELSIF TG_EVENT = 'table_rewrite' THEN
			-- Only the text tells whether a USING clause computes the new values. One that just casts its column does not.
			note := note || jsonb_build_object('recast', pg_event_trigger_table_rewrite_reason() = 4 AND statement !~ 'alter[[:space:]]+extension'
				AND (SELECT count(*) FROM regexp_matches(statement, '[[:<:]]using[[:>:]](?![[:space:]]+(btree|gin|gist|brin)[[:space:]]*[(])', 'g'))
				= (SELECT count(*) FROM regexp_matches(statement, '("[^"[:space:]]+"|[[:alnum:]_]+) +(?:set +data +)?type +([[:alnum:]]+)'
						'[[:space:]]+using[[:space:]]+("[^"[:space:]]+"|[[:alnum:]_]+)::([[:alnum:]]+)[[:space:]]*(?:[,;"]|$)', 'g') found (groups)
					WHERE groups[1:2] = groups[3:4]));
		ELSIF TG_EVENT = 'sql_drop' THEN
			SELECT array_agg(objid::bigint) FILTER (WHERE object_type IN ('table', 'foreign table')),
				array_agg(objid) FILTER (WHERE object_type = 'table column'),
				bool_or(object_type IN ('publication', 'publication namespace', 'composite type column'))
			INTO dropped, altered, wide FROM pg_event_trigger_dropped_objects() WHERE NOT is_temporary;
			altered := altered || ARRAY(SELECT c.oid FROM pg_event_trigger_dropped_objects(), pg_class c JOIN pg_namespace n ON n.oid = relnamespace
				WHERE object_type = 'publication relation' AND original AND relname = address_names[2]::name AND nspname = address_names[1]::name);
			IF EXISTS (SELECT FROM pg_event_trigger_dropped_objects() WHERE object_type = 'index' AND NOT is_temporary AND (original OR normal)) THEN
				unsafe := ARRAY(SELECT oid FROM pg_class c WHERE relreplident = 'i'
					AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisreplident));
			END IF;
		ELSE
			SELECT array_agg(c.oid) FILTER (WHERE relkind IN ('r', 'p', 'f') AND relpersistence <> 't'),
				bool_or(command_tag LIKE 'ALTER %' AND (relkind = 'c' OR object_type IN ('type', 'schema', 'publication', 'extension')))
			INTO altered, wide FROM pg_event_trigger_ddl_commands() LEFT JOIN pg_class c ON classid = 'pg_class'::regclass AND c.oid = objid
			WHERE command_tag <> 'COMMENT';
		END IF;

		altered := altered || unsafe;
		IF cardinality(altered) > 0 THEN
			WITH RECURSIVE family (top, member) AS (
				SELECT top, top FROM (SELECT DISTINCT unnest(altered)) given (top)
				UNION ALL SELECT top, inhrelid FROM family, LATERAL (SELECT inhrelid FROM pg_inherits WHERE inhparent = member OFFSET 0) child
			), members AS (
				SELECT top, c.* FROM family, LATERAL (
					SELECT oid, relkind, relispartition, relreplident FROM pg_class WHERE oid = member OFFSET 0) c
			)
			SELECT jsonb_build_object(
				'altered', ARRAY(SELECT coalesce(pg_partition_root(oid)::oid, oid)::bigint FROM members WHERE oid = top OR NOT relispartition
					UNION SELECT oid::bigint FROM members WHERE oid = top AND TG_TAG <> 'CREATE TABLE'
					UNION SELECT inhparent::bigint FROM pg_inherits WHERE inhrelid = ANY (altered)),
				'born', (SELECT jsonb_object_agg(oid, pg_partition_root(oid)::oid::bigint) FROM members
					WHERE TG_TAG = 'CREATE TABLE' AND oid = top AND relispartition AND relkind = 'r'),
				'leaves', (SELECT jsonb_object_agg(top, leaves) FROM (
					SELECT top, coalesce(array_agg(oid::bigint) FILTER (WHERE relkind <> 'p'), '{}') AS leaves FROM members
					GROUP BY top HAVING TG_TAG = 'ALTER TABLE' AND bool_or(oid = top AND relkind = 'p' AND NOT relispartition)) roots),
				'gradual', coalesce(strpos(statement, 'concurrently') + strpos(statement, 'finalize') > 0, true),
				'attached', (SELECT jsonb_object_agg(m.oid, jsonb_build_object('link', i.xmin, 'empty', relkind = 'r' AND pg_relation_size(m.oid) = 0))
					FROM members m, LATERAL (SELECT xmin FROM pg_inherits WHERE inhrelid = m.oid OFFSET 0) i
					WHERE TG_TAG = 'ALTER TABLE' AND m.oid <> top AND age(i.xmin) <= 0
					AND (SELECT coalesce(strpos(statement, 'attach') > 0 AND statement ~ '[[:<:]]attach[[:>:]]', true))),
				'regrouped', ARRAY(SELECT pg_partition_root(oid)::oid::bigint FROM members
					WHERE TG_TAG = 'ALTER TABLE' AND oid = top AND relkind = 'p' AND relispartition)),
				ARRAY(SELECT published FROM members m, LATERAL (SELECT m.oid UNION SELECT pg_partition_ancestors(m.oid)::oid) line (published)
					WHERE relkind = 'r' AND CASE relreplident
						WHEN 'f' THEN current_setting('server_version_num')::int >= 180000 AND EXISTS (
							SELECT FROM pg_attribute, pg_publication p WHERE attrelid = m.oid AND NOT attisdropped AND pubname = own
							AND attgenerated <> '' AND (attgenerated <> 's' OR to_jsonb(p) ->> 'pubgencols' <> 's'))
						ELSE NOT EXISTS (SELECT FROM pg_index WHERE indrelid = m.oid AND indisvalid AND indimmediate
							AND CASE relreplident WHEN 'd' THEN indisprimary WHEN 'i' THEN indisreplident END) END),
				ARRAY(SELECT oid FROM members WHERE NOT relispartition AND (TG_TAG = 'ALTER TABLE' OR TG_EVENT = 'sql_drop')),
				ARRAY(SELECT oid FROM members WHERE relispartition)
			INTO note, leaving, described, holders;
		END IF;
		IF cardinality(described) > 0 THEN
			SELECT note || jsonb_build_object('columns', jsonb_object_agg(relation, ARRAY(
				SELECT jsonb_build_object('num', attnum, 'name', attname, 'type', atttypid::bigint, 'mod', atttypmod,
					'dropped', attisdropped, 'generated', attgenerated <> '', 'new', is_new,
					'missing', ARRAY(SELECT DISTINCT array_to_string(attmissingval, '') FROM pg_attribute
						WHERE is_new AND attrelid = ANY (holders || relation) AND attname = a.attname AND atthasmissing))
				FROM pg_attribute a, LATERAL (SELECT adds AND age(a.xmin) <= 0) recent (is_new)
				WHERE attrelid = relation AND attnum > 0 ORDER BY attnum)))
			INTO note FROM unnest(described) relation, (SELECT coalesce(strpos(statement, 'add') > 0, true) OFFSET 0) words (adds);
		END IF;
		IF wide OR dropped IS NOT NULL THEN
			note := coalesce(note, '{}') || jsonb_build_object('wide', wide, 'dropped', dropped);
		END IF;

		FOR entry IN SELECT r.tableoid AS catalog, r.oid, prrelid::regclass AS relation
			FROM pg_publication_rel r JOIN pg_publication p ON p.oid = prpubid WHERE pubname = own AND prrelid = ANY (leaving)
		LOOP
			BEGIN
				EXECUTE format('ALTER PUBLICATION %I DROP TABLE ONLY %s', own, entry.relation);
			EXCEPTION WHEN lock_not_available THEN
				-- Another migration holds the publication's lock until it commits. This is all that the statement would change.
				DELETE FROM pg_publication_rel WHERE oid = entry.oid;
				DELETE FROM pg_depend WHERE classid = entry.catalog AND objid = entry.oid;
			END;
		END LOOP;
		payload := convert_to(note::text, 'UTF8');
	EXCEPTION WHEN OTHERS THEN
		payload := convert_to(jsonb_build_object('wide', true, 'failed', true, 'rewritten', note -> 'rewritten')::text, 'UTF8');
	END;

	-- Outside the block above, this costs the user's transaction no subtransaction ID. A restored dump has no slot.
	IF payload IS NOT NULL THEN
		PERFORM pg_logical_emit_message(true, own::text, payload)
		FROM pg_replication_slots WHERE slot_name = own AND database = current_database()
		AND (SELECT bool_and(has_function_privilege(oid, 'EXECUTE')) FROM pg_proc
			WHERE proname = 'pg_logical_emit_message' AND pronamespace = 'pg_catalog'::regnamespace);
	END IF;
END
