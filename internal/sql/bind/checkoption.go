package bind

import (
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// viewChecks lists what CHECK OPTION asks of a row that is written through a view, the innermost view's condition first.
func (b *binder) viewChecks(s *scope, d destination, row []*plan.Column) (checks []plan.PolicyCheck) {
	if !d.isChecked {
		return nil
	}
	shown, cascades := b.openView(s, d), false
	shown.substitute(shown.row, asExprs(row))
	for i, view := range slices.Backward(shown.views) {
		start, option := 0, view.CheckOption()
		if i > 0 {
			start = shown.views[i-1].end
		}
		if own := shown.conditions[start:view.end]; len(own) > 0 && (cascades || option != catalog.NoCheck) {
			checks = append(checks, plan.PolicyCheck{
				Test: conjoin(false, own...), Violation: pgerr.New(codes.WithCheckOptionViolation, `new row violates check option for view "%s"`, view.Name),
			})
		}
		cascades = cascades || option == catalog.CascadedCheck
	}
	slices.Reverse(checks)
	return checks
}

func (v *flatView) isChecked() bool {
	return slices.ContainsFunc(v.views, func(view flattened) bool { return view.CheckOption() != catalog.NoCheck })
}
