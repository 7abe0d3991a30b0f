// Command river migrates, and has workers do jobs: some that fail at first, some unique, some inserted in transactions.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"os"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
)

type square struct{ N int }

func (square) Kind() string { return "square" }

type worker struct {
	river.WorkerDefaults[square]
	pool *pgxpool.Pool
}

func (w *worker) Work(ctx context.Context, job *river.Job[square]) error {
	if job.Args.N%5 == 0 && job.Attempt == 1 {
		return errors.New("not yet")
	}
	_, err := w.pool.Exec(ctx, "INSERT INTO squares VALUES ($1, $2)", job.Args.N, job.Args.N*job.Args.N)
	return err
}

func (w *worker) NextRetry(*river.Job[square]) time.Time {
	return time.Now().Add(100 * time.Millisecond)
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func main() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	pool := must(pgxpool.New(ctx, os.Getenv("DATABASE_URL")))
	// Errors of River's own upkeep go to the output, which is compared.
	logger := slog.New(slog.NewTextHandler(os.Stdout, &slog.HandlerOptions{Level: slog.LevelError}))
	migrator := must(rivermigrate.New(riverpgxv5.New(pool), &rivermigrate.Config{Logger: logger}))
	fmt.Println("migrations:", len(must(migrator.Migrate(ctx, rivermigrate.DirectionUp, nil)).Versions))
	must(pool.Exec(ctx, "CREATE TABLE squares (n int PRIMARY KEY, square int)"))

	workers := river.NewWorkers()
	river.AddWorker(workers, &worker{pool: pool})
	client := must(river.NewClient(riverpgxv5.New(pool), &river.Config{
		Logger: logger, Workers: workers, Queues: map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: 8}},
	}))
	completed, _ := client.Subscribe(river.EventKindJobCompleted)
	check(client.Start(ctx))
	const jobs = 24
	insert(ctx, client, pool, jobs)
	for range jobs {
		select {
		case <-completed:
		case <-ctx.Done():
			log.Fatal("not every job was done")
		}
	}
	fmt.Println("listed:", len(must(client.JobList(ctx, river.NewJobListParams().Kinds("square"))).Jobs))
	check(client.Stop(ctx))

	rows := must(pool.Query(ctx, `SELECT concat_ws(' ', state, attempt, count(*), sum(square), max(cardinality(errors)))
		FROM river_job LEFT JOIN squares ON n = (args->>'N')::int GROUP BY state, attempt ORDER BY 1`))
	fmt.Printf("%q\n", must(pgx.CollectRows(rows, pgx.RowTo[string])))
	fmt.Println("undone:", len(must(migrator.Migrate(ctx, rivermigrate.DirectionDown, &rivermigrate.MigrateOpts{TargetVersion: -1})).Versions))
}

func insert(ctx context.Context, client *river.Client[pgx.Tx], pool *pgxpool.Pool, jobs int) {
	var many []river.InsertManyParams
	for n := 3; n <= jobs; n++ {
		many = append(many, river.InsertManyParams{Args: square{n}})
	}
	must(client.InsertMany(ctx, many))
	for range 2 {
		inserted := must(client.Insert(ctx, square{1}, &river.InsertOpts{UniqueOpts: river.UniqueOpts{ByArgs: true}}))
		fmt.Println("duplicate:", inserted.UniqueSkippedAsDuplicate)
	}
	for _, end := range []func(pgx.Tx, context.Context) error{pgx.Tx.Rollback, pgx.Tx.Commit} {
		tx := must(pool.Begin(ctx))
		must(client.InsertTx(ctx, tx, square{2}, nil))
		check(end(tx, ctx))
	}
	later := must(client.Insert(ctx, square{99}, &river.InsertOpts{ScheduledAt: time.Now().Add(time.Hour)}))
	fmt.Println("later:", must(client.JobCancel(ctx, later.Job.ID)).State)
}
