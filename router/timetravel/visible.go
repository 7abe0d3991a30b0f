package timetravel

import (
	"context"
	"fmt"
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/olap"
	"github.com/yoda-proxy/yoda/temporal"
)

// sight tells which versions in some changes the caller's policies allow.
type sight func(seq int64) bool

func (s *subject) sightOf(changes *olap.Changes, span olap.Span) (sight, error) {
	if s.policies == nil {
		return func(int64) bool { return true }, nil
	}
	versions := "SELECT _yoda_seq FROM " + s.name() + " FOR SYSTEM_TIME ALL"
	rows, err := s.queryWith(fmt.Sprintf("%s WHERE _yoda_txn > $1 AND _yoda_txn <= $2 UNION %[1]s WHERE _yoda_to BETWEEN $3 AND $4 ORDER BY 1", versions),
		[]pgtypes.Type{pgtypes.Int8, pgtypes.Int8, pgtypes.TimestampTZ, pgtypes.TimestampTZ},
		[]pgtypes.Value{pgtypes.IntValue(span.After), pgtypes.IntValue(span.UpTo), changes.Period.First.Value(), changes.Period.Last.Value()})
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var allowed []int64
	for {
		row, err := rows.Next()
		if row == nil {
			return func(seq int64) bool {
				_, found := slices.BinarySearch(allowed, seq)
				return found
			}, err
		}
		allowed = append(allowed, row[0].Int())
	}
}

// narrow leaves of a change what the caller may see, and reports whether that is anything. A row that an update brings into
// its sight is inserted, and one that leaves it is deleted.
func (sees sight) narrow(c *olap.Change) bool {
	if c.Before != nil && !sees(c.BeforeSeq) {
		c.Before, c.Op = nil, temporal.Insert
	}
	if c.After != nil && !sees(c.Seq) {
		c.After, c.Op = nil, temporal.Delete
	}
	return c.Before != nil || c.After != nil
}

// awaitHistory returns all tables, once the mirror has what was committed. Every transaction up to the Settled number is whole in them.
func awaitHistory(ctx context.Context, host Host) ([]*olap.Table, olap.Numbers, error) {
	if err := host.Await(ctx); err != nil {
		return nil, olap.Numbers{}, err
	}
	archive := host.Archive()
	if archive.Mirror.Mode() != temporal.Temporal {
		return nil, olap.Numbers{}, temporal.NoHistory("yoda.transactions")
	}
	if err := archive.Pipeline.WaitForCopies(ctx, func(t *olap.Table) bool { return !t.IsCopied() }); err != nil {
		return nil, olap.Numbers{}, err
	}
	numbers := archive.Mirror.Numbers()
	return archive.Mirror.Tables(), numbers, archive.Mirror.Err()
}
