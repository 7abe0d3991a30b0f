package relay

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/engine/postgres"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/router/relay/link"
)

// portalSQL gives the text of the client's portal or cursor.
const portalSQL = `SELECT statement FROM pg_catalog.pg_cursor() WHERE name OPERATOR(pg_catalog.=) $1::pg_catalog.text`

// The columns of namesSQL.
const (
	namesRelations = iota
	namesTypes
	namesShadow
	namesCast
)

// namesSQL resolves relations ($1) and types ($2), and looks for what users have made that could stand in for a
// built-in function ($3), operator ($4) or cast. What takes one of an extension's own types cannot: the mirror
// computes nothing on those.
const namesSQL = `SELECT
	ARRAY(SELECT pg_catalog.to_regclass(pg_catalog.unnest($1::pg_catalog.text[]))::pg_catalog.oid),
	ARRAY(SELECT pg_catalog.to_regtype(pg_catalog.unnest($2::pg_catalog.text[]))::pg_catalog.oid),
	(SELECT name FROM (
		SELECT proname, pronamespace, proargtypes::pg_catalog.oid[] FROM pg_catalog.pg_proc
		WHERE proname OPERATOR(pg_catalog.=) ANY ($3::pg_catalog.name[]) AND oid OPERATOR(pg_catalog.>=) '16384'
		UNION ALL SELECT oprname, oprnamespace, ARRAY[oprleft, oprright] FROM pg_catalog.pg_operator
		WHERE oprname OPERATOR(pg_catalog.=) ANY ($4::pg_catalog.name[]) AND oid OPERATOR(pg_catalog.>=) '16384') made (name, space, types)
	WHERE (SELECT nspname FROM pg_catalog.pg_namespace WHERE oid OPERATOR(pg_catalog.=) space) OPERATOR(pg_catalog.=) ANY (pg_catalog.current_schemas(true))
		AND NOT ` + extensionTypeSQL + ` LIMIT 1),
	(SELECT true FROM (SELECT ARRAY[castsource, casttarget] FROM pg_catalog.pg_cast WHERE oid OPERATOR(pg_catalog.>=) '16384'
		AND (castmethod OPERATOR(pg_catalog.=) 'f' OR GREATEST(castsource, casttarget) OPERATOR(pg_catalog.<) '16384')) made (types)
	WHERE NOT ` + extensionTypeSQL + ` LIMIT 1)`

const extensionTypeSQL = `EXISTS (SELECT FROM pg_catalog.pg_type WHERE oid OPERATOR(pg_catalog.=) ANY (types) AND oid OPERATOR(pg_catalog.>=) '16384'
	AND typtype OPERATOR(pg_catalog.=) 'b' AND typcategory OPERATOR(pg_catalog.<>) 'A' OFFSET 0)`

// impliedOperators are those that IN, BETWEEN, CASE, NULLIF and USING apply without naming them.
var impliedOperators = []string{"=", "<>", "<", "<=", ">", ">="}

// The columns of relationsSQL.
const (
	relationOID = iota
	relationFingerprint
	relationHasPolicies
	relationIsFiltered
	relationOptions
)

func relationsSQL(version int) string {
	return `SELECT rel.oid, ` + postgres.FingerprintSQL(version, "rel.oid") + `, relrowsecurity, pg_catalog.row_security_active(rel.oid), reloptions
		FROM pg_catalog.pg_class rel WHERE rel.oid OPERATOR(pg_catalog.=) ANY ($1::pg_catalog.oid[])`
}

// findings are what one round trip on the client's connection has established about a read.
type findings struct {
	// described is the upstream's description of the read, or of its stand-in.
	described link.Description
	// promised is the description of the client's own portal, where that is the read.
	promised []pgproto3.FieldDescription
	// portalText is the text of the client's portal.
	portalText string
	names      link.Row
	relations  []link.Row
}

