package instance

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"time"
)

const (
	// expiredMark is a file in the data directory that exists from when retention erases a version until its bytes have left the disk.
	expiredMark = "expired.pending"
	// rewriteMark is a file whose time is that of the last rewrite, and whose text tells which exclusions that covered.
	rewriteMark = "last-rewrite"
)

// traces keeps track of the bytes that retention and excluded columns have left in the files.
type traces struct {
	mu sync.Mutex
	// expiries counts the times that retention has erased something since the instance was opened.
	expiries int
	// removing is held while the files are written again.
	removing sync.Mutex
}

func (in *Instance) noteExpiry() error {
	in.traces.mu.Lock()
	defer in.traces.mu.Unlock()
	in.traces.expiries++
	return os.WriteFile(in.dir.Path(expiredMark), nil, 0o600)
}

// noteEmptyMirror saves a rewrite of a mirror that has never stored an excluded column.
func (in *Instance) noteEmptyMirror() error {
	if in.excluded() == "" || len(in.mirror.Tables()) > 0 {
		return nil
	}
	return os.WriteFile(in.dir.Path(rewriteMark), []byte(in.excluded()), 0o600)
}

// excluded changes whenever an exclusion may have erased values. It is empty if there are no exclusions.
func (in *Instance) excluded() string {
	exclusions := in.exclusions()
	if len(exclusions) == 0 {
		return ""
	}
	var erasures int64
	for _, t := range in.mirror.Tables() {
		if t.Exclusions != nil {
			erasures += int64(t.Erasures)
		}
	}
	return fmt.Sprintln(exclusions, erasures)
}

// tracesAreDue spaces the rewrites for retention by a tenth of its shortest period, since it erases all the time.
func (in *Instance) tracesAreDue() bool {
	if excluded := in.excluded(); excluded != "" {
		if covered, _ := os.ReadFile(in.dir.Path(rewriteMark)); string(covered) != excluded {
			return true
		}
	}
	if _, err := os.Stat(in.dir.Path(expiredMark)); err != nil {
		return false
	}
	last, err := os.Stat(in.dir.Path(rewriteMark))
	if err != nil {
		return true
	}
	for _, table := range in.config.Tables {
		if retention := table.Retention.Or(0); retention > 0 && time.Since(last.ModTime()) >= retention/10 {
			return true
		}
	}
	return false
}

// removingTraces runs a rewrite of the files, and records what that has covered.
func (in *Instance) removingTraces(rewrite func() error) error {
	in.traces.mu.Lock()
	expiries, excluded := in.traces.expiries, in.excluded()
	in.traces.mu.Unlock()
	if err := rewrite(); err != nil {
		return err
	}
	in.traces.mu.Lock()
	defer in.traces.mu.Unlock()
	err := os.WriteFile(in.dir.Path(rewriteMark), []byte(excluded), 0o600)
	if in.traces.expiries == expiries {
		err = errors.Join(err, os.RemoveAll(in.dir.Path(expiredMark)))
	}
	return err
}
