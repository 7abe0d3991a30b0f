package logical

import (
	"fmt"
	"slices"

	"github.com/yoda-proxy/yoda/internal/engine/postgres"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/temporal"
)

// proof says since when a table may have been other than the mirror has it. A look at the catalog finds what has changed,
// but not when: that is the first DDL that the event trigger has reported for the table, or else the look before.
type proof struct {
	// seen is the time of the last look that all tables follow, and trigger is the event trigger's version then.
	seen    temporal.Instant
	trigger string
	// doubts has the reported DDL that this look did not see, by table.
	doubts map[pgtypes.OID][]doubt
}

type doubt struct {
	// xid is zero for what an earlier run has left.
	xid uint32
	// after is the last instant before the commit.
	after temporal.Instant
}

// anyTable stands for all tables in proof.doubts.
const anyTable pgtypes.OID = 0

const noteFormat = "%d %q %d"

// parseProof reads a feed's note. Without one, the tables were right for as long as the stream was complete.
func parseProof(note string, complete temporal.Instant) *proof {
	p := &proof{doubts: map[pgtypes.OID][]doubt{}}
	var earliest temporal.Instant
	if _, err := fmt.Sscanf(note, noteFormat, &p.seen, &p.trigger, &earliest); err != nil {
		p.seen = complete
	} else if earliest != temporal.Forever {
		p.add(anyTable, doubt{after: earliest})
	}
	return p
}

// note keeps only the earliest doubt, which then counts for all tables.
func (p *proof) note() string {
	earliest := temporal.Forever
	for _, doubts := range p.doubts {
		earliest = min(earliest, doubts[0].after)
	}
	return fmt.Sprintf(noteFormat, p.seen, p.trigger, earliest)
}

func (p *proof) add(oid pgtypes.OID, d doubt) {
	if earlier := p.doubts[oid]; len(earlier) == 0 || earlier[len(earlier)-1] != d {
		p.doubts[oid] = append(p.doubts[oid], d)
	}
}

// watches reports whether doubts are all the DDL since the last look, given the event trigger's version now.
func (p *proof) watches(trigger string) bool {
	return trigger != "" && trigger == p.trigger
}

// first returns the earliest doubt of a table.
func (p *proof) first(oid pgtypes.OID) (d doubt, doubted bool) {
	for _, doubts := range [][]doubt{p.doubts[oid], p.doubts[anyTable]} {
		if len(doubts) > 0 && (!doubted || doubts[0].after < d.after) {
			d, doubted = doubts[0], true
		}
	}
	return d, doubted
}

func (p *proof) isDoubted(oid pgtypes.OID) bool {
	_, doubted := p.first(oid)
	return doubted
}

// since returns the last instant at which a table that has changed is known not to have.
func (p *proof) since(oid pgtypes.OID, watched bool) temporal.Instant {
	switch d, doubted := p.first(oid); {
	case !doubted:
		return p.seen
	case watched:
		return d.after
	default:
		return min(d.after, p.seen)
	}
}

// settle moves on to a look that all tables follow.
func (p *proof) settle(now postgres.Moment, trigger string) {
	p.seen, p.trigger = temporal.At(now.Began), trigger
	for oid, doubts := range p.doubts {
		if p.doubts[oid] = slices.DeleteFunc(doubts, func(d doubt) bool { return d.xid == 0 || now.Includes(d.xid) }); len(p.doubts[oid]) == 0 {
			delete(p.doubts, oid)
		}
	}
}