func arrayOf(texts []string) string {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`)
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = `"` + escape.Replace(text) + `"`
	}
	return "{" + strings.Join(quoted, ",") + "}"
}

func oidArray(oids []pgtypes.OID) string {
	texts := make([]string, len(oids))
	for i, oid := range oids {
		texts[i] = strconv.FormatUint(uint64(oid), 10)
	}
	return "{" + strings.Join(texts, ",") + "}"
}

// bindUpstream has the upstream parse, plan and bind a query without running it. It thereby takes the query's locks
// and checks the role's rights, on views and their tables too, exactly as it would for the query itself.
func (s *session) bindUpstream(sql string, parameters []uint32, values *pgproto3.Bind) messages {
	return append(s.describeUpstream(sql, parameters), &pgproto3.Bind{
		DestinationPortal: privateName, PreparedStatement: privateName,
		ParameterFormatCodes: values.ParameterFormatCodes, Parameters: values.Parameters,
	})
}

func (s *session) describeUpstream(sql string, parameters []uint32) messages {
	return slices.Concat(closePrivate, messages{
		&pgproto3.Parse{Name: privateName, Query: s.encode(sql), ParameterOIDs: parameters},
		&pgproto3.Describe{ObjectType: 'S', Name: privateName},
	})
}

// probe reads the connection's state anew, along with all that the mirror's answer to a read would rest on.
// The locks come first, so that none of it can change before the transaction ends.
func (s *session) probe(x *call, r *read, b *binding, ours bool) (*findings, error) {
	var check messages
	switch {
	case ours:
		check = s.bindUpstream(b.standIn(), b.parameterOIDs(), x.bind)
	case x.statement != nil && !r.nested && s.statements[x.bind.PreparedStatement] == x.statement:
		check = messages{&pgproto3.Describe{ObjectType: 'S', Name: x.bind.PreparedStatement}} // The client's Bind has done it.
	default:
		check = s.bindUpstream(r.text, r.declared, x.bind)
	}
	if x.statement != nil && !r.nested {
		check = append(check, &pgproto3.Describe{ObjectType: 'P', Name: x.portal})
	}
	var functions []string
	for _, call := range r.uses.calls {
		if schema, name := calledName(call); schema == "" {
			functions = append(functions, name)
		}
	}
	questions := []messages{
		check, s.question(stateSQL),
		s.question(namesSQL, arrayOf(slices.Sorted(maps.Keys(b.named))), arrayOf(slices.Sorted(maps.Keys(b.types))),
			arrayOf(functions), arrayOf(slices.Concat(impliedOperators, r.uses.operators))),
		s.question(b.view.relationsSQL, oidArray(b.relations())),
	}
	if x.statement != nil {
		questions = append(questions, s.question(portalSQL, s.decode(x.portal)))
	}
	reply, err := s.ask(questions...)
	if err != nil && !ours && reply.Results == nil {
		return nil, r.place(err)
	} else if err != nil {
		return nil, err
	}
	s.readState(reply.Results[0][0])
	found := &findings{described: reply.Descriptions[0], names: reply.Results[1][0], relations: reply.Results[2]}
	if found.promised = reply.Descriptions[len(reply.Descriptions)-1].Fields; x.statement != nil && len(reply.Results[3]) > 0 {
		found.portalText = reply.Results[3][0][0]
	}
	return found, nil
}

// verify compares the findings with a binding, and returns a doubt where they differ.
func (f *findings) verify(b *binding) error {
	var relations, types []pgtypes.OID
	for _, name := range slices.Sorted(maps.Keys(b.named)) {
		relations = append(relations, b.named[name].OID)
	}
	for _, name := range slices.Sorted(maps.Keys(b.types)) {
		types = append(types, b.types[name])
	}
	switch {
	case f.names[namesRelations] != oidArray(relations):
		return &doubt{reason: "it names a table that the mirror does not have", outdated: true}
	case f.names[namesTypes] != oidArray(types):
		return &doubt{reason: "it names a type that the mirror does not have", outdated: true}
	case f.names[namesShadow] != "" && !b.aboutProxy:
		return &doubt{reason: fmt.Sprintf("the upstream has its own definition of %s", f.names[namesShadow])}
	case f.names[namesCast] != "" && !b.aboutProxy:
		return &doubt{reason: "the upstream has casts of its own"}
	case len(f.relations) != len(b.relations()):
		return &doubt{reason: "one of its tables has been dropped", outdated: true}
	}
	for _, row := range f.relations {
		oid, _ := strconv.ParseUint(row[relationOID], 10, 32)
		if err := verifyRelation(b.view.survey.Relations[pgtypes.OID(oid)], row, len(b.tree.Views) > 0); err != nil {
			return err
		}
	}
	return f.verifyColumns(b)
}

// verifyRelation takes any policy to apply behind a view, where that depends on the view's owner.
func verifyRelation(known *postgres.Relation, row link.Row, behindView bool) error {
	barrier := strings.Contains(row[relationOptions], "security_barrier=") &&
		!slices.ContainsFunc([]string{"f", "off", "n", "0"}, func(no string) bool { return strings.Contains(row[relationOptions], "security_barrier="+no) })
	switch {
	case row[relationIsFiltered] == "t", row[relationHasPolicies] == "t" && behindView:
		return &doubt{reason: fmt.Sprintf(`row-level security applies to table "%s"`, known.Name), forbidden: true}
	case barrier: // The mirror could evaluate a condition, and raise its error, on rows that the view hides.
		return &doubt{reason: fmt.Sprintf(`view "%s" is a security barrier`, known.Name), forbidden: true}
	case row[relationFingerprint] != known.Fingerprint:
		return &doubt{reason: fmt.Sprintf(`the definition of "%s" has changed`, known.Name), outdated: true}
	}
	return nil
}

func (f *findings) verifyColumns(b *binding) error {
	outputs := b.tree.Outputs()
	agree := len(outputs) == len(f.described.Fields)
	for i := 0; agree && i < len(outputs); i++ {
		agree = uint32(outputs[i].T.OID) == f.described.Fields[i].DataTypeOID
	}
	if !agree {
		return &doubt{reason: "the upstream gives its columns other types"}
	}
	if !slices.EqualFunc(f.promised, f.described.Fields, func(a, b pgproto3.FieldDescription) bool { return a.DataTypeOID == b.DataTypeOID }) {
		return pgerr.New(codes.FeatureNotSupported, "cached plan must not change result type")
	}
	return nil
}
