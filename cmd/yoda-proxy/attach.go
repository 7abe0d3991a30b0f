package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgconn/ctxwatch"

	"github.com/yoda-proxy/yoda/internal/base/memory"
	"github.com/yoda-proxy/yoda/internal/server/config"
	"github.com/yoda-proxy/yoda/internal/server/datadir"
	"github.com/yoda-proxy/yoda/internal/server/instance"
)

// lockPatience is how long a verb waits for a short-lived one, or a stopping server, to let go of the state.
const lockPatience = time.Minute

var errServerRunning = fmt.Errorf("%w, which is serving it", datadir.ErrInUse)

// claim opens the state for this process. It fails with errServerRunning if a server has it, and is not stopping within patience.
// waiting is called whenever another process is found to have it.
func claim(ctx context.Context, settings *config.Config, options instance.Options, patience time.Duration, waiting func()) (*instance.Instance, error) {
	memory.For(settings.Engine.MemoryLimit.Bytes()).Enforce(ctx)
	for began := time.Now(); ; waiting() {
		in, err := instance.Open(ctx, settings, options)
		if !errors.Is(err, datadir.ErrInUse) || time.Since(began) > lockPatience {
			return in, err
		}
		if control, err := datadir.SQLSocket.Dial(ctx, settings.Engine.DataDir); err == nil {
			if _ = control.Close(); time.Since(began) >= patience {
				return nil, fmt.Errorf("%s is %w", settings.Engine.DataDir, errServerRunning)
			}
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// attach works on the state: by remote if a server is running on it, else by local, in this process.
func (c *commonFlags) attach(ctx context.Context, local func(*instance.Instance) error, remote func(dataDir string) error) error {
	settings, err := c.load()
	if err != nil {
		return err
	}
	in, err := claim(ctx, settings, instance.Options{Logger: newLogger(slog.LevelWarn)}, 0, func() {})
	if errors.Is(err, errServerRunning) {
		return remote(settings.Engine.DataDir)
	}
	if err != nil {
		return err
	}
	err = local(in)
	return cmp.Or(err, in.Close())
}

// runTask runs one of the instance's tasks, and prints its output.
func (c *commonFlags) runTask(ctx context.Context, task instance.Task) error {
	return c.attach(ctx,
		func(in *instance.Instance) error { return in.Run(ctx, task, os.Stdout) },
		func(dataDir string) error { return instance.Send(ctx, dataDir, task, os.Stdout) })
}

func (c *commonFlags) withConnection(ctx context.Context, work func(*pgconn.PgConn) error) error {
	return c.attach(ctx, func(in *instance.Instance) error {
		in.Refresh(ctx)
		return connected(ctx, in.Dial, work)
	}, func(dataDir string) error {
		return connected(ctx, func(ctx context.Context) (net.Conn, error) { return datadir.SQLSocket.Dial(ctx, dataDir) }, work)
	})
}

func connected(ctx context.Context, dial instance.Dialer, work func(*pgconn.PgConn) error) error {
	owner, err := instance.OwnerConfig(dial)
	if err != nil {
		return err
	}
	owner.OnNotice = func(_ *pgconn.PgConn, notice *pgconn.Notice) { printServerMessage((*pgconn.PgError)(notice)) }
	owner.BuildContextWatcherHandler = func(conn *pgconn.PgConn) ctxwatch.Handler {
		return &pgconn.CancelRequestContextWatcherHandler{Conn: conn, DeadlineDelay: 5 * time.Second}
	}
	conn, err := pgconn.ConnectConfig(ctx, &owner.Config)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	if err := work(conn); err != nil {
		return err
	}
	if conn.TxStatus() != 'I' {
		return errors.New("the SQL left a transaction open, so it was rolled back: end it with COMMIT")
	}
	return nil
}
