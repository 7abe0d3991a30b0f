package timefn

import (
	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/datetime"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// The timezone function is AT TIME ZONE.
func init() {
	for typeName, shift := range map[string]func(*pgtypes.Env, datetime.Rule, value) (value, error){
		"timestamp": localToInstant, "timestamptz": instantToLocal, "timetz": moveTimeTZ,
	} {
		shiftTo := func(env *pgtypes.Env, zone, v value) (value, error) {
			rule, err := ruleOf(env, zone)
			if err != nil && !datetime.Infinite(v.Int()) {
				return pgtypes.Null, err
			}
			return shift(env, rule, v)
		}
		register2("timezone(text,"+typeName+")", shiftTo)
		register2("timezone(interval,"+typeName+")", shiftTo)
	}
}

// ruleOf resolves a zone that is given as text or as an interval.
func ruleOf(env *pgtypes.Env, zone value) (datetime.Rule, error) {
	if zone.Kind() == pgtypes.KindText {
		return env.FindRule(zone.Text())
	}
	months, days, micros := zone.Interval()
	if months != 0 || days != 0 {
		return datetime.Rule{}, pgerr.New(codes.InvalidParameterValue,
			`interval time zone "%s" must not include months or days`, pgtypes.Format(env, pgtypes.Interval, zone))
	}
	return datetime.FixedRule(int(int32(micros / datetime.Second))), nil
}

func localToInstant(_ *pgtypes.Env, rule datetime.Rule, v value) (value, error) {
	if datetime.Infinite(v.Int()) {
		return v, nil
	}
	return timestampValue(v.Int() - int64(rule.LocalOffset(v.Int()))*datetime.Second)
}

func instantToLocal(_ *pgtypes.Env, rule datetime.Rule, v value) (value, error) {
	if datetime.Infinite(v.Int()) {
		return v, nil
	}
	return timestampValue(v.Int() + int64(rule.OffsetAt(v.Int()))*datetime.Second)
}

func moveTimeTZ(env *pgtypes.Env, rule datetime.Rule, v value) (value, error) {
	return timeAtOffset(v.TimeTZ().UTC(), rule.OffsetAt(env.TransactionStart)), nil
}
