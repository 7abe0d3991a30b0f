package postgres

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jeroenrinzema/psql-wire/codes"
)

// ErrPooled is why the proxy's own sessions cannot be had. Their settings would pass to the application's connections.
var ErrPooled = errors.New("the source is a connection pooler, such as PgBouncer, and capture needs sessions of its own: " +
	"set capture_source under [sidecar] to the address of Postgres itself")

// The values of Source.pooling.
const (
	untested int32 = iota
	unpooled
	pooled
)

// IsPooled reports whether the source has been found to lend one backend to several sessions.
func (s *Source) IsPooled() bool { return s.pooling.Load() == pooled }

// explainRefusal knows how a pooler turns down a replication connection.
func explainRefusal(err error) error {
	if Code(err) == codes.ProtocolViolation && strings.Contains(err.Error(), "startup parameter: replication") {
		return ErrPooled
	}
	return err
}

// checkUnpooled looks closer at a server that has given out another process ID than its backend's. That is harmless where
// each session keeps its backend, as behind a pooler in session mode.
func (s *Source) checkUnpooled(ctx context.Context, first *pgconn.PgConn) error {
	if s.pooling.Load() == unpooled {
		return nil
	}
	own, err := backendOf(ctx, first)
	shared := false
	if err == nil && own != strconv.Itoa(int(first.PID())) {
		shared, err = s.sharesBackends(ctx, first, own)
	}
	switch {
	case err != nil:
		return err
	case shared:
		s.pooling.Store(pooled)
		return ErrPooled
	}
	s.pooling.Store(unpooled)
	return nil
}

func (s *Source) sharesBackends(ctx context.Context, first *pgconn.PgConn, own string) (bool, error) {
	const rounds = 4
	second, err := pgconn.ConnectConfig(ctx, s.Config())
	if err != nil {
		return false, err
	}
	defer second.Close(ctx)
	for range rounds {
		for _, conn := range []*pgconn.PgConn{second, first, first} {
			if backend, err := backendOf(ctx, conn); err != nil || (backend == own) != (conn == first) {
				return true, err
			}
		}
	}
	return false, nil
}

func backendOf(ctx context.Context, conn *pgconn.PgConn) (string, error) {
	results, err := conn.Exec(ctx, "SELECT pg_catalog.pg_backend_pid()").ReadAll()
	if err != nil {
		return "", fmt.Errorf("asking for the session's backend: %w", err)
	}
	return string(results[0].Rows[0][0]), nil
}
