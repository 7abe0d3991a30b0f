package pglogical

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/engine/postgres"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// generatedSince is the first version that can publish generated columns.
const generatedSince = 180000

// The lock that changes a publication lets reads and writes pass, even while it is waited for. Leaving is urgent,
// and waits long enough for autovacuum to give way.
const (
	joinPatience  = 100 * time.Millisecond
	leavePatience = 2 * time.Second
)

const renamePatience = 10 * time.Second

// Options say what to capture.
type Options struct {
	Source *postgres.Source
	// Name is the slot's, and that of the publication that we keep. It is unique to a data directory.
	Name string
	// Publication is one that a DBA keeps instead, if it is not empty.
	Publication string
	Selection   Selection
	// UnboundedWAL allows a slot although max_slot_wal_keep_size is -1.
	UnboundedWAL bool
	// NoTrigger keeps the event trigger out of the source.
	NoTrigger bool
	// Copies keeps copies of materialized views and of tables without a replica identity, for readers that will check them.
	Copies bool
	// AuthorKey tells the proxy's notes of who made a transaction from forged ones.
	AuthorKey AuthorKey
	Logger    *slog.Logger
}

// Publisher decides which tables can be captured, and keeps our publication to those. It is safe for concurrent use.
type Publisher struct {
	options Options
	session *postgres.Session
	enabled atomic.Bool

	triggerSource string
	// mayTryTrigger is cleared by a refusal, until the next connection.
	mayTryTrigger atomic.Bool
	toldOfTrigger sync.Once
	// missed is when our publication was first seen under another name. It belongs to Tend.
	missed time.Time

	// joining is held while the publication grows, and guards what keeps it from doing so. Held counts the relayed
	// transactions that need a table to stay out, and pauses those that need updates and deletes to.
	joining sync.Mutex
	held    map[pgtypes.OID]int
	pauses  int

	mu sync.Mutex
	// tended is the last survey that Tend was given, and failure is why it could not create the publication.
	tended  *postgres.Survey
	failure error
	// refusals are the source's reasons for not publishing a table.
	refusals map[pgtypes.OID]string
	planned  *postgres.Survey
	plans    []*Plan
}

// NewPublisher does not touch the source before Enable.
func NewPublisher(options Options) *Publisher {
	return &Publisher{
		options: options, session: options.Source.NewSession(), triggerSource: triggerSource(options.Name),
		held: map[pgtypes.OID]int{}, refusals: map[pgtypes.OID]string{},
	}
}

// Close frees the publisher's connection.
func (p *Publisher) Close() { p.session.Close() }

// Enable lets Tend publish tables. Until capture is known to be possible, it only takes them out.
func (p *Publisher) Enable() {
	p.enabled.Store(true)
	p.mayTryTrigger.Store(true)
}

func (p *Publisher) isOurs() bool { return p.options.Publication == "" }

// mayCopy leaves alone what a DBA's publication lacks, unless the configuration chooses the tables.
func (p *Publisher) mayCopy() bool {
	return p.options.Copies && (p.isOurs() || len(p.options.Selection.Include)+len(p.options.Selection.Listed) > 0)
}

func (p *Publisher) name() string {
	if p.isOurs() {
		return p.options.Name
	}
	return p.options.Publication
}

// Publication finds the publication in a survey, or says what to do about its absence.
func (p *Publisher) Publication(survey *postgres.Survey) (*postgres.Publication, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch publication := survey.Publications[p.name()]; {
	case publication != nil:
		return publication, nil
	case !p.isOurs():
		return nil, fmt.Errorf("the source has no publication %q: create it, or leave `publication` out of the configuration", p.name())
	case postgres.Code(p.failure) == codes.InsufficientPrivilege:
		config := p.options.Source.Config()
		return nil, fmt.Errorf("%w: run GRANT CREATE ON DATABASE %s TO %s, or set `publication` to one that a DBA made",
			p.failure, pgtypes.QuoteIdent(config.Database), pgtypes.QuoteIdent(config.User))
	}
	return nil, errors.Join(fmt.Errorf("publication %q is missing, and could not be created yet", p.name()), p.failure)
}

