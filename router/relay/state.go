package relay

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/cdc/logical/pglogical"
	"github.com/yoda-proxy/yoda/internal/engine/postgres"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/pg/settings"
	"github.com/yoda-proxy/yoda/router"
	"github.com/yoda-proxy/yoda/router/relay/link"
	"github.com/yoda-proxy/yoda/router/skim"
	"github.com/yoda-proxy/yoda/wire"
)

const (
	asOfSetting      = "yoda.as_of"
	lastRouteSetting = "yoda.last_route"
)

// The upstream holds yoda's settings too, as it does any dotted name. So they follow its transactions and role defaults.
var (
	yodaSettings = []string{"yoda.route", "yoda.consistency", "yoda.max_lag", "yoda.summaries", asOfSetting}
	// answerSettings change what a query returns. They come before yoda.as_of, which is read in their light.
	answerSettings = []string{
		"TimeZone", "DateStyle", "IntervalStyle", "extra_float_digits", "bytea_output", "client_encoding", "statement_timeout",
		"standard_conforming_strings", "array_nulls", "transform_null_equals", "timezone_abbreviations", "quote_all_identifiers",
	}
	heldSettings = slices.Concat(answerSettings, yodaSettings)
)

// The columns of stateSQL, and then the rows of settingsSQL, which end with heldSettings.
const (
	stateSchemas = iota
	stateUser
	stateTransactionStart
	stateStatementStart
	stateWrote
	stateSnapshot
	stateLSN
	stateStarted
	stateIsolation
	stateTimeLocale
	stateNumberLocale
	stateMoneyLocale
	stateSettings
)

// stateSQL, like all that the proxy asks on a client's connection, must mean the same under any search_path.
// The WAL position is asked for only where a stream needs it, since Aurora refuses to tell it without one.
func stateSQL(withPosition bool) string {
	position := "NULL"
	if withPosition {
		position = "CASE WHEN NOT pg_catalog.pg_is_in_recovery() THEN pg_catalog.pg_current_wal_insert_lsn() END"
	}
	return `SELECT pg_catalog.to_json(pg_catalog.current_schemas(true)), current_user,
		pg_catalog.to_json(pg_catalog.now()), pg_catalog.to_json(pg_catalog.statement_timestamp()),
		pg_catalog.txid_current_if_assigned(), pg_catalog.txid_current_snapshot(), ` + position + ", " + postgres.StartedSQL
}

// settingsSQL has a row for each setting, which takes a tenth of the time that as many columns would.
var settingsSQL = `SELECT pg_catalog.current_setting(pg_catalog.unnest('{transaction_isolation,lc_time,lc_numeric,lc_monetary,` +
	strings.Join(heldSettings, ",") + `}'::pg_catalog.text[]), true)`

// state is what the upstream last said of the connection.
type state struct {
	// row is the answer to stateQuestions. It is nil for a connection on which that cannot be asked.
	row    link.Row
	values *settings.Values
	// parameters hold values. invalid is what is wrong with one of yoda's, and doubt is why the others cannot be honoured.
	parameters *settings.Settings
	invalid    error
	doubt      string
	path       []string
	// pathKey is path as one string.
	pathKey string
	// asOf keeps the instant that a spelling meant when it was set, since 'now' and the zone move on.
	asOf struct{ written, instant string }

	// usesYoda is set once the connection has had one of yoda's settings, which a RESET or a rollback may bring back.
	usesYoda bool
	// stale is set when a statement may have changed the state.
	stale bool
	// undoable is the kind of transaction in which it was last read, since a rollback may change it back.
	undoable undoable
}

type undoable uint8

const (
	committed undoable = iota
	inBlock
	inBatch
)

// restricted reports whether the upstream must not be asked for rows.
func (st *state) restricted() bool { return st.invalid != nil || !st.values.AsOf.IsNull() }

func (st *state) batchEnded() { st.stale = st.stale || st.undoable == inBatch }

func (st *state) note(g skim.Gist) {
	st.usesYoda = st.usesYoda || g.SetsState && g.NamesYoda
	st.stale = st.stale || g.SetsState || g.Verb == skim.Transaction && st.undoable != committed
}

// privateName names the proxy's own statement and portal, so that the client's unnamed ones stay as they are.
const privateName = "yoda-proxy"

type messages = []pgproto3.FrontendMessage

// closePrivate also comes before each use of the name, since a failure may have left it taken.
var closePrivate = messages{&pgproto3.Close{ObjectType: 'P', Name: privateName}, &pgproto3.Close{ObjectType: 'S', Name: privateName}}

// question runs a statement of the proxy's own, with text parameters.
func (s *session) question(sql string, arguments ...string) messages {
	encoded := make([][]byte, len(arguments))
	for i, argument := range arguments {
		encoded[i] = append([]byte{}, s.encode(argument)...)
	}
	return questionOf(s.encode(sql), encoded...)
}

func questionOf(sql string, arguments ...[]byte) messages {
	bind := &pgproto3.Bind{DestinationPortal: privateName, PreparedStatement: privateName, Parameters: arguments}
	return slices.Concat(closePrivate, messages{&pgproto3.Parse{Name: privateName, Query: sql}, bind, &pgproto3.Execute{Portal: privateName}})
}

