package instance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync"
	"time"

	"github.com/yoda-proxy/yoda/internal/server/config"
	"github.com/yoda-proxy/yoda/olap"
	"github.com/yoda-proxy/yoda/olap/cluster"
	"github.com/yoda-proxy/yoda/olap/cold"
	"github.com/yoda-proxy/yoda/olap/lake"
	"github.com/yoda-proxy/yoda/olap/lake/store"
	"github.com/yoda-proxy/yoda/temporal"
)

const (
	// coldFolder is in the lake, and cacheFolder in the data directory.
	coldFolder, cacheFolder = "yoda-cold", "cold-cache"
	// Versions outlast keep_local by at most a tenth of that, within these bounds.
	minTierPause, maxTierPause = time.Second, time.Hour
	// cacheIdle is how long a fetched file stays without being read.
	cacheIdle = 10 * time.Minute
)

// tiers is the state of moving old versions between the mirror and the lake.
type tiers struct {
	// cold is nil without a kept lake.
	cold *cold.Tier
	// cluster is nil unless one is configured.
	cluster *cluster.Cluster
	// moving is held while a file is put there or removed, and while the mirror's own is written again. It comes before backingUp.
	moving sync.Mutex
}

func (in *Instance) openColdTier() (*cold.Tier, error) {
	if in.config.Engine.StorageMode == "" {
		return nil, nil
	}
	files, err := store.Open(strings.TrimSuffix(in.config.Engine.StoragePath, "/") + "/" + coldFolder)
	if err != nil {
		return nil, err
	}
	if in.tiers.cold, err = cold.Open(files, in.dir.Path(cacheFolder), cmp.Or(in.config.Lake.Cache.Bytes(), config.DefaultCache)); err != nil {
		return nil, err
	}
	in.onClose(func() error {
		in.tiers.cold.Trim(time.Now())
		return nil
	})
	return in.tiers.cold, nil
}

// keepTiers has each superseded version where keep_local wants it, until ctx ends.
func (in *Instance) keepTiers(ctx context.Context, kept *lake.Copy) {
	keep := in.config.Engine.KeepLocal
	period := min(max(keep.Or(maxTierPause)/10, minTierPause), maxTierPause)
	var movedAt time.Time
	for pause, lastFailure := minTierPause, ""; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		var err error
		started := time.Now()
		if reach := kept.Reach(); (len(reach) > 0 || keep == "") && time.Since(movedAt) >= period {
			if err = in.moveAll(ctx, keep, reach); err == nil {
				movedAt = started
			}
		}
		err = cmp.Or(err, in.sweepCold(ctx))
		if in.tiers.cold.Trim(started.Add(-cacheIdle)); err == nil {
			pause = min(max(period, time.Since(started)), time.Minute)
		} else if pause = min(2*pause, time.Minute); ctx.Err() == nil && err.Error() != lastFailure {
			in.logger.Warn("cannot move old versions between the mirror and the lake; trying again", "error", err)
		}
		lastFailure = fmt.Sprint(err)
	}
}

// moveAll goes on after a table has failed.
func (in *Instance) moveAll(ctx context.Context, keep config.Duration, reach map[int]olap.Place) (first error) {
	horizon := temporal.Beginning
	if keep != "" {
		horizon = temporal.At(time.Now().Add(-keep.Or(0)))
	}
	for _, t := range in.mirror.Tables() {
		last, inLake := reach[t.ID]
		if last.To > horizon {
			last = olap.Place{To: horizon, Seq: math.MaxInt64}
		}
		err := in.thawAfter(ctx, t, horizon)
		if err == nil && inLake && keep != "" && t.State != olap.Copying {
			err = in.freezeUpTo(ctx, t, last)
		}
		if err != nil && !errors.Is(err, olap.ErrOvertaken) && first == nil {
			first = fmt.Errorf("table %s: %w", t.Relation.Name, err)
		}
	}
	return first
}

func (in *Instance) thawAfter(ctx context.Context, t *olap.Table, horizon temporal.Instant) error {
	for _, file := range t.Cold {
		if file.Last.To > horizon {
			if err := in.pipeline.Thaw(ctx, t, file); err != nil {
				return err
			}
		}
	}
	return nil
}

func (in *Instance) freezeUpTo(ctx context.Context, t *olap.Table, last olap.Place) error {
	plan, err := in.mirror.PlanFreezing(ctx, t, last)
	for i := 0; err == nil && i < len(plan); i++ {
		in.tiers.moving.Lock()
		err = in.pipeline.Freeze(ctx, t, plan[i])
		in.tiers.moving.Unlock()
	}
	return err
}

// sweepCold removes the files that no query can have been reading for keep_snapshots. One that a backup needs waits.
func (in *Instance) sweepCold(ctx context.Context) error {
	in.tiers.moving.Lock()
	defer in.tiers.moving.Unlock()
	if !in.backingUp.TryLock() {
		return nil
	}
	defer in.backingUp.Unlock()
	return in.mirror.Sweep(ctx, time.Now().Add(-in.config.Lake.KeepSnapshots.Or(config.DefaultKeepSnapshots)))
}

// scrubCold leaves no cold file that holds what has been erased. The caller holds moving and backingUp.
func (in *Instance) scrubCold(ctx context.Context) error {
	for _, t := range in.mirror.Tables() {
		for _, f := range t.PlanRefreezing() {
			if err := in.pipeline.Freeze(ctx, t, f); err != nil {
				return err
			}
		}
	}
	if in.tiers.cold == nil {
		return nil
	}
	return in.mirror.Sweep(ctx, time.Now())
}
