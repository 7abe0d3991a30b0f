package plan

import "slices"

// Claim is a SELECT ... FOR UPDATE SKIP LOCKED whose rows can be locked one by one.
type Claim struct {
	Query *Select
	// Scans are those whose rows it locks.
	Scans []*Scan
}

// firstClaimID keeps the columns made here apart from the binder's.
const firstClaimID = 1 << 27

// WithRowIDs returns the statement with the rowid of each of its Claim's scans after its outputs, or nil if that is not all it does.
func (s *Statement) WithRowIDs() *Statement {
	if s.Claim == nil || s.Query != Query(s.Claim.Query) || s.Writes != nil {
		return nil
	}
	wider, query := *s, *s.Claim.Query
	wider.Query, query.Targets = &query, slices.Clone(query.Targets)
	for i, scan := range s.Claim.Scans {
		query.Targets = append(query.Targets, Projection{Expr: scan.RowID, Column: &Column{ID: firstClaimID + i, T: scan.RowID.T}})
	}
	return &wider
}
