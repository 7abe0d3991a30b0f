// Package postgres connects to a Postgres source and reads its definitions.
package postgres

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

const (
	defaultConnectTimeout = 10 * time.Second
	closeTimeout          = time.Second
)

// Source says how to reach a database. It prints without its password.
type Source struct {
	config *pgconn.Config
	// IgnoresLog leaves the LSN out of the moments and surveys of later sessions. Aurora refuses to tell it.
	IgnoresLog bool
	// reached is the address of the server that took the latest session.
	reached atomic.Pointer[string]
	valve   *valve
	// pooling is what has been found out about a pooler at its address.
	pooling atomic.Int32
}

// Parse reads a libpq connection string or URL.
func Parse(conninfo string) (*Source, error) {
	config, err := pgconn.ParseConfig(conninfo)
	if err == nil && needsHost(config) {
		config, err = pgconn.ParseConfig(withHost(conninfo, config.RuntimeParams["hostaddr"]))
	}
	if err != nil {
		// The parser's message quotes the string, and a malformed one hides its password from any redaction.
		return nil, errors.New("the source is not a valid Postgres connection string or URL, or names a file that cannot be read")
	}
	if config.Database == "" {
		config.Database = config.User
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = defaultConnectTimeout
	}
	if err := followKeywords(config); err != nil {
		return nil, err
	}
	return &Source{config: config, valve: &valve{}}, nil
}

// Twin returns the same source, for sessions that are set up otherwise. Vacate ends those of both.
func (s *Source) Twin() *Source { return &Source{config: s.config, valve: s.valve} }

// InDatabase returns another database of the same server.
func (s *Source) InDatabase(name string) *Source {
	config := s.Config()
	config.Database = name
	return &Source{config: config, valve: &valve{}}
}

// Database is the source's name on its server.
func (s *Source) Database() string { return s.config.Database }

// Config returns a copy of the connection settings, password included.
func (s *Source) Config() *pgconn.Config { return s.config.Copy() }

func (s *Source) String() string {
	return fmt.Sprintf("%s@%s/%s", s.config.User, net.JoinHostPort(s.config.Host, strconv.Itoa(int(s.config.Port))), s.config.Database)
}

// Conn is a session in which values print as pgtypes.Canonical reads them, names outside pg_catalog must be
// qualified, and a query that row security would cut short fails instead.
type Conn struct {
	*pgconn.PgConn
	ignoresLog bool
	valve      *valve
}

// The join leaves out the settings that an older server lacks. SQL_ASCII is read as it is, since one name that is
// not UTF-8 would otherwise fail every query of the catalog.
const sessionSettings = `SET search_path = ''; SELECT set_config(name, wanted, false) FROM pg_settings JOIN (VALUES
	('client_encoding', CASE getdatabaseencoding() WHEN 'SQL_ASCII' THEN 'SQL_ASCII' ELSE 'UTF8' END),
	('DateStyle', 'ISO, MDY'), ('IntervalStyle', 'postgres'), ('TimeZone', 'UTC'),
	('extra_float_digits', '3'), ('bytea_output', 'hex'), ('standard_conforming_strings', 'on'), ('row_security', 'off'),
	('jit', 'off'), ('synchronous_commit', 'local'), ('default_transaction_isolation', 'read committed'),
	('statement_timeout', '0'), ('lock_timeout', '0'), ('transaction_timeout', '0'), ('idle_session_timeout', '0'),
	('idle_in_transaction_session_timeout', '0')) AS own (name, wanted) USING (name)`

// Connect opens a session.
func (s *Source) Connect(ctx context.Context) (*Conn, error) { return s.connect(ctx, s.Config()) }

// ConnectReplication opens a session that takes replication commands, and SQL without parameters.
func (s *Source) ConnectReplication(ctx context.Context) (*Conn, error) {
	config := s.Config()
	config.RuntimeParams["replication"] = "database"
	return s.connect(ctx, config)
}

func (s *Source) connect(ctx context.Context, config *pgconn.Config) (*Conn, error) {
	if config.RuntimeParams["application_name"] == "" {
		config.RuntimeParams["application_name"] = "yoda-proxy"
	}
	if err := s.valve.admit(nil); err != nil {
		return nil, err
	}
	raw, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		return nil, explainRefusal(err)
	}
	s.reached.Store(new(raw.Conn().RemoteAddr().String()))
	conn := &Conn{PgConn: raw, ignoresLog: s.IgnoresLog, valve: s.valve}
	if err = s.valve.admit(conn); err == nil {
		err = s.checkUnpooled(ctx, raw)
	}
	if err == nil {
		err = conn.Run(ctx, sessionSettings)
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// Close ends the session, and so rolls back its transaction.
func (c *Conn) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	_ = c.PgConn.Close(ctx) // The socket is closed whatever the server says.
	c.valve.forget(c)
}

