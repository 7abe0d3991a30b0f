package relay

import (
	"context"

	"github.com/yoda-proxy/yoda/internal/engine/sqlite/litequery"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/router"
	"github.com/yoda-proxy/yoda/router/status"
	"github.com/yoda-proxy/yoda/router/timetravel"
)

// queryInMemory answers a read of yoda's own relations without the mirror, which may be what is broken.
func queryInMemory(q *router.Query) (pgtypes.Rows, error) {
	frame, err := timetravel.Prepare(q.Frame, q.Tree)
	if err != nil {
		return nil, err
	}
	return litequery.InMemory(frame, q.Tree.Query)
}

// functionState is a connection as SQL functions see it. It does not change, since a cursor may outlast its statement.
type functionState struct {
	// session serves yoda's own functions, which run to their end within their statement.
	session        *session
	view           *view
	path           []string
	user, database string
	// settings are those that the read asks for, and that have a value.
	settings map[string]string
}

func (s *session) functionState(v *view, settings map[string]string) *functionState {
	return &functionState{s, v, s.state.path[min(1, len(s.state.path)):], s.decode(s.state.user()), s.link.Database, settings}
}

func (f *functionState) Catalog() *catalog.Catalog { return f.view.catalog }
func (f *functionState) SearchPath() []string      { return f.path }
func (f *functionState) User() string              { return f.user }
func (f *functionState) Database() string          { return f.database }

func (f *functionState) Setting(name string) (value string, found bool) {
	value, found = f.settings[name]
	return value, found
}

func (f *functionState) VirtualRows(ctx context.Context, relation *catalog.Relation) (pgtypes.Rows, error) {
	if relation.IsTransactions() {
		return f.session.transactions(ctx)
	}
	r := f.session.Relay
	return status.Report{Mirror: r.Mirror, Pipeline: r.Pipeline, Stats: r.Stats(), Ledger: r.Ledger, Broken: r.Broken}.Rows(relation), nil
}

// SyncMirror is yoda.sync().
func (f *functionState) SyncMirror(ctx context.Context) error { return f.session.sync(ctx) }
