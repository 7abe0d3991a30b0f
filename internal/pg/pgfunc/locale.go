package pgfunc

import (
	"slices"
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
)

// The functions that depend on a collation are known by these parts of their signatures.
var (
	letterFunctions = []string{
		"upper(text", "lower(text", "initcap", "iclike", "icnlike", "regex", "substring(text,text",
		"citext.strpos", "citext.replace", "citext.split_part", "citext.translate",
	}
	orderFunctions = []string{"_lt", "_le", "_gt", "_ge", "lt(", "le(", "gt(", "ge(", "cmp(", "larger", "smaller", "width_bucket"}
)

func hasAny(text string, parts []string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

// ReadsLetters reports whether proc depends on which characters its collation takes for letters, and on their case.
func ReadsLetters(proc *pgsig.Proc) bool {
	return hasAny(proc.Signature, letterFunctions) && !strings.HasPrefix(proc.Signature, "ltree.")
}

// ReadsOnlyCase reports whether a function that ReadsLetters needs to know no more of them than their other case.
func ReadsOnlyCase(proc *pgsig.Proc) bool {
	return slices.Contains([]string{"upper", "lower", "strpos", "translate"}, proc.Name) || strings.HasSuffix(proc.Name, "like") && proc.Name != "regexp_like"
}

// MayReadOrder reports whether proc, given text, may depend on its collation's order.
func MayReadOrder(proc *pgsig.Proc) bool {
	return hasAny(proc.Signature, orderFunctions) && !hasAny(proc.Name, []string{"_length", "_to_table"})
}
