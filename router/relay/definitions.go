package relay

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/yoda-proxy/yoda/internal/engine/postgres"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
	"github.com/yoda-proxy/yoda/router/relay/link"
)

// definitionsSQL looks, on the schemas $1, for what users have made that could stand in for a known function ($2), operator
// ($3) or collation ($8), and for casts among built-in types, the types $4 and the rows of the relations $5. Then come those
// relations' fingerprints, and the stamps of the roles $6, of the policies of the tables $7 and of the functions named $11.
// The objects $9 are known, and the last column counts those found by name. What takes an extension's type does not count
// either, unless that is among the types $10, which the mirror computes on.
func definitionsSQL(version int) string {
	const isStranger = `oid <> ALL ($9::pg_catalog.oid[]) AND NOT EXISTS (SELECT FROM pg_catalog.pg_type WHERE oid = ANY (types)
		AND oid >= 16384 AND typtype = 'b' AND typcategory <> 'A' AND oid <> ALL ($10::pg_catalog.oid[]) OFFSET 0)`
	return `WITH named AS MATERIALIZED (SELECT * FROM (
		SELECT oid, proname, pronamespace, proargtypes::pg_catalog.oid[] FROM pg_catalog.pg_proc WHERE proname = ANY ($2::pg_catalog.name[]) AND oid >= 16384
		UNION ALL SELECT oid, oprname, oprnamespace, ARRAY[oprleft, oprright] FROM pg_catalog.pg_operator WHERE oprname = ANY ($3::pg_catalog.name[]) AND oid >= 16384
		UNION ALL SELECT oid, collname, collnamespace, NULL FROM pg_catalog.pg_collation WHERE collname = ANY ($8::pg_catalog.name[]) AND oid >= 16384
		) made (oid, name, space, types)
	WHERE (SELECT nspname FROM pg_catalog.pg_namespace WHERE oid = space) = ANY ($1::pg_catalog.name[]))
	SELECT (SELECT name FROM named WHERE ` + isStranger + ` LIMIT 1),
	(SELECT true FROM (SELECT oid, ARRAY[castsource, casttarget] FROM pg_catalog.pg_cast,
			(SELECT $4::pg_catalog.oid[] || ARRAY(SELECT reltype FROM pg_catalog.pg_class WHERE oid = ANY ($5::pg_catalog.oid[])) OFFSET 0) query (used)
		WHERE oid >= 16384 AND (castmethod = 'f' OR GREATEST(castsource, casttarget) < 16384 OR castsource = ANY ($10) OR casttarget = ANY ($10))
			AND (castsource < 16384 OR castsource = ANY (used)) AND (casttarget < 16384 OR casttarget = ANY (used))) made (oid, types)
	WHERE ` + isStranger + ` LIMIT 1),
	ARRAY(SELECT ` + postgres.FingerprintSQL(version, "rel.oid") + ` FROM pg_catalog.unnest($5) WITH ORDINALITY rel (oid, n) ORDER BY n),
	` + postgres.StampsSQL(version, "$6", "$7", "$11") + `,
	(SELECT pg_catalog.count(*) FROM named WHERE oid = ANY ($9))`
}

// impliedOperators are those that IN, BETWEEN, CASE, NULLIF and USING apply without naming them.
var impliedOperators = []string{"=", "<>", "<", "<=", ">", ">="}

