package link

import (
	"slices"
	"time"
)

// audience is who gets the answer to a request.
type audience uint8

const (
	toClient audience = iota
	// toClientInScript is for one statement of the client's script: it must not see that statement's ReadyForQuery.
	toClientInScript
	// toClientAsQuery and toClientAsCopy are for StartQuery, and asideFromClient for Aside.
	toClientAsQuery
	toClientAsCopy
	asideFromClient
	// errorsToClient is for Quietly.
	errorsToClient
	toProxy
	toNobody
)

// request is a frontend message that has been sent. CopyFail counts as CopyDone.
type request struct {
	kind     byte
	audience audience
	timer    Timer
	began    time.Time
}

// Timer is told how a relayed statement went. It is called on the link's own goroutine.
type Timer interface {
	Finished(rows int64, elapsed time.Duration, failed bool)
}

// ledger follows which requests the upstream has yet to answer. It answers them in order, but ignores some.
type ledger struct {
	// requests[first:] are open.
	requests []request
	first    int
	// skipping is set from an error in the extended protocol until a Sync is sent.
	skipping bool
	// copying is set from CopyInResponse until the end of the data is sent. The upstream ignores Sync meanwhile.
	copying bool
}

func (g *ledger) empty() bool { return g.first == len(g.requests) }

func (g *ledger) add(r request) {
	switch {
	case r.kind == 'c':
		g.copying = false
	case r.kind == 'S' && !g.copying:
		g.skipping = false
	case r.kind == 'S', g.skipping:
		return
	}
	g.requests = append(g.requests, r)
	g.dropStrayCopyEnds()
}

// head returns the request that is being answered, or nil.
func (g *ledger) head() *request {
	if g.empty() {
		return nil
	}
	return &g.requests[g.first]
}

func (g *ledger) pop() {
	g.first++
	g.dropStrayCopyEnds()
	if g.first > len(g.requests)/2 {
		g.requests, g.first = slices.Delete(g.requests, 0, g.first), 0
	}
}

func (g *ledger) dropStrayCopyEnds() {
	for !g.empty() && g.requests[g.first].kind == 'c' {
		g.first++
	}
}

// endsWithReady reports whether ReadyForQuery is the last answer to a kind of request.
func endsWithReady(kind byte) bool { return kind == 'Q' || kind == 'S' || kind == 'F' }

// settle accounts for one message from the upstream.
func (g *ledger) settle(answer byte) {
	if answer == 'Z' || answer == 'E' {
		g.copying, g.skipping = false, g.skipping && answer == 'E'
	}
	head := g.head()
	switch {
	case head == nil:
	case answer == 'G':
		g.startCopy()
	case endsWithReady(head.kind):
		if answer == 'Z' {
			g.pop()
		}
	case answer == 'E':
		for !g.empty() && g.head().kind != 'S' {
			g.pop()
		}
		g.skipping = g.empty()
	case endsExtended(answer):
		g.pop()
	}
}

func endsExtended(answer byte) bool {
	switch answer {
	case '1', '2', '3', 'T', 'n', 'C', 'I', 's':
		return true
	}
	return false
}

// startCopy forgets the Syncs that were sent between a COPY FROM STDIN and the end of its data.
func (g *ledger) startCopy() {
	for at := g.first + 1; at < len(g.requests); {
		kind := g.requests[at].kind
		if kind != 'S' && kind != 'c' {
			at++
			continue
		}
		if g.requests = slices.Delete(g.requests, at, at+1); kind == 'c' {
			return
		}
	}
	g.copying = true
}
