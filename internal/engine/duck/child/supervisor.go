// Package child runs DuckDB in a child process, so that its crash or hang ends no connection of the server's.
//
// Only DuckDB is there. SQL and chunks of columns go to it, and it calls back for the functions that are written in Go.
package child

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/yoda-proxy/yoda/internal/base/socket"
	"github.com/yoda-proxy/yoda/internal/engine/duck/driver"
)

const (
	heartbeat = 500 * time.Millisecond
	// missedBeats end a child. They are counted, not timed, so that a pause of the whole machine is none of its fault.
	// One that is only short of processor time or of its pages gets starvedBeats, since a successor would fare no better.
	missedBeats, starvedBeats = 6, 120
	// interruptPatience is how long a statement may go on after it was told to stop.
	interruptPatience = 15 * time.Second
	// idleLines are kept for the next sessions.
	idleLines = 16
)

// Supervisor is a driver.Engine whose databases are all in one child. It starts one whenever a database is opened and none runs.
type Supervisor struct {
	// Args make this program call Serve.
	Args   []string
	Logger *slog.Logger

	mu      sync.Mutex
	current *process
	closed  bool
	deaths  atomic.Int64
}

// Deaths counts the children that have crashed, hung or been killed.
func (s *Supervisor) Deaths() int64 { return s.deaths.Load() }

// PID is that of the running child, or zero.
func (s *Supervisor) PID() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current == nil || s.current.isLost() {
		return 0
	}
	return s.current.os.Pid
}

// Open implements driver.Engine.
func (s *Supervisor) Open(path string, settings map[string]string) (driver.Database, error) {
	p, err := s.running()
	if err != nil {
		return nil, err
	}
	return p.open(path, settings)
}

func (s *Supervisor) running() (_ *process, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, driver.ErrLost
	}
	if s.current != nil && s.current.isLost() {
		<-s.current.reaped // Until then it may have its files locked.
		s.current = nil
	}
	if s.current == nil {
		if s.current, err = s.start(); err != nil {
			return nil, fmt.Errorf("cannot start the mirror's process: %w", err)
		}
	}
	return s.current, nil
}

// Close ends the child at once, which costs its databases nothing that they have committed. No other is started.
func (s *Supervisor) Close() {
	s.mu.Lock()
	p := s.current
	s.closed = true
	s.mu.Unlock()
	if p != nil {
		p.end(errStopped)
		<-p.reaped
	}
}

var errStopped = errors.New("it was stopped")

// process is one child.
type process struct {
	os      *os.Process
	control *control
	// lost is closed once it is dead or doomed, for the cause. reaped is closed once it is gone.
	lost, reaped chan struct{}
	ending       sync.Once
	cause        error
	missed       atomic.Int32
	lastID       atomic.Int64
	// functions has each *driver.Function by its number.
	functions sync.Map

	mu   sync.Mutex
	idle []*line
}

func (s *Supervisor) start() (*process, error) {
	near, far, err := socket.Pair()
	if err != nil {
		return nil, err
	}
	defer far.Close()
	p := &process{lost: make(chan struct{}), reaped: make(chan struct{})}
	if p.control, err = newControl(near); err != nil {
		return nil, err
	}
	command := &exec.Cmd{Args: append([]string{os.Args[0]}, s.Args...), Stderr: os.Stderr, ExtraFiles: []*os.File{far}}
	started := make(chan error)
	go func() {
		runtime.LockOSThread() // The child dies with the thread that started it.
		err := start(command)
		p.os = command.Process
		if started <- err; err == nil {
			s.reap(p, command)
		}
	}()
	if err := <-started; err != nil {
		return nil, errors.Join(err, p.control.conn.Close())
	}
	go p.listen()
	go p.watch()
	return p, nil
}

func (s *Supervisor) reap(p *process, command *exec.Cmd) {
	_ = command.Wait() // Its state tells.
	p.end(nil)
	if !errors.Is(p.cause, errStopped) {
		s.deaths.Add(1)
		s.Logger.Error("the mirror's process has ended, so the source answers until it is back", "pid", p.os.Pid,
			"cause", cmp.Or(p.cause, errors.New(command.ProcessState.String())))
	}
	close(p.reaped)
}

// end kills the child. The cause is nil if it has died by itself.
func (p *process) end(cause error) {
	p.ending.Do(func() {
		p.cause = cause
		close(p.lost)
		_, _ = p.os.Kill(), p.control.conn.Close()
		p.mu.Lock()
		defer p.mu.Unlock()
		for _, l := range p.idle {
			_ = l.file.Close()
		}
		p.idle = nil
	})
}

func (p *process) isLost() bool {
	select {
	case <-p.lost:
		return true
	default:
		return false
	}
}

func (p *process) listen() {
	for {
		_, l, err := p.control.receive()
		if err != nil {
			return
		}
		if p.missed.Store(0); l != nil {
			go p.answerCalls(l)
		}
	}
}

func (p *process) watch() {
	for ticks := time.Tick(heartbeat); ; {
		select {
		case <-p.lost:
			return
		case <-ticks:
			if missed := p.missed.Add(1); missed > starvedBeats || missed > missedBeats && !wantsToRun(p.os.Pid) {
				p.end(errors.New("it was killed, since it had stopped answering"))
			}
		}
	}
}

// distrust is deferred by what decodes a message. DuckDB may have corrupted the child's memory.
func (p *process) distrust(err *error) {
	if cause := recover(); cause != nil {
		p.end(fmt.Errorf("it was killed, since it sent a damaged message: %v", cause))
		*err = driver.ErrLost
	}
}

func (p *process) takeLine() (*line, error) {
	p.mu.Lock()
	if last := len(p.idle) - 1; last >= 0 {
		defer p.mu.Unlock()
		l := p.idle[last]
		p.idle = p.idle[:last]
		return l, nil
	}
	p.mu.Unlock()
	l, err := p.control.open(uint64(p.lastID.Add(1)))
	if p.isLost() || errors.Is(err, syscall.EPIPE) || errors.Is(err, syscall.ECONNRESET) {
		return nil, driver.ErrLost
	}
	return l, err
}

func (p *process) giveBack(l *line) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.isLost() || len(p.idle) >= idleLines {
		_ = l.file.Close()
	} else {
		p.idle = append(p.idle, l)
	}
}

// answerCalls serves one of the child's threads, for as long as that keeps its line.
func (p *process) answerCalls(l *line) {
	defer l.file.Close()
	for err := error(nil); err == nil; {
		err = p.answerCall(l)
	}
}

func (p *process) answerCall(l *line) (err error) {
	defer p.distrust(&err)
	_, request, err := l.receive(&l.in)
	if err != nil {
		return err
	}
	function, _ := p.functions.Load(request.int())
	if err := function.(*driver.Function).Call(request.chunk(), l.sendResults); err != nil {
		l.fail(err)
	}
	l.in = kept(l.in)
	return l.send()
}

// sendResults sends all pieces but the last, which goes with the next send. So neither process holds large results twice.
func (l *line) sendResults(results driver.Chunk) error {
	for first := 0; ; {
		piece, _ := nextPiece(results, first)
		l.begin(done).chunk(results, piece)
		if first = piece.end; first == results.Rows {
			return nil
		}
		if err := l.send(); err != nil {
			return err
		}
	}
}
