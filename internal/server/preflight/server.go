package preflight

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/yoda-proxy/yoda/cdc/logical/pglogical"
	"github.com/yoda-proxy/yoda/internal/engine/postgres"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// server is the source's settings, and the capture role's rights.
type server struct {
	Version                                         int
	Release, Role, Database, Level, KeepSize        string
	Slots, MaxSlots, Senders, MaxSenders            int
	Standby, HasSlot, HasPublication                bool
	Superuser, Replicates, Creates, ReadsHBA, Notes bool
}

func readServer(ctx context.Context, conn *postgres.Conn, options pglogical.Options) (s server, err error) {
	err = conn.Get(ctx, &s, `SELECT current_setting('server_version_num')::int AS version, current_setting('server_version') AS release,
		current_user AS role, current_database() AS database, pg_is_in_recovery() AS standby, current_setting('wal_level') AS level,
		current_setting('max_slot_wal_keep_size', true) AS keepsize,
		(SELECT count(*) FROM pg_replication_slots) AS slots, current_setting('max_replication_slots')::int AS maxslots,
		(SELECT count(*) FROM pg_stat_replication) AS senders, current_setting('max_wal_senders')::int AS maxsenders,
		EXISTS (SELECT FROM pg_replication_slots WHERE slot_name = `+pgtypes.QuoteLiteral(options.Name)+`) AS hasslot,
		EXISTS (SELECT FROM pg_publication WHERE pubname = `+pgtypes.QuoteLiteral(cmp.Or(options.Publication, options.Name))+`) AS haspublication,
		rolsuper AS superuser, rolsuper OR rolreplication OR EXISTS (
			SELECT FROM pg_roles managed WHERE rolname = 'rds_replication' AND pg_has_role(oid, 'USAGE')) AS replicates,
		has_database_privilege(current_database(), 'CREATE') AS creates,
		has_table_privilege('pg_hba_file_rules', 'SELECT') AND has_function_privilege('pg_hba_file_rules()', 'EXECUTE') AS readshba,
		(`+pglogical.MayNoteAuthorsSQL+`) AS notes
		FROM pg_roles WHERE rolname = current_user`)
	return s, err
}

func (s server) findings(ctx context.Context, options pglogical.Options) (found []Finding) {
	const restart = "restart Postgres"
	role := pgtypes.QuoteIdent(s.Role)
	raise := func(setting string, used int) []string {
		return []string{fmt.Sprintf("ALTER SYSTEM SET %s = %d;", setting, used+10)}
	}
	for _, check := range []struct {
		missing bool
		Finding
	}{
		{s.Version < pglogical.OldestVersion, Finding{true, "logical capture needs PostgreSQL 14 or later", nil, "upgrade, or poll this source"}},
		{s.Standby, Finding{true, "the source is a standby", nil, "connect to its primary, or poll it"}},
		{s.Level != "logical", Finding{true, "wal_level is " + s.Level, []string{"ALTER SYSTEM SET wal_level = logical;"}, restart}},
		{s.KeepSize == "-1", Finding{
			!options.UnboundedWAL && !s.HasSlot, "max_slot_wal_keep_size is unlimited, so a replication slot could fill the source's disk",
			[]string{"ALTER SYSTEM SET max_slot_wal_keep_size = '20GB';", "SELECT pg_reload_conf();"}, "",
		}},
		{!s.HasSlot && s.Slots >= s.MaxSlots, Finding{true, "no replication slot is free", raise("max_replication_slots", s.Slots), restart}},
		{!s.HasSlot && s.Senders >= s.MaxSenders, Finding{true, "no WAL sender is free", raise("max_wal_senders", s.Senders), restart}},
		{!s.Replicates, Finding{true, "role " + role + " may not replicate", []string{"ALTER ROLE " + role + " REPLICATION;"}, ""}},
		{options.Publication == "" && !s.HasPublication && !s.Creates, Finding{
			true, "role " + role + " may not create a publication", []string{"GRANT CREATE ON DATABASE " + pgtypes.QuoteIdent(s.Database) + " TO " + role + ";"}, "",
		}},
		{options.Publication != "" && !s.HasPublication, Finding{
			true, "the configured publication does not exist", []string{"CREATE PUBLICATION " + pgtypes.QuoteIdent(options.Publication) + ";"}, "check again, for the tables to add",
		}},
		{!s.Superuser && !options.NoTrigger && !s.HasSlot, Finding{
			false, "only a superuser can install the event trigger, without which more migrations cost a new copy and a gap in history", nil,
			"make the role a superuser for the first start",
		}},
		{!s.ReadsHBA && options.Copies, Finding{false, "role " + role + " may not read pg_hba.conf, so only clients on loopback or in allow_from are admitted", []string{
			"GRANT SELECT ON pg_hba_file_rules TO " + role + ";", "GRANT EXECUTE ON FUNCTION pg_hba_file_rules() TO " + role + ";",
		}, ""}},
		{!s.Notes && options.Copies, Finding{false, "PUBLIC may not write logical messages, so history will not say who made a change", []string{
			"GRANT EXECUTE ON FUNCTION pg_logical_emit_message(boolean, text, text" + map[bool]string{true: ", boolean"}[s.Version >= flushArgumentSince] + ") TO PUBLIC;",
		}, ""}},
	} {
		if check.missing {
			found = append(found, check.Finding)
		}
	}
	if slices.ContainsFunc(found, func(f Finding) bool { return f.Required }) {
		return found
	}
	conn, err := options.Source.ConnectReplication(ctx)
	if err != nil {
		return append(found, Finding{Required: true, Problem: "a replication connection is refused: " + err.Error()})
	}
	conn.Close()
	return found
}

// flushArgumentSince is the first version in which pg_logical_emit_message has a fourth argument.
const flushArgumentSince = 170000
