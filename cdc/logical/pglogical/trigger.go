package pglogical

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/jackc/pglogrepl"
	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/engine/postgres"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

//go:embed trigger.sql
var triggerTemplate string

// bootstrapSuperuser is the OID of the role that initdb makes.
const bootstrapSuperuser = 10

// triggerEvents has what follows ON for each of the event triggers, which share one function.
var triggerEvents = map[string]string{
	"start": "ddl_command_start WHEN TAG IN ('ALTER TABLE')", "rewrite": "table_rewrite", "drop": "sql_drop", "end": "ddl_command_end",
}

// SchemaChange is what the event trigger says of one statement. Any role can write the like into the WAL, so it may
// date a change or cause a copy, but what it claims is checked against the catalog.
type SchemaChange struct {
	// Altered tables may have changed, and any may have if Wide is set.
	Altered, Dropped []pgtypes.OID
	Wide             bool
	// Born has the table of each partition that was created as one.
	Born map[pgtypes.OID]pgtypes.OID
	// Leaves lists the partitions of altered tables. If Gradual is set, reads may have left out a missing one since an
	// earlier transaction. Regrouped tables may have other ones than before.
	Leaves    map[pgtypes.OID][]pgtypes.OID
	Gradual   bool
	Regrouped []pgtypes.OID
	// Attached are the partitions that the statement may have attached.
	Attached map[pgtypes.OID]Attachment
	// Columns has all that altered tables have ever had, in order. Failed is set if the trigger could not list them.
	Columns map[pgtypes.OID][]ColumnState
	Failed  bool
	// Rewritten is a table of which rows are being written anew. Recast says that they are only cast to its columns' types.
	Rewritten pgtypes.OID
	Recast    bool
}

// Attachment is a partition as it was attached. Link is its postgres.Relation.Attachment.
type Attachment struct {
	Link  string
	Empty bool
}

// ColumnState is a column after a statement.
type ColumnState struct {
	Num                int16
	Name               string
	Type               pgtypes.OID
	Mod                int32
	Dropped, Generated bool
	// New is set if the statement may have added it. Missing then has the values that older rows read as, other than NULL.
	New     bool
	Missing []string
}

// SchemaChangeOf reads a message of the event trigger of that name.
func SchemaChangeOf(message *pglogrepl.LogicalDecodingMessage, name string) (change SchemaChange, is bool) {
	is = message.Transactional && message.Prefix == name && json.Unmarshal(message.Content, &change) == nil
	return change, is
}

func triggerSource(name string) string {
	return strings.Replace(triggerTemplate, "@name", pgtypes.QuoteLiteral(name), 1)
}

// Trigger returns what changes whenever the event trigger does, or "" if that would miss some DDL.
func (p *Publisher) Trigger(survey *postgres.Survey) string {
	found := survey.EventTriggers[p.options.Name]
	if found.Always != len(triggerEvents) || found.Source != p.triggerSource {
		return ""
	}
	return found.Version
}

// tendTrigger installs, renews or removes the event trigger. One that a DBA has disabled stays so.
func (p *Publisher) tendTrigger(ctx context.Context, conn *postgres.Conn, survey *postgres.Survey) (changed bool) {
	found, exists := survey.EventTriggers[p.options.Name]
	sql := dropTriggerSQL(p.options.Name)
	switch {
	case p.options.NoTrigger && !exists, !p.options.NoTrigger && found.Source == p.triggerSource, !p.mayTryTrigger.Load():
		return false
	case !p.options.NoTrigger:
		sql += "; " + p.createTriggerSQL()
	}
	err := conn.Run(ctx, fmt.Sprintf("SET LOCAL lock_timeout = %d; %s", joinPatience.Milliseconds(), sql))
	if err != nil && !postgres.IsPassing(err) && postgres.Code(err) != codes.LockNotAvailable {
		p.mayTryTrigger.Store(false)
		p.toldOfTrigger.Do(func() {
			p.options.Logger.Warn("the capture role may not install or remove the event trigger that reports schema changes: "+
				"make it a superuser for one start", "error", err)
		})
	}
	return err == nil
}

func dropTriggerSQL(name string) string {
	return "DROP SCHEMA IF EXISTS " + postgres.Quote(name) + " CASCADE"
}

// createTriggerSQL makes a new schema, so that no other role has any right in it.
func (p *Publisher) createTriggerSQL() string {
	schema := postgres.Quote(p.options.Name)
	sql := fmt.Sprintf(`CREATE SCHEMA %[1]s; CREATE FUNCTION %[1]s.note_ddl() RETURNS event_trigger LANGUAGE plpgsql SECURITY DEFINER
		SET search_path = pg_catalog, pg_temp SET lock_timeout = '20ms' SET jit = off SET plan_cache_mode = force_generic_plan
		SET DateStyle = ISO SET IntervalStyle = postgres SET TimeZone = UTC SET extra_float_digits = 3 SET bytea_output = hex
		SET client_min_messages = error AS %[2]s; REVOKE ALL ON FUNCTION %[1]s.note_ddl() FROM PUBLIC`, schema, pgtypes.QuoteLiteral(p.triggerSource))
	for suffix, event := range triggerEvents {
		sql += fmt.Sprintf("; CREATE EVENT TRIGGER %s ON %s EXECUTE FUNCTION %s.note_ddl(); ALTER EVENT TRIGGER %[1]s ENABLE ALWAYS",
			postgres.Quote(p.options.Name+"_"+suffix), event, schema)
	}
	// Whoever owns the function can run code in any superuser's DDL, so it must not stay with a role that may be demoted.
	return sql + "; DO " + pgtypes.QuoteLiteral(fmt.Sprintf(`BEGIN IF current_setting('is_superuser')::boolean THEN
		EXECUTE format('ALTER SCHEMA %%1$I OWNER TO %%2$s; ALTER FUNCTION %%1$I.note_ddl() OWNER TO %%2$s', %s, %d::regrole);
		END IF; END`, pgtypes.QuoteLiteral(p.options.Name), bootstrapSuperuser))
}
