package bind

import (
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// A read of the present goes to the source if a policy calls a function that cannot be inlined. A read of the past has nowhere
// else to go. So where such a function has one value for the whole statement, as one that names the tenant does, the source is asked for it.

// mayAskFor reports whether a call is of that kind.
func (b *binder) mayAskFor(f *catalog.Routine) bool {
	for secured := b.policyOf; secured != nil; secured = secured.policyOf {
		if secured.scan.Period != nil && f.UserDefined {
			return b.Inline && len(f.Args) == 0 && f.Volatility != pgsig.Volatile && !f.ReturnsSet && f.Result != pgtypes.RecordOID
		} else if secured.scan.Period != nil {
			return f.Obstacle != "" && len(f.Args) == 0 && f.Volatility != pgsig.Volatile
		}
	}
	return false
}

// askFor binds the call as the setting that will hold its value.
func (b *binder) askFor(f *catalog.Routine, call writtenCall, chosen candidate) plan.Expr {
	_, results := b.userArguments(f, call, chosen)
	b.out.Asked = appendNew(b.out.Asked, f)
	name := &plan.Const{Value: pgtypes.TextValue(plan.SettingOf(f)), T: pgtypes.Text}
	text := b.callNamed("current_setting", call.location, name, &plan.Const{Value: pgtypes.BoolValue(true), T: pgtypes.Bool})
	return &plan.Cast{Arg: text, T: results[0], Explicit: true}
}
