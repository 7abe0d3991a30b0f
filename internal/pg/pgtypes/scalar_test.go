package pgtypes_test

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/testkit/functest"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
)

// spellings draws one of several texts, which bars separate.
func spellings(list string) functest.Source { return functest.OneOf(strings.Split(list, "|")...) }

// anyFloat draws both arbitrary bit patterns and round numbers, whose shortest digits can be ties.
func anyFloat(bits, maxExponent int) functest.Source {
	return func(r *rand.Rand) string {
		switch {
		case r.IntN(2) == 0:
			return fmt.Sprintf("%de%d", r.IntN(2000)-1000, r.IntN(maxExponent+10)-10)
		case bits == 32:
			return strconv.FormatFloat(float64(math.Float32frombits(r.Uint32())), 'g', -1, 32)
		}
		return strconv.FormatFloat(math.Float64frombits(r.Uint64()), 'g', -1, 64)
	}
}

var (
	numberText = functest.Mix(
		functest.Joined(4, spellings("0|1|12|5|.|-|+| |e|E|x")),
		spellings("32767|32768|-32768|-32769|2147483648|-2147483648|4294967295|4294967296|9223372036854775807|-9223372036854775808|"+
			"9223372036854775808|99999999999999999999x|1_000|NaN| nan |inf|-Infinity|+inf|infi|1e400| 1e-400 |1e-310|1e39|1e-46|-0|0.0001"),
	)
	numericText = functest.Mix(numberText, functest.Decimals(4, 4), functest.Decimals(25, 25), spellings("1e131072|1e-16384|0e99999|1e9999999999|10000|0.00010"))
	stringText  = functest.Joined(5, spellings("a|B|é|😀| | |\t"))
	uuidText    = spellings("A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11|{a0eebc999c0b4ef8bb6d6bb9bd380a12}|00ee-bc99-9c0b-4ef8-bb6d-6bb9-bd38-0a11|" +
		"{a0eebc999c0b4ef8bb6d6bb9bd380a12|a0eebc999c0b4ef8bb6d6bb9bd380a12-|g0eebc999c0b4ef8bb6d6bb9bd380a12|a0e-ebc999c0b4ef8bb6d6bb9bd380a12|")
)

