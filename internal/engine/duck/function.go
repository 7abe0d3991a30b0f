package duck

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/base/memory"
	"github.com/yoda-proxy/yoda/internal/engine/duck/driver"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

// Func is a scalar function written in Go. It takes any number of arguments of any types, NULLs included.
type Func struct {
	Name   string
	Result Rep
	// Volatile functions are never folded or merged, and run for every row.
	Volatile bool
	// Call sets each of the rows of out. Several threads call it at once. Its error reaches the query's caller intact.
	Call func(rows int, args []Vector, out *Vector) error
}

var errNoRoom = pgerr.New(codes.OutOfMemory, "out of memory").WithDetail("The mirror's share of memory_limit has no room for a value.")

// Register makes a function known to every connection. A transaction that began earlier does not see it.
func (db *DB) Register(f Func) error {
	signature := driver.Signature{Name: f.Name, Result: f.Result.shape(), Volatile: f.Volatile, NoRoom: packError(errNoRoom), MostBytes: memory.MostAllowed()}
	return db.use(context.Background(), func() error { return db.handle.Register(driver.Function{Signature: signature, Call: f.call}) })
}

var builders = sync.Pool{New: func() any { return new(driver.Builder) }}

func (f Func) call(args driver.Chunk, store func(driver.Chunk) error) (err error) {
	results := builders.Get().(*driver.Builder)
	defer builders.Put(results)
	defer func() {
		if cause := recover(); cause != nil {
			err = errors.New(packError(fmt.Errorf("function failed: %v", cause)))
		}
	}()
	results.Reset(f.Result.shape())
	results.Reserve(args.Rows)
	if err := f.Call(args.Rows, vectorsOf(args), new(filling(results))); err != nil {
		return errors.New(packError(err))
	}
	return store(driver.Chunk{Rows: args.Rows, Columns: []driver.Column{results.Column}})
}
