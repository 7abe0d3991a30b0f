package relay

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
	"github.com/yoda-proxy/yoda/router"
	"github.com/yoda-proxy/yoda/router/relay/link"
)

// The probe is the one round trip on the client's connection before the mirror answers. It reads no catalog table,
// so it is quick to plan and never worth compiling. What needs those is in definitions.go.

// portalSQL gives the text of the client's portal or cursor.
const portalSQL = `SELECT statement FROM pg_catalog.pg_cursor() WHERE name OPERATOR(pg_catalog.=) $1::pg_catalog.text`

// Binding a costly query, or explaining it, starts its JIT compilation. These two go around that.
const (
	suspendJITSQL = `SELECT pg_catalog.set_config('yoda_proxy.jit', pg_catalog.current_setting('jit'), true), pg_catalog.set_config('jit', 'off', true)`
	resumeJITSQL  = `SELECT pg_catalog.set_config('jit', pg_catalog.current_setting('yoda_proxy.jit'), true)`
)

// Ordering many joins can take the planner longer than the mirror needs for the answer. A plan that never runs can have any order.
const (
	hastenPlannerSQL = `SELECT pg_catalog.set_config(pg_catalog.textcat('yoda_proxy.', name), pg_catalog.current_setting(name), true), pg_catalog.set_config(name, setting, true)
		FROM (VALUES ('geqo_threshold', '4'), ('geqo_pool_size', '2'), ('geqo_generations', '1')) haste (name, setting)`
	restorePlannerSQL = `SELECT pg_catalog.set_config(name, pg_catalog.current_setting(pg_catalog.textcat('yoda_proxy.', name)), true)
		FROM (VALUES ('geqo_threshold'), ('geqo_pool_size'), ('geqo_generations')) haste (name)`
	manyScans = 6
)

// namesSQL resolves relations ($1) and types ($2). The two lists are its columns, padded with NULLs.
// Subqueries would take longer to plan than all of this does.
const namesSQL = `SELECT pg_catalog.to_regclass(pg_catalog.unnest($1::pg_catalog.text[]))::pg_catalog.oid,
	pg_catalog.to_regtype(pg_catalog.unnest($2::pg_catalog.text[]))::pg_catalog.oid`

// The columns of namesSQL.
const (
	namesRelation = iota
	namesType
)

// jitRows is the size of tables below which a plan is hardly ever costly enough to be compiled.
const jitRows = 1_000

// findings are what a probe has established about a read.
type findings struct {
	// described is the upstream's description of the read, or of its stand-in.
	described link.Description
	// promised is the description of the client's own portal, where that is the read.
	promised []pgproto3.FieldDescription
	// portalText is the text of the client's portal.
	portalText string
	// names is the answer to namesSQL.
	names []link.Row
	// plan is the planner's, as JSON, if it was asked for.
	plan string
	// settings are those that the read asks for.
	settings map[string]string
	// denied says why the role may not get through the read's functions. Nothing else is found then.
	denied string
}

func arrayOf(texts []string) string {
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = `"` + elementEscapes.Replace(text) + `"`
	}
	return "{" + strings.Join(quoted, ",") + "}"
}

var elementEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

func oidArray(oids []pgtypes.OID) string {
	texts := make([]string, len(oids))
	for i, oid := range oids {
		texts[i] = strconv.FormatUint(uint64(oid), 10)
	}
	return "{" + strings.Join(texts, ",") + "}"
}

// elementsOf splits an array whose elements need no quotes.
func elementsOf(array string) []string {
	return strings.FieldsFunc(array, func(r rune) bool { return r == '{' || r == ',' || r == '}' })
}

// bindUpstream has the upstream parse, plan and bind a query without running it. It thereby takes the query's locks
// and checks the role's rights, on views and their tables too, exactly as it would for the query itself.
func (s *session) bindUpstream(sql string, parameters []uint32, values *pgproto3.Bind) messages {
	return append(s.describeUpstream(sql, parameters), bindPrivate(values))
}

func bindPrivate(values *pgproto3.Bind) *pgproto3.Bind {
	return &pgproto3.Bind{
		DestinationPortal: privateName, PreparedStatement: privateName,
		ParameterFormatCodes: values.ParameterFormatCodes, Parameters: values.Parameters,
	}
}

func (s *session) describeUpstream(sql string, parameters []uint32) messages {
	return append(s.parseUpstream(sql, parameters), &pgproto3.Describe{ObjectType: 'S', Name: privateName})
}

func (s *session) parseUpstream(sql string, parameters []uint32) messages {
	return slices.Concat(closePrivate, messages{&pgproto3.Parse{Name: privateName, Query: s.encode(sql), ParameterOIDs: parameters}})
}

