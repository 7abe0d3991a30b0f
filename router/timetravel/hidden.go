package timetravel

import (
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// To a caller under row security, a row that its policies hide at one of two instants seems to have been inserted or deleted.
// Undoing that would destroy a row that existed, or collide with one that does.

// refuseHalfSeen fails if the caller sees one of a changed row's two versions, and not the other.
func (s *subject) refuseHalfSeen(from, to pgtypes.Value, key []pgtypes.Value) error {
	seen, err := s.compare(from, to, key)
	if err != nil {
		return err
	}
	defer seen.rows.Close()
	all, err := s.unrestricted().compare(from, to, key)
	if err != nil {
		return err
	}
	defer all.rows.Close()
	for {
		visible, err := seen.next()
		if visible == nil {
			return err
		}
		whole, err := all.skipTo(visible, s.key)
		if err != nil {
			return err
		}
		if whole == nil || whole.operation() != visible.operation() {
			return s.halfSeen(visible.row())
		}
	}
}

// skipTo returns the change of the same key, or nil. Both must come from streams in one order.
func (c *changes) skipTo(other *change, key []int) (*change, error) {
	for {
		next, err := c.next()
		if next == nil || !slices.ContainsFunc(key, func(at int) bool { return next.row()[at] != other.row()[at] }) {
			return next, err
		}
	}
}

func (s *subject) halfSeen(row []pgtypes.Value) error {
	key, err := s.objectOf(s.key)(row)
	if err != nil {
		return err
	}
	return pgerr.New(codes.InsufficientPrivilege, `row-level security hides a version of the row %s of table "%s"`, key.Text(), s.table.Name).
		WithHint("Restore the other rows by their keys, or use a role that sees both versions.")
}

// errFiltered is for writes that reached fewer rows than the caller sees: policies for UPDATE and DELETE skip rows silently.
func (s *subject) errFiltered() error {
	return pgerr.New(codes.InsufficientPrivilege, `row-level security does not allow changing all the rows to restore in table "%s"`, s.table.Name)
}