var scalarInputs = []struct {
	oid    pgtypes.OID
	mod    int32
	source functest.Source
}{
	{pgtypes.BoolOID, -1, spellings("t|TRUE| yes |o|of|on|1|0|10|n|fals|falsey|")},
	{pgtypes.Int2OID, -1, numberText},
	{pgtypes.Int4OID, -1, numberText},
	{pgtypes.Int8OID, -1, numberText},
	{pgtypes.OidOID, -1, numberText},
	{pgtypes.Float4OID, -1, functest.Mix(numberText, anyFloat(32, 16))},
	{pgtypes.Float8OID, -1, functest.Mix(numberText, anyFloat(64, 26))},
	{pgtypes.NumericOID, -1, numericText},
	{pgtypes.NumericOID, pgtypes.NumericMod(5, 2), numericText},
	{pgtypes.NumericOID, pgtypes.NumericMod(2, -2), numericText},
	{pgtypes.NumericOID, pgtypes.NumericMod(2, 4), numericText},
	{pgtypes.TextOID, -1, stringText},
	{pgtypes.VarcharOID, 4 + 3, stringText},
	{pgtypes.BpcharOID, 4 + 3, stringText},
	{pgtypes.NameOID, -1, functest.Joined(60, spellings("a|é"))},
	{pgtypes.CharOID, -1, spellings(`|a|ab|é|\351|\|\12|\777`)},
	{pgtypes.ByteaOID, -1, functest.Mix(functest.Joined(4, spellings(`a|é|\\|\000|\001|\377|\400|\`)), functest.Joined(4, spellings(`\x|\x|00|fF|0| |g`)))},
	{pgtypes.UUIDOID, -1, uuidText},
}

func TestScalarsMatchPostgres(t *testing.T) {
	judge := functest.NewJudge(t)
	for _, input := range scalarInputs {
		typ := pgtypes.Type{OID: input.oid, Mod: input.mod}
		info, _ := pgtypes.Builtin(typ.OID)
		var previous pgtypes.Value
		var previousSQL string
		judge.Repeat(200, func() bool {
			text := input.source(judge.Rand)
			sql := pgtypes.QuoteLiteral(text) + "::" + pgtypes.FormatType(typ, nil)
			v, err := pgtypes.Parse(judge.Env, typ.Bare(), text)
			if err == nil {
				v, err = pgtypes.Fit(typ, v, true)
			}
			if agrees := judge.Agrees("SELECT "+sql, typ, v, err); !agrees || err != nil {
				return agrees
			}
			if previous.IsNull() {
				previous, previousSQL = v, sql
			}
			before := bytes.Compare(pgtypes.AppendKey(nil, pgtypes.Canonical, typ, previous), pgtypes.AppendKey(nil, pgtypes.Canonical, typ, v)) < 0
			ordered := judge.Agrees("SELECT "+previousSQL+" < "+sql, pgtypes.Bool, pgtypes.BoolValue(before), nil)
			previous, previousSQL = v, sql

			data := pgtypes.AppendBinary(nil, typ, v)
			if decoded, err := pgtypes.Decode(pgtypes.Canonical, typ, data); err != nil || decoded != v {
				t.Errorf("%s came back from its binary form as %v, %v", sql, decoded, err)
			}
			send := info.Name + "send"
			if typ.OID == pgtypes.NumericOID || typ.OID == pgtypes.UUIDOID {
				send = info.Name + "_send"
			}
			return ordered && judge.Agrees(fmt.Sprintf("SELECT %s(%s)", send, sql), pgtypes.Bytea, pgtypes.TextValue(string(data)), nil)
		})
	}
}

func TestFormatTypeMatchesPostgres(t *testing.T) {
	conn := pgtest.Connect(t, pgtest.Shared(t).URL("postgres"))
	pgtest.Exec(t, conn, `CREATE TEMP TABLE shapes (a int, b char(3), c bpchar, d varchar(9)[], e numeric(5,-2), f time(3), g timestamptz(0),
		h interval day to second(2), i interval year, j interval(3), k "char", l int2vector, m bit(3), n varchar, o interval minute to second)`)
	for _, row := range pgtest.Exec(t, conn, `SELECT atttypid, atttypmod, format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = 'shapes'::regclass`) {
		oid, _ := strconv.Atoi(row[0])
		mod, _ := strconv.Atoi(row[1])
		if got := pgtypes.FormatType(pgtypes.Type{OID: pgtypes.OID(oid), Mod: int32(mod)}, nil); got != row[2] {
			t.Errorf("got %s, want %s", got, row[2])
		}
	}
}

func TestBadScalarInput(t *testing.T) {
	varchar3 := pgtypes.Type{OID: pgtypes.VarcharOID, Mod: 4 + 3}
	mood := (&pgtypes.Def{OID: 20000, Schema: "public", Name: "mood", Labels: []string{"ok"}}).Type()
	for _, c := range []struct {
		typ        pgtypes.Type
		data, want string
	}{
		{pgtypes.Text, "a\x00", `22021 invalid byte sequence for encoding "UTF8": 0x00`},
		{pgtypes.Text, "é\xe2\x28\xa1b", `22021 invalid byte sequence for encoding "UTF8": 0xe2 0x28 0xa1`},
		{varchar3, "abcd", "22001 value too long for type character varying(3)"},
		{mood, "OK", `22P02 invalid input value for enum mood: "OK"`},
		{pgtypes.Int4, "\x00\x01", "08P01 insufficient data left in message"},
		{pgtypes.Int2, "\x00\x01\x02", "22P03 incorrect binary data format"},
		{pgtypes.Numeric, "\x00\x01\x00\x00\x00\x00\x00\x00", "08P01 insufficient data left in message"},
		{pgtypes.Numeric, "\x00\x01\x00\x00\x00\x00\x00\x00\x27\x10", `22P03 invalid digit in external "numeric" value`},
	} {
		_, err := pgtypes.Decode(pgtypes.Canonical, c.typ, []byte(c.data))
		if err == nil || pgerr.From(err).SQLState()+" "+err.Error() != c.want {
			t.Errorf("decoding %q as %s: %v; want %s", c.data, c.typ, err, c.want)
		}
	}
}