// ask sends questions within the client's transaction, and leaves nothing of them behind.
func (s *session) ask(questions ...messages) (link.Reply, error) {
	return s.link.Ask(append(slices.Concat(questions...), closePrivate...)...)
}

// askApart is ask in a transaction of its own, unless the client has one open. The statement that follows may be one,
// such as VACUUM, that must be the first of its transaction.
func (s *session) askApart(questions ...messages) (link.Reply, error) {
	if s.batch.bound {
		return s.ask(questions...)
	}
	s.takeBack()
	return s.link.Ask(slices.Concat(slices.Concat(questions...), closePrivate, messages{&pgproto3.Sync{}})...)
}

// defineSQL makes yoda's settings known to the upstream, so that SHOW finds them.
var defineSQL = `SELECT pg_catalog.set_config(name, COALESCE(pg_catalog.current_setting(name, true), ''), true)
	FROM pg_catalog.unnest('{` + strings.Join(yodaSettings, ",") + "," + lastRouteSetting + "," + contextSetting + `}'::pg_catalog.text[]) name`

// startState reads the state of a new connection. If the upstream will not tell it, all that the client sends is relayed.
func (s *session) startState() error {
	s.state.values = settings.New("").Current()
	reply, err := s.link.Ask(&pgproto3.Query{String: pglogical.MayNoteAuthorsSQL + ";" + defineSQL + ";" + stateSQL(s.Capture != nil) + ";" + settingsSQL})
	if failure, failed := errors.AsType[*link.Failure](err); failed {
		s.unmirrored = "the upstream does not tell this connection's state: " + failure.Error()
		if asked, _ := s.conn.Startup.Settings(); s.pooling != nil && len(s.pooling.started) > 0 || slices.ContainsFunc(asked, func(p wire.Parameter) bool { return isYodaSetting(p.Name) }) {
			return router.Refuse(s.unmirrored)
		}
		return nil
	} else if err != nil {
		return err
	}
	maySign := s.readState(reply)[0][0][0] == "t"
	if s.pooling != nil {
		if err := s.startPooled(); err != nil {
			return err
		}
	}
	if maySign {
		s.startSigning()
	}
	asked, _ := s.conn.Startup.Settings()
	for _, parameter := range asked {
		if err := s.checkSetting(parameter.Name, parameter.Value); err != nil {
			return err
		}
	}
	return nil
}

// freshen reads the state again if a statement may have changed it.
func (s *session) freshen() error {
	if !s.state.stale || s.state.row == nil {
		return nil
	}
	reply, err := s.askApart(s.stateQuestions)
	if err != nil {
		return err
	}
	s.readState(reply)
	switch status, _ := s.link.Status(); {
	case s.batch.bound:
		s.state.undoable = inBatch
	case status == wire.TxIdle:
		s.state.undoable = committed
	default:
		s.state.undoable = inBlock
	}
	s.state.stale = false
	return nil
}

// rereadState reads the state, with the clocks and the WAL position, within the client's transaction.
func (s *session) rereadState() error {
	reply, err := s.ask(s.stateQuestions)
	if err == nil {
		s.readState(reply)
	}
	return err
}

// readState takes in a reply that ends with the answers to stateQuestions, and returns the results before those.
func (s *session) readState(reply link.Reply) (others [][]link.Row) {
	at := len(reply.Results) - 2
	s.setState(slices.Concat(reply.Results[at][0], slices.Concat(reply.Results[at+1]...)))
	return reply.Results[:at]
}

func (s *session) setState(row link.Row) {
	if s.pooling != nil {
		s.pooling.overlay(row[stateSettings:])
	}
	st, before := &s.state, s.state.row
	if st.row = row; before != nil && !st.stale && before[stateSchemas] == row[stateSchemas] && slices.Equal(before[stateSettings:], row[stateSettings:]) {
		return
	}
	st.parameters, st.invalid, st.doubt, st.path = settings.New(""), nil, "", nil
	for _, parameter := range s.Defaults {
		st.invalid = cmp.Or(st.invalid, st.parameters.Set(parameter.Name, parameter.Value, false))
	}
	for i, name := range heldSettings {
		st.set(name, row[stateSettings+i])
	}
	st.values = st.parameters.Current()
	s.setClock()
	_ = json.Unmarshal([]byte(s.decode(row[stateSchemas])), &st.path) // An empty path fails the test below.
	st.path = slices.DeleteFunc(st.path, func(schema string) bool { return strings.HasPrefix(schema, catalog.TempSchema+"_") })
	if st.pathKey = strings.Join(st.path, "\x00"); slices.Index(st.path, catalog.SystemSchema) != 0 {
		st.doubt = "search_path puts another schema before pg_catalog"
	}
	if before != nil && !st.stale { // It was changed out of sight, perhaps only for this transaction.
		st.undoable = inBatch
	}
}

