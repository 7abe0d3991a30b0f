package timetravel

import (
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/pg/spool"
	"github.com/yoda-proxy/yoda/olap"
	"github.com/yoda-proxy/yoda/temporal"
)

// reversal is what an undo does to one table. Its changes lead from a row as the transaction left it to the row as that found it.
type reversal struct {
	*subject
	// writer has only the columns that the table had then, and kept are their positions.
	writer *subject
	kept   []int
	rows   spool.Spool
	// counts are by operation, and size is about that of the rows as arguments.
	counts map[string]int64
	size   int
	// surplus are the rows of a table without a key that equal one to be deleted, and so are deleted too, and put back.
	surplus [][]pgtypes.Value
	knot    knot

	// seen is set if the caller may read some of the changes, and hidden unless it may read all.
	seen, hidden bool
	obstacle     error
}

func newReversal(s *subject, t *olap.Table, u *undoing) *reversal {
	r := &reversal{subject: s, writer: &subject{host: s.host, call: s.call, table: s.table}, counts: map[string]int64{}}
	for i, column := range s.columns {
		if addedLater := len(t.Added) == len(s.columns) && t.Added[i] > u.txn.At; !addedLater || slices.Contains(s.key, i) {
			r.kept, r.writer.columns = append(r.kept, i), append(r.writer.columns, column)
		}
	}
	for _, at := range s.key {
		r.writer.key = append(r.writer.key, slices.Index(r.kept, at))
	}
	r.knot.findKeys(r, u.definitions.Relation(s.table.OID))
	return r
}

// fold keeps, of each row's changes, the state after the last and that before the first.
func (r *reversal) fold(changes *olap.Changes, sees sight) error {
	var net *change
	var key []pgtypes.Value
	for {
		c, err := changes.Next()
		if err != nil {
			return err
		}
		if net != nil && (c == nil || len(r.key) == 0 || !slices.Equal(key, pick((&change{c.Before, c.After}).row(), r.key))) {
			if err := r.add(net); err != nil {
				return err
			}
			net = nil
		}
		if c == nil {
			return nil
		}
		if net == nil {
			net, key = &change{after: slices.Clone(c.Before)}, pick((&change{c.Before, c.After}).row(), r.key)
		}
		net.before = slices.Clone(c.After)
		r.knot.note(c)
		if c.Op == temporal.Update && c.Before == nil {
			r.obstacle = pgerr.New(codes.InvalidParameterValue, `the earlier version of a row of table "%s" has been erased`, r.table.Name)
		}
		op := c.Op
		visible := sees.narrow(c)
		r.seen, r.hidden = r.seen || visible, r.hidden || !visible || c.Op != op
	}
}

func (r *reversal) add(c *change) error {
	if c.before == nil && c.after == nil || c.before != nil && c.after != nil && slices.Equal(pick(c.before, r.kept), pick(c.after, r.kept)) {
		return nil
	}
	r.counts[c.operation()]++
	r.size += sizeOf(c.row())
	return r.rows.Add(slices.Concat([]pgtypes.Value{pgtypes.BoolValue(c.before != nil), pgtypes.BoolValue(c.after != nil)}, c.before, c.after)...)
}

// each streams a row for each change of which choose returns one.
func (r *reversal) each(choose func(change) []pgtypes.Value) pgtypes.Rows {
	stored := r.rows.Read()
	return pgtypes.RowsFunc(func() ([]pgtypes.Value, error) {
		for {
			row, err := stored.Next()
			if row == nil {
				return nil, err
			}
			var c change
			rest := row[2:]
			if row[0].Bool() {
				c.before, rest = rest[:len(r.columns)], rest[len(r.columns):]
			}
			if row[1].Bool() {
				c.after = rest
			}
			if chosen := choose(c); chosen != nil {
				return chosen, nil
			}
		}
	})
}

// visit shows every change.
func (r *reversal) visit(see func(change)) error {
	_, err := r.each(func(c change) []pgtypes.Value {
		see(c)
		return nil
	}).Next()
	return err
}
