package relay

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/engine/postgres"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/router"
	"github.com/yoda-proxy/yoda/router/cursor"
)

// feedBytes is about how much of a fed write's rows is held in memory. More than that waits in a temporary table upstream.
const feedBytes = 8 << 20

// runFed runs the query of a fed write, and gives the upstream the statement with its rows.
func (s *session) runFed(x *call, c *command, w *fedWrite) (answered bool, err error) {
	if s.state.restricted() {
		return false, cmp.Or[error](s.state.invalid, errAsOfWrite)
	}
	parameters := make([]uint32, len(x.bind.Parameters))
	if x.statement != nil {
		copy(parameters, x.statement.standInParameters)
	}
	w.declare(parameters)
	opened, err := s.open(w.queryCall(x), w.query, cursor.NoScroll)
	if opened == nil {
		return false, err
	}
	defer opened.close()
	source, batch, err := s.gather(opened, len(parameters)+1, w.creates.GetSkipData())
	if err != nil {
		return false, router.WhyCanceled(opened.ctx, err)
	}
	query, err := s.feedQuery(opened, source, w.creates != nil)
	if err != nil {
		return false, err
	}
	sql, err := w.with(query)
	if err != nil {
		return false, err
	}
	prepare, bind := s.parseUpstream(sql, append(parameters, uint32(pgtypes.ByteaOID))), withBatch(x.bind, batch)
	if x.simple {
		s.noteRelayed(c.Gist, nil)
		return true, s.runForClient(append(prepare, bind))
	}
	// The client's portal becomes the real statement's, so that its Execute, and any later one, is relayed.
	bind.DestinationPortal = x.portal
	_, err = s.ask(prepare, messages{&pgproto3.Close{ObjectType: 'P', Name: x.portal}, bind})
	return false, err
}

// queryCall is the call of the query alone, in which the parameters that it does not read are NULL.
func (w *fedWrite) queryCall(x *call) *call {
	inner, uses := *x, w.queryParameters()
	inner.formatsOwnRows, inner.bind = true, new(*x.bind)
	inner.bind.Parameters = slices.Clone(x.bind.Parameters)
	for position := range inner.bind.Parameters {
		if uses[position] == 0 {
			inner.bind.Parameters[position] = nil
		}
	}
	return &inner
}

// withBatch is a private Bind of the client's parameters, and of one more.
func withBatch(client *pgproto3.Bind, batch []byte) *pgproto3.Bind {
	formats := slices.Clone(client.ParameterFormatCodes)
	if len(formats) <= 1 {
		formats = slices.Repeat([]int16{append(formats, pgproto3.TextFormat)[0]}, len(client.Parameters))
	}
	return &pgproto3.Bind{
		DestinationPortal: privateName, PreparedStatement: privateName, ResultFormatCodes: client.ResultFormatCodes,
		ParameterFormatCodes: append(formats, pgproto3.BinaryFormat), Parameters: append(slices.Clone(client.Parameters), batch),
	}
}

// batchSQL reads a parameter that is a batch. As bytes, it need not fit the client's encoding.
const batchSQL = "pg_catalog.convert_from($%d, 'UTF8')::pg_catalog.jsonb"

// gather reads all of a result. It returns the FROM list that yields its rows, and the batch which that takes as a parameter.
func (s *session) gather(r *result, parameter int, skip bool) (source string, batch []byte, err error) {
	const rowsSQL = "pg_catalog.jsonb_array_elements(%s) AS past (fields)"
	more := false
	if !skip {
		batch, more, err = nextBatch(r)
	}
	if !more || err != nil {
		return fmt.Sprintf(rowsSQL, fmt.Sprintf(batchSQL, parameter)), batch, err
	}
	s.stages++
	stage := "pg_temp." + postgres.Quote(fmt.Sprint(privateName, " ", s.stages))
	s.batch.executed = true
	if _, err := s.ask(s.question("CREATE TABLE " + stage + " (batch pg_catalog.jsonb) ON COMMIT DROP")); err != nil {
		return "", nil, err
	}
	insert := s.parseUpstream("INSERT INTO "+stage+" VALUES ("+fmt.Sprintf(batchSQL, 1)+")", nil)
	for err == nil {
		if _, err = s.ask(insert, messages{withBatch(&pgproto3.Bind{}, batch), &pgproto3.Execute{Portal: privateName}}); err != nil || !more {
			break
		}
		batch, more, err = nextBatch(r)
	}
	return stage + " AS stage, " + fmt.Sprintf(rowsSQL, "stage.batch"), nil, err
}

