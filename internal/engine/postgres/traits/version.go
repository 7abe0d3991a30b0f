package traits

import (
	"fmt"
	"slices"
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// Every function has been compared with these major versions. Where they differ, it asks pgtypes.Env for the version.
const oldestProven, newestProven = 14, 18

// settledFunctions are computed for any version, as is arithmetic: SQL itself says what they give.
var settledFunctions = strings.Fields(`count sum avg min max bool_and bool_or every row_number rank dense_rank lag lead first_value
	last_value abs floor ceil now textcat textlike textnlike`)

func (t *Traits) versionLimit() string {
	if t.version >= oldestProven && t.version <= newestProven {
		return ""
	}
	return fmt.Sprintf("the proxy's functions have not been compared with those of Postgres %d", t.version)
}

func (t *Traits) versionObstacle(stmt *plan.Statement) string {
	if t.version < 15 && anyExpr(stmt.Query, hasTypeChangedIn15) {
		return "it has a type that the upstream's version treats in another way"
	}
	why := t.versionLimit()
	if why == "" || !slices.ContainsFunc(stmt.Procs, isUnsettled) && !anyExpr(stmt.Query, castsTextOrJSON) {
		return ""
	}
	return why
}

func isUnsettled(proc *pgsig.Proc) bool {
	isArithmetic := func(symbol string) bool {
		return slices.ContainsFunc(pgsig.Operators(symbol), func(op *pgsig.Operator) bool { return op.Proc == proc })
	}
	category, _ := pgtypes.Of(proc.Result).Category()
	return proc.Schema != catalog.YodaSchema && !slices.Contains(settledFunctions, proc.Name) &&
		(category != 'N' || !slices.ContainsFunc([]string{"+", "-", "*", "/", "%"}, isArithmetic))
}

func castsTextOrJSON(e plan.Expr) bool {
	cast, is := e.(*plan.Cast)
	return is && !cast.T.IsString() && holdsText(cast.Arg.Type())
}

// hasTypeChangedIn15 finds "char", whose text changed, and the scales that numeric did not allow before.
func hasTypeChangedIn15(e plan.Expr) bool {
	t := e.Type()
	precision, scale, limited := t.NumericLimits()
	return t.OID == pgtypes.CharOID || t.OID == pgtypes.NumericOID && limited && (scale < 0 || scale > precision)
}
