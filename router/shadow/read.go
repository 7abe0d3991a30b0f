package shadow

import (
	"slices"
	"time"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
	"github.com/yoda-proxy/yoda/olap"
)

// Mirror is the engine that is being checked.
type Mirror interface {
	Table(oid pgtypes.OID) *olap.Table
	Query(frame *eval.Frame, q plan.Query) (pgtypes.Rows, error)
}

// Read is a query of present rows that both engines can run.
type Read struct {
	Shape  string
	Tree   *plan.Statement
	Frame  *eval.Frame
	Mirror Mirror
	// CatchUp returns once the mirror has all that the source committed before the call.
	CatchUp func() error
	// Source runs the query on the source.
	Source func(into *Answer) error
}

type outcome uint8

const (
	undecided outcome = iota
	same
	different
)

// The source is read between two strong reads of the mirror. If nothing was committed to the query's tables between
// those, all three are of one position, and such a round counts for half of the proof of a difference. While tables
// are written to, it takes many rounds in which neither engine changes its answer.
const (
	proof      = 8
	quietRound = proof / 2
	// The mirror can show a commit a moment before the source does, so a difference must also last.
	pausePerProof = 150 * time.Millisecond
)

func (r Read) compare(f form) (outcome, error) {
	before := r.look()
	if before == nil {
		return undecided, nil
	}
	var previous *Answer
	for evidence := 0; ; {
		source := &Answer{}
		if err := r.Source(source); err != nil {
			return undecided, err
		} else if f.agree(before.answer, source) {
			return same, nil
		}
		after := r.look()
		switch {
		case after != nil && f.agree(after.answer, source):
			return same, nil
		case after == nil, !f.agree(before.answer, after.answer), previous != nil && !f.agree(previous, source):
			return undecided, nil
		}
		weight := 1
		if slices.Equal(before.tables, after.tables) {
			weight = quietRound
		}
		if evidence += weight; evidence >= proof {
			return different, nil
		}
		select {
		case <-time.After(time.Duration(weight) * pausePerProof):
		case <-r.Frame.Ctx.Done():
			return undecided, nil
		}
		before, previous = after, source
	}
}

// sighting is the mirror's answer, and the tables that it came from. Each commit to a table replaces its description.
type sighting struct {
	answer *Answer
	tables []*olap.Table
}

// look returns nil if the mirror has no answer that can be compared.
func (r Read) look() *sighting {
	if r.CatchUp() != nil {
		return nil
	}
	seen := &sighting{answer: &Answer{}}
	for _, scan := range r.Tree.Scans {
		seen.tables = append(seen.tables, r.Mirror.Table(scan.Relation.OID))
	}
	rows, err := r.Mirror.Query(r.Frame, r.Tree.Query)
	if err != nil || seen.answer.Collect(rows, r.Tree.Outputs(), r.Frame.Env) != nil || seen.answer.tooLarge() {
		return nil
	}
	return seen
}
