package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// boundsAtOnce limits the locks that one query of partitions' constraints takes.
const boundsAtOnce = 50

// inexactSQL lists the tables below which a printed constraint may not pick a partition's rows: it omits a key's own
// collation, a user's function may have been replaced, and a lower level's expression may fail on the rows of other branches.
const inexactSQL = `SELECT array_agg(DISTINCT partrelid::int8) AS oids FROM pg_partitioned_table, generate_series(0, partnatts - 1) k
	WHERE partcollation[k] <> 0 AND EXISTS (SELECT FROM pg_attribute WHERE attrelid = partrelid AND attnum > 0 AND NOT attisdropped
			AND partattrs[k] IN (0, attnum) AND attcollation NOT IN (0, partcollation[k]))
		OR partattrs[k] = 0 AND (partcollation[k] NOT IN (0, 100) OR EXISTS (SELECT FROM pg_inherits WHERE inhrelid = partrelid))
		OR EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = partrelid
			AND refclassid IN ('pg_proc'::regclass, 'pg_operator'::regclass) AND refobjid >= 16384)`

// readBounds reads the constraints of the partitions whose tables have changed. Postgres prints those of the present
// catalog, but if that is not the survey's, neither is the table's fingerprint.
func (s *Survey) readBounds(ctx context.Context, c *Conn, previous *Survey) error {
	var unread []*Relation
	for _, r := range s.Relations {
		if r.Parent == 0 {
			continue
		}
		if before := previous.relation(r.OID); before != nil && previous.Root(before).Fingerprint == s.Root(r).Fingerprint {
			r.Bounds = before.Bounds
		}
		if r.Bounds == "" {
			unread = append(unread, r)
		}
	}
	if len(unread) == 0 {
		return nil
	}
	var inexact struct{ OIDs []pgtypes.OID }
	if err := c.Get(ctx, &inexact, inexactSQL); err != nil {
		return err
	}
	unread = slices.DeleteFunc(unread, func(r *Relation) bool {
		above := s.Relations[r.Parent]
		for above != nil && !slices.Contains(inexact.OIDs, above.OID) {
			above = s.Relations[above.Parent]
		}
		return above != nil
	})
	for batch := range slices.Chunk(unread, boundsAtOnce) {
		oids := make([]string, len(batch))
		for i, r := range batch {
			oids[i] = fmt.Sprint(r.OID)
		}
		var found struct{ Bounds map[pgtypes.OID]string }
		got, err := c.getUnlessLocked(ctx, &found, `SELECT json_object_agg(oid, coalesce(pg_get_partition_constraintdef(oid), 'true')) AS bounds
			FROM unnest('{`+strings.Join(oids, ",")+`}'::oid[]) oid`)
		if err != nil {
			return err
		}
		for _, r := range batch {
			r.Bounds = found.Bounds[r.OID]
		}
		s.Partial = s.Partial || !got
	}
	return nil
}

// relation is nil if the survey is.
func (s *Survey) relation(oid pgtypes.OID) *Relation {
	if s == nil {
		return nil
	}
	return s.Relations[oid]
}
