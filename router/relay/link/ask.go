package link

import (
	"bytes"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/yoda-proxy/yoda/wire"
)

// Reply is the upstream's answer to the proxy's own messages.
type Reply struct {
	// Results has the rows of each Execute or statement that completed.
	Results [][]Row
	// Descriptions has one entry for each Describe.
	Descriptions []Description
	// Rows is the count in the last command tag.
	Rows int64
	// Err is set if the upstream failed, and so ignores the rest up to the next Sync.
	Err *Failure

	answered   bool
	rows       []Row
	parameters []uint32
	// visit, if set, gets the rows instead of Results.
	visit func(values [][]byte)
}

// Row is a row in text form. NULL reads as the empty string.
type Row []string

// Description is the answer to a Describe. Fields is nil for a statement that returns no rows.
type Description struct {
	Parameters []uint32
	Fields     []pgproto3.FieldDescription
}

// Failure is an error that the upstream raised, and which has therefore failed its transaction.
type Failure struct {
	// Told is set if the client has had the error already, as the answer to a message of its own.
	Told    bool
	message wire.Message
}

func (f *Failure) Error() string {
	var response pgproto3.ErrorResponse
	if f.Told || response.Decode(f.message.Body()) != nil {
		return "an earlier message failed"
	}
	return response.Message
}

// Message returns the error for the client, in whose text the failed statement starts after shift characters.
// A negative shift drops the position.
func (f *Failure) Message(shift int) wire.Message { return shifted(f.message, int32(shift)) }

func shifted(message wire.Message, shift int32) wire.Message {
	var response pgproto3.ErrorResponse
	if shift == 0 || response.Decode(message.Body()) != nil || response.Position == 0 {
		return message
	}
	if response.Position += shift; shift < 0 {
		response.Position = 0
	}
	encoded, err := response.Encode(nil)
	if err != nil {
		return message
	}
	return encoded
}

func (r *Reply) add(message wire.Message) {
	message = bytes.Clone(message)
	r.answered = r.answered || message.Type() != 'Z'
	switch message.Type() {
	case 'E':
		r.Err = &Failure{message: message}
	case 'D':
		var data pgproto3.DataRow
		_ = data.Decode(message.Body()) // Here and below, what is malformed reads as empty, which no check accepts.
		if r.visit != nil {
			r.visit(data.Values)
			return
		}
		row := make(Row, len(data.Values))
		for i, value := range data.Values {
			row[i] = string(value)
		}
		r.rows = append(r.rows, row)
	case 'C':
		r.Results, r.rows, r.Rows = append(r.Results, r.rows), nil, countIn(message)
	case 't':
		var description pgproto3.ParameterDescription
		_ = description.Decode(message.Body())
		r.parameters = description.ParameterOIDs
	case 'T', 'n':
		var description pgproto3.RowDescription
		if message.Type() == 'T' {
			description.Fields = []pgproto3.FieldDescription{}
			_ = description.Decode(message.Body())
		}
		r.Descriptions, r.parameters = append(r.Descriptions, Description{r.parameters, description.Fields}), nil
	}
}

func (l *Link) queue(template request, messages ...pgproto3.FrontendMessage) {
	for _, message := range messages {
		start := len(l.out)
		encoded, err := message.Encode(l.out)
		if err != nil { // Only a message beyond the protocol's limits fails, and the upstream would hang up on it too.
			l.hangUp()
			return
		}
		l.out, template.kind = encoded, encoded[start]
		l.expect(template)
	}
}

// Send queues messages whose answers go to the client, as if it had sent them.
func (l *Link) Send(messages ...pgproto3.FrontendMessage) { l.queue(request{}, messages...) }

// Quietly queues messages that the client's next ones need. It hears only of an error, as if that were theirs.
func (l *Link) Quietly(messages ...pgproto3.FrontendMessage) {
	l.queue(request{audience: errorsToClient}, messages...)
}

// Tell queues messages whose answers, even errors, are dropped.
func (l *Link) Tell(messages ...pgproto3.FrontendMessage) {
	l.queue(request{audience: toNobody}, messages...)
}

// Ask sends the proxy's own messages behind the client's, and waits for all of them to be answered. The error is
// a *Failure unless the connection has ended.
func (l *Link) Ask(messages ...pgproto3.FrontendMessage) (Reply, error) {
	l.queue(request{audience: toProxy}, messages...)
	l.Tell(&pgproto3.Flush{})
	reply, err := l.await()
	if err == nil && !reply.answered {
		return reply, &Failure{Told: true}
	}
	return reply, err
}

// Stream is Ask for rows that are not to be kept. It calls visit with each, on the link's goroutine. NULL is nil.
func (l *Link) Stream(visit func(values [][]byte), messages ...pgproto3.FrontendMessage) error {
	l.mu.Lock()
	l.reply.visit = visit
	l.mu.Unlock()
	_, err := l.Ask(messages...)
	return err
}

// Settle waits until all that was sent has been answered. It fails if the upstream is ignoring a failed pipeline's rest.
func (l *Link) Settle() error {
	l.Tell(&pgproto3.Flush{})
	if _, err := l.await(); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ledger.skipping {
		return &Failure{Told: true}
	}
	return nil
}

// RunPart relays one statement of a script, which starts after shift characters, and waits for its end.
// A negative shift drops the position from an error.
func (l *Link) RunPart(sql string, shift int, timer Timer) error {
	l.mu.Lock()
	l.shift = int32(shift)
	l.mu.Unlock()
	l.queue(request{audience: toClientInScript, timer: timer, began: time.Now()}, &pgproto3.Query{String: sql})
	_, err := l.await()
	return err
}

func (l *Link) await() (Reply, error) {
	for {
		if err := l.Flush(); err != nil {
			return Reply{}, err
		}
		l.mu.Lock()
		reply, done, copying := l.reply, l.ledger.empty() && !l.dismissed, l.ledger.copying
		if l.waiting = !done && !copying; done {
			l.reply = Reply{}
		}
		l.mu.Unlock()
		switch {
		case done && reply.Err != nil:
			return reply, reply.Err
		case done:
			return reply, nil
		case copying:
			if err := l.passCopyData(); err != nil {
				return Reply{}, err
			}
			continue
		}
		select {
		case <-l.wake:
		case <-l.ended:
			return Reply{}, l.farewell
		}
	}
}

// passCopyData forwards the client's messages as far as the end of its COPY FROM STDIN.
func (l *Link) passCopyData() error {
	for {
		message, err := l.client.Receive()
		if err != nil {
			return err
		}
		if l.Forward(message, nil); strings.IndexByte("dHS", message.Type()) < 0 {
			return nil
		}
		if !l.client.Pending() || l.Full() {
			if err := l.Flush(); err != nil {
				return err
			}
		}
	}
}
