package child

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/yoda-proxy/yoda/internal/engine/duck/driver"
)

// These stand, in the parent, for what the child has.

type database struct {
	*process
	id int64

	registering sync.Mutex
	registered  []int64
}

// conversation is a line that one goroutine has taken.
type conversation struct {
	process *process
	line    *line
}

func (c conversation) request(v verb) *encoder {
	c.line.requests.Add(1)
	return c.line.begin(v)
}

// await sends the requests so far, and has read look at the last one's answer, in a buffer.
func (c conversation) await(buffer *[]byte, read func(*decoder)) (err error) {
	defer c.process.distrust(&err)
	answer, err := c.line.exchange(buffer)
	if errors.Is(err, driver.ErrLost) {
		c.process.end(nil)
	} else if err == nil && read != nil {
		read(answer)
	}
	return err
}

// post sends requests that have no answer.
func (c conversation) post() error {
	if c.line.send() != nil {
		c.process.end(nil)
		return driver.ErrLost
	}
	return nil
}

// ask makes one request on a line of its own.
func (p *process) ask(v verb, write func(*encoder)) error {
	l, err := p.takeLine()
	if err != nil {
		return err
	}
	defer p.giveBack(l)
	c := conversation{p, l}
	write(c.request(v))
	return c.await(&l.in, nil)
}

func (p *process) open(path string, settings map[string]string) (driver.Database, error) {
	db := &database{process: p, id: p.lastID.Add(1)}
	return db, p.ask(openDatabase, func(e *encoder) {
		e.int(db.id).text(path).int(int64(len(settings)))
		for name, value := range settings {
			e.text(name).text(value)
		}
	})
}

func (db *database) Register(f driver.Function) error {
	id := db.lastID.Add(1)
	db.functions.Store(id, &f)
	db.registering.Lock()
	defer db.registering.Unlock()
	db.registered = append(db.registered, id)
	return db.ask(register, func(e *encoder) {
		e.int(db.id).int(id).text(f.Name).shape(f.Result).bool(f.Volatile).text(f.NoRoom).int(f.MostBytes)
	})
}

func (db *database) Lost() <-chan struct{} { return db.lost }

func (db *database) Close() {
	if err := db.ask(closeDatabase, func(e *encoder) { e.int(db.id) }); err != nil {
		db.end(err) // Nothing else would free its files.
		<-db.reaped
	}
	for _, id := range db.registered {
		db.functions.Delete(id)
	}
}

type session struct {
	conversation
	// busy is set once it may have written, or have left a query running. Whoever closes it must then know that it is gone.
	busy bool
	// waiting is set during a request that can be interrupted.
	waiting atomic.Bool

	interrupting sync.Mutex
	// interrupted is the last request that was, since then.
	interrupted uint64
	since       time.Time
}

// Connect takes no round trip: its request goes with the first statement.
func (db *database) Connect() (driver.Session, error) {
	l, err := db.takeLine()
	if err != nil {
		return nil, err
	}
	s := &session{conversation: conversation{db.process, l}}
	s.request(connect).int(db.id)
	return s, nil
}

func (s *session) run(buffer *[]byte, read func(*decoder)) error {
	s.waiting.Store(true)
	defer s.waiting.Store(false)
	return s.await(buffer, read)
}

func (s *session) Interrupt() {
	request := s.line.requests.Load()
	if !s.waiting.Load() {
		return
	}
	s.interrupting.Lock()
	defer s.interrupting.Unlock()
	if request != s.interrupted {
		s.interrupted, s.since = request, time.Now()
	} else if time.Since(s.since) > interruptPatience {
		s.process.end(errors.New("it was killed, since a statement did not stop when it was told to"))
	}
	_ = s.process.control.send(note{s.line.id, request}, nil) // The request itself fails with the process.
}

func (s *session) Exec(sql string) (changed int64, err error) {
	s.busy = s.busy || sql != "BEGIN"
	s.request(execute).text(sql)
	err = s.run(&s.line.in, func(d *decoder) { changed = d.int() })
	return changed, err
}

func (s *session) Close() {
	if s.busy {
		s.request(disconnect)
		_ = s.await(&s.line.in, nil)
	} else {
		s.request(disconnectQuietly)
		_ = s.post()
	}
	s.process.giveBack(s.line)
}

var batches = sync.Pool{New: func() any { return new([]byte) }}

// result gets its chunks in batches. The child closes it with its last one, or with an error.
type result struct {
	session *session
	id      int64
	buffer  *[]byte
	chunks  []driver.Chunk
	open    bool
}

func (s *session) Query(q driver.Query) (driver.Result, error) {
	r := &result{session: s, id: s.process.lastID.Add(1), buffer: batches.Get().(*[]byte)}
	s.request(query).int(r.id).text(q.SQL).int(int64(q.Columns)).bool(q.Whole)
	if err := r.receive(); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

func (r *result) receive() error {
	r.open = false
	return r.session.run(r.buffer, func(d *decoder) {
		for d.bool() {
			r.chunks = append(r.chunks, d.chunk())
		}
		r.open = d.bool()
	})
}

func (r *result) Next() (chunk driver.Chunk, err error) {
	if len(r.chunks) == 0 && r.open {
		r.session.request(fetch).int(r.id)
		err = r.receive()
	}
	if len(r.chunks) > 0 && err == nil {
		chunk, r.chunks = r.chunks[0], r.chunks[1:]
	}
	return chunk, err
}

func (r *result) Close() {
	if r.open {
		r.session.busy = true
		r.session.request(closeResult).int(r.id)
		_ = r.session.await(&r.session.line.in, nil)
	}
	*r.buffer = kept(*r.buffer)
	batches.Put(r.buffer)
}

type loader struct {
	session *session
	id      int64
	shapes  []driver.Shape
}

func (s *session) Load(table string) (driver.Loader, error) {
	l := &loader{session: s, id: s.process.lastID.Add(1)}
	s.busy = true
	s.request(load).int(l.id).text(table)
	return l, s.run(&s.line.in, func(d *decoder) {
		for range d.int() {
			l.shapes = append(l.shapes, d.shape())
		}
	})
}

func (l *loader) Shapes() []driver.Shape { return l.shapes }

// Add does not wait, so that one chunk is filled while the last is stored.
func (l *loader) Add(chunk driver.Chunk) error {
	l.session.request(addRows).int(l.id).chunk(chunk, rows{end: chunk.Rows})
	return l.session.post()
}

func (l *loader) Flush() error {
	l.session.request(flush).int(l.id)
	return l.session.run(&l.session.line.in, nil)
}

func (l *loader) Close() {
	l.session.request(closeLoader).int(l.id)
	_ = l.session.await(&l.session.line.in, nil)
}
