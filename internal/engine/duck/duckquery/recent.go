package duckquery

import (
	"hash/maphash"
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/emit"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
)

// recentResults remembers what sites of few arguments have yielded. Reports mostly compute on columns with few
// distinct values, such as days and categories. A site belongs to one execution, so no result outlives that.
// It is asked once for each row, and golang-lru takes 1.6 times as long for a hit.
type recentResults struct {
	slots []recentResult
}

type recentResult struct {
	site   *emit.Site
	args   [maxRecentArgs]pgtypes.Value
	result pgtypes.Value
}

const (
	recentSlotBits = 13
	maxRecentArgs  = 2
	// maxRecentText leaves out values that are costly to keep and unlikely to repeat.
	maxRecentText = 128
	// maxRecentResult has room for a short text's linguistic sort key.
	maxRecentResult = 4 * maxRecentText
	// patience is how many more misses than hits it takes to stop looking, for the rest of a chunk.
	patience = 256
)

var recentSeed = maphash.MakeSeed()

// serve returns site.Scalar with its results remembered, for one chunk.
func (r *recentResults) serve(site *emit.Site) eval.Program {
	if r.slots == nil {
		r.slots = make([]recentResult, 1<<recentSlotBits)
	}
	salt, credit := maphash.Comparable(recentSeed, site), patience
	return func(frame *eval.Frame, args []pgtypes.Value) (pgtypes.Value, error) {
		if credit == 0 {
			return site.Scalar(frame, args)
		}
		var key [maxRecentArgs]pgtypes.Value
		hash := salt
		for i, arg := range args {
			if len(arg.Text()) > maxRecentText {
				return site.Scalar(frame, args)
			}
			const scatter = 0x9e3779b97f4a7c15
			key[i], hash = arg, (maphash.String(recentSeed, arg.Text())+uint64(arg.Int())+hash)*scatter
		}
		slot := &r.slots[hash>>(64-recentSlotBits)]
		if slot.site == site && slot.args == key {
			credit++
			return slot.result, nil
		}
		credit--
		result, err := site.Scalar(frame, args)
		if err == nil && len(result.Text()) <= maxRecentResult {
			*slot = recentResult{site, [...]pgtypes.Value{detached(key[0]), detached(key[1])}, detached(result)}
		}
		return result, err
	}
}

// detached copies a text, which may be part of a whole chunk's.
func detached(v pgtypes.Value) pgtypes.Value {
	if v.Kind() == pgtypes.KindText {
		return pgtypes.TextValue(strings.Clone(v.Text()))
	}
	return v
}
