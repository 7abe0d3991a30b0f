package instance

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/yoda-proxy/yoda/olap"
)

var errNoMirror = errors.New("the server has no mirror: it only relays, or its log says why")

func init() { tasks["verify"] = forEachDatabase((*Instance).verify) }

// verify compares each mirrored table with its source, and checks its history.
func (in *Instance) verify(ctx context.Context, task Task, out io.Writer) error {
	if in.mirror == nil {
		return errNoMirror
	}
	if !in.verifying.TryLock() {
		return errors.New("another verify is running")
	}
	defer in.verifying.Unlock()
	if err := in.pipeline.Sync(ctx); err != nil {
		return fmt.Errorf("the mirror cannot catch up with its source: %w", err)
	}
	faulty := 0
	for _, t := range in.mirror.Tables() {
		name := t.Relation.Schema + "." + t.Relation.Name
		switch {
		case t.State == olap.Dropped:
		case t.State == olap.Unmirrored:
			fmt.Fprintf(out, "%s: not mirrored: %s\n", name, t.Reason)
		case t.IsCopied():
			fmt.Fprintf(out, "%s: not compared: it is a %s, whose copy each read checks\n", name, t.Copied)
		default:
			if !in.verifyTable(ctx, t, name, task.Repair, out) {
				faulty++
			}
		}
	}
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case faulty > 0 && task.Repair:
		return fmt.Errorf("tables that could not be repaired: %d", faulty)
	case faulty > 0:
		return fmt.Errorf("tables that failed the check: %d; --repair makes the mirror follow the source", faulty)
	}
	return nil
}

func (in *Instance) verifyTable(ctx context.Context, t *olap.Table, name string, repair bool, out io.Writer) (sound bool) {
	verdict, err := in.pipeline.Verify(ctx, t, repair)
	if err != nil {
		fmt.Fprintf(out, "%s: could not be checked: %v\n", name, err)
		return false
	}
	if verdict.Different.Count+verdict.History.Count == 0 {
		fmt.Fprintf(out, "%s: ok, %d rows\n", name, verdict.Rows)
		return true
	}
	heading := "rows that differ"
	if repair {
		heading = "rows repaired"
	}
	printFaults(out, name+": "+heading, verdict.Different)
	printFaults(out, name+": keys with a faulty history", verdict.History)
	return repair && verdict.History.Count == 0
}

func printFaults(out io.Writer, heading string, faults olap.Faults) {
	if faults.Count == 0 {
		return
	}
	fmt.Fprintf(out, "%s: %d\n", heading, faults.Count)
	for _, example := range faults.Examples {
		fmt.Fprintf(out, "  %s\n", example)
	}
	if more := faults.Count - int64(len(faults.Examples)); more > 0 {
		fmt.Fprintf(out, "  and %d more\n", more)
	}
}
