package instance

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"

	"github.com/yoda-proxy/yoda/internal/server/datadir"
)

// Task is a verb's work that is not SQL. It runs in the process that has the state open.
type Task struct {
	Name string
	// Dir is the absolute path of --to.
	Dir          string
	JSON, Repair bool
}

// tasks holds each task's implementation, which its own file adds.
var tasks = map[string]func(in *Instance, ctx context.Context, task Task, out io.Writer) error{}

// Run runs a task in this process.
func (in *Instance) Run(ctx context.Context, task Task, out io.Writer) error {
	run, known := tasks[task.Name]
	if !known {
		return fmt.Errorf("the running server is of a release that cannot %s", task.Name)
	}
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
	in.background(func(ctx context.Context) {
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
	})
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
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { work(ctx) })
	in.onClose(func() error {
		cancel()
		running.Wait()
		return nil
	})
}
