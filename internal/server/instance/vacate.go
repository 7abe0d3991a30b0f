package instance

import (
	"context"
	"slices"
	"time"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/router/relay"
)

// vacatePatience is how long a statement waits for the replication slot to be let go.
const vacatePatience = 5 * time.Second

// vacate takes the proxy's own sessions out of a database that a client's statement needs to itself, if its role owns that.
// The slot stays, so that nothing is lost if the statement fails. Postgres drops it with the database.
func (f *fleet) vacate(ctx context.Context, need relay.Need) (done func()) {
	all := f.first.databases()
	at := slices.IndexFunc(all, func(db *Instance) bool { return db.source.Database() == need.Database })
	if at < 0 || need.Database == need.From {
		return func() {}
	}
	ctx, cancel := context.WithTimeout(ctx, vacatePatience)
	defer cancel()
	name, resume := pgtypes.QuoteLiteral(need.Database), func() {}
	var state struct{ Owns, Streaming bool }
	conn, err := f.first.source.InDatabase(need.From).Connect(ctx)
	if err == nil {
		defer conn.Close()
		err = conn.Get(ctx, &state, "SELECT pg_has_role("+pgtypes.QuoteLiteral(need.Role)+", datdba, 'USAGE') AS owns FROM pg_database WHERE datname = "+name)
	}
	if state.Owns {
		resume, state.Streaming = all[at].source.Vacate(), true
	}
	for ; err == nil && state.Streaming; time.Sleep(5 * time.Millisecond) {
		err = conn.Get(ctx, &state, "SELECT count(*) > 0 AS streaming FROM pg_replication_slots WHERE active AND slot_name = "+
			pgtypes.QuoteLiteral(all[at].dir.State.Slot))
	}
	if err != nil {
		all[at].logger.Warn("the proxy's own sessions may be in the way of a statement about the whole database", "error", err)
	}
	return func() {
		resume()
		go f.forgetIfGone()
	}
}

// forgetIfGone closes a dropped database before another can take its name.
func (f *fleet) forgetIfGone() {
	if f.first.config.Sidecar.Databases != nil {
		f.look(context.Background())
	}
}
