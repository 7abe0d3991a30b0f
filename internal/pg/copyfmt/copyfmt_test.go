package copyfmt_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/jackc/pgx/v5/pgconn"
	pg_query "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/charset"
	"github.com/yoda-proxy/yoda/internal/pg/copyfmt"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

// judge holds a table in Postgres with the columns that the format under test is given.
type judge struct {
	t       *testing.T
	conn    *pgconn.PgConn
	columns []pgtypes.Field
}

func newJudge(t *testing.T, types ...pgtypes.Type) judge {
	j := judge{t: t, conn: pgtest.Connect(t, pgtest.Shared(t).URL("postgres"))}
	var definitions []string
	for i, columnType := range types {
		j.columns = append(j.columns, pgtypes.Field{Name: string(rune('a' + i)), Type: columnType})
		definitions = append(definitions, j.columns[i].Name+" "+columnType.String())
	}
	pgtest.Exec(t, j.conn, "CREATE TEMP TABLE t ("+strings.Join(definitions, ", ")+")")
	return j
}

func (j judge) format(sql string) (*copyfmt.Format, error) {
	tree, err := pg_query.Parse(sql)
	if err != nil {
		j.t.Fatal(err)
	}
	stmt := tree.Stmts[0].Stmt.GetCopyStmt()
	return copyfmt.NewFormat(copyfmt.Spec{Table: "t", Columns: j.columns, Options: stmt.Options, Reading: stmt.IsFrom, Client: charset.UTF8})
}

func (j judge) ours(in, out string, data io.Reader) string {
	input, err := j.format(in)
	if err != nil {
		return describe(err)
	}
	rows, err := pgtypes.Collect(input.NewReader(data, pgtypes.Canonical))
	if err != nil {
		return describe(err)
	}
	output, err := j.format(out)
	if err != nil {
		return describe(err)
	}
	var written bytes.Buffer
	if _, err := output.Write(&written, pgtypes.RowsOf(rows...), pgtypes.Canonical); err != nil {
		return describe(err)
	}
	return written.String()
}

func (j judge) theirs(in, out string, data io.Reader) string {
	pgtest.Exec(j.t, j.conn, "BEGIN")
	defer pgtest.Exec(j.t, j.conn, "ROLLBACK")
	if _, err := j.conn.CopyFrom(j.t.Context(), data, in); err != nil {
		return describe(err)
	}
	var written bytes.Buffer
	if _, err := j.conn.CopyTo(j.t.Context(), &written, out); err != nil {
		return describe(err)
	}
	return written.String()
}

func describe(err error) string {
	if e, fromPostgres := errors.AsType[*pgconn.PgError](err); fromPostgres {
		return fmt.Sprintf("%s %s|%s|%s", e.Code, e.Message, e.Hint, e.Where)
	}
	e := pgerr.From(err)
	return fmt.Sprintf("%s %s|%s|%s", e.Code, e.Message, e.Hint, e.Where)
}

// roundTrip loads data with one set of options and writes it with another, and compares the output or the error.
func (j judge) roundTrip(inOptions, outOptions, data string) {
	j.t.Helper()
	in, out := "COPY t FROM STDIN "+inOptions, "COPY t TO STDOUT "+outOptions
	want := j.theirs(in, out, strings.NewReader(data))
	for _, source := range []io.Reader{strings.NewReader(data), iotest.OneByteReader(strings.NewReader(data))} {
		if got := j.ours(in, out, source); got != want {
			j.t.Fatalf("%s; %s; data %q\n got %q\nwant %q", in, out, data, got, want)
		}
	}
}

