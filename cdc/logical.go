package cdc

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	pg_query "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/cdc/logical/pglogical"
	"github.com/yoda-proxy/yoda/internal/engine/postgres"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/olap"
)

// LogicalName is the name of the source that logical replication feeds.
const LogicalName = "logical"

const (
	firstReconnect = 100 * time.Millisecond
	maxReconnect   = 2 * time.Second
	// slotInterval is how often the slot's retained WAL is read.
	slotInterval = time.Second
)

var errNotStreaming = errors.New("the mirror is not connected to its source")

// LogicalSource follows a Postgres database by logical replication. It is safe for concurrent use.
type LogicalSource struct {
	options   pglogical.Options
	pipeline  *Pipeline
	publisher *pglogical.Publisher
	watcher   *postgres.Watcher
	// session checks the server, and computes generated columns.
	session *postgres.Session

	// live is the stream, from when it is proved to continue the mirror until it ends.
	live     atomic.Pointer[pglogical.Stream]
	retained atomic.Int64
	slotRead time.Time
	// reconnect cuts short the pause between attempts, and attempts counts those that have begun.
	reconnect chan struct{}
	attempts  atomic.Uint64
	// insist asks for another try at the copies that were put off.
	insist atomic.Bool

	// settled is the serial of the last sighting that the mirror's tables follow, and refused is the number of the
	// last attempt that could not start a stream. The pipeline's stream guards both.
	settled, refused uint64

	// These belong to Run, and outlast it.
	warned  bool
	history map[pgtypes.OID]*copyHistory
}

// AddLogical starts to capture a Postgres database under LogicalName. It does not wait for the source.
func (p *Pipeline) AddLogical(options pglogical.Options) *LogicalSource {
	options.Logger = p.options.Logger
	l := &LogicalSource{
		options: options, pipeline: p, publisher: pglogical.NewPublisher(options), session: options.Source.NewSession(),
		reconnect: make(chan struct{}, 1), history: map[pgtypes.OID]*copyHistory{},
	}
	l.watcher = options.Source.Watch(l.tend)
	p.Add(LogicalName, l)
	return l
}

// Close is called by the pipeline.
func (l *LogicalSource) Close() error {
	l.watcher.Close()
	l.publisher.Close()
	l.session.Close()
	return nil
}

// Watcher has the source's definitions. It works whether or not capture does.
func (l *LogicalSource) Watcher() *postgres.Watcher { return l.watcher }

// RetainedBytes is how much WAL the source keeps for the slot.
func (l *LogicalSource) RetainedBytes() int64 { return l.retained.Load() }

func (l *LogicalSource) tend(ctx context.Context, conn *postgres.Conn, survey *postgres.Survey) (bool, error) {
	if time.Since(l.slotRead) >= slotInterval {
		l.slotRead = time.Now()
		// A server that cannot answer this cannot be captured either, which Run explains.
		retained, _ := pglogical.RetainedWAL(ctx, conn, l.options.Name)
		l.retained.Store(retained)
	}
	return l.publisher.Tend(ctx, conn, survey)
}

// BeforeDDL must be called before statements are relayed for a client that has that search path and role. If it returns
// SQL, that must run on the client's connection first. Done must be called once the client's transaction has ended.
func (l *LogicalSource) BeforeDDL(ctx context.Context, statements []*pg_query.Node, searchPath []string, role string) (sql string, done func()) {
	sql, release := l.publisher.BeforeDDL(ctx, statements, searchPath, role)
	return sql, func() {
		release()
		l.watcher.Nudge()
	}
}

// Await returns once queries see all that was committed before pg_current_wal_insert_lsn() gave that position.
// It fails at once while there is no stream.
func (l *LogicalSource) Await(ctx context.Context, insertLSN uint64) error {
	live := l.live.Load()
	if live == nil {
		return errNotStreaming
	}
	lsn := live.Server.RecordEnd(insertLSN)
	live.Reach(lsn)
	return l.pipeline.waitFor(ctx, LogicalName, lsn)
}

// Holds reports, after Await, whether the mirror has the rows of the table with that fingerprint.
func (l *LogicalSource) Holds(oid pgtypes.OID, fingerprint string) bool {
	t := l.pipeline.mirror.Table(oid)
	if t == nil || t.Source != LogicalName || t.State != olap.Ready {
		return false
	}
	if t.Fingerprint != fingerprint {
		l.watcher.Nudge()
	}
	return t.Fingerprint == fingerprint
}

// Fence implements Source. Every fence follows schema changes, since no event tells of them.
func (l *LogicalSource) Fence(ctx context.Context, thorough bool) (uint64, error) {
	attempt := l.attempts.Load()
	if thorough {
		l.insist.Store(true)
	}
	seen, err := l.watcher.Refresh(ctx)
	if err != nil {
		return 0, fmt.Errorf("the mirror cannot reach its source: %w", err)
	}
	if live := l.live.Load(); live != nil {
		live.Reach(seen.Moment.LSN)
		live.Poke()
	}
	signal(l.reconnect)
	shared := l.pipeline.named(LogicalName)[0]
	var refusal error
	err = shared.waitUntil(ctx, func() bool {
		if l.settled < seen.Serial && l.refused > attempt && shared.err != nil {
			refusal = fmt.Errorf("the mirror cannot follow its source: %w", shared.err)
		}
		return l.settled >= seen.Serial || refusal != nil
	})
	return seen.Moment.LSN, errors.Join(err, refusal)
}

// Run implements Source.
func (l *LogicalSource) Run(ctx context.Context, feed *Feed) error {
	run, err := l.startEventually(ctx, feed)
	if err != nil {
		return err
	}
	defer run.close()
	return run.follow()
}

// startEventually keeps trying by itself, so that a fence can ask for a try and learn how it went.
func (l *LogicalSource) startEventually(ctx context.Context, feed *Feed) (*logicalRun, error) {
	told := ""
	for pause := firstReconnect; ; pause = min(2*pause, maxReconnect) {
		attempt := l.attempts.Add(1)
		run, err := l.start(ctx, feed)
		if err == nil || ctx.Err() != nil {
			return run, err
		}
		if err.Error() != told {
			told = err.Error()
			l.options.Logger.Warn("cannot capture the source's changes, and will keep trying", "source", l.options.Source.String(), "error", err)
		}
		feed.stream.update(func() {
			// A slot is busy for a moment after its last user was killed, which nobody need be told.
			if feed.stream.err = err; !pglogical.IsSlotBusy(err) || pause == maxReconnect {
				l.refused = attempt
			}
		})
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-l.reconnect:
		case <-time.After(pause):
		}
	}
}

func (l *LogicalSource) checkServer(ctx context.Context) error {
	return l.session.Do(ctx, func(conn *postgres.Conn) error {
		warnings, err := pglogical.CheckServer(ctx, conn)
		if err == nil && !l.warned {
			l.warned = true
			for _, warning := range warnings {
				l.options.Logger.Warn(warning)
			}
		}
		return err
	})
}
