package emit

import (
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// The three parts of the interval $1. epoch_us takes a month for 30 days, and fails on a span beyond 64 bits.
const (
	intervalMonths = "(year($1) * 12 + month($1))"
	intervalDays   = "day($1)"
	intervalMicros = "(epoch_us($1) - (" + intervalMonths + " * 30 + " + intervalDays + ") * 86400000000)"
)

// sumOfIntervals adds each part by itself, as Postgres does.
func (p *printer) sumOfIntervals(c *aggregateCall) value {
	arg := p.settle(c.args[0]).sql
	total := func(part, typeName string) string { return castSQL(c.collect("sum", fill(part, arg)), typeName) }
	p.out.MayOverreach = true
	return native(pgtypes.Interval, fill("(to_months($1) + to_days($2) + to_microseconds($3))",
		total(intervalMonths, "INTEGER"), total(intervalDays, "INTEGER"), total(intervalMicros, "BIGINT")))
}

// extractFromInterval prints extract and date_part. For the epoch, Postgres gives a year five and a quarter days more than its months.
func extractFromInterval(p *printer, e *plan.Call, args []value) (value, bool) {
	const fieldDigits, epochDigits, microDigits = 10, 12, 6
	unit, span := p.unit(args[0]), args[1]
	if !p.mayGiveUp() || !guardable(span) {
		return value{}, false
	}
	p.out.MayOverreach = true
	switch {
	case unit == "epoch" && e.T.IsFloat():
		return native(e.T, fill("("+intervalMicros+" / CAST(1000000 AS DOUBLE) + year($1) * CAST(31557600 AS DOUBLE)"+
			" + month($1) * CAST(2592000 AS DOUBLE) + day($1) * CAST(86400 AS DOUBLE))", span.sql), span), true
	case unit == "epoch":
		micros := fill("CAST(epoch_us($1) + year($1) * 453600000000 AS DECIMAL(18,0))", span.sql)
		return decimalValue(e.T, micros+" * 0.000001", decimalOf(epochDigits, microDigits), span), true
	case unit != "year" && unit != "month" && unit != "day":
		return value{}, false
	case e.T.IsFloat():
		return native(e.T, castSQL(call(unit, span.sql), "DOUBLE"), span), true
	}
	return decimalValue(e.T, call(unit, span.sql), decimalOf(fieldDigits, 0), span), true
}
