package child

import (
	"errors"
	"sync"

	"github.com/yoda-proxy/yoda/internal/engine/duck/driver"
)

// batchBytes is about how much of a result answers one request. It fits in a socket's buffer.
const batchBytes = 128 << 10

// guest serves one of the parent's lines, which has at most one session at a time.
type guest struct {
	host *host
	line *line

	// mu guards changes of session, and the start of each request.
	mu       sync.Mutex
	database *hosted
	session  driver.Session
	results  map[int64]*stream
	loaders  map[int64]*loading
}

// stream is a result, with what has been fetched of it but not sent.
type stream struct {
	driver.Result
	chunk driver.Chunk
	sent  int
	err   error
}

// loading is a loader, with the first error that has not been told.
type loading struct {
	driver.Loader
	err error
}

func (g *guest) serve() {
	defer func() {
		_ = g.line.file.Close()
		g.host.mu.Lock()
		defer g.host.mu.Unlock()
		delete(g.host.guests, g.line.id)
	}()
	for l := g.line; ; l.in = kept(l.in) {
		v, request, err := l.receive(&l.in)
		if err != nil {
			return
		}
		g.mu.Lock()
		l.requests.Add(1)
		g.mu.Unlock()
		if g.obey(v, request) {
			continue
		}
		if err := g.answer(v, request, l.begin(done)); err != nil {
			l.fail(err)
		}
		if l.send() != nil {
			return
		}
	}
}

func (g *guest) interrupt(request uint64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.session != nil && g.line.requests.Load() == request {
		g.session.Interrupt()
	}
}

// obey takes the requests that have no answer.
func (g *guest) obey(v verb, d *decoder) (taken bool) {
	switch v {
	case connect:
		g.connect(g.host.database(d.int()))
	case disconnectQuietly:
		g.disconnect()
	case addRows:
		if l := g.loaders[d.int()]; l.err == nil {
			l.err = l.Add(d.chunk())
		}
	default:
		return false
	}
	return true
}

// connect leaves no session if it fails. One that the parent never used may come after its database has been closed.
func (g *guest) connect(db *hosted) {
	if db == nil {
		return
	}
	db.using.RLock()
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.database = db; db.Database == nil {
		return
	}
	if session, err := db.Connect(); err == nil {
		g.session = session
	}
}

func (g *guest) disconnect() {
	g.mu.Lock()
	session, db := g.session, g.database
	g.session, g.database = nil, nil
	g.mu.Unlock()
	if session != nil {
		session.Close()
	}
	if db != nil {
		db.using.RUnlock()
	}
}

func (g *guest) answer(v verb, d *decoder, out *encoder) error {
	switch v {
	case openDatabase:
		return g.host.open(d)
	case closeDatabase:
		g.host.close(d.int())
	case register:
		return g.host.register(d)
	case disconnect:
		g.disconnect()
	case fetch:
		return g.fetch(d.int(), out)
	case closeResult:
		g.closeResult(d.int())
	case flush:
		l := g.loaders[d.int()]
		if l.err == nil {
			l.err = l.Flush()
		}
		return l.err
	case closeLoader:
		id := d.int()
		g.loaders[id].Close()
		delete(g.loaders, id)
	default:
		return g.start(v, d, out)
	}
	return nil
}

// start takes the requests that begin something in the session.
func (g *guest) start(v verb, d *decoder, out *encoder) error {
	switch {
	case g.session == nil:
		return errors.New("could not connect to the mirror")
	case v == execute:
		changed, err := g.session.Exec(d.text())
		out.int(changed)
		return err
	case v == query:
		id := d.int()
		result, err := g.session.Query(driver.Query{SQL: d.text(), Columns: int(d.int()), Whole: d.bool()})
		if err != nil {
			return err
		}
		g.results[id] = &stream{Result: result}
		return g.fetch(id, out)
	}
	id := d.int()
	loader, err := g.session.Load(d.text())
	if err != nil {
		return err
	}
	g.loaders[id] = &loading{Loader: loader}
	out.int(int64(len(loader.Shapes())))
	for _, shape := range loader.Shapes() {
		out.shape(shape)
	}
	return nil
}

// fetch answers with a batch. An error comes in a later answer than the rows before it.
func (g *guest) fetch(id int64, out *encoder) error {
	s, empty := g.results[id], len(out.bytes)
	for s.err == nil && len(out.bytes) < batchBytes {
		if s.sent == s.chunk.Rows {
			s.sent = 0
			if s.chunk, s.err = s.Next(); s.chunk.Rows == 0 {
				break
			}
		}
		piece, _ := nextPiece(s.chunk, s.sent)
		out.bool(true).chunk(s.chunk, piece)
		s.sent = piece.end
	}
	if s.err != nil && len(out.bytes) == empty {
		g.closeResult(id)
		return s.err
	}
	open := s.err != nil || s.chunk.Rows > 0
	if out.bool(false).bool(open); !open {
		g.closeResult(id)
	}
	return nil
}

func (g *guest) closeResult(id int64) {
	g.results[id].Close()
	delete(g.results, id)
}