// nextBatch returns some rows as a JSON array, in which each is an array of texts.
func nextBatch(r *result) (batch []byte, more bool, err error) {
	const valueOverhead = 32
	rows := [][]*string{}
	for size := 0; size < feedBytes; size += valueOverhead {
		row, err := r.rows.Next()
		if err != nil {
			return nil, false, err
		} else if more = row != nil; !more {
			break
		}
		texts := make([]*string, len(row))
		for i, value := range row {
			if size += valueOverhead; !value.IsNull() {
				texts[i] = new(pgtypes.Format(pgtypes.Canonical, r.columns[i].Type, value))
				size += len(*texts[i])
			}
		}
		rows = append(rows, texts)
	}
	batch, err = json.Marshal(rows)
	return batch, more, err
}

// feedQuery builds the SELECT that turns a source's texts back into a result's columns.
func (s *session) feedQuery(r *result, source string, asDefined bool) (*pg.Node, error) {
	types := make([]string, len(r.columns))
	for i, column := range r.columns {
		types[i] = pgtypes.FormatType(column.Type, nil)
	}
	if asDefined {
		if err := s.takeDefinedTypes(r, types); err != nil {
			return nil, err
		}
	}
	targets := make([]string, len(types))
	for i, column := range r.columns {
		targets[i] = fmt.Sprintf("pg_catalog.jsonb_array_element_text(past.fields, %d)::%s AS %s", i, types[i], postgres.Quote(column.Name))
	}
	query, err := parse.One("SELECT " + strings.Join(targets, ", ") + " FROM " + source)
	if err != nil {
		return nil, err
	}
	return query.Node, nil
}

// definedTypesSQL spells the type and the collation of each column $2 of the relations $1, or has NULL if there is none.
const definedTypesSQL = `SELECT (SELECT pg_catalog.concat(pg_catalog.format_type(atttypid, atttypmod),
		CASE WHEN attcollation OPERATOR(pg_catalog.<>) 0 THEN pg_catalog.concat(' COLLATE ', attcollation::pg_catalog.regcollation) END)
	FROM pg_catalog.pg_attribute WHERE attrelid OPERATOR(pg_catalog.=) relation AND attnum OPERATOR(pg_catalog.=) number
		AND attnum OPERATOR(pg_catalog.>) 0 AND NOT attisdropped)
	FROM ROWS FROM (pg_catalog.unnest($1::pg_catalog.oid[]), pg_catalog.unnest($2::pg_catalog.int2[])) origin (relation, number)`

// takeDefinedTypes gives the columns that come straight from a table their domains and collations, which a new table inherits.
func (s *session) takeDefinedTypes(r *result, types []string) error {
	relations, numbers := make([]pgtypes.OID, len(types)), make([]string, len(types))
	for i, output := range r.outputs {
		relations[i], numbers[i] = output.Table, fmt.Sprint(output.Num)
	}
	reply, err := s.ask(s.question(definedTypesSQL, oidArray(relations), arrayOf(numbers)))
	if err != nil {
		return err
	}
	for i, row := range reply.Results[0] {
		types[i] = cmp.Or(s.decode(row[0]), types[i])
	}
	return nil
}

// runForClient executes the private portal that some messages make, as if it were the client's simple query.
func (s *session) runForClient(bind messages) error {
	reply, err := s.link.Ask(append(bind, &pgproto3.Describe{ObjectType: 'P', Name: privateName})...)
	if err != nil {
		return err
	}
	if fields := reply.Descriptions[0].Fields; fields != nil {
		err = s.speak(func() error {
			s.conn.Send(&pgproto3.RowDescription{Fields: fields})
			return nil
		})
	}
	if err == nil {
		s.link.Send(&pgproto3.Execute{Portal: privateName})
		s.signBatch()
		// Outside a block the Sync commits, which a deferred constraint can fail.
		_, err = s.link.Ask(slices.Concat(closePrivate, messages{&pgproto3.Sync{}})...)
	}
	return err
}
