// Package logical follows a Postgres database by logical replication.
package logical

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/yoda-proxy/yoda/cdc"
	"github.com/yoda-proxy/yoda/temporal"

	pg_query "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/cdc/logical/pglogical"
	"github.com/yoda-proxy/yoda/internal/engine/postgres"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/olap"
)

// Name is the name of the source that logical replication feeds.
const Name = "logical"

const (
	firstReconnect = 100 * time.Millisecond
	maxReconnect   = 2 * time.Second
	// slotInterval is how often the slot's retained WAL is read.
	slotInterval = time.Second
	// silencePatience is how long the source may say nothing before that counts as a fault.
	silencePatience = 5 * time.Second
)

var (
	errNotStreaming = errors.New("the mirror is not connected to its source")
	errSilent       = errors.New("the source's replication stream has gone silent")
)

// Source follows a Postgres database by logical replication. It is safe for concurrent use.
type Source struct {
	options   pglogical.Options
	pipeline  *cdc.Pipeline
	publisher *pglogical.Publisher
	watcher   *postgres.Watcher
	// session checks the server and computes generated columns. gate asks which commits the source shows.
	session, gate *postgres.Session
	inspector     *inspector

	// live is the stream, from when it is proved to continue the mirror until it ends.
	live                    atomic.Pointer[pglogical.Stream]
	retained, retainedLimit atomic.Int64
	// journal is that of the running feed, once it has a stream.
	journal atomic.Pointer[cdc.Journal]
	// staleSince is when the mirror was last known to be up to date. It is nil once a stream has caught up.
	staleSince atomic.Pointer[time.Time]
	slotRead   time.Time
	// reconnect cuts short the pause between attempts, and attempts counts those that have begun.
	reconnect chan struct{}
	attempts  atomic.Uint64
	// insist asks for another try at the copies that were put off.
	insist atomic.Bool

	// settled is the serial of the last sighting that the mirror's tables follow, and refused is the number of the
	// last attempt that could not start a stream. The pipeline's stream guards both.
	settled, refused uint64

	// These belong to Run, and outlast it.
	warned   bool
	history  map[pgtypes.OID]*copyHistory
	obstacle obstacle
	proof    *proof
	// proved is the survey of the proof's last look. unwatched is set if more may have happened since than comparing two shows.
	proved    *postgres.Survey
	unwatched bool
	// vanishedBy is a time by which a relation was gone that only the stream has shown. No earlier look clears unwatched.
	vanishedBy time.Time
}

// Add starts to capture a Postgres database under Name. It does not wait for the source.
func Add(p *cdc.Pipeline, options pglogical.Options) *Source {
	options.Logger = p.Logger()
	s := &Source{
		options: options, pipeline: p, publisher: pglogical.NewPublisher(options), session: options.Source.NewSession(),
		gate: options.Source.NewSession(), reconnect: make(chan struct{}, 1), history: map[pgtypes.OID]*copyHistory{},
	}
	s.inspector = &inspector{
		session: options.Source.NewSession(), lookout: pglogical.NewLookout(options.Source, s.session), findings: map[pgtypes.OID]*findings{},
	}
	s.watcher = options.Source.Watch(s.tend)
	p.Add(Name, s)
	return s
}

// Close is called by the pipeline.
func (s *Source) Close() error {
	s.watcher.Close()
	s.publisher.Close()
	s.inspector.session.Close()
	s.inspector.lookout.Close()
	s.session.Close()
	s.gate.Close()
	return nil
}

// Watcher has the source's definitions. It works whether or not capture does.
func (s *Source) Watcher() *postgres.Watcher { return s.watcher }

// RetainedBytes is how much WAL the source keeps for the slot, and how much it will at most, which is zero without a limit.
func (s *Source) RetainedBytes() (now, limit int64) { return s.retained.Load(), s.retainedLimit.Load() }

// Stale says for how long the mirror may have been missing commits that have not arrived, and fails if that is a fault.
func (s *Source) Stale() (time.Duration, error) {
	var stale time.Duration
	if since := s.staleSince.Load(); since != nil {
		stale = time.Since(*since)
	}
	live := s.live.Load()
	if live == nil {
		return stale, nil
	}
	if live.Silence() > silencePatience {
		return max(stale, live.Silence()), errSilent
	}
	return max(stale, live.Silence()), nil
}

func (s *Source) tend(ctx context.Context, conn *postgres.Conn, survey *postgres.Survey) (bool, error) {
	if time.Since(s.slotRead) >= slotInterval {
		s.slotRead = time.Now()
		// A server that cannot answer this cannot be captured either, which Run explains.
		retained, limit, _ := pglogical.RetainedWAL(ctx, conn, s.options.Name)
		s.retained.Store(retained)
		s.retainedLimit.Store(limit)
	}
	return s.publisher.Tend(ctx, conn, survey)
}