// Plans returns a plan for each selected table, by OID, or none if the publication is missing.
func (p *Publisher) Plans(survey *postgres.Survey) []*Plan {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.planned == survey {
		return p.plans
	}
	p.planned, p.plans = survey, nil
	publication := survey.Publications[p.name()]
	for _, relation := range survey.Catalog.Relations() {
		table := survey.Relations[relation.OID]
		columns, selected := p.options.Selection.selects(survey.Catalog, relation)
		if publication == nil || !selected || table.Class == postgres.View || table.Parent != 0 {
			continue
		}
		plan := planTable(survey, table, columns, publication, p.mayCopy())
		plan.cover(publication, p.whyMissing(plan))
		p.plans = append(p.plans, plan)
	}
	return p.plans
}

func (p *Publisher) whyMissing(plan *Plan) string {
	if !p.isOurs() {
		return fmt.Sprintf("publication %q does not include it", p.name())
	}
	for _, member := range plan.publish {
		if !member.Owned {
			return fmt.Sprintf("only its owner can publish it: grant role %s to the capture role, or set `publication` to one that a DBA made",
				pgtypes.QuoteIdent(member.Owner))
		}
		if refusal := p.refusals[member.OID]; refusal != "" {
			return "it could not be published: " + refusal
		}
	}
	return "it will be published once the transaction that is altering or locking it has ended"
}

// Tend is a postgres.Tender. It brings our event trigger and publication in line with a survey.
func (p *Publisher) Tend(ctx context.Context, conn *postgres.Conn, survey *postgres.Survey) (bool, error) {
	installed := p.tendTrigger(ctx, conn, survey)
	published, err := p.tendPublication(ctx, conn, survey)
	return installed || published, err
}

// awaitsRenaming reports whether our publication has just been renamed. A new one would keep it from being renamed back.
func (p *Publisher) awaitsRenaming(survey *postgres.Survey) bool {
	for _, other := range survey.Publications {
		if p.tended != nil && other.Name != p.name() && other.OID == p.tended.Publications[p.name()].OID {
			p.missed = cmp.Or(p.missed, time.Now())
			return time.Since(p.missed) < renamePatience
		}
	}
	p.missed = time.Time{}
	return false
}

func (p *Publisher) tendPublication(ctx context.Context, conn *postgres.Conn, survey *postgres.Survey) (changed bool, err error) {
	publication := survey.Publications[p.name()]
	if !p.isOurs() || p.awaitsRenaming(survey) || publication == nil && !p.enabled.Load() {
		return false, nil
	}
	switch {
	case publication == nil:
		if survey, err = p.create(ctx, conn, survey); survey == nil {
			return false, err
		}
		changed = true
	case !publication.Whole:
		if changed, err = p.resume(ctx, conn, survey); err != nil {
			return false, err
		}
	}
	p.mu.Lock()
	p.tended = survey
	p.mu.Unlock()
	wanted := p.wanted(survey)
	left, _ := p.prune(ctx, conn, survey, wanted)
	for oid, table := range wanted {
		if survey.Publications[p.name()].Tables[oid].OID == 0 && table.Owned && p.enabled.Load() {
			changed = p.join(ctx, conn, survey.Version, table) || changed
		}
	}
	return changed || left, nil
}

func (p *Publisher) wanted(survey *postgres.Survey) map[pgtypes.OID]*postgres.Relation {
	wanted := map[pgtypes.OID]*postgres.Relation{}
	for _, plan := range p.Plans(survey) {
		for _, member := range plan.publish {
			wanted[member.OID] = member
		}
	}
	return wanted
}

// prune takes out the tables that are not wanted. It reports whether some left, and whether all did.
func (p *Publisher) prune(ctx context.Context, conn *postgres.Conn, survey *postgres.Survey, wanted map[pgtypes.OID]*postgres.Relation) (some, all bool) {
	all = true
	for oid := range survey.Publications[p.name()].Tables {
		if table := survey.Relations[oid]; table != nil && wanted[oid] == nil {
			left := p.leave(ctx, conn, table, leavePatience) == nil
			some, all = some || left, all && left
		}
	}
	return some, all
}