func TestRandomFiles(t *testing.T) {
	pieces := []string{
		"a", "b", "é", "€", ",", ",", "\t", "\t", "\n", "\n", "\r\n", "\r", `"`, `"`, `""`, `\`, `\.`, `\N`, `\n`, `\x4`, `\101`, `\0`,
		`\xc3`, ".", " ", "'", "\xe9", "\x81", "\ufeff", "\x00", "a,b\n", "a\tb\n", "a,b\r\n", "a\tb\r\n", strings.Repeat("é", 60),
	}
	shared := []string{
		"", "CSV", "CSV", "CSV HEADER", "(HEADER)", `(DELIMITER ',', NULL 'a')`, `(FORMAT csv, ESCAPE '\')`, `(FORMAT csv, QUOTE '''', NULL 'b')`,
		"(FORMAT csv, ENCODING 'latin1')", "(ENCODING 'win1252')",
	}
	reading := append([]string{"(FORMAT csv, HEADER match)", "(HEADER match)", "(FORMAT csv, FORCE_NULL (a))", "(FORMAT csv, FORCE_NOT_NULL (a))"}, shared...)
	writing := append([]string{"(FORMAT binary)", "CSV FORCE QUOTE *", "CSV FORCE QUOTE a"}, shared...)
	random := rand.New(rand.NewPCG(1, 2))
	for _, j := range []judge{newJudge(t, pgtypes.Text), newJudge(t, pgtypes.Text, pgtypes.Text)} {
		for range 2000 {
			var data strings.Builder
			for range random.IntN(7) {
				data.WriteString(pieces[random.IntN(len(pieces))])
			}
			j.roundTrip(reading[random.IntN(len(reading))], writing[random.IntN(len(writing))], data.String())
		}
	}
}

func TestValuesAndTheirErrors(t *testing.T) {
	j := newJudge(t, pgtypes.Int4, pgtypes.Numeric, pgtypes.Bytea, pgtypes.Bool)
	for _, data := range []string{"1,2.50,\\x00ff,yes\n,,,\n", "1,2,,t\nx,2,,t\n", "1,2\n", "1,2,,t,5\n", "99999999999,,,\n", "\ufeff1,2,,t\n", "1,2,,t\n\n"} {
		for _, out := range []string{"", "CSV", "BINARY"} {
			j.roundTrip("CSV", out, data)
		}
	}
}

func TestBinaryFilesCutShortOrDamaged(t *testing.T) {
	j := newJudge(t, pgtypes.Bytea, pgtypes.Text)
	file := j.theirs("COPY t FROM STDIN CSV", "COPY t TO STDOUT BINARY", strings.NewReader("x,é\n,y\n"))
	j.roundTrip("BINARY", "", file+"x")
	for at := range len(file) {
		j.roundTrip("BINARY", "", file[:at+1])
		j.roundTrip("BINARY", "", file[:at]+"\xff"+file[at+1:])
		j.roundTrip("BINARY", "", file[:at]+"\x01"+file[at+1:])
	}
}

func TestOptions(t *testing.T) {
	j := newJudge(t, pgtypes.Text, pgtypes.Text)
	for options := range strings.SplitSeq(`format xml;format;nope 1;header 2;header 'match';header off;header 1;header, header;freeze maybe;
		delimiter 'ab';delimiter 'é';delimiter 'a';delimiter E'\n';null E'\r';null E'\t';quote '"';escape '"';
		format binary, delimiter ',';format binary, null '';format binary, header;format csv, quote ',';format csv, quote '';
		format csv, escape 'ab';format csv, null '"';force_quote *;force_null (a);force_not_null (a);format csv, force_quote (a);
		format csv, force_null (z);format csv, force_not_null (a, a);format csv, force_null a;format csv, force_null *;encoding 'nope'`, ";") {
		j.roundTrip("("+options+")", "", "")
		j.roundTrip("", "("+options+")", "x\ty\n")
	}
}

func TestEveryByteOfEveryEncoding(t *testing.T) {
	j := newJudge(t, pgtypes.Text)
	// Number 0 is SQL_ASCII, under which Postgres 15 lets invalid UTF-8 into a table. That is refused here.
	for _, row := range pgtest.Exec(t, j.conn, "SELECT pg_encoding_to_char(n) FROM generate_series(1, 41) n") {
		if set, err := charset.Find(row[0]); err != nil {
			continue
		} else if set == nil {
			t.Fatalf("%s is unknown", row[0])
		}
		options := "(ENCODING '" + row[0] + "')"
		for b := 0x80; b <= 0xff; b++ {
			j.roundTrip(options, "", string([]byte{byte(b)}))
		}
		for _, text := range []string{"é", "€", "ж", "\u0085", "\ufffd"} {
			j.roundTrip("", options, text)
		}
	}
}
