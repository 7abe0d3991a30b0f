package litequery

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/yoda-proxy/yoda/internal/engine/sqlite"
	"github.com/yoda-proxy/yoda/internal/engine/sqlite/litecodec"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/emit"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
)

// The functions that call a scalar site. SQLite may compute a stable call of constants only once for an execution.
const (
	stableFunction   = "yoda_call"
	volatileFunction = "yoda_volatile"
)

func (r *Runner) register() error {
	errs := []error{
		r.conn.CreateFunction(stableFunction, sqlite.AnyArgs, true, r.callScalar),
		r.conn.CreateFunction(volatileFunction, sqlite.AnyArgs, false, r.callScalar),
		r.conn.CreateFunction(emit.RecipeFunction, sqlite.AnyArgs, true, r.callRecipe),
		r.conn.CreateAggregate(emit.AggregateFunction, sqlite.AnyArgs, func() sqlite.Aggregate { return &group{runner: r} }),
	}
	for _, width := range emit.RowsWidths {
		errs = append(errs, r.conn.CreateTableFunc(emit.RowsFunction(width), sqlite.TableFunc{Columns: width, Open: r.openRows}))
	}
	for at := range emit.MaxCollations {
		errs = append(errs, r.conn.CreateCollation(emit.Collation(at), func(a, b string) (int, error) { return r.collate(at, a, b) }))
	}
	return errors.Join(errs...)
}

func (r *Runner) collate(position int, a, b string) (int, error) {
	if r.current == nil || position >= len(r.current.statement.Collations) {
		return 0, errNoSite
	}
	t := r.current.statement.Collations[position]
	x, err := litecodec.LoadTrusted(t, sqlite.Text(a))
	if err != nil {
		return 0, err
	}
	y, err := litecodec.LoadTrusted(t, sqlite.Text(b))
	if err != nil {
		return 0, err
	}
	return pgtypes.Compare(pgtypes.Canonical, t, x, y), nil
}

var errNoSite = errors.New("a function of the query runner was called outside its queries")

// site finds the site that a call's first argument names, and loads the others. They are valid until the next call.
func (r *Runner) site(stored []sqlite.Value) (*emit.Site, []pgtypes.Value, error) {
	x := r.current
	if x == nil || len(stored) == 0 || uint64(stored[0].Int()) >= uint64(len(x.statement.Sites)) {
		return nil, nil, errNoSite
	}
	site := x.statement.Sites[stored[0].Int()]
	if len(stored) <= len(site.Args) {
		return nil, nil, errNoSite
	}
	if err := canceled(x.frame); err != nil {
		return nil, nil, err
	}
	x.args = slices.Grow(x.args[:0], len(site.Args))[:len(site.Args)]
	return site, x.args, load(site.Args, stored[1:], x.args)
}

// canceled is asked at each call, since SQLite looks only once in thousands of steps, and every one may be a slow call.
func canceled(frame *eval.Frame) error {
	if frame.Ctx.Err() == nil {
		return nil
	}
	return context.Cause(frame.Ctx)
}

func (r *Runner) callScalar(stored []sqlite.Value) (sqlite.Value, error) {
	site, args, err := r.site(stored)
	if err != nil {
		return sqlite.Null, err
	}
	return compute(site, r.current.frame, args)
}

func compute(site *emit.Site, frame *eval.Frame, args []pgtypes.Value) (sqlite.Value, error) {
	v, err := site.Scalar(frame, args)
	if err != nil {
		return sqlite.Null, err
	}
	return litecodec.Store(site.Result, v), nil
}

// keptRecipes bounds the parsed recipes of one connection.
const keptRecipes = 1024

func (r *Runner) recipe(text string) (*emit.Site, error) {
	if site := r.recipes[text]; site != nil {
		return site, nil
	}
	site, err := emit.ParseRecipe(text)
	if err != nil {
		return nil, err
	}
	if len(r.recipes) >= keptRecipes {
		clear(r.recipes)
	}
	r.recipes[text] = site
	return site, nil
}

