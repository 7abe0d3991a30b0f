package summary

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"syscall"
	"testing"
	"time"
)

var (
	firstSeed = flag.Uint64("seed", 1, "first seed of the random tiles")
	seeds     = flag.Uint64("seeds", 1, "number of seeds in each mode")
	steps     = flag.Int("steps", 40, "number of steps for each seed")
)

func TestRandomTiles(t *testing.T) {
	for i, m := range []mode{sidecar, embedded, polled} {
		for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
			t.Run(fmt.Sprint(m, "/seed=", seed), func(t *testing.T) {
				runTiles(t, &shop{Rand: rand.New(rand.NewPCG(seed, uint64(i))), mode: m, now: firstDay.AddDate(0, 0, 6), altered: map[string]bool{}})
			})
		}
	}
}

// runTiles compares every tile with Postgres after every step.
func runTiles(t *testing.T, s *shop) {
	const tileCount, stepsPerUpheaval = 8, 10
	p := open(t, s.mode, shopSchema+s.rows(), "regions", "customers", "orders", "items")
	p.set("SET TIME ZONE " + s.pick("'UTC'", "'America/New_York'", "'Asia/Kathmandu'"))
	tiles, served := make([]string, tileCount), make([]int, tileCount)
	for i := range tiles {
		tiles[i] = s.tile()
	}
	learn := func() {
		for _, tile := range tiles {
			for range 3 {
				s.now = s.now.Add(time.Second)
				p.compare(s.refresh(tile))
			}
		}
		p.sync()
	}
	learn()
	for step := 1; step <= *steps; step++ {
		s.now = s.now.Add([]time.Duration{time.Microsecond, time.Second, time.Minute, 3 * time.Hour}[s.IntN(4)])
		script, disturbs := s.transaction(), step%stepsPerUpheaval == 0
		if disturbs && step%(3*stepsPerUpheaval) != 0 {
			script = s.upheaval()
		}
		t.Logf("step %d: %.400s", step, script)
		if p.write(script); step%(3*stepsPerUpheaval) == 0 {
			p.restart([]syscall.Signal{syscall.SIGKILL, syscall.SIGTERM}[s.IntN(2)])
		}
		for i, tile := range tiles {
			if p.answers(s.refresh(tile)) {
				served[i]++
			}
		}
		if disturbs {
			learn()
		}
	}
	t.Logf("of %d steps, summaries answered %v", *steps, served)
	for i, tile := range tiles {
		if served[i] < *steps/2 {
			t.Errorf("summaries answered %d of %d times: %s", served[i], *steps, tile)
		}
	}
}
