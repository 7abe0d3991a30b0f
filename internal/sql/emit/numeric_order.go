package emit

import (
	"slices"
	"strconv"
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
)

// SQLite holds a numeric as text. Its order key is the place of its point, and then its digits, both reversed below zero.
// NaN and the infinities sort rightly as they are.
const (
	firstPositiveKey = 2_000_000
	reversedDigits   = "jihgfedcba"
)

// NumericOrder spells that key with SQLite's own functions, so that other programs can keep an index on it up.
func NumericOrder(column string) string {
	reversed := "rtrim($1, '0.')"
	for digit, letter := range reversedDigits {
		reversed = call("replace", reversed, "'"+strconv.Itoa(digit)+"'", "'"+string(letter)+"'")
	}
	return fill("CASE WHEN $1 >= 'A' OR $1 = '-Infinity' THEN $1 WHEN $1 < '0' THEN ($2 - instr($1 || '.', '.')) || "+reversed+" || 'z'"+
		" ELSE ($2 + instr($1 || '.', '.')) || rtrim($1, '0.') END", column, strconv.Itoa(firstPositiveKey))
}

// numericOrder is the same key in Go.
func numericOrder(number string) string {
	whole, _, _ := strings.Cut(number, ".")
	point, digits := len(whole)+1, strings.TrimRight(number, "0.")
	switch {
	case number >= "A" || number == "-Infinity":
		return number
	case number >= "0":
		return strconv.Itoa(firstPositiveKey+point) + digits
	}
	return strconv.Itoa(firstPositiveKey-point) + strings.Map(func(c rune) rune {
		if c >= '0' {
			return rune(reversedDigits[c-'0'])
		}
		return c
	}, digits) + "z"
}

// hasOrderIndex reports whether a column is a numeric that an index may have by that key.
func hasOrderIndex(table *catalog.Relation, column *catalog.Column) bool {
	return column.Type.OID == pgtypes.NumericOID && slices.ContainsFunc(table.Indexes, func(index *catalog.Index) bool {
		return index.StoredAs != "" && slices.ContainsFunc(index.Keys, func(key catalog.IndexKey) bool { return key.Column == column.Num })
	})
}

func (v value) isOrderIndexed() bool { return v.orderIndexed && v.deferred == nil }

func (p *printer) numericOrderKey(v value) string {
	if v.isOrderIndexed() {
		return NumericOrder(v.sql)
	}
	return p.through(v, strictStep(pgtypes.Text, func(_ *eval.Frame, v pgtypes.Value) (pgtypes.Value, error) {
		return pgtypes.TextValue(numericOrder(v.Text())), nil
	})).sql
}