// Run runs statements, and discards their results.
func (c *Conn) Run(ctx context.Context, sql string) error { return c.Exec(ctx, sql).Close() }

// Get decodes the first row of a query into a struct, by its columns' names. Without a row, dest stays as it is.
func (c *Conn) Get(ctx context.Context, dest any, query string) error {
	return c.decode(ctx, dest, "SELECT to_json(q) FROM ("+query+") q")
}

// Select decodes the rows of a query into a slice of structs, by its columns' names.
func (c *Conn) Select(ctx context.Context, dest any, query string) error {
	return c.decode(ctx, dest, "SELECT coalesce(json_agg(q), '[]') FROM ("+query+") q")
}

func (c *Conn) decode(ctx context.Context, dest any, sql string) error {
	results, err := c.Exec(ctx, sql).ReadAll()
	if err != nil || len(results[0].Rows) == 0 {
		return err
	}
	return json.Unmarshal(results[0].Rows[0][0], dest)
}

// Query streams a result whose columns have those types. Parameters are text, or nil for NULL. Closing the rows
// before their end closes the session, which is quicker than reading the rest.
func (c *Conn) Query(ctx context.Context, sql string, types []pgtypes.Type, params ...[]byte) pgtypes.Rows {
	return &rows{conn: c, reader: c.ExecParams(ctx, sql, params, nil, nil, nil), types: types, row: make([]pgtypes.Value, len(types))}
}

// QueryWhole is Query for a statement that yields all of a table's columns. It picks some by the numbers that the server
// gives them in the result.
func (c *Conn) QueryWhole(ctx context.Context, sql string, columns []*catalog.Column) pgtypes.Rows {
	r := &rows{conn: c, reader: c.ExecParams(ctx, sql, nil, nil, nil, nil), row: make([]pgtypes.Value, len(columns))}
	for _, column := range columns {
		r.types = append(r.types, column.Type)
		r.fields = append(r.fields, slices.IndexFunc(r.reader.FieldDescriptions(), func(field pgconn.FieldDescription) bool {
			return field.TableAttributeNumber == uint16(column.Num)
		}))
	}
	return r
}

type rows struct {
	// fields has each value's place in the result, unless that is its own.
	fields []int
	conn   *Conn
	reader *pgconn.ResultReader
	types  []pgtypes.Type
	row    []pgtypes.Value
	ended  bool
}

func (r *rows) Next() (row []pgtypes.Value, err error) {
	if r.ended || !r.reader.NextRow() {
		r.ended = true
		_, err := r.reader.Close()
		return nil, err
	}
	for i, of := range r.types {
		field := i
		if r.fields != nil {
			field = r.fields[i]
		}
		if field < 0 {
			return nil, errors.New("the source's result lacks a column")
		}
		if r.row[i], err = ParseValue(of, r.reader.Values()[field]); err != nil {
			return nil, fmt.Errorf("column %q: %w", r.reader.FieldDescriptions()[field].Name, err)
		}
	}
	return r.row, nil
}

func (r *rows) Close() {
	if !r.ended {
		r.ended = true
		_ = r.conn.Conn().Close() // It makes the reader fail at once.
		_, _ = r.reader.Close()
	}
}

var errNotUTF8 = errors.New("a value is not valid UTF-8")

// ParseValue reads a value as a Conn prints it. Nil is NULL.
func ParseValue(of pgtypes.Type, text []byte) (pgtypes.Value, error) {
	if text == nil {
		return pgtypes.Null, nil
	}
	if !utf8.Valid(text) {
		return pgtypes.Null, errNotUTF8
	}
	return pgtypes.Parse(pgtypes.Canonical, of, string(text))
}

// Code returns the SQLSTATE with which the server refused something, or "" for any other error.
func Code(err error) codes.Code {
	if refusal, is := errors.AsType[*pgconn.PgError](err); is {
		return codes.Code(refusal.Code)
	}
	return ""
}

// IsPassing reports whether an error is due to the state of the server or the connection, rather than to the statement.
func IsPassing(err error) bool {
	const connection, resources, intervention = "08", "53", "57"
	code := string(Code(err))
	return code == "" || slices.Contains([]string{connection, resources, intervention}, code[:2])
}
