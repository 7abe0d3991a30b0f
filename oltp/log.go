package oltp

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/yoda-proxy/yoda/internal/base/disk"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

// writeAheadLog makes commits durable in groups. SQLite commits without flushing, the write lock passes on,
// and one flush of its log file then covers every commit made so far.
type writeAheadLog struct {
	// SQLite holds no lock on this file, so a descriptor of our own cannot disturb it.
	file *os.File
	// Commits are numbered. They are counted as begun before readers can see them.
	begun, written, durable atomic.Int64
	flushed                 chan struct{}

	mu       sync.Mutex
	flushing bool
	// progress is closed and replaced when a flush ends.
	progress chan struct{}
	// failure is permanent: after a failed flush, a later one proves nothing about the earlier writes.
	failure atomic.Pointer[pgerr.Error]
}

func openLog(path string) (*writeAheadLog, error) {
	if err := pgerr.File(disk.SyncDirectory(filepath.Dir(path))); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	return &writeAheadLog{file: file, flushed: make(chan struct{}, 1), progress: make(chan struct{})}, nil
}

func (l *writeAheadLog) close() error {
	l.await(context.Background()) //nolint:errcheck // the commits that failed have reported it
	return l.file.Close()
}

func (l *writeAheadLog) err() error {
	if failure := l.failure.Load(); failure != nil {
		return failure
	}
	return nil
}

// append runs a commit under the write lock. The caller must flush its number, even after an error.
func (l *writeAheadLog) append(commit func() error) (number int64, err error) {
	number = l.begun.Add(1)
	defer l.written.Store(number)
	return number, commit()
}

// flush returns when a commit is durable. Whoever finds no flush under way does one for all.
func (l *writeAheadLog) flush(number int64) error {
	for {
		l.mu.Lock()
		progress, leads := l.progress, !l.flushing
		if l.durable.Load() >= number {
			l.mu.Unlock()
			return nil
		}
		if err := l.err(); err != nil {
			l.mu.Unlock()
			return err
		}
		l.flushing = true
		l.mu.Unlock()
		if leads {
			l.flushAll()
		}
		<-progress
	}
}

func (l *writeAheadLog) flushAll() {
	// The next writer has just been woken on this processor, and would otherwise sit behind the system call.
	runtime.Gosched()
	written := l.written.Load()
	err := pgerr.File(disk.Sync(l.file))
	l.mu.Lock()
	defer l.mu.Unlock()
	if err == nil {
		l.durable.Store(written)
	} else {
		l.failure.Store(pgerr.From(err).WithHint("The latest commits may or may not be on disk. Mend the disk, then restart the server."))
	}
	close(l.progress)
	l.flushing, l.progress = false, make(chan struct{})
	select {
	case l.flushed <- struct{}{}:
	default:
	}
}

// await waits until the commits that have begun are durable, which their own transactions see to.
func (l *writeAheadLog) await(ctx context.Context) error {
	for number := l.begun.Load(); l.durable.Load() < number; {
		l.mu.Lock()
		progress := l.progress
		l.mu.Unlock()
		if l.durable.Load() >= number {
			break
		}
		if err := l.err(); err != nil {
			return err
		}
		select {
		case <-progress:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}
