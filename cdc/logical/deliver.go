package logical

import (
	"time"

	"github.com/yoda-proxy/yoda/cdc"

	"github.com/jackc/pglogrepl"

	"github.com/yoda-proxy/yoda/cdc/logical/pglogical"
)

// originTolerance is how far a replication origin's commit time may be from when the source sends the transaction.
const originTolerance = time.Second

func (r *run) deliver(message pglogrepl.Message) error {
	if event, relation, isRow := pglogical.EventOf(message); isRow {
		return r.inTransaction(func() error { return r.deliverRow(relation, event) })
	}
	switch m := message.(type) {
	case *pglogrepl.BeginMessage:
		r.xid, r.lookups = m.Xid, 0
		r.opening = &cdc.Transaction{Time: m.CommitTime, Offset: uint64(m.FinalLSN), ID: uint64(m.Xid)}
	case *pglogrepl.OriginMessage:
		// The commit time is then the origin's word, and the source keeps none of its own. If the two agree, the stream is live.
		if sent := r.stream.Sent(); r.opening != nil {
			r.opening.Time, r.opening.Undated = sent, sent.Sub(r.opening.Time).Abs() > originTolerance
		}
	case *pglogrepl.TruncateMessage:
		return r.inTransaction(func() error { return r.deliverTruncation(m.RelationIDs) })
	case *pglogrepl.LogicalDecodingMessage:
		if change, is := pglogical.SchemaChangeOf(m, r.options.Name); is {
			return r.inTransaction(func() error { return r.deliverSchemaChange(change) })
		}
		if author, is := r.options.AuthorKey.AuthorOf(m); is && r.opening == nil { // It follows the changes, if any are captured.
			return r.feed.Sign(author)
		}
	case *pglogrepl.CommitMessage, nil:
		if err := r.arrive(message != nil && r.opening == nil); err != nil {
			return err
		}
		return r.lookAround()
	}
	return nil
}

// inTransaction begins the feed's transaction before its first step.
func (r *run) inTransaction(step func() error) error {
	if tx := r.opening; tx != nil {
		r.opening = nil
		r.stream.Unseen.Add(r.xid)
		if err := r.feed.Begin(*tx); err != nil {
			return err
		}
	}
	return step()
}

// arrive moves the feed to the stream's position, at the end of a transaction that it has begun or else of none.
func (r *run) arrive(begun bool) (err error) {
	if r.opening = nil; !begun {
		err = r.feed.Advance(r.position(), time.Time{})
	} else if err = r.generate(); err == nil {
		if r.doubted {
			r.feed.SetNote(r.proof.note())
			r.doubted = false
		}
		err = r.feed.Commit(r.position())
	}
	// A failure in the midst of a transaction would take those before it along.
	if err == nil && r.obstacle.failures > 0 && r.obstacle.after == r.stream.Checkpoint().Proof() {
		err = r.feed.Flush()
	}
	return err
}
