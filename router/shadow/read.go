package shadow

import (
	"slices"
	"time"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
	"github.com/yoda-proxy/yoda/olap"
)

// Read is a query of present rows that both engines can run.
type Read struct {
	Shape string
	Tree  *plan.Statement
	Frame *eval.Frame
	// Mirror runs the query there, on all that the source committed before the call. The stamps are its tables', from just before.
	Mirror func() (pgtypes.Rows, []olap.Stamp, error)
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
		if slices.Equal(before.stamps, after.stamps) {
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

// sighting is the mirror's answer, and the state of the tables that it came from.
type sighting struct {
	answer *Answer
	stamps []olap.Stamp
}

// look returns nil if the mirror has no answer that can be compared.
func (r Read) look() *sighting {
	rows, stamps, err := r.Mirror()
	seen := &sighting{answer: &Answer{}, stamps: stamps}
	if err != nil || seen.answer.Collect(rows, r.Tree.Outputs(), r.Frame.Env) != nil || seen.answer.tooLarge() {
		return nil
	}
	return seen
}
