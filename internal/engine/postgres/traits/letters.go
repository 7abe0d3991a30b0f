package traits

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/bind"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// awkward has the characters on which locales and their providers disagree. All are older than Unicode 5.
const awkward = "'aZiIİı éÉßøØžŽ σΣς ΟΔΟΣ жЖÿ ǅa ﬁ ٣a ²a Ⅷa a\u0301a $+€«¿_ \u00a0\u2003 中a'"

// The probes are computed on both sides, and must give the same texts.
var (
	caseProbes  = []string{"upper(" + awkward + ")", "lower(" + awkward + ")"}
	classProbes = func() []string {
		probes := []string{"initcap(" + awkward + ")"}
		for class := range strings.FieldsSeq("alpha digit lower upper punct space graph") {
			probes = append(probes, fmt.Sprintf("regexp_replace(%s, '[[:%s:]]', '', 'g')", awkward, class))
		}
		return probes
	}()
)

func letterColumns() string {
	return "ARRAY[" + strings.Join(caseProbes, ", ") + "] AS cases, ARRAY[" + strings.Join(classProbes, ", ") + "] AS classes"
}

func sameAnswers(ctx context.Context, probes, answers []string) bool {
	binder := bind.Context{Catalog: catalog.New(nil), Env: pgtypes.Canonical}
	return slices.EqualFunc(probes, answers, func(probe, answer string) bool {
		node, err := parse.Expr(probe)
		if err != nil {
			return false
		}
		e, _, err := binder.TableExpr(node, nil, pgtypes.Text, bind.Argument)
		if err != nil {
			return false
		}
		v, err := eval.Value(&eval.Frame{Ctx: ctx, Env: pgtypes.Canonical}, e)
		return err == nil && v.Text() == answer
	})
}

func (t *Traits) letterObstacle(stmt *plan.Statement) (why string) {
	if t.cases == "" && t.classes == "" {
		return ""
	}
	anyExpr(stmt.Query, func(e plan.Expr) bool {
		switch call, is := e.(*plan.Call); {
		case !is || call.ASCII:
		case slices.ContainsFunc(call.Args, mayMatchRegex):
			why = cmp.Or(t.cases, t.classes)
		case !pgfunc.ReadsLetters(call.Proc):
		case call.Proc.Name == "upper" || call.Proc.Name == "lower" || strings.HasSuffix(call.Proc.Name, "like") && call.Proc.Name != "regexp_like":
			why = t.cases
		default:
			why = cmp.Or(t.cases, t.classes)
		}
		return why != ""
	})
	return why
}

// mayMatchRegex reports whether e may be a JSON path that has like_regex in it.
func mayMatchRegex(e plan.Expr) bool {
	path, isConstant := e.(*plan.Const)
	return e.Type().OID == pgtypes.JSONPathOID && (!isConstant || strings.Contains(path.Value.Text(), "like_regex"))
}
