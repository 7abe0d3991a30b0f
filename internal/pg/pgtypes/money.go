package pgtypes

import (
	"encoding/binary"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

// MoneyOID is that of money, which is dollars and cents in the C locale.
const MoneyOID OID = 790

func init() {
	codecs[MoneyOID] = &codec{
		parse: parseMoney, format: formatVerbatim,
		decode: func(_ *Env, _ Type, data []byte) (Value, error) {
			cents, err := readBigEndian(data, 8)
			return MoneyValue(cents), err
		},
		encode: func(dst []byte, _ Type, v Value) []byte { return binary.BigEndian.AppendUint64(dst, uint64(v.Cents())) },
		key:    func(dst []byte, _ *Env, _ Type, v Value) []byte { return appendIntKey(dst, v.Cents()) },
	}
}

// MoneyValue wraps an amount of cents.
func MoneyValue(cents int64) Value {
	digits, negative := strings.CutPrefix(strconv.FormatInt(cents, 10), "-")
	text := []byte(strings.Repeat("0", max(0, 3-len(digits))) + digits)
	point := len(text) - 2
	text = slices.Insert(text, point, '.')
	for at := point - 3; at > 0; at -= 3 {
		text = slices.Insert(text, at, ',')
	}
	if negative {
		return TextValue("-$" + string(text))
	}
	return TextValue("$" + string(text))
}

var moneyMarks = strings.NewReplacer("$", "", ",", "", ".", "")

// Cents unwraps a value of type money.
func (v Value) Cents() int64 {
	cents, _ := strconv.ParseInt(moneyMarks.Replace(v.text), 10, 64) // MoneyValue has spelled it.
	return cents
}

// moneyInput has what comes before an amount, its whole part, its cents, any further digits, and what comes after.
var moneyInput = regexp.MustCompile(`^(\s*\$?\s*[-(+]?\s*\$?\s*)([\d,]*)(?:\.((?:,*\d){0,2},*)(\d*))?((?s).*)$`)

func parseMoney(_ *Env, t Type, text string) (Value, error) {
	parts := moneyInput.FindStringSubmatch(text)
	const longest = 30
	digits := strings.TrimLeft(moneyMarks.Replace(parts[2])+(moneyMarks.Replace(parts[3]) + "00")[:2], "0")
	cents, _ := new(big.Int).SetString("0"+digits[:min(len(digits), longest)], 10)
	if parts[4] >= "5" {
		cents.Add(cents, big.NewInt(1))
	}
	// Postgres finds an amount too large for either sign before it looks at what follows.
	negated := new(big.Int).Neg(cents)
	if negated.IsInt64() && strings.Trim(parts[5], inputSpaces+")$+-") != "" {
		return Null, invalidInput(t, text)
	}
	if strings.ContainsAny(parts[1]+parts[5], "-(") {
		cents = negated
	}
	if !cents.IsInt64() {
		return Null, pgerr.New(codes.NumericValueOutOfRange, `value "%s" is out of range for type money`, text)
	}
	return MoneyValue(cents.Int64()), nil
}