// callRecipe also runs when a write keeps an index up, outside any execution. Such a recipe needs no session.
func (r *Runner) callRecipe(stored []sqlite.Value) (sqlite.Value, error) {
	if len(stored) == 0 {
		return sqlite.Null, errNoSite
	}
	site, err := r.recipe(stored[0].Text())
	if err != nil {
		return sqlite.Null, err
	}
	if len(stored) <= len(site.Args) {
		return sqlite.Null, errNoSite
	}
	args := make([]pgtypes.Value, len(site.Args))
	if err := load(site.Args, stored[1:], args); err != nil {
		return sqlite.Null, err
	}
	if r.current != nil {
		return compute(site, r.current.frame, args)
	}
	return compute(site, &eval.Frame{Ctx: context.Background(), Env: pgtypes.Canonical}, args)
}

// group is one group or window partition of an aggregate site.
type group struct {
	runner *Runner
	site   *emit.Site
	frame  *eval.Frame
	// accumulator is nil when it must be made anew from rows, which only a sliding frame keeps.
	accumulator pgfunc.Accumulator
	rows        [][]pgtypes.Value
}

func (g *group) Step(stored []sqlite.Value) error {
	site, args, err := g.runner.site(stored)
	if err != nil {
		return err
	}
	if !g.runner.current.meter.Pass(pgtypes.RowSize(args)) {
		return pgerr.ErrHeapFull
	}
	if g.site == nil {
		g.site, g.frame = site, g.runner.current.frame
		g.accumulator = site.Aggregate(g.frame)
	}
	if site.Sliding {
		g.rows = append(g.rows, slices.Clone(args))
	}
	if g.accumulator == nil {
		return nil
	}
	return g.accumulator.Add(args)
}

func (g *group) Inverse([]sqlite.Value) error {
	if len(g.rows) == 0 {
		return errors.New("a row left a window's frame that was not in it")
	}
	g.rows, g.accumulator = g.rows[1:], nil
	return nil
}

func (g *group) Value() (sqlite.Value, error) {
	if g.site == nil {
		return sqlite.Null, nil
	}
	if err := canceled(g.frame); err != nil {
		return sqlite.Null, err
	}
	if g.accumulator == nil {
		g.accumulator = g.site.Aggregate(g.frame)
		for _, row := range g.rows {
			if err := g.accumulator.Add(row); err != nil {
				return sqlite.Null, err
			}
		}
	}
	v, err := g.accumulator.Result()
	if err != nil {
		return sqlite.Null, err
	}
	return litecodec.Store(g.site.Result, v), nil
}

func (r *Runner) openRows(stored []sqlite.Value) (sqlite.Rows, error) {
	site, args, err := r.site(stored)
	if err != nil {
		return nil, err
	}
	var rows pgtypes.Rows
	switch x := r.current; {
	case site.Lookup != nil:
		return search{x.frame.Ctx, r.conn, site.Lookup, site.Lookup.Need(x.frame, args)}.rows()
	case site.Written == nil:
		if rows, err = site.Rows(x.frame, args); err != nil {
			return nil, err
		}
	case x.ctes[site.Written] != nil:
		rows = x.ctes[site.Written]()
	default:
		return nil, fmt.Errorf("WITH query %q has not run", site.Written.Name)
	}
	return &storedRows{Rows: rows, types: site.Columns, row: make([]sqlite.Value, len(site.Columns))}, nil
}

// storedRows hands rows to SQLite.
type storedRows struct {
	pgtypes.Rows
	types []pgtypes.Type
	row   []sqlite.Value
}

func (s *storedRows) Next() ([]sqlite.Value, error) {
	values, err := s.Rows.Next()
	if values == nil || err != nil {
		return nil, err
	}
	for i, t := range s.types {
		s.row[i] = litecodec.Store(t, values[i])
	}
	return s.row, nil
}
