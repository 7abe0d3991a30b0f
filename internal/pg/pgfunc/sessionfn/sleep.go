package sessionfn

import (
	"time"

	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

func init() {
	registerSleep("pg_sleep(float8)", value.Float)
	registerSleep("pg_sleep_for(interval)", func(interval value) float64 {
		months, days, micros := interval.Interval()
		return (float64(months)*30+float64(days))*86400 + float64(micros)/1e6
	})
	registerSleep("pg_sleep_until(timestamptz)", func(instant value) float64 {
		return (float64(instant.Int()) - float64(pgtypes.TimestampOf(time.Now()))) / 1e6
	})
}

func registerSleep(signature string, seconds func(value) float64) {
	const longest = 1e9 // Seconds: as good as for ever, and within a Duration's range.
	pgfunc.RegisterScalar(signature, func(call *pgfunc.Call, args []value) (value, error) {
		wait := min(seconds(args[0]), longest)
		if !(wait > 0) {
			return void, nil
		}
		select {
		case <-time.After(time.Duration(wait * float64(time.Second))):
			return void, nil
		case <-call.Ctx.Done():
			return pgtypes.Null, call.Ctx.Err()
		}
	})
}
