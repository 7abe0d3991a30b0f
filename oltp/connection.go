package oltp

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/yoda-proxy/yoda/internal/engine/sqlite"
	"github.com/yoda-proxy/yoda/internal/engine/sqlite/litequery"
)

const (
	// With synchronous = NORMAL, SQLite flushes around checkpoints and leaves commits to writeAheadLog.
	writerSettings = `PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = OFF;
		PRAGMA journal_size_limit = 67108864`
	readerSettings = `PRAGMA query_only = ON`

	cookieSQL = "PRAGMA schema_version"

	maxIdleReaders    = 16
	defaultCacheBytes = 128 << 20
	// surplusCacheBytes is for each reader beyond those that the pool keeps.
	surplusCacheBytes = 256 << 10
)

// connection is a SQLite connection that can run bound queries.
type connection struct {
	*sqlite.Conn
	runner *litequery.Runner
}

func connect(ctx context.Context, path, settings string, cacheBytes int64) (*connection, error) {
	conn, err := sqlite.Open(path, sqlite.OpenReadWrite)
	if err != nil {
		return nil, err
	}
	runner, err := litequery.Attach(conn)
	if err == nil {
		err = conn.Exec(ctx, fmt.Sprintf("%s; PRAGMA cache_size = -%d", settings, cacheBytes>>10))
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return &connection{Conn: conn, runner: runner}, nil
}

// run executes a short statement that must not be interrupted.
func (c *connection) run(sql string) error { return c.Run(context.Background(), sql) }

func (c *connection) number(sql string) (int64, error) {
	row, err := c.First(context.Background(), sql)
	if err != nil {
		return 0, err
	}
	return row[0].Int(), nil
}

func (c *connection) schemaCookie() (int64, error) { return c.number(cookieSQL) }

// readerPool hands out the most recently used connection, whose caches are the warmest.
type readerPool struct {
	path       string
	isReplaced func() bool
	// cacheBytes is for each of the first maxIdleReaders that are open at once, which opened counts.
	cacheBytes int64
	opened     atomic.Int64

	mu     sync.Mutex
	idle   []*connection
	closed bool
}

func (p *readerPool) get(ctx context.Context) (*connection, error) {
	p.mu.Lock()
	if last := len(p.idle) - 1; last >= 0 {
		defer p.mu.Unlock()
		conn := p.idle[last]
		p.idle = p.idle[:last]
		return conn, nil
	}
	closed := p.closed
	p.mu.Unlock()
	if closed {
		return nil, errClosed
	}
	return p.open(ctx)
}

// open gives only so many readers a full cache, so that the caches' sum does not grow with the number of clients.
func (p *readerPool) open(ctx context.Context) (*connection, error) {
	if p.isReplaced() {
		return nil, errReplaced
	}
	cacheBytes := p.cacheBytes
	if p.opened.Add(1) > maxIdleReaders {
		cacheBytes = surplusCacheBytes
	}
	conn, err := connect(ctx, p.path, readerSettings, cacheBytes)
	if err != nil {
		p.opened.Add(-1)
	}
	return conn, err
}

func (p *readerPool) put(conn *connection) {
	p.mu.Lock()
	keep := !p.closed && len(p.idle) < maxIdleReaders
	if keep {
		p.idle = append(p.idle, conn)
	}
	p.mu.Unlock()
	if !keep {
		p.opened.Add(-1)
		conn.Close()
	}
}

func (p *readerPool) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, conn := range p.idle {
		conn.Close()
	}
	p.idle, p.closed = nil, true
}
