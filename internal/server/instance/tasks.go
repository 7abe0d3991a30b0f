package instance

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"

	"github.com/yoda-proxy/yoda/internal/server/datadir"
	"github.com/yoda-proxy/yoda/internal/server/render"
)

// Task is a verb's work that is not SQL. It runs in the process that has the state open.
type Task struct {
	Name string
	// Dir is the absolute path of --to.
	Dir          string
	JSON, Repair bool
}

// tasks holds each task's implementation, which its own file adds.
var tasks = map[string]taskFunc{}

type taskFunc func(in *Instance, ctx context.Context, task Task, out io.Writer) error

// Run runs a task in this process.
func (in *Instance) Run(ctx context.Context, task Task, out io.Writer) error {
	run, known := tasks[task.Name]
	if !known {
		return fmt.Errorf("the running server is of a release that cannot %s", task.Name)
	}
	in.fleet.openAll(ctx)
	return run(in, ctx, task, out)
}

// taskReply is a piece of a task's output, or its end.
type taskReply struct {
	Output []byte `json:",omitempty"`
	Done   bool   `json:",omitempty"`
	Error  string `json:",omitempty"`
}

type replyWriter struct{ *json.Encoder }

func (w replyWriter) Write(output []byte) (int, error) {
	return len(output), w.Encode(taskReply{Output: output})
}

// Send has the server that is running on a data directory run a task.
func Send(ctx context.Context, dataDir string, task Task, out io.Writer) error {
	conn, err := datadir.TaskSocket.Dial(ctx, dataDir)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if err := json.NewEncoder(conn).Encode(task); err != nil {
		return err
	}
	for replies := json.NewDecoder(conn); ; {
		var reply taskReply
		if err := replies.Decode(&reply); err != nil {
			return fmt.Errorf("the server did not finish: %w", err)
		}
		if reply.Error != "" {
			return errors.New(reply.Error)
		}
		if _, err := out.Write(reply.Output); err != nil || reply.Done {
			return err
		}
	}
}

func (in *Instance) serveTasks() error {
	listener, err := in.dir.Listen(datadir.TaskSocket)
	if err != nil {
		return err
	}
	in.onStop(inBackground(func(ctx context.Context) {
		var running sync.WaitGroup
		defer running.Wait()
		context.AfterFunc(ctx, func() { _ = listener.Close() })
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() { in.answerTask(ctx, conn) })
		}
	}))
	return nil
}

func (in *Instance) answerTask(ctx context.Context, conn net.Conn) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	var task Task
	if json.NewDecoder(conn).Decode(&task) != nil {
		return
	}
	go func() {
		_, _ = io.Copy(io.Discard, conn) // This ends when the verb has gone.
		cancel()
	}()
	replies, end := json.NewEncoder(conn), taskReply{Done: true}
	if err := in.Run(ctx, task, replyWriter{replies}); err != nil {
		end.Error = err.Error()
	}
	_ = replies.Encode(end)
}

// background runs work until Close, which cancels it and waits for it before closing what was opened earlier.
func (in *Instance) background(work func(ctx context.Context)) {
	stop := inBackground(work)
	in.onClose(func() error {
		stop()
		return nil
	})
}

// inBackground runs work until stop, which waits for it.
func inBackground(work func(ctx context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { work(ctx) })
	return func() {
		cancel()
		running.Wait()
	}
}

// forEachDatabase makes a task of one that is about a single database. Further ones are named, and have their own folder of task.Dir.
func forEachDatabase(run taskFunc) taskFunc {
	return func(in *Instance, ctx context.Context, task Task, out io.Writer) (err error) {
		all := in.databases()
		if len(all) == 1 {
			return run(in, ctx, task, out)
		}
		for _, db := range all {
			own, name := task, db.name()
			if db.isFurther() {
				own.Dir = strings.TrimSuffix(task.Dir, "/") + "/" + datadir.OfDatabase(name)
			} else if db.relaysOnly() {
				continue
			}
			fmt.Fprintf(out, "Database %s\n", render.Visible(name))
			if failure := run(db, ctx, own, out); failure != nil {
				err = errors.Join(err, fmt.Errorf("database %s: %w", render.Visible(name), failure))
			}
		}
		return err
	}
}