func (st *state) set(name, value string) {
	if isYodaSetting(name) && value == "" {
		return
	}
	st.usesYoda = st.usesYoda || isYodaSetting(name)
	remembered := name == asOfSetting && value == st.asOf.written
	if remembered {
		value = st.asOf.instant
	}
	switch err := st.parameters.Set(name, value, false); {
	case err != nil && isYodaSetting(name):
		st.invalid = err
	case err != nil, name == "TimeZone" && value == "localtime":
		st.doubt = fmt.Sprintf("the mirror cannot honour %s = %s", name, value)
	case name == asOfSetting && !remembered:
		st.rememberAsOf(value, st.parameters)
	}
}

func (st *state) rememberAsOf(written string, parameters *settings.Settings) {
	st.asOf.written, st.asOf.instant = written, pgtypes.Format(pgtypes.Canonical, pgtypes.TimestampTZ, parameters.Current().AsOf)
}

func isYodaSetting(name string) bool { return strings.HasPrefix(strings.ToLower(name), "yoda.") }

// checkSetting refuses a bad value of one of yoda's settings, which the upstream would take as it is.
func (s *session) checkSetting(name, value string) error {
	if !isYodaSetting(name) {
		return nil
	}
	scratch := s.scratchSettings()
	if err := scratch.Set(name, value, false); err != nil || !strings.EqualFold(name, asOfSetting) || value == "" {
		return err
	}
	s.state.rememberAsOf(value, scratch)
	s.state.stale = true
	return nil
}

// scratchSettings returns settings that read times as the connection does.
func (s *session) scratchSettings() *settings.Settings {
	scratch := settings.New("")
	for _, name := range []string{"TimeZone", "DateStyle"} {
		_ = scratch.Set(name, (*s.link.Reported())[name], false) // One that cannot be honoured stops every read of history anyway.
	}
	return scratch
}

// checkSet is checkSetting for a SET or RESET.
func (s *session) checkSet(stmt *pg.VariableSetStmt) error {
	if !isYodaSetting(stmt.Name) {
		return nil
	}
	if !strings.EqualFold(stmt.Name, contextSetting) {
		if err := s.link.Settle(); err != nil { // The zone may be about to change.
			return err
		}
	}
	if err := s.scratchSettings().Execute(stmt); err != nil || len(stmt.Args) != 1 {
		return err
	}
	if text := stmt.Args[0].GetAConst().GetSval(); text != nil {
		return s.checkSetting(stmt.Name, text.Sval)
	}
	return nil
}

const publishSQL = `SELECT pg_catalog.set_config(pg_catalog.unnest($1::pg_catalog.text[]), pg_catalog.unnest($2::pg_catalog.text[]), $3)`

// publishSettings gives the upstream the values that SHOW and current_setting must find there.
func (s *session) publishSettings(x *call) error {
	if err := s.freshen(); err != nil {
		return err
	}
	if err := s.link.Settle(); err != nil {
		return err
	}
	// Only a simple query outside a block runs in a later transaction than this, and then no SET LOCAL is in force.
	status, _ := s.link.Status()
	s.state.parameters.LastRoute = s.lastRoute
	names := []string{lastRouteSetting}
	if s.state.invalid == nil {
		names = append(names, yodaSettings...)
	}
	values := make([]string, len(names))
	for i, name := range names {
		_, values[i], _ = s.state.parameters.Show(name) // They are all known.
	}
	ask, local := s.askApart, !x.simple || status != wire.TxIdle
	if s.pooling != nil {
		ask, local, x.joined = s.ask, true, true
		if context := s.pooling.value(contextSetting); context != "" {
			s.link.Quietly(s.question(defaultContextSQL, context)...)
		}
	}
	_, err := ask(s.question(publishSQL, arrayOf(names), arrayOf(values), strconv.FormatBool(local)))
	return err
}

// env is the environment of a statement, with the clocks as the upstream last gave them.
func (s *session) env(v *view) *pgtypes.Env {
	clock := func(column int) int64 {
		instant, _ := pgtypes.Parse(pgtypes.Canonical, pgtypes.TimestampTZ, strings.Trim(s.state.row[column], `"`)) // JSON's form is ISO.
		return instant.Int()
	}
	env := s.state.values.Env
	env.TransactionStart, env.StatementStart = clock(stateTransactionStart), clock(stateStatementStart)
	v.rules.Apply(&env)
	return &env
}

// position is the upstream's WAL position as of the last reading. It is zero for a standby.
func (st *state) position() uint64 {
	lsn, _ := pglogrepl.ParseLSN(st.row[stateLSN])
	return uint64(lsn)
}

// user is the current role, in the client's encoding.
func (st *state) user() string {
	if st.row == nil {
		return ""
	}
	return st.row[stateUser]
}

func (st *state) wrote() bool { return st.row[stateWrote] != "" }

func (st *state) holdsSnapshot() bool { return holdsSnapshot(st.row[stateIsolation]) }

func holdsSnapshot(isolation string) bool { return !strings.HasPrefix(isolation, "read ") }

var errAsOfWrite = pgerr.New(codes.ReadOnlySQLTransaction, "cannot write while yoda.as_of is set").WithHint("RESET yoda.as_of.")
