package duckquery

import (
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/yoda-proxy/yoda/internal/base/memory"
	"github.com/yoda-proxy/yoda/internal/engine/duck"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/emit"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// execution is one run of a statement, and the stream of DuckDB's rows.
type execution struct {
	id        int64
	frame     *eval.Frame
	statement *emit.Statement
	rows      *duck.Rows
	// first is the row that was read ahead, until it is taken.
	first []pgtypes.Value
	// raised holds the messages of the errors that its sites have returned.
	raised  sync.Map
	layouts map[*plan.Scan]duck.Layout
	// inGo is the time that each site has taken, on all threads.
	inGo       []atomic.Int64
	toFirstRow time.Duration
}

// DuckDB calls Go on its own threads, so a call's first argument names the execution, above siteBits, and the site.
const siteBits = 24

var (
	executions    sync.Map
	lastExecution atomic.Int64
)

var resultForms = []duck.Form{
	duck.FormText, duck.FormBool, duck.FormInt16, duck.FormInt32, duck.FormInt64, duck.FormFloat32, duck.FormFloat64,
	duck.FormDate, duck.FormTime, duck.FormTimestamp, duck.FormInterval, duck.FormUUID, duck.FormBlob,
}

func functionName(result duck.Form, volatile bool) string {
	if volatile {
		return "yoda_volatile_" + strings.ToLower(string(result))
	}
	return "yoda_" + strings.ToLower(string(result))
}

// Register gives a database the functions that queries call. Transactions that began earlier do not see them.
func Register(db *duck.DB) error {
	for _, form := range resultForms {
		for _, volatile := range []bool{false, true} {
			err := db.Register(duck.Func{Name: functionName(form, volatile), Result: duck.Rep{Form: form}, Volatile: volatile, Call: dispatch})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// leastPerRow is what a row costs at least to reach Go and come back, with the decoding of its column that no timer here sees.
const leastPerRow = 250 * time.Nanosecond

var errNoSite = errors.New("a function of the query runner was called outside its queries")

func dispatch(rows int, args []duck.Vector, out *duck.Vector) error {
	if rows == 0 {
		return nil
	}
	var address [1]pgtypes.Value
	if err := args[0].Read(pgtypes.Int8, address[:]); err != nil {
		return err
	}
	found, running := executions.Load(address[0].Int() >> siteBits)
	if !running {
		return errNoSite
	}
	x := found.(*execution)
	position, began := address[0].Int()&(1<<siteBits-1), time.Now()
	site, call := x.statement.Sites[position], x.callScalar
	if site.Aggregate != nil {
		call = x.callAggregate
	} else if site.Pick != nil {
		call = x.callPick
	}
	err := call(site, rows, args[1:], out)
	if x.inGo[position].Add(int64(max(time.Since(began), time.Duration(rows)*leastPerRow))); err != nil {
		if site.Speculative && isAboutData(err) {
			err = unasked(err)
		}
		x.raised.Store(pgerr.From(err).Message, true)
	}
	return err
}

// table holds the arguments of a call as values, column by column.
type table struct {
	cells []pgtypes.Value
	rows  int
	row   []pgtypes.Value
	// recent lives here so that each thread has its own.
	recent recentResults
}

var tables = sync.Pool{New: func() any { return new(table) }}

// read converts up to that many rows. If it takes fewer, their number is a multiple of duck.SkipRows.
func (t *table) read(inputs []emit.Input, rows int, vector func(position int) duck.Vector) error {
	rows, err := window(rows, len(inputs), vector)
	if err != nil {
		return err
	}
	t.rows = rows
	t.cells = slices.Grow(t.cells[:0], rows*len(inputs))[:rows*len(inputs)]
	t.row = slices.Grow(t.row[:0], len(inputs))[:len(inputs)]
	for i, input := range inputs {
		column := vector(i)
		if err := column.Read(input.Type, t.cells[i*rows:][:rows]); err != nil {
			return err
		}
	}
	return nil
}

// at returns one row, which is valid until the next call.
func (t *table) at(row int) []pgtypes.Value {
	for i := range t.row {
		t.row[i] = t.cells[i*t.rows+row]
	}
	return t.row
}

// maxCopied is the most text that is copied out of DuckDB at once, unless fewer than duck.SkipRows rows have more.
const maxCopied = 4 << 20

// window returns how many of some rows to read at once.
func window(rows, columns int, vector func(position int) duck.Vector) (int, error) {
	for ; ; rows = max(rows/4/duck.SkipRows, 1) * duck.SkipRows {
		size := 0
		for position := range columns {
			column := vector(position)
			size += column.TextSize(rows)
		}
		switch {
		case size > maxCopied && rows > duck.SkipRows:
		case !memory.Allows(int64(size)):
			return 0, pgerr.ErrTooLarge
		default:
			return rows, nil
		}
	}
}

// results hands values to DuckDB, which cannot interrupt a call and does not count all that it is given.
type results struct {
	*execution
	out  *duck.Vector
	of   pgtypes.Type
	size int64
}

func (r *results) set(row int, v pgtypes.Value) error {
	if r.size += int64(len(v.Text())); !memory.Allows(r.size) {
		return pgerr.ErrTooLarge
	}
	if err := r.frame.Ctx.Err(); err != nil {
		return err
	}
	return r.out.Set(row, r.of, v)
}

func (x *execution) callScalar(site *emit.Site, rows int, args []duck.Vector, out *duck.Vector) error {
	arguments := tables.Get().(*table)
	defer tables.Put(arguments)
	compute, results := site.Scalar, results{execution: x, out: out, of: site.Result}
	if len(site.Args) > 0 && len(site.Args) <= maxRecentArgs && !site.Volatile {
		compute = arguments.recent.serve(site)
	}
	for start := 0; start < rows; start += arguments.rows {
		if err := arguments.read(site.Args, rows-start, func(position int) duck.Vector { return args[position].Skip(start) }); err != nil {
			return err
		}
		for row := range arguments.rows {
			v, err := compute(x.frame, arguments.at(row))
			if err == nil {
				err = results.set(start+row, v)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}
