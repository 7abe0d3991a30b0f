package pglogical

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg_query "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/engine/postgres"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
)

// clientPatience is short, since the lock may be held by the very client that waits.
const clientPatience = 300 * time.Millisecond

// BeforeDDL takes out of our publication the tables that statements would leave unable to be updated, or could not
// alter while they are published. It keeps them out until done is called, once the client's transaction has ended.
// Where the event trigger is installed, it leaves nearly all of that to it.
//
// If that transaction has locked such a table, nobody else can take it out. The returned SQL then does, when run on
// the client's connection first. For a role that may not, the publication stops carrying updates and deletes until
// done, which takes no lock but costs every table a new copy.
func (p *Publisher) BeforeDDL(ctx context.Context, statements []*pg_query.Node, searchPath []string, role string) (sql string, done func()) {
	p.mu.Lock()
	survey := p.tended
	p.mu.Unlock()
	var members []*postgres.Relation
	for _, statement := range statements {
		for _, table := range p.endangered(ctx, survey, statement, searchPath) {
			members = append(members, survey.Family(survey.Root(table))...)
		}
	}
	if len(members) == 0 {
		return "", func() {}
	}
	p.hold(members, +1)
	var paused bool
	err := p.session.Do(ctx, func(conn *postgres.Conn) (err error) {
		if sql, err = p.leaveAll(ctx, conn, members); sql == "" || err != nil {
			return err
		}
		if paused, err = p.pauseUnlessOwner(ctx, conn, role); paused {
			sql = ""
		}
		return err
	})
	if err != nil {
		p.options.Logger.Warn("could not take a table out of the publication before a schema change", "error", err)
	}
	return sql, sync.OnceFunc(func() {
		p.hold(members, -1)
		if paused {
			p.pause(-1)
		}
	})
}

func (p *Publisher) hold(tables []*postgres.Relation, by int) {
	p.joining.Lock()
	defer p.joining.Unlock()
	for _, table := range tables {
		if p.held[table.OID] += by; p.held[table.OID] == 0 {
			delete(p.held, table.OID)
		}
	}
}

// leaveAll returns a statement for the tables that are locked.
func (p *Publisher) leaveAll(ctx context.Context, conn *postgres.Conn, tables []*postgres.Relation) (rest string, err error) {
	var published struct{ OIDs []pgtypes.OID }
	if err := conn.Get(ctx, &published, `SELECT array_agg(prrelid::int8) AS oids FROM pg_publication_rel
		JOIN pg_publication p ON p.oid = prpubid WHERE pubname = `+pgtypes.QuoteLiteral(p.name())); err != nil {
		return "", err
	}
	var block strings.Builder
	for _, table := range tables {
		if !slices.Contains(published.OIDs, table.OID) {
			continue
		}
		switch err := p.leave(ctx, conn, table, clientPatience); postgres.Code(err) {
		case codes.LockNotAvailable:
			// The client may have renamed the table, or taken it out already.
			drop := pgtypes.QuoteLiteral("ALTER PUBLICATION " + postgres.Quote(p.name()) + " DROP TABLE ONLY ")
			fmt.Fprintf(&block, "BEGIN EXECUTE %s || %d::pg_catalog.regclass; "+
				"EXCEPTION WHEN undefined_object OR undefined_table OR syntax_error OR insufficient_privilege THEN END; ", drop, table.OID)
		case codes.UndefinedObject, codes.UndefinedTable:
		default:
			if err != nil {
				return "", err
			}
		}
	}
	if block.Len() == 0 {
		return "", nil
	}
	return "DO " + pgtypes.QuoteLiteral("BEGIN "+block.String()+"END"), nil
}

func (p *Publisher) pauseUnlessOwner(ctx context.Context, conn *postgres.Conn, role string) (paused bool, err error) {
	var client struct{ Owns bool }
	err = conn.Get(ctx, &client, fmt.Sprintf("SELECT pg_has_role(r.oid, pubowner, 'USAGE') AS owns FROM pg_publication, pg_roles r "+
		"WHERE pubname = %s AND rolname = %s", pgtypes.QuoteLiteral(p.name()), pgtypes.QuoteLiteral(role)))
	if err != nil || client.Owns {
		return false, err
	}
	p.pause(+1)
	if err := p.setActions(ctx, conn, "insert, truncate"); err != nil {
		p.pause(-1)
		return false, err
	}
	return true, nil
}

func (p *Publisher) pause(by int) {
	p.joining.Lock()
	defer p.joining.Unlock()
	p.pauses += by
}

func (p *Publisher) setActions(ctx context.Context, conn *postgres.Conn, actions string) error {
	return conn.Run(ctx, fmt.Sprintf("SET LOCAL lock_timeout = %d; ALTER PUBLICATION %s SET (publish = '%s')",
		leavePatience.Milliseconds(), postgres.Quote(p.name()), actions))
}

