package cdc

import (
	"context"
	"sync"
	"time"
)

const (
	// paceStride is how many schema changes pass between two waits, or as many as take paceTime. The mirror is at most twice as many behind.
	paceStride, paceTime = 16, 200 * time.Millisecond
	// pacePatience bounds each wait, since the mirror may be behind for other reasons.
	pacePatience = 500 * time.Millisecond
)

// Pacer returns what a source of our own calls after it has changed some tables. That costs the mirror several times what it costs
// SQLite, so a loop of them would leave reads of other tables waiting ever longer.
func (p *Pipeline) Pacer(source string) (pause func(tables int)) {
	var mu sync.Mutex
	var changes int
	var waited time.Time
	var catchingUp sync.WaitGroup
	return func(tables int) {
		mu.Lock()
		defer mu.Unlock()
		isAwaited := p.readers.Load() > 0
		if changes += tables; changes < paceStride && time.Since(waited) < paceTime && !isAwaited {
			return
		}
		catchingUp.Wait()
		changes, waited = 0, time.Now()
		catchingUp.Go(func() {
			ctx, cancel := context.WithTimeout(p.ctx, pacePatience)
			defer cancel()
			for _, s := range p.named(source) {
				_ = s.catchUp(ctx, Merged, false) // Whoever needs the mirror hears what is wrong with it.
			}
		})
		if isAwaited { // A reader goes first, since any further change would have its connection load SQLite's schema again.
			catchingUp.Wait()
		}
	}
}