// BeforeDDL must be called before statements are relayed for a client that has that search path and role. If it returns
// SQL, that must run on the client's connection first. Done must be called once the client's transaction has ended.
func (s *Source) BeforeDDL(ctx context.Context, statements []*pg_query.Node, searchPath []string, role string) (sql string, done func()) {
	sql, release := s.publisher.BeforeDDL(ctx, statements, searchPath, role)
	return sql, func() {
		release()
		s.watcher.Nudge()
	}
}

// Await returns once queries see all that was committed before pg_current_wal_insert_lsn() gave that position.
// It fails at once while there is no stream.
func (s *Source) Await(ctx context.Context, stage cdc.Stage, insertLSN uint64) error {
	live := s.live.Load()
	if live == nil {
		return errNotStreaming
	}
	if live.Silence() > silencePatience {
		return errSilent
	}
	lsn := live.Server.RecordEnd(insertLSN)
	live.Reach(lsn)
	return s.pipeline.WaitFor(ctx, Name, stage, lsn)
}

// InsertsOnlyNewKeys tells the pipeline that each row is deleted before its key is used again.
func (*Source) InsertsOnlyNewKeys() {}

// Holds reports, after Await, whether the mirror has the rows of the table with that fingerprint.
func (s *Source) Holds(oid pgtypes.OID, fingerprint string) bool {
	t := s.pipeline.Mirror().Table(oid)
	if t == nil || t.Source != Name || t.State != olap.Ready {
		return false
	}
	if t.Fingerprint != fingerprint {
		s.watcher.Nudge()
	}
	return t.Fingerprint == fingerprint
}

// Hidden is cdc.Journal.Hidden, for a snapshot whose position has been awaited.
func (s *Source) Hidden(oid pgtypes.OID, seen postgres.Snapshot) (temporal.Instant, error) {
	journal := s.journal.Load()
	if journal == nil {
		return 0, errNotStreaming
	}
	return journal.Hidden(oid, seen)
}

// Fence implements Source. Every fence follows schema changes, since no event tells of them.
func (s *Source) Fence(ctx context.Context, thorough bool) (uint64, error) {
	attempt := s.attempts.Load()
	if thorough {
		s.insist.Store(true)
	}
	seen, err := s.watcher.Refresh(ctx)
	if err != nil {
		return 0, fmt.Errorf("the mirror cannot reach its source: %w", err)
	}
	if live := s.live.Load(); live != nil {
		live.Reach(seen.Moment.LSN)
		live.Poke()
	}
	cdc.Signal(s.reconnect)
	var refusal error
	err = s.pipeline.WaitUntil(ctx, Name, func(stopped error) bool {
		if s.settled < seen.Serial && s.refused > attempt && stopped != nil {
			refusal = fmt.Errorf("the mirror cannot follow its source: %w", stopped)
		}
		return s.settled >= seen.Serial || refusal != nil
	})
	return seen.Moment.LSN, errors.Join(err, refusal)
}

// Run implements Source.
func (s *Source) Run(ctx context.Context, feed *cdc.Feed) error {
	s.proof, s.proved, s.unwatched = parseProof(feed.Note(), feed.Complete()), nil, feed.Note() != ""
	s.journal.Store(nil)
	since := time.Now()
	if s.proof.seen != temporal.Beginning {
		since = s.proof.seen.Time()
	}
	s.staleSince.CompareAndSwap(nil, &since)
	for {
		if err := s.connectAndFollow(ctx, feed); !errors.Is(err, errRenew) {
			return err
		}
	}
}

func (s *Source) connectAndFollow(ctx context.Context, feed *cdc.Feed) error {
	r, err := s.startEventually(ctx, feed)
	if err != nil {
		return err
	}
	defer r.close()
	return r.follow()
}

// startEventually keeps trying by itself, so that a fence can ask for a try and learn how it went.
func (s *Source) startEventually(ctx context.Context, feed *cdc.Feed) (*run, error) {
	told := ""
	for pause := firstReconnect; ; pause = min(2*pause, maxReconnect) {
		attempt := s.attempts.Add(1)
		r, err := s.start(ctx, feed)
		if err == nil || ctx.Err() != nil {
			return r, err
		}
		if err.Error() != told {
			told = err.Error()
			s.options.Logger.Warn("cannot capture the source's changes, and will keep trying", "source", s.options.Source.String(), "error", err)
		}
		feed.Report(err)
		feed.Announce(func() {
			// A slot is busy for a moment after its last user was killed, which nobody need be told.
			if !pglogical.IsSlotBusy(err) || pause == maxReconnect {
				s.refused = attempt
			}
		})
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-s.reconnect:
		case <-time.After(pause):
		}
	}
}

func (s *Source) checkServer(ctx context.Context) error {
	return s.session.Do(ctx, func(conn *postgres.Conn) error {
		warnings, err := pglogical.CheckServer(ctx, conn, s.options)
		if err == nil && !s.warned {
			s.warned = true
			for _, warning := range warnings {
				s.options.Logger.Warn(warning)
			}
		}
		return err
	})
}
