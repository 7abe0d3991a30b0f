package cdc

import (
	"context"
	"errors"
	"time"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/olap"
)

// Remark says what a user should know about a table that is Ready. It is shown as the table's reason.
func (f *Feed) Remark(oid pgtypes.OID, remark string) error {
	return f.do(func() error {
		if t := f.tables[oid]; t != nil && t.State == olap.Ready && t.Reason != remark {
			f.writer.SetState(t.Table, olap.Ready, remark, t.Gaps)
			f.markDirty()
		}
		return nil
	})
}

// Retire drops the tables of a source that is no longer followed. Their history stays. It must not have been added.
func (p *Pipeline) Retire(ctx context.Context, name string) error {
	feed, err := openFeed(ctx, newStream(p, name, nil), func(error) {}, nil)
	if err != nil {
		return err
	}
	if tables := feed.Tables(); len(tables) > 0 {
		p.options.Logger.Warn("tables that are no longer followed this way leave the mirror", "source", name, "tables", len(tables))
		err = feed.Begin(Transaction{Time: time.Now()})
		for _, t := range tables {
			err = errors.Join(err, feed.Drop(t.Relation.OID))
		}
		// Without a position, the source starts anew if it comes back.
		err = errors.Join(err, feed.Commit(Position{}))
	}
	return errors.Join(err, feed.close())
}
