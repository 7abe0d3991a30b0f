package child

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"
	"time"

	"github.com/yoda-proxy/yoda/internal/engine/duck/driver"
	"github.com/yoda-proxy/yoda/internal/engine/duck/native"
)

// controlDescriptor is the first of exec.Cmd.ExtraFiles.
const controlDescriptor = 3

// host is the child's side.
type host struct {
	control *control

	mu        sync.Mutex
	databases map[int64]*hosted
	guests    map[uint64]*guest
	// idle are lines for calls to the parent.
	idle []*line
}

// hosted is a database. Its sessions hold using for reading, since the parent does not wait for all of them to close.
type hosted struct {
	driver.Database
	using sync.RWMutex
}

// Serve is the child's whole life. It returns once the parent has gone, and the process must then end at once.
func Serve() error {
	control, err := newControl(os.NewFile(controlDescriptor, "control"))
	if err != nil {
		return fmt.Errorf("only serve can start the mirror's process: %w", err)
	}
	introduce()
	h := &host{control: control, databases: map[int64]*hosted{}, guests: map[uint64]*guest{}}
	go func() {
		for control.send(note{}, nil) == nil {
			time.Sleep(heartbeat)
		}
	}()
	for n, l, err := control.receive(); err == nil; n, l, err = control.receive() {
		h.mu.Lock()
		if l != nil {
			h.guests[l.id] = &guest{host: h, line: l, results: map[int64]*stream{}, loaders: map[int64]*loading{}}
			go h.guests[l.id].serve()
		} else if g := h.guests[n.line]; g != nil {
			g.interrupt(n.request)
		}
		h.mu.Unlock()
	}
	return nil
}

func (h *host) database(id int64) *hosted {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.databases[id]
}

func (h *host) open(d *decoder) error {
	id, path, settings := d.int(), d.text(), map[string]string{}
	for range d.int() {
		name := d.text()
		settings[name] = d.text()
	}
	db, err := native.Engine{}.Open(path, settings)
	if err == nil {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.databases[id] = &hosted{Database: db}
	}
	return err
}

func (h *host) close(id int64) {
	h.mu.Lock()
	db := h.databases[id]
	delete(h.databases, id)
	h.mu.Unlock()
	db.using.Lock()
	defer db.using.Unlock()
	db.Close()
	db.Database = nil
}

func (h *host) register(d *decoder) error {
	db, id := h.database(d.int()), d.int()
	signature := driver.Signature{Name: d.text(), Result: d.shape(), Volatile: d.bool(), NoRoom: d.text(), MostBytes: d.int()}
	return db.Register(driver.Function{Signature: signature, Call: func(args driver.Chunk, store func(driver.Chunk) error) error {
		l, err := h.takeLine()
		if err != nil {
			return err
		}
		defer func() { h.giveBack(l, err) }()
		for first := 0; first < args.Rows && err == nil; {
			piece, size := nextPiece(args, first)
			if int64(size) > signature.MostBytes {
				return errors.New(signature.NoRoom)
			}
			l.begin(call).int(id).chunk(args, piece)
			first, err = piece.end, l.storeResults(piece.count(), store)
		}
		return err
	}})
}

// storeResults sends a call, and takes its answer, which comes in pieces. It reads them all, so that the line can be used again.
func (l *line) storeResults(count int, store func(driver.Chunk) error) (storeErr error) {
	answer, err := l.exchange(&l.in)
	for ; err == nil; answer, err = l.answer(&l.in) {
		results := answer.chunk()
		if storeErr == nil {
			storeErr = store(results)
		}
		if count -= results.Rows; count == 0 {
			return storeErr
		}
	}
	return err
}

func (h *host) takeLine() (*line, error) {
	h.mu.Lock()
	if last := len(h.idle) - 1; last >= 0 {
		defer h.mu.Unlock()
		l := h.idle[last]
		h.idle = h.idle[:last]
		return l, nil
	}
	h.mu.Unlock()
	return h.control.open(0)
}

func (h *host) giveBack(l *line, outcome error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if l.in = kept(l.in); errors.Is(outcome, driver.ErrLost) || len(h.idle) >= max(idleLines, 2*runtime.NumCPU()) {
		_ = l.file.Close()
	} else {
		h.idle = append(h.idle, l)
	}
}