// resume publishes updates and deletes again, once the tables that the paused transactions left unfit are out.
func (p *Publisher) resume(ctx context.Context, conn *postgres.Conn, survey *postgres.Survey) (resumed bool, err error) {
	p.joining.Lock()
	defer p.joining.Unlock()
	if p.pauses > 0 {
		return false, nil
	}
	// The given survey may be from before the last of them ended.
	if survey, err = conn.Survey(ctx, survey); err != nil || survey.Publications[p.name()] == nil {
		return false, err
	}
	_, safe := p.prune(ctx, conn, survey, p.wanted(survey))
	return safe && p.setActions(ctx, conn, "insert, update, delete, truncate") == nil, nil
}

// create returns a survey that has the new publication, or nil. A refusal is kept for Publication to explain.
func (p *Publisher) create(ctx context.Context, conn *postgres.Conn, survey *postgres.Survey) (*postgres.Survey, error) {
	sql := "CREATE PUBLICATION " + postgres.Quote(p.name())
	if survey.Version >= generatedSince {
		sql += " WITH (publish_generated_columns = stored)"
	}
	failure := conn.Run(ctx, sql)
	p.mu.Lock()
	p.failure = failure
	p.mu.Unlock()
	switch {
	case postgres.Code(failure) != "":
		return nil, nil
	case failure != nil:
		return nil, failure
	}
	survey, err := conn.Survey(ctx, survey)
	if err != nil || survey.Publications[p.name()] == nil {
		return nil, err
	}
	return survey, nil
}

// join publishes a table if, under a lock, it is still as it was surveyed. Otherwise a later survey tries again.
// It need not wait for a flush: whatever relies on it comes later in the WAL.
func (p *Publisher) join(ctx context.Context, conn *postgres.Conn, version int, table *postgres.Relation) (joined bool) {
	p.joining.Lock()
	defer p.joining.Unlock()
	if p.held[table.OID] > 0 {
		return false
	}
	name := postgres.QuoteName(table.Relation)
	err := conn.Run(ctx, fmt.Sprintf("BEGIN; SET LOCAL synchronous_commit = off; SET LOCAL lock_timeout = %d; LOCK ONLY %s IN SHARE UPDATE EXCLUSIVE MODE", joinPatience.Milliseconds(), name))
	if err == nil {
		err = checkUnchanged(ctx, conn, version, table)
	}
	if err == nil {
		err = conn.Run(ctx, fmt.Sprintf("ALTER PUBLICATION %s ADD TABLE ONLY %s; COMMIT", postgres.Quote(p.name()), name))
	}
	if err != nil {
		_ = conn.Run(ctx, "ROLLBACK") // If it fails, so does the connection's next use.
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.refusals, table.OID)
	if code := postgres.Code(err); code != "" && code != codes.LockNotAvailable {
		p.refusals[table.OID], p.planned = err.Error(), nil
	}
	// A table that has changed needs a new survey as much as one that has joined.
	return err == nil || errors.Is(err, ErrChanged)
}

func (p *Publisher) leave(ctx context.Context, conn *postgres.Conn, table *postgres.Relation, patience time.Duration) error {
	err := conn.Run(ctx, fmt.Sprintf("SET LOCAL lock_timeout = %d; ALTER PUBLICATION %s DROP TABLE ONLY %s",
		patience.Milliseconds(), postgres.Quote(p.name()), postgres.QuoteName(table.Relation)))
	if err == nil {
		p.options.Logger.Info("took a table out of the publication", "schema", table.Schema, "table", table.Name)
	}
	return err
}

// ErrChanged means that a table is no longer as it was surveyed.
var ErrChanged = errors.New("the table's definition has changed")

// checkUnchanged also proves that the table's name still leads to it.
func checkUnchanged(ctx context.Context, conn *postgres.Conn, version int, table *postgres.Relation) error {
	var now struct{ Fingerprint string }
	err := conn.Get(ctx, &now, "SELECT "+postgres.FingerprintSQL(version, fmt.Sprint(table.OID))+" AS fingerprint")
	if err == nil && now.Fingerprint != table.Fingerprint {
		return ErrChanged
	}
	return err
}
