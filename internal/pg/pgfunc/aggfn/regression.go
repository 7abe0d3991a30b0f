package aggfn

import (
	"cmp"
	"math"

	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

func init() {
	for name, finish := range map[string]func(p *pairs) (float64, bool){
		"regr_avgx":  func(p *pairs) (float64, bool) { return p.x.mean(), true },
		"regr_avgy":  func(p *pairs) (float64, bool) { return p.y.mean(), true },
		"regr_sxx":   func(p *pairs) (float64, bool) { return p.x.squares, true },
		"regr_syy":   func(p *pairs) (float64, bool) { return p.y.squares, true },
		"regr_sxy":   func(p *pairs) (float64, bool) { return p.products, true },
		"covar_pop":  func(p *pairs) (float64, bool) { return p.products / p.x.count, true },
		"covar_samp": func(p *pairs) (float64, bool) { return p.products / (p.x.count - 1), p.x.count > 1 },
		"regr_slope": func(p *pairs) (float64, bool) { return p.products / p.x.squares, p.x.squares != 0 },

		"regr_intercept": (*pairs).intercept,
		"regr_r2":        (*pairs).determination,
		"corr":           (*pairs).correlation,
	} {
		pgfunc.RegisterAggregate(name+"(float8,float8)", func(*pgfunc.Call) pgfunc.Accumulator { return &pairs{finish: finish} })
	}
}

// pairs follows two variables. SQL gives the dependent one, y, first.
type pairs struct {
	x, y moments
	// products is the sum of the products of the distances from the means.
	products float64
	finish   func(*pairs) (result float64, defined bool)
}

func (p *pairs) Add(args []pgtypes.Value) error {
	if args[0].IsNull() || args[1].IsNull() {
		return nil
	}
	before, y, x := *p, args[0].Float(), args[1].Float()
	dx, dy := p.x.include(x), p.y.include(y)
	weight := 1 / (p.x.count * before.x.count)
	p.x.squares += float64(dx * dx * weight)
	p.y.squares += float64(dy * dy * weight)
	p.products += float64(dx * dy * weight)
	if err := cmp.Or(p.x.settle(before.x, x), p.y.settle(before.y, y)); err != nil {
		return err
	}
	switch {
	case math.IsNaN(p.x.squares + p.y.squares):
		p.products = math.NaN()
	case p.x.count == 1:
		p.products = 0
	case isInf(p.products):
		return floatOverflow()
	}
	return nil
}

func (p *pairs) Result() (pgtypes.Value, error) {
	if p.x.count == 0 {
		return pgtypes.Null, nil
	}
	return floatResult(p.finish(p))
}

func (p *pairs) intercept() (float64, bool) {
	return (p.y.sum - p.x.sum*p.products/p.x.squares) / p.x.count, p.x.squares != 0
}

func (p *pairs) determination() (float64, bool) {
	if p.y.squares == 0 {
		return 1, p.x.squares != 0
	}
	return p.products * p.products / (p.x.squares * p.y.squares), p.x.squares != 0
}

func (p *pairs) correlation() (float64, bool) {
	return p.products / math.Sqrt(p.x.squares*p.y.squares), p.x.squares != 0 && p.y.squares != 0
}
