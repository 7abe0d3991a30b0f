package pgtypes_test

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/internal/testkit/pgversion"
)

func arrayOf(elem pgtypes.Type) pgtypes.Type {
	t, _ := elem.Array()
	return t
}

// mutate damages a literal in up to two places.
func mutate(random *rand.Rand, literal string, pieces []string) string {
	for range random.IntN(3) {
		runes := []rune(literal)
		at := random.IntN(len(runes) + 1)
		literal = string(runes[:at]) + pieces[random.IntN(len(pieces))] + string(runes[min(at+random.IntN(2), len(runes)):])
	}
	return literal
}

func TestContainerLiteralsAreReadAsPostgresReadsThem(t *testing.T) {
	conn := pgtest.Connect(t, pgtest.Shared(t).URL("postgres"))
	documents := []string{
		`{"bb": [1, -0.0, 2.50e+1], "a": {"\u00e9": null, "c": true}, "bb": "x\n\ud83d\ude00", "and a rather long key": false}`,
		"[\n{}, [], \"\\u0000\", -12]", `"a"`, `1E-3`,
	}
	jsonPieces := strings.Split(`|| |"|\|,|:|{|}|[|]|0|-|.|e|é|u|`+"\n", "|")
	arrayPieces := strings.Split(`|| |"|\|,|{|}|a|é|null|1`, "|")
	for _, c := range []struct {
		t                pgtypes.Type
		literals, pieces []string
	}{
		{pgtypes.JSON, documents, jsonPieces},
		{pgtypes.JSONB, documents, jsonPieces},
		{arrayOf(pgtypes.Text), []string{`{a, b c ,"d\"",NULL,"null",\ }`, `{{a,b},{"",d}}`, ` { } `, `[0:1][2]={{a,b},{c,d}}`}, arrayPieces},
		{arrayOf(pgtypes.Int4), []string{`{1, "2",NULL}`, `[-1:-1] = {3}`}, arrayPieces},
		{pgtypes.Of(pgtypes.Int2VectorOID), []string{`1 -2  3`, ``}, []string{"", " ", "9"}},
	} {
		random := rand.New(rand.NewPCG(1, uint64(c.t.OID)))
		for range 1500 {
			expectSameLiteral(t, conn, c.t, mutate(random, c.literals[random.IntN(len(c.literals))], c.pieces))
		}
	}
}

func expectSameLiteral(t *testing.T, conn *pgconn.PgConn, typ pgtypes.Type, literal string) {
	t.Helper()
	result := conn.ExecParams(t.Context(), "SELECT $1, $1", [][]byte{[]byte(literal)}, []uint32{uint32(typ.OID)}, nil, []int16{0, 1}).Read()
	env := pgversion.Env(conn)
	v, err := pgtypes.Parse(env, typ, literal)
	want, failed := errors.AsType[*pgconn.PgError](result.Err)
	switch {
	case err != nil && pgversion.Agree(env, pgerr.From(err).SQLState()+": "+err.Error(), cmp.Or(want, &pgconn.PgError{}).Code+": "):
	case failed != (err != nil):
		t.Errorf("%s %q: got %v, want %v", typ, literal, err, result.Err)
	case failed:
		got := pgerr.From(err)
		sameWords := got.Message == want.Message && got.Detail == want.Detail && strings.HasPrefix(want.Where, got.Where)
		if got.SQLState() != want.Code || !typ.IsArray() && !sameWords {
			t.Errorf("%s %q: got %s %s %q, want %s %s %q", typ, literal, got, got.Detail, got.Where, want, want.Detail, want.Where)
		}
	default:
		text, binary := result.Rows[0][0], result.Rows[0][1]
		decoded, err := pgtypes.Decode(pgtypes.Canonical, typ, binary)
		if v.Text() != string(text) || !bytes.Equal(pgtypes.AppendBinary(nil, typ, v), binary) || decoded != v {
			t.Errorf("%s %q: got %q, decoded %q (%v), want %q", typ, literal, v.Text(), decoded.Text(), err, text)
		}
		for cut := range len(binary) {
			if _, err := pgtypes.Decode(pgtypes.Canonical, typ, binary[:cut]); err == nil && typ.IsArray() {
				t.Errorf("%s %q: accepted the first %d bytes", typ, literal, cut)
			}
		}
	}
}

