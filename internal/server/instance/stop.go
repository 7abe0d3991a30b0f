package instance

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/yoda-proxy/yoda/router/local"
)

const (
	// defaultDrainTime is how long Close lets running statements and open transactions go on.
	defaultDrainTime = 10 * time.Second
	// mirrorGrace is the part of that in which they still have the mirror, and handoverTime the part in which they have the files.
	mirrorGrace, handoverTime = 300 * time.Millisecond, 900 * time.Millisecond
	// leastCheckpoint is what the mirror gets to close in, however late that begins.
	leastCheckpoint = 500 * time.Millisecond
	// catchUpPatience bounds the wait for a source before a last copy of history is made.
	catchUpPatience = 10 * time.Second
)

// stopping is what an instance has to undo.
type stopping struct {
	// stoppers run as soon as the server stops. closers then give up the files, last to first.
	stoppers []func()
	closers  []func() error
	// afterClients runs once they have all gone.
	afterClients func()

	closing sync.Once
	closed  error
}

func (in *Instance) onStop(stopper func())       { in.stoppers = append(in.stoppers, stopper) }
func (in *Instance) onClose(closer func() error) { in.closers = append(in.closers, closer) }

// Close gives up the ports and the files, so that a successor can start, and then waits for the clients that are left.
func (in *Instance) Close() error {
	in.closing.Do(func() { in.closed = in.stop() })
	return in.closed
}

func (in *Instance) stop() error {
	ctx, cancel := context.WithTimeout(context.Background(), in.config.Server.DrainTimeout.Or(defaultDrainTime))
	defer cancel()
	in.stopBy.Store(new(time.Now().Add(handoverTime)))
	drained := in.server.Drain()
	for _, stopper := range in.stoppers {
		stopper()
	}
	select {
	case <-drained:
	case <-time.After(mirrorGrace):
	}
	for _, db := range in.databases() {
		if store, embedded := db.handler.(*local.Router); embedded && store != nil && store.AwaitExclusive(ctx) != nil {
			in.server.Shutdown(ctx)
		}
	}
	all, err := in.databases(), in.fleet.release()
	err = errors.Join(err, in.created.release(), in.release())
	if in.supervisor != nil {
		in.supervisor.Close()
	}
	in.server.Shutdown(ctx)
	for _, db := range all {
		db.dismiss()
	}
	return err
}

// release stops capture, and closes the files.
func (in *Instance) release() (err error) {
	for _, closer := range slices.Backward(in.closers) {
		err = errors.Join(err, closer())
	}
	in.closers = nil
	return err
}

func (in *Instance) dismiss() {
	if in.afterClients != nil {
		in.afterClients()
	}
}

// closeMirror ends DuckDB's process if a last merge or checkpoint would hold up a successor. That loses nothing:
// the source keeps what the mirror has not committed.
func (in *Instance) closeMirror() error {
	if deadline := in.stopBy.Load(); deadline != nil && in.supervisor != nil {
		defer time.AfterFunc(max(time.Until(*deadline), leastCheckpoint), in.supervisor.Close).Stop()
	}
	in.pipeline.Close()
	in.mirror.Close()
	in.mirrors.Add(-1)
	return nil
}
