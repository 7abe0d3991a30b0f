package relay

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/yoda-proxy/yoda/router/policy"
)

// timePerCost turns the planner's units into time. On cached data it is right within a factor of about three.
const timePerCost = 5 * time.Microsecond

// planNode is a node of EXPLAIN (FORMAT JSON).
type planNode struct {
	Type           string `json:"Node Type"`
	Strategy       string
	Relationship   string  `json:"Parent Relationship"`
	IndexCondition string  `json:"Index Cond"`
	Cost           float64 `json:"Total Cost"`
	Plans          []planNode
}

func estimateOf(explained string) policy.Estimate {
	var plans []struct{ Plan planNode }
	if json.Unmarshal([]byte(explained), &plans) != nil || len(plans) == 0 {
		return policy.Estimate{} // The source then answers, and is timed.
	}
	const highest = 1e9 // A disabled method adds more than a Duration could hold.
	return policy.Estimate{Time: time.Duration(min(plans[0].Plan.Cost, highest) * float64(timePerCost)), Scans: plans[0].Plan.scans(false)}
}

// scans reports whether the node reads its tables from end to end. partly is set if it may be asked for only some rows.
func (n planNode) scans(partly bool) bool {
	switch n.Type {
	case "Seq Scan", "Index Scan", "Index Only Scan":
		if partly || n.IndexCondition != "" {
			return false
		}
	case "Nested Loop", "Merge Join", "Bitmap Heap Scan", "Tid Scan", "Tid Range Scan", "Custom Scan":
		return false
	case "Limit":
		partly = true
	case "Sort", "Hash":
		partly = false
	case "Aggregate":
		partly = partly && n.Strategy == "Sorted"
	}
	return !slices.ContainsFunc(n.Plans, func(child planNode) bool {
		return child.Relationship == "SubPlan" || child.Relationship == "InitPlan" || !child.scans(partly)
	})
}
