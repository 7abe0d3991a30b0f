package wire

import (
	"bytes"
	"cmp"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// Session answers one client's statements. It owns the prepared statements and portals, since SQL can name them
// too. Query and Execute send their results on the Conn; Serve sends every other reply, and all errors.
type Session interface {
	// Query runs the statements of a simple query.
	Query(sql string) error
	Parse(name, sql string, parameterTypes []uint32) error
	// Bind makes a portal. The message is valid only during the call.
	Bind(message *pgproto3.Bind) error
	DescribeStatement(name string) (Description, error)
	DescribePortal(name string) (Description, error)
	// Execute runs a portal, for at most limit rows if that is positive.
	Execute(portal string, limit int64) error
	CloseStatement(name string)
	ClosePortal(name string)
	// Pause is called before a Flush, and before any wait for the client.
	Pause()
	// Sync ends the implicit transaction, if one is open.
	Sync() error
	// Abort is called after any error, to fail the transaction.
	Abort()
	// Ready is called before each ReadyForQuery.
	Ready() Readiness
}

// Description is the answer to Describe.
type Description struct {
	Parameters []pgtypes.Type
	// Columns is nil for a statement that returns no rows, which differs from rows of no columns.
	Columns []Column
	Formats Formats
}

// Readiness is a session's state while it waits for the client.
type Readiness struct {
	Status TxStatus
	// If IdleLimit is positive, a client that stays silent for so long is ended with IdleError.
	IdleLimit time.Duration
	IdleError error
	// Meanwhile, if not nil, runs in a goroutine of its own until the client's next message has come. It may send.
	Meanwhile func(done <-chan struct{})
}

// Serve answers the simple and extended protocols from session, beginning with ReadyForQuery, until the client
// leaves or an error is FATAL.
func (c *Conn) Serve(session Session) error {
	d := &dispatcher{conn: c, session: session}
	err := d.ready()
	for err == nil {
		err = cmp.Or(d.step(), c.writeErr)
	}
	return err
}

type dispatcher struct {
	conn    *Conn
	session Session
	// skipping is set from an error in the extended protocol to the next Sync.
	skipping bool
	bind     pgproto3.Bind
	// meanwhile is that of the last Readiness, until the next message.
	meanwhile func(done <-chan struct{})
}

// step handles one message. An error ends the connection.
func (d *dispatcher) step() error {
	if !d.conn.Pending() {
		d.session.Pause()
	}
	message, err := d.receive()
	if err != nil {
		return err
	}
	d.conn.setReadTimeout(0, nil)
	switch kind := message.Type(); {
	case kind == 'X':
		return io.EOF
	case kind == 'S':
		d.skipping = false
		return d.conclude(d.session.Sync())
	case strings.IndexByte("QFPBDECHdcf", kind) < 0:
		return fatal(codes.ProtocolViolation, "invalid frontend message type %d", kind)
	case d.skipping, kind == 'd', kind == 'c', kind == 'f': // The rest of a failed pipeline or COPY.
		return nil
	case kind == 'Q':
		return d.conclude(d.query(message.Body()))
	case kind == 'H':
		d.session.Pause()
	case kind == 'F':
		return d.conclude(pgerr.Unsupported("the function call protocol"))
	}
	err = d.extended(message)
	d.skipping = err != nil
	return d.report(err)
}

func (d *dispatcher) receive() (Message, error) {
	if work := d.meanwhile; work != nil && !d.conn.Pending() {
		var working sync.WaitGroup
		done := make(chan struct{})
		working.Go(func() { work(done) })
		defer working.Wait()
		defer close(done)
	}
	d.meanwhile = nil
	return d.conn.Receive()
}

// report sends an error and fails the transaction. It returns the error instead if it ends the connection.
func (d *dispatcher) report(err error) error {
	switch {
	case err == nil:
		return nil
	case d.conn.ended.Load():
		return errShutdown
	case pgerr.From(err).Severity == "FATAL":
		return err
	}
	d.session.Abort()
	d.conn.SendError(err)
	return nil
}

func (d *dispatcher) conclude(err error) error {
	if err := d.report(err); err != nil {
		return err
	}
	return d.ready()
}

func (d *dispatcher) ready() error {
	readiness := d.session.Ready()
	d.meanwhile = readiness.Meanwhile
	err := d.conn.SendReady(readiness.Status)
	d.conn.setReadTimeout(readiness.IdleLimit, readiness.IdleError)
	return err
}

var errMalformed = pgerr.New(codes.ProtocolViolation, "invalid message format")

func (d *dispatcher) query(body []byte) error {
	if len(body) == 0 || bytes.IndexByte(body, 0) != len(body)-1 {
		return errMalformed
	}
	decoded, err := d.conn.charset.Decode(body[:len(body)-1])
	if err != nil {
		return err
	}
	sql := string(decoded)
	return InStatement(d.session.Query(sql), sql)
}

func (d *dispatcher) extended(message Message) error {
	switch body := message.Body(); message.Type() {
	case 'P':
		return d.parse(body)
	case 'B':
		if d.bind.Decode(body) != nil {
			return errMalformed
		}
		err := d.session.Bind(&d.bind)
		d.bind = pgproto3.Bind{} // It points into a buffer that may be large.
		return d.acknowledge(&pgproto3.BindComplete{}, err)
	case 'D':
		return d.describe(body)
	case 'E':
		var execute pgproto3.Execute
		if execute.Decode(body) != nil {
			return errMalformed
		}
		return d.session.Execute(execute.Portal, int64(int32(execute.MaxRows)))
	case 'C':
		return d.acknowledge(&pgproto3.CloseComplete{}, d.close(body))
	}
	return d.conn.Flush()
}

func (d *dispatcher) acknowledge(reply pgproto3.BackendMessage, err error) error {
	if err == nil {
		d.conn.Send(reply)
	}
	return err
}

func (d *dispatcher) parse(body []byte) error {
	var parse pgproto3.Parse
	if parse.Decode(body) != nil {
		return errMalformed
	}
	decoded, err := d.conn.charset.Decode([]byte(parse.Query))
	if err != nil {
		return err
	}
	sql := string(decoded)
	return d.acknowledge(&pgproto3.ParseComplete{}, InStatement(d.session.Parse(parse.Name, sql, parse.ParameterOIDs), sql))
}

func (d *dispatcher) describe(body []byte) (err error) {
	var describe pgproto3.Describe
	if describe.Decode(body) != nil {
		return errMalformed
	}
	var description Description
	switch describe.ObjectType {
	case 'S':
		if description, err = d.session.DescribeStatement(describe.Name); err != nil {
			return err
		}
		oids := make([]uint32, len(description.Parameters))
		for i, t := range description.Parameters {
			oids[i] = uint32(t.Listed())
		}
		d.conn.Send(&pgproto3.ParameterDescription{ParameterOIDs: oids})
	case 'P':
		if description, err = d.session.DescribePortal(describe.Name); err != nil {
			return err
		}
	default:
		return pgerr.New(codes.ProtocolViolation, "invalid DESCRIBE message subtype %d", describe.ObjectType)
	}
	if description.Columns == nil {
		d.conn.Send(&pgproto3.NoData{})
	} else {
		d.conn.SendRowDescription(description.Columns, description.Formats)
	}
	return nil
}

func (d *dispatcher) close(body []byte) error {
	var message pgproto3.Close
	if message.Decode(body) != nil {
		return errMalformed
	}
	switch message.ObjectType {
	case 'S':
		d.session.CloseStatement(message.Name)
	case 'P':
		d.session.ClosePortal(message.Name)
	default:
		return pgerr.New(codes.ProtocolViolation, "invalid CLOSE message subtype %d", message.ObjectType)
	}
	return nil
}