// verifyDefinitions returns a doubt unless the upstream's definitions are those that the read was bound to.
// The client's transaction holds the locks that keep them so.
func (g *reading) verifyDefinitions(ctx context.Context) error {
	b, st := g.binding, &g.state
	switch {
	case b.aboutProxy && len(b.tree.FunctionNames) == 0:
		return nil
	case st.row[stateStarted] != b.view.survey.Started:
		return &doubt{reason: "the upstream has restarted", outdated: true}
	}
	sought, upstream := b.sought, b.view.catalog.Upstream
	functions := slices.Clone(sought.Functions)
	for _, call := range b.uses.calls {
		if schema, name := calledName(call); schema == "" {
			functions = append(functions, name)
		}
	}
	// For these names the stamps vouch for every overload.
	functions = slices.DeleteFunc(functions, func(name string) bool { return slices.Contains(b.tree.FunctionNames, name) })
	schemas, operators := slices.Concat(st.path, sought.Schemas), slices.Concat(impliedOperators, b.uses.operators)
	visible := upstream.Visible(schemas, functions, operators, sought.Collations)
	arguments := []string{
		arrayOf(schemas), arrayOf(functions), arrayOf(operators), oidArray(b.usedTypes()), oidArray(b.defined()),
		oidArray(b.tree.Readers), oidArray(b.tree.Secured), arrayOf(sought.Collations), oidArray(slices.Concat(visible, upstream.Casts)),
		oidArray(upstream.TypeOIDs()), arrayOf(b.tree.FunctionNames),
	}
	var row link.Row
	switch {
	case st.wrote(): // Only the transaction itself sees what it may have changed.
	case st.holdsSnapshot():
		// The transaction would be shown the definitions of its snapshot, although its reads follow the present ones.
		if row = g.inspector.ask(ctx, b.view.definitionsSQL, arguments); row == nil && g.readsSnapshot() {
			return &doubt{reason: "the upstream's present definitions cannot be read"}
		}
	default:
		row = g.inspector.askOnce(ctx, st.row[stateStarted]+st.row[stateSnapshot], b.view.definitionsSQL, arguments)
	}
	if row == nil {
		reply, err := g.ask(g.question(suspendJITSQL), g.question(b.view.definitionsSQL, arguments...), g.question(resumeJITSQL))
		if err != nil {
			return err
		}
		row = reply.Results[1][0]
		row[0] = g.decode(row[0])
	}
	switch shadowed, cast := row[0], row[1]; {
	case shadowed != "":
		return &doubt{reason: "the upstream has its own definition of " + shadowed, outdated: true, lasting: true}
	case cast != "":
		return &doubt{reason: "the upstream has casts of its own", lasting: true}
	case row[4] != strconv.Itoa(len(visible)):
		return &doubt{reason: "an extension or a collation has changed", outdated: true}
	}
	fingerprints := elementsOf(row[2])
	for i, oid := range b.defined() {
		if known := b.view.survey.Relations[oid]; i >= len(fingerprints) || fingerprints[i] != known.Fingerprint {
			return &doubt{reason: fmt.Sprintf(`the definition of "%s" has changed`, known.Name), outdated: true}
		}
	}
	return b.verifyStamps(row[3])
}

// usedTypes lists the users' types that the read names or computes with, and their arrays' elements.
func (b *binding) usedTypes() []pgtypes.OID {
	used := slices.Collect(maps.Values(b.types))
	eachExpr(b.tree, func(e plan.Expr) {
		elem, _ := e.Type().Elem()
		for _, oid := range []pgtypes.OID{e.Type().OID, elem.OID} {
			if oid >= catalog.FirstUserOID && !slices.Contains(used, oid) {
				used = append(used, oid)
			}
		}
	})
	return used
}

// inspectionTime is how long a read waits for the inspector, and inspectionPause how long that rests after a failure.
const inspectionTime, inspectionPause = time.Second, 10 * time.Second

// inspector asks about definitions on a connection of the proxy's own. There the question can stay prepared, which
// saves most of its time, whereas on a client's connection the client would see it, and could drop it.
type inspector struct {
	session *postgres.Session
	// prepared is the connection that has the statement. Only the session's holder touches it.
	prepared *postgres.Conn
	retryAt  atomic.Int64
	// answers are the latest, by their arguments.
	answers *lru.Cache[string, inspection]
}

type inspection struct {
	snapshot string
	row      link.Row
}

func newInspector(source *postgres.Source) *inspector {
	answers, _ := lru.New[string, inspection](maxSyntaxes) // It fails only on a size below one.
	return &inspector{session: source.NewSession(), answers: answers}
}

// askOnce is ask for a snapshot that has just been taken. While that stays the same, no transaction has ended.
func (in *inspector) askOnce(ctx context.Context, snapshot, sql string, arguments []string) link.Row {
	key := strings.Join(arguments, "")
	if known, _ := in.answers.Get(key); known.snapshot == snapshot {
		return known.row
	}
	row := in.ask(ctx, sql, arguments)
	if row != nil {
		in.answers.Add(key, inspection{snapshot, row})
	}
	return row
}

// ask returns nil if it cannot.
func (in *inspector) ask(ctx context.Context, sql string, arguments []string) (row link.Row) {
	if time.Now().UnixNano() < in.retryAt.Load() {
		return nil
	}
	// A client's cancel request must not cost the connection.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), inspectionTime)
	defer cancel()
	parameters := make([][]byte, len(arguments))
	for i, argument := range arguments {
		parameters[i] = []byte(argument)
	}
	err := in.session.Do(ctx, func(conn *postgres.Conn) error {
		if in.prepared != conn {
			if err := conn.Run(ctx, "SET plan_cache_mode = force_generic_plan"); err != nil {
				return err
			} else if _, err := conn.Prepare(ctx, privateName, sql, nil); err != nil {
				return err
			}
			in.prepared = conn
		}
		result := conn.ExecPrepared(ctx, privateName, parameters, nil, nil).Read()
		if result.Err == nil {
			for _, value := range result.Rows[0] {
				row = append(row, string(value))
			}
		}
		return result.Err
	})
	if err != nil {
		in.retryAt.Store(time.Now().Add(inspectionPause).UnixNano())
	}
	return row
}
