package summary

import (
	"runtime"
	"sync"
	"time"
)

// ledger weighs what a summary saves against what it costs. It is safe for concurrent use.
type ledger struct {
	mu sync.Mutex
	Report
	// scan is what a read took without it.
	scan time.Duration
	// balance is the processor time that it may yet spend. Past savings count only up to a point.
	balance time.Duration
}

// Report describes a summary.
type Report struct {
	ID int64
	// Query is the shape of the read that it was built for.
	Query             string
	Built, LastUsed   time.Time
	Groups, Bytes     int64
	Hits              int64
	Building          time.Duration
	Upkeep, TimeSaved time.Duration
}

const (
	// A new summary may spend this, and ten scans, before a read has to pay for it. No balance is more than twenty times that.
	allowance    = time.Second
	typicalMerge = 25 * time.Millisecond
	// maxIdle ends one whose tables are too quiet to use up its balance.
	maxIdle = 24 * time.Hour
)

func (l *ledger) opening() time.Duration { return allowance + 10*l.scan }

func (l *ledger) open(id int64, query string, scan, building time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	l.Report, l.scan = Report{ID: id, Query: query, Built: now, LastUsed: now, Building: building}, scan
	l.balance = l.opening()
}

func (l *ledger) spend(upkeep time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.Upkeep, l.balance = l.Upkeep+upkeep, l.balance-upkeep
}

// hit counts a read that took so long. A scan would have kept every processor busy, and have needed a merge first.
func (l *ledger) hit(took time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.Hits, l.LastUsed, l.TimeSaved = l.Hits+1, time.Now(), l.TimeSaved+l.scan-took
	l.balance = min(l.balance+(l.scan+typicalMerge)*time.Duration(runtime.NumCPU())-took, 20*l.opening())
}

func (l *ledger) report() (_ Report, pays bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.Report, l.balance >= 0 && time.Since(l.LastUsed) < maxIdle
}