func TestContainersAreOrderedAsPostgresOrdersThem(t *testing.T) {
	conn := pgtest.Connect(t, pgtest.Shared(t).URL("postgres"))
	for typ, literals := range map[pgtypes.Type]string{
		pgtypes.JSONB: `[] null "" "a" "b" -1 1 1.0 10 false true [null] [[]] [1] ["a"] [true] [{}] [0,0] {} {"b":1} {"aa":1} {"b":"x"} ` +
			`{"aa":1,"c":1} {"b":1,"d":1}`,
		arrayOf(pgtypes.Numeric):         `{} {1} {1.0} [0:0]={1} {{1}} {NULL} {1,2} {1,NULL} {{1,2}} {{1},{2}} {10}`,
		pgtypes.Of(pgtypes.OidVectorOID): `2 1_3 1_2 10`,
	} {
		parse := func(literal string) (pgtypes.Value, string) {
			literal = strings.ReplaceAll(literal, "_", " ")
			v, err := pgtypes.Parse(pgtypes.Canonical, typ, literal)
			if err != nil {
				t.Fatal(err)
			}
			return v, fmt.Sprintf("'%s'::%s", literal, typ)
		}
		for left := range strings.FieldsSeq(literals) {
			for right := range strings.FieldsSeq(literals) {
				a, aSQL := parse(left)
				b, bSQL := parse(right)
				want := pgtest.Exec(t, conn, fmt.Sprintf("SELECT (%[1]s > %[2]s)::int - (%[1]s < %[2]s)::int", aSQL, bSQL))[0][0]
				if got := strconv.Itoa(pgtypes.Compare(pgtypes.Canonical, typ, a, b)); got != want {
					t.Errorf("%s against %s: got %s, want %s", aSQL, bSQL, got, want)
				}
			}
		}
	}
}

func TestElementsAreAssignedAsPostgresAssignsThem(t *testing.T) {
	conn := pgtest.Connect(t, pgtest.Shared(t).URL("postgres"))
	pgtest.Exec(t, conn, "CREATE TEMP TABLE assigned (a int[])")
	typ := arrayOf(pgtypes.Int4)
	for _, literal := range []string{"{}", "{1,2}", "{{1,2},{3,4}}"} {
		for _, indexes := range [][]int{{2}, {5}, {-1}, {2, 1}, {3, 1}} {
			subscripts := strings.ReplaceAll(fmt.Sprint(indexes), " ", "][")
			results, wantErr := conn.Exec(t.Context(), fmt.Sprintf(
				"DELETE FROM assigned; INSERT INTO assigned VALUES ('%s'); UPDATE assigned SET a%s = 9 RETURNING a", literal, subscripts)).ReadAll()
			a, _ := pgtypes.UnpackArray(typ, pgtypes.TextValue(literal))
			a, err := a.With(indexes, pgtypes.IntValue(9))
			if want, failed := errors.AsType[*pgconn.PgError](wantErr); failed {
				if !pgerr.Is(err, codes.Code(want.Code)) || err.Error() != want.Message {
					t.Errorf("%s%s: got %v, want %v", literal, subscripts, err, want)
				}
			} else if got, want := a.Pack(typ).Text(), string(results[2].Rows[0][0]); got != want {
				t.Errorf("%s%s: got %s (%v), want %s", literal, subscripts, got, err, want)
			}
		}
	}
}

func TestRecordsSurviveTheirTextAndBinaryForms(t *testing.T) {
	typ := pgtypes.RecordOf([]pgtypes.Field{{Name: "a", Type: pgtypes.Text}, {Name: "b", Type: pgtypes.Bytea}, {Name: "c", Type: pgtypes.Int4}})
	for _, text := range []string{"", `a "b" \ (c), d`, "plain"} {
		v := pgtypes.RecordValue(typ, []pgtypes.Value{pgtypes.TextValue(text), pgtypes.TextValue(text), pgtypes.Null})
		fields, err := pgtypes.UnpackRecord(typ, v)
		if err != nil || fields[0] != pgtypes.TextValue(text) || fields[1] != fields[0] || !fields[2].IsNull() {
			t.Errorf("%s unpacks to %v, %v", v.Text(), fields, err)
		}
		if decoded, err := pgtypes.Decode(pgtypes.Canonical, typ, pgtypes.AppendBinary(nil, typ, v)); decoded != v {
			t.Errorf("%s decodes to %s, %v", v.Text(), decoded.Text(), err)
		}
	}
}

func TestDeepJSONIsRefused(t *testing.T) {
	for _, typ := range []pgtypes.Type{pgtypes.JSON, pgtypes.JSONB} {
		if _, err := pgtypes.Parse(pgtypes.Canonical, typ, strings.Repeat(`[{"a":`, 1<<20)); !pgerr.Is(err, codes.StatementTooComplex) {
			t.Errorf("%s: got %v", typ, err)
		}
	}
}