// check returns the messages that describe the read, take its locks and check its rights, and whether they plan it.
// EXPLAIN does the last two as well as Bind does.
func (g *reading) check(explain bool) (check messages, plans bool, err error) {
	x, r := g.call, g.read
	switch {
	case g.ours:
		standIn, err := g.binding.standIn()
		return g.bindUpstream(standIn, g.binding.parameterOIDs(), x.bind), false, err
	case x.statement != nil && !r.nested && g.statements[x.bind.PreparedStatement] == x.statement:
		check = messages{&pgproto3.Describe{ObjectType: 'S', Name: x.bind.PreparedStatement}} // The client's Bind has done the rest.
	case !explain:
		return g.bindUpstream(r.text, r.declared, x.bind), true, nil
	default:
		check = g.describeUpstream(r.text, r.declared)
	}
	if explain {
		check = slices.Concat(check, closePrivate, messages{
			&pgproto3.Parse{Name: privateName, Query: "EXPLAIN (FORMAT JSON) " + g.encode(r.parsed.Text), ParameterOIDs: r.declared},
			bindPrivate(x.bind), &pgproto3.Execute{Portal: privateName},
		})
	}
	return check, explain, nil
}

// probe reads the connection's state anew, along with what the read's names mean there.
// The locks come first, so that none of it can change before the transaction ends.
func (g *reading) probe(explain bool) (*findings, error) {
	x, r, b := g.call, g.read, g.binding
	locks, denied, err := g.checkFunctions()
	if err != nil || denied != "" {
		return &findings{denied: denied}, err
	}
	check, plans, err := g.check(explain)
	if err != nil {
		return nil, err
	}
	if plans && !explain && len(b.tree.Scans) >= manyScans {
		check = slices.Concat(g.question(hastenPlannerSQL), check, g.question(restorePlannerSQL))
	}
	explained := 0
	if plans && slices.ContainsFunc(b.profile.Tables, g.mayNeedJIT) {
		explained, check = 1, slices.Concat(g.question(suspendJITSQL), check, g.question(resumeJITSQL))
	}
	if x.statement != nil && !r.nested {
		check = append(check, &pgproto3.Describe{ObjectType: 'P', Name: x.portal})
	} else if x.executes != nil { // This fails if its columns are no longer those that it was prepared with.
		check = append(check, &pgproto3.Describe{ObjectType: 'S', Name: x.executes.name})
	}
	names := g.question(namesSQL, arrayOf(slices.Sorted(maps.Keys(b.named))), arrayOf(slices.Sorted(maps.Keys(b.types))))
	var asked, portal messages
	if len(b.settings) > 0 {
		asked = g.question(askedSQL, arrayOf(b.settings))
	}
	if x.statement != nil {
		portal = g.question(portalSQL, g.decode(x.portal))
	}
	reply, err := g.ask(check, locks, asked, portal, names, g.stateQuestions)
	if err != nil {
		return nil, cmp.Or(onlyIf(!g.ours && reply.Descriptions == nil, r.place(err)), err)
	}
	results := g.readState(reply)
	found := &findings{described: reply.Descriptions[0], promised: reply.Descriptions[len(reply.Descriptions)-1].Fields, names: results[len(results)-1]}
	if results = results[:len(results)-1]; portal != nil {
		if texts := results[len(results)-1]; len(texts) > 0 {
			found.portalText = texts[0][0]
		}
		results = results[:len(results)-1]
	}
	if asked != nil {
		found.settings = g.askedSettings(results[len(results)-1])
	}
	if explain {
		found.plan = g.decode(results[explained][0][0])
	}
	return found, nil
}

func (r *Relay) mayNeedJIT(table *catalog.Relation) bool {
	rows, _ := r.mirroredRows(table)
	return rows >= jitRows
}

// verify compares the findings, and the upstream's definitions, with the binding. It returns a doubt where they differ.
func (g *reading) verify(ctx context.Context, f *findings) error {
	b := g.binding
	for i, name := range slices.Sorted(maps.Keys(b.named)) {
		if f.names[i][namesRelation] != strconv.Itoa(int(b.named[name].OID)) {
			return &doubt{reason: "it names a table that the mirror does not have", outdated: true, lasting: true}
		}
	}
	for i, name := range slices.Sorted(maps.Keys(b.types)) {
		if f.names[i][namesType] != strconv.Itoa(int(b.types[name])) {
			return &doubt{reason: "it names a type that the mirror does not have", outdated: true, lasting: true}
		}
	}
	if err := g.verifyDefinitions(ctx); err != nil {
		return err
	}
	if err := f.verifyColumns(b); err != nil {
		return err
	}
	return g.checkDropped(b)
}

func (f *findings) verifyColumns(b *binding) error {
	sameType := func(output *plan.Column, field pgproto3.FieldDescription) bool {
		return uint32(output.T.OID) == field.DataTypeOID
	}
	if !slices.EqualFunc(b.tree.Outputs(), f.described.Fields, sameType) {
		return &doubt{reason: "the upstream gives its columns other types", lasting: true}
	}
	if !slices.EqualFunc(f.promised, f.described.Fields, func(a, b pgproto3.FieldDescription) bool { return a.DataTypeOID == b.DataTypeOID }) {
		return router.ErrResultChanged
	}
	return nil
}
