package local

import (
	"cmp"
	"time"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/advisory"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc/seqfn"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc/sessionfn"
	"github.com/yoda-proxy/yoda/internal/pg/settings"
	"github.com/yoda-proxy/yoda/internal/sql/pgcatalog"
)

// This file is the session as SQL functions and the catalog's relations see it.

var (
	_ sessionfn.Session = (*session)(nil)
	_ sessionfn.Syncer  = (*session)(nil)
	_ seqfn.Session     = (*session)(nil)
)

func (s *session) Catalog() *catalog.Catalog       { return s.store.Catalog() }
func (s *session) SearchPath() []string            { return s.currentScope().path }
func (s *session) User() string                    { return s.Authority().User.Name }
func (s *session) Database() string                { return s.conn.Startup.Database }
func (s *session) Parameters() *settings.Settings  { return s.settings }
func (s *session) AdvisoryLocks() *advisory.Holder { return s.locks }
func (s *session) ProcessID() uint32               { return s.processID }
func (s *session) ServerStart() time.Time          { return s.router.started }
func (s *session) Sequences() seqfn.Sequences      { return s.store }

func (s *session) Setting(name string) (value string, found bool) {
	return s.settings.Lookup(name)
}

func (s *session) Settings() []pgcatalog.Setting {
	var all []pgcatalog.Setting
	for _, row := range s.settings.All() {
		all = append(all, pgcatalog.Setting{
			Name: row.Name, Value: row.Value, Unit: row.Unit, Description: row.Description,
			Context: row.Context, Type: row.Type, Source: row.Source, Default: row.Default,
		})
	}
	return all
}

// TableSize estimates, since SQLite cannot tell without reading the table.
func (s *session) TableSize(table *catalog.Relation) (rows, bytes int64) {
	const rowOverhead, variableWidth = 8, 16
	rows, _ = s.router.mirroredRows(table)
	width := int64(rowOverhead)
	for _, column := range table.Columns {
		width += int64(cmp.Or(max(column.Type.Size(), 0), variableWidth))
	}
	return rows, rows * width
}

func (s *session) TransactionID(assign bool) int64 {
	if assign && s.tx.id == 0 {
		s.tx.id = s.router.lastTransactionID.Add(1)
	}
	return s.tx.id
}

func (s *session) Signal(processID uint32, terminate bool) (found bool, err error) {
	other := s.router.session(processID)
	switch {
	case other == nil:
		return false, nil
	case !s.maySignal(other):
		return true, pgerr.New(codes.InsufficientPrivilege, "must be a member of the role whose process is being signaled")
	case terminate:
		other.conn.Terminate()
	default:
		other.cancel()
	}
	return true, nil
}
