// Package citextfn implements the functions of the extension citext. Like the extension, it builds them on those of text.
package citextfn

import (
	"slices"
	"strings"
	"sync"

	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	_ "github.com/yoda-proxy/yoda/internal/pg/pgfunc/regexfn" // for the functions of text
	_ "github.com/yoda-proxy/yoda/internal/pg/pgfunc/textfn"  // likewise
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

func init() {
	pgfunc.RegisterComparisons("citext.citext_", "citext")
	for _, name := range []string{"regexp_match", "regexp_split_to_array"} {
		ignoreCase(pgfunc.RegisterScalar, pgfunc.ScalarFor, name, "")
	}
	for _, name := range []string{"regexp_matches", "regexp_split_to_table"} {
		ignoreCase(pgfunc.RegisterSet, pgfunc.SetFor, name, "")
	}
	ignoreCase(pgfunc.RegisterScalar, pgfunc.ScalarFor, "regexp_replace", ",text")
	register("strpos(citext,citext)", func(c *composition, args []pgtypes.Value) pgtypes.Value {
		return c.apply(strpos, c.apply(lower, args[0]), c.apply(lower, args[1]))
	})
	register("translate(citext,citext,text)", func(c *composition, args []pgtypes.Value) pgtypes.Value {
		return c.apply(translate, c.apply(translate, args[0], c.apply(lower, args[1]), args[2]), c.apply(upper, args[1]), args[2])
	})
	register("replace(citext,citext,citext)", func(c *composition, args []pgtypes.Value) pgtypes.Value {
		return c.apply(replace, args[0], literalPattern(args[1]), args[2], pgtypes.TextValue("gi"))
	})
	register("split_part(citext,citext,int4)", splitPart)
	for _, from := range []pgtypes.OID{pgtypes.BoolOID, pgtypes.BpcharOID, pgtypes.InetOID} {
		info, _ := pgtypes.Builtin(from)
		pgfunc.RegisterScalar("citext.citext("+info.Name+")", func(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
			return pgfunc.CastFor(call.Args[0], call.Result, true)(call, args)
		})
	}
	pgfunc.RegisterCaster(castFor)
}

// castFor converts as to and from text, but for "char", whose own casts are only for that.
func castFor(from, to pgtypes.Type, explicit bool) pgfunc.Scalar {
	switch {
	case from.IsCitext() && to.OID != pgtypes.CharOID:
		return pgfunc.CastFor(pgtypes.Text, to, explicit)
	case to.IsCitext() && from.OID != pgtypes.CharOID:
		return pgfunc.CastFor(from, pgtypes.Text, explicit)
	}
	return nil
}

// ignoreCase registers a function of regular expressions, with and without its flags. more are its further parameters.
func ignoreCase[F ~func(*pgfunc.Call, []pgtypes.Value) (R, error), R any](register func(string, F), find func(*pgsig.Proc) F, name, more string) {
	ofText := sync.OnceValue(func() F { return find(pgsig.BySignature(name + "(text,text" + more + ",text)")) })
	register("citext."+name+"(citext,citext"+more+")", func(call *pgfunc.Call, args []pgtypes.Value) (R, error) {
		return ofText()(call, append(slices.Clip(args), pgtypes.TextValue("i")))
	})
	register("citext."+name+"(citext,citext"+more+",text)", func(call *pgfunc.Call, args []pgtypes.Value) (R, error) {
		if last := len(args) - 1; !strings.Contains(args[last].Text(), "c") {
			args = append(args[:last:last], pgtypes.TextValue(args[last].Text()+"i"))
		}
		return ofText()(call, args)
	})
}

func builtin(signature string) func() pgfunc.Scalar {
	return sync.OnceValue(func() pgfunc.Scalar { return pgfunc.ScalarFor(pgsig.BySignature(signature)) })
}

var (
	lower, upper      = builtin("lower(text)"), builtin("upper(text)")
	strpos, translate = builtin("strpos(text,text)"), builtin("translate(text,text,text)")
	replace, split    = builtin("regexp_replace(text,text,text,text)"), builtin("regexp_split_to_array(text,text,text)")
	textArray, _      = pgtypes.Text.Array()
)

// composition calls functions of text, and keeps the first error.
type composition struct {
	call pgfunc.Call
	err  error
}

func (c *composition) apply(f func() pgfunc.Scalar, args ...pgtypes.Value) (v pgtypes.Value) {
	if c.err == nil {
		v, c.err = f()(&c.call, args)
	}
	return v
}

func register(signature string, f func(*composition, []pgtypes.Value) pgtypes.Value) {
	pgfunc.RegisterScalar("citext."+signature, func(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
		c := &composition{call: *call}
		v := f(c, args)
		return v, c.err
	})
}

// literalPattern puts a backslash before all but ASCII's letters, digits and underscore.
func literalPattern(v pgtypes.Value) pgtypes.Value {
	var pattern strings.Builder
	for _, r := range v.Text() {
		if r != '_' && (r < '0' || r > '9') && (r|0x20 < 'a' || r|0x20 > 'z') {
			pattern.WriteByte('\\')
		}
		pattern.WriteRune(r)
	}
	return pgtypes.TextValue(pattern.String())
}

// splitPart is NULL beyond the parts, where that of text is empty.
func splitPart(c *composition, args []pgtypes.Value) pgtypes.Value {
	c.call.Result = textArray
	parts, _ := pgtypes.UnpackArray(textArray, c.apply(split, args[0], literalPattern(args[1]), pgtypes.TextValue("i")))
	return parts.At([]int{int(args[2].Int())})
}
