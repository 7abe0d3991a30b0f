package local_test

import (
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/yoda-proxy/yoda/router/local"
)

func TestPgxInEveryMode(t *testing.T) {
	s, ctx := start(t, local.Options{}), t.Context()
	at := time.Date(2024, 2, 29, 12, 0, 0, 123000, time.UTC)
	for _, mode := range []string{"cache_statement", "cache_describe", "describe_exec", "exec", "simple_protocol"} {
		conn, err := pgx.Connect(ctx, s.url+"&default_query_exec_mode="+mode)
		must(t, err)
		_, err = conn.Exec(ctx, "DROP TABLE IF EXISTS events; CREATE TABLE events (id bigint PRIMARY KEY, at timestamptz, tags text[])")
		must(t, err)
		must(t, pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
			_, err := tx.CopyFrom(ctx, pgx.Identifier{"events"}, []string{"id", "at", "tags"}, pgx.CopyFromRows([][]any{{1, at, []string{"é"}}, {2, nil, nil}}))
			must(t, err)
			batch := &pgx.Batch{}
			batch.Queue("INSERT INTO events VALUES ($1, $2, $3)", 3, at.Add(-time.Hour), []string{"a", "b"})
			batch.Queue("DELETE FROM events WHERE id = $1", 2)
			return tx.SendBatch(ctx, batch).Close()
		}))
		for _, route := range []string{"olap", "oltp"} {
			_, err = conn.Exec(ctx, "SELECT set_config('yoda.route', $1, false)", route)
			must(t, err)
			var count, tags int
			var latest time.Time
			must(t, conn.QueryRow(ctx, "SELECT count(*), sum(cardinality(tags)), max(at) FROM events WHERE id > $1", 0).Scan(&count, &tags, &latest))
			if count != 2 || tags != 3 || !latest.Equal(at) {
				t.Errorf("%s on %s: got %d, %d, %v", mode, route, count, tags, latest)
			}
		}
		must(t, conn.Close(ctx))
	}
}
