package relay

import (
	"context"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5/pgproto3"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/cdc/logical"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/olap"
	"github.com/yoda-proxy/yoda/router"
	"github.com/yoda-proxy/yoda/router/timetravel"
)

// grantsSQL has a row for each of the tables $1, which are in the schemas $2 and have the last columns $3. It reads no catalog table,
// which would show the transaction's snapshot. Its first column is NULL for a table that is gone.
const grantsSQL = `SELECT whole, pg_catalog.has_schema_privilege(space, 'USAGE'), pg_catalog.row_security_active(rel),
	CASE WHEN NOT whole THEN ARRAY(SELECT num FROM pg_catalog.generate_series(1, last) num
		WHERE pg_catalog.has_column_privilege(rel, num::pg_catalog.int2, 'SELECT')) END
	FROM (SELECT pg_catalog.unnest($1::pg_catalog.oid[]), pg_catalog.unnest($2::pg_catalog.oid[]), pg_catalog.unnest($3::pg_catalog.int4[])) asked (rel, space, last),
	pg_catalog.has_table_privilege(rel, 'SELECT') whole`

// grants asks the upstream. As elsewhere, a dropped table's history is its last owner's.
func (s *session) grants(v *view, tables []*olap.Table) ([]timetravel.Grant, error) {
	oids, schemas, lasts := make([]pgtypes.OID, len(tables)), make([]pgtypes.OID, len(tables)), make([]string, len(tables))
	for i, t := range tables {
		if relation := v.survey.Relations[t.Relation.OID]; relation != nil && t.State != olap.Dropped {
			oids[i], schemas[i] = relation.OID, relation.SchemaOID
		}
		lasts[i] = strconv.Itoa(int(t.Relation.LastColumnNum))
	}
	reply, err := s.ask(s.question(suspendJITSQL), s.question(grantsSQL, oidArray(oids), oidArray(schemas), arrayOf(lasts)), s.question(resumeJITSQL))
	if err != nil {
		return nil, err
	}
	grants, owns := make([]timetravel.Grant, len(tables)), map[string]bool{}
	for i, row := range reply.Results[1] {
		switch owner := tables[i].Owner; {
		case row[0] == "":
			if _, asked := owns[owner]; !asked {
				if owns[owner], err = s.isOwner(owner); err != nil {
					return nil, err
				}
			}
			grants[i].Whole = owns[owner]
		case row[1] == "t":
			grants[i] = timetravel.Grant{Whole: row[0] == "t", Restricted: row[2] == "t"}
			for _, num := range elementsOf(row[3]) {
				number, _ := strconv.ParseInt(num, 10, 16)
				grants[i].Columns = append(grants[i].Columns, int16(number))
			}
		}
	}
	return grants, nil
}

// readable is bind.Context.Readable.
func (s *session) readable(v *view) (readable []*catalog.Relation, all bool, err error) {
	if superuser, err := s.isOwner(""); superuser || err != nil {
		return nil, superuser, err
	}
	tables := slices.DeleteFunc(s.Mirror.Tables(), func(t *olap.Table) bool {
		named := v.catalog.FindRelation(t.Relation.Schema, t.Relation.Name, nil)
		if t.State == olap.Dropped {
			return named != nil || s.mirror.Dropped(t.Relation.Schema, t.Relation.Name) != t.Relation
		}
		return t.IsCopied() || t.State == olap.Unmirrored || named == nil || named.OID != t.Relation.OID
	})
	grants, err := s.grants(v, tables)
	for i, grant := range grants {
		if grant.Any() {
			readable = append(readable, tables[i].Relation)
		}
	}
	return readable, false, err
}

// transactions reads yoda.transactions for a statement that the mirror cannot run.
func (s *session) transactions(ctx context.Context) (pgtypes.Rows, error) {
	named := &pg.RangeVar{Schemaname: catalog.YodaSchema, Relname: catalog.AllTransactions.Name, Inh: true, Location: -1}
	all, err := builtRead(&parse.Statement{Node: parse.SelectColumns(named, pg.MakeAStarNode())})
	if err != nil {
		return nil, err
	}
	return s.reader.QueryMirror(ctx, s.newReading(&call{simple: true, bind: &pgproto3.Bind{}}, all))
}

// Grants implements timetravel.Host.
func (f *functionState) Grants(ctx context.Context, tables []*olap.Table) ([]timetravel.Grant, error) {
	v := f.session.currentView(ctx)
	if v == nil {
		return nil, errNoDefinitions
	}
	return f.session.grants(v, tables)
}

// Await implements timetravel.Host.
func (f *functionState) Await(ctx context.Context) error {
	s := f.session
	if s.Broken != nil {
		return unavailable(s.Broken)
	}
	s.followSchemaChanges(ctx)
	if err := s.rereadState(); err != nil {
		return err
	}
	for _, status := range s.Pipeline.Status() { // A poll that is not merged yet holds back every later transaction.
		if status.Source != logical.Name && status.Err == nil {
			_ = s.Pipeline.CatchUp(ctx, status.Source) // Polled tables are as of their last cycle in any case.
		}
	}
	return s.reader.Await(ctx, router.Position{
		Tables: []*catalog.Relation{catalog.AllTransactions}, LSN: s.state.position(), Fingerprints: map[pgtypes.OID]string{},
	})
}