// endangered lists the tables whose replica identity or logging a statement may take away.
func (p *Publisher) endangered(ctx context.Context, survey *postgres.Survey, statement *pg_query.Node, searchPath []string) (tables []*postgres.Relation) {
	// The event trigger is in time for all but a statement that commits on its way.
	if survey == nil || p.Trigger(survey) != "" && !statement.GetDropStmt().GetConcurrent() {
		return nil
	}
	if drop := statement.GetDropStmt(); drop.GetBehavior() == pg_query.DropBehavior_DROP_CASCADE {
		tables = p.keyedBy(ctx, survey, drop)
	}
	if alter := statement.GetAlterTableStmt(); alter != nil {
		found := survey.Catalog.FindRelation(alter.Relation.Schemaname, alter.Relation.Relname, searchPath)
		if found != nil && slices.ContainsFunc(alter.Cmds, func(c *pg_query.Node) bool { return endangers(c.GetAlterTableCmd(), found, survey) }) {
			tables = append(tables, survey.Relations[found.OID])
		}
	}
	if drop := statement.GetDropStmt(); drop.GetRemoveType() == pg_query.ObjectType_OBJECT_INDEX {
		for _, object := range drop.Objects {
			names := parse.Names(object.GetList().GetItems())
			schemas := searchPath
			if len(names) > 1 {
				schemas = names[len(names)-2 : len(names)-1]
			}
			for _, table := range survey.Relations {
				index := identityIndexOf(table.Relation)
				if index != nil && index.Name == names[len(names)-1] && slices.Contains(schemas, table.Schema) {
					tables = append(tables, table)
				}
			}
		}
	}
	return tables
}

// namedIn says where the objects are found, by name, that a column can depend on.
var namedIn = map[pg_query.ObjectType]string{
	pg_query.ObjectType_OBJECT_TYPE: "pg_type WHERE typname", pg_query.ObjectType_OBJECT_DOMAIN: "pg_type WHERE typname",
	pg_query.ObjectType_OBJECT_TABLE: "pg_class WHERE relname", pg_query.ObjectType_OBJECT_VIEW: "pg_class WHERE relname",
	pg_query.ObjectType_OBJECT_SCHEMA: "pg_namespace WHERE nspname", pg_query.ObjectType_OBJECT_EXTENSION: "pg_extension WHERE extname",
	pg_query.ObjectType_OBJECT_COLLATION: "pg_collation WHERE collname", pg_query.ObjectType_OBJECT_FUNCTION: "pg_proc WHERE proname",
}

// keyedBy lists the tables with a key column that depends on an object of a dropped one's name, in whichever schema.
func (p *Publisher) keyedBy(ctx context.Context, survey *postgres.Survey, drop *pg_query.DropStmt) (tables []*postgres.Relation) {
	from, matters := namedIn[drop.RemoveType]
	if !matters {
		return nil
	}
	var names []string
	for _, object := range drop.Objects {
		parts := slices.Concat([]*pg_query.Node{object}, object.GetList().GetItems(), object.GetTypeName().GetNames(), object.GetObjectWithArgs().GetObjname())
		names = append(names, pgtypes.QuoteLiteral(parts[len(parts)-1].GetString_().GetSval()))
	}
	var keyed struct{ OIDs []pgtypes.OID }
	// If the source cannot be asked, it cannot be told to unpublish a table either.
	_ = p.session.Do(ctx, func(conn *postgres.Conn) error {
		return conn.Get(ctx, &keyed, `WITH RECURSIVE doomed (class, object, part) AS (
				SELECT tableoid, oid, 0 FROM `+from+` IN (`+strings.Join(names, ", ")+`)
				UNION SELECT classid, objid, objsubid FROM doomed JOIN pg_depend ON (refclassid, refobjid) = (class, object) AND part IN (0, refobjsubid))
			SELECT array_agg(DISTINCT indrelid::int8) AS oids FROM doomed JOIN pg_index ON class = 'pg_class'::regclass AND indrelid = object
			WHERE (indisprimary OR indisreplident) AND part = ANY (indkey)`)
	})
	for _, oid := range keyed.OIDs {
		if table := survey.Relations[oid]; table != nil {
			tables = append(tables, table)
		}
	}
	return tables
}

// endangers errs on the side of yes, since earlier statements of the transaction may have changed the identity.
func endangers(command *pg_query.AlterTableCmd, table *catalog.Relation, survey *postgres.Survey) bool {
	var keys []*catalog.Index
	for _, index := range table.Indexes {
		if key := table.ConstraintOf(index); index.ReplicaIdentity || key != nil && key.Kind == catalog.PrimaryKey {
			keys = append(keys, index)
		}
	}
	switch command.GetSubtype() {
	case pg_query.AlterTableType_AT_SetUnLogged:
		return true
	case pg_query.AlterTableType_AT_ReplicaIdentity:
		virtual := func(a postgres.Attribute) bool { return a.Generation == "v" }
		return command.Def.GetReplicaIdentityStmt().GetIdentityType() != identityFull || slices.ContainsFunc(survey.Relations[table.OID].Attributes, virtual)
	case pg_query.AlterTableType_AT_DropConstraint:
		return slices.ContainsFunc(keys, func(key *catalog.Index) bool { return key.Name == command.Name })
	case pg_query.AlterTableType_AT_DropColumn:
		return slices.ContainsFunc(keys, func(key *catalog.Index) bool {
			return slices.Contains(sortedNames(table, indexColumns(key)), command.Name)
		})
	default:
		return false
	}
}
