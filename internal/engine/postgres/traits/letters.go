package traits

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/bind"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// awkward has the characters on which locales and their providers disagree. All are older than Unicode 5.
const awkward = "aZiIİı éÉßøØžŽ σΣς ΟΔΟΣ жЖÿ ǅa ﬁ ٣a ²a Ⅷa a\u0301a $+€«¿_ \u00a0\u2003 中a"

// classProbes are computed on both sides, under a COLLATE clause or none, and must give the same texts.
func classProbes(collate string) []string {
	probes := []string{fmt.Sprintf("initcap('%s' %s)", awkward, collate)}
	for class := range strings.FieldsSeq("alpha digit lower upper punct space graph") {
		probes = append(probes, fmt.Sprintf("regexp_replace('%s' %s, '[[:%s:]]', '', 'g')", awkward, collate, class))
	}
	return probes
}

func letterColumns(collate string) string {
	return fmt.Sprintf("ARRAY[upper('%s' %s), lower('%[1]s' %[2]s)] AS cases, ARRAY[%[3]s] AS classes", awkward, collate, strings.Join(classProbes(collate), ", "))
}

// findLetters returns a catalog.Locale's Casing and Classes. ICU is trusted with case only where its order was proven.
func findLetters(ctx context.Context, def definition, order pgtypes.Collation, seen observation) (_ pgtypes.Casing, classes bool) {
	agrees := func(casing pgtypes.Casing) bool {
		return slices.Equal(seen.Cases, []string{casing.Upper(awkward), casing.Lower(awkward)})
	}
	if def.Provider == icuProvider {
		if local, proven := order.(*icuLocale); proven && agrees(local) {
			return local, false
		}
		return nil, false
	}
	for casing, collate := range map[pgtypes.Casing]string{pgtypes.UnicodeCasing: "", pgtypes.ASCIICasing: `COLLATE "C"`} {
		if agrees(casing) {
			return casing, sameAnswers(ctx, classProbes(collate), seen.Classes)
		}
	}
	return nil, false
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

// letterObstacle is for JSON paths. The binder sees to all else that depends on letters.
func (t *Traits) letterObstacle(stmt *plan.Statement) string {
	if t.letters != "" && anyExpr(stmt.Query, mayMatchRegex) {
		return t.letters
	}
	return ""
}

// mayMatchRegex reports whether e may apply a JSON path that has like_regex in it.
func mayMatchRegex(e plan.Expr) bool {
	call, is := e.(*plan.Call)
	return is && slices.ContainsFunc(call.Args, func(arg plan.Expr) bool {
		path, isConstant := arg.(*plan.Const)
		return arg.Type().OID == pgtypes.JSONPathOID && (!isConstant || strings.Contains(path.Value.Text(), "like_regex"))
	})
}
