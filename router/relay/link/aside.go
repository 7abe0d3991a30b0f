package link

import (
	"bytes"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/wire"
)

// Aside queues messages of the proxy's own within the client's transaction. The client hears only of an error, since that fails it.
func (l *Link) Aside(messages ...pgproto3.FrontendMessage) {
	l.queue(request{audience: asideFromClient}, messages...)
}

// AsideWasDenied reports whether the upstream has refused one for lack of a right, on any link, since this one was opened.
func (l *Link) AsideWasDenied() bool { return l.upstream.denials.Load() != l.denials }

// failureOfAside leaves out all but the error itself, since a client can have the upstream add a statement's parameters.
func (l *Link) failureOfAside(message wire.Message) wire.Message {
	var full pgproto3.ErrorResponse
	if message.Type() != 'E' || full.Decode(message.Body()) != nil {
		return nil
	}
	if full.Code == string(codes.InsufficientPrivilege) {
		l.upstream.denials.Add(1)
	}
	bare, _ := (&pgproto3.ErrorResponse{Severity: full.Severity, SeverityUnlocalized: full.SeverityUnlocalized, Code: full.Code, Message: full.Message}).Encode(nil)
	return bare // It is shorter than the one that came.
}

// StartQuery sends the one statement of a client's simple query by the extended protocol, so that its transaction lasts until
// EndQuery, and an Aside fits before or after it. The client gets the answers that its query would have had.
// copiesIn is for a COPY FROM STDIN outside a transaction block, whose EndQuery must wait for the end of its data.
func (l *Link) StartQuery(sql string, copiesIn bool, timer Timer) {
	r := request{audience: toClientAsQuery}
	if copiesIn {
		r.audience = toClientAsCopy
	}
	l.queue(r, &pgproto3.Parse{Query: sql}, &pgproto3.Bind{}, &pgproto3.Describe{ObjectType: 'P'})
	if r.timer = timer; timer != nil {
		r.began = time.Now()
	}
	l.queue(r, &pgproto3.Execute{})
}

// EndQuery ends what StartQuery began.
func (l *Link) EndQuery() {
	l.queue(request{audience: toClientAsQuery}, &pgproto3.Close{ObjectType: 'S'}, &pgproto3.Sync{})
}

var readyAndIdle = wire.Message{'Z', 0, 0, 0, 5, byte(wire.TxIdle)}

// asQuery returns what the client gets of an answer to StartQuery or EndQuery.
func (l *Link) asQuery(message wire.Message, copiesIn bool) wire.Message {
	switch message.Type() {
	case '1', '2', '3', 'n':
		return nil
	case 'C': // A simple query completes only once it has committed.
		l.withheld = bytes.Clone(message)
		return nil
	case 'E':
		if l.concluded = copiesIn; copiesIn { // The client may wait for the end of its query, and never end its data.
			return slices.Concat(message, readyAndIdle)
		}
	case 'Z':
		if l.concluded {
			l.concluded = false
			return nil
		}
	}
	return message
}

// release adds a completion that was withheld to what the client gets, if the message that follows shows that it holds.
func (l *Link) release(passed [][]byte, next wire.Message) [][]byte {
	if l.withheld != nil && next.Type() == 'Z' {
		passed = append(passed, l.withheld)
	}
	if next.Type() == 'Z' || next.Type() == 'E' {
		l.withheld = nil
	}
	return passed
}

// Standing returns the status with which the upstream starts on what has been queued since the last Sync or query.
// That is not known while any of those is unanswered.
func (l *Link) Standing() (status wire.TxStatus, known bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	ends := func(r request) bool { return endsWithReady(r.kind) }
	return l.status, !slices.ContainsFunc(l.ledger.requests[l.ledger.first:], ends) && !slices.ContainsFunc(l.unsent, ends)
}
