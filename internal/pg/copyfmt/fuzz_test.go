package copyfmt_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// FuzzCopy checks that any file is refused with a SQLSTATE, or else reads the same after it has been written out.
func FuzzCopy(f *testing.F) {
	formats := []string{"", "CSV", "BINARY", `(FORMAT csv, ESCAPE '\', HEADER)`, "(ENCODING 'win1252', DELIMITER ',')"}
	f.Add(uint8(0), []byte("a\\tb\t\\N\n\\x41\t\\101\n\\.\n"))
	f.Add(uint8(1), []byte("\"a\r\n\"\"b\",\r\n\"\",é\r\n"))
	f.Add(uint8(2), []byte("PGCOPY\n\xff\r\n\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x02\x00\x00\x00\x01a\xff\xff\xff\xff\xff\xff"))
	f.Add(uint8(3), []byte("a,b\n\"\\\"\",\\\n"))
	f.Add(uint8(4), []byte("\x80,\xe9\r"))
	f.Fuzz(func(t *testing.T, choice uint8, data []byte) {
		j := judge{t: t, columns: []pgtypes.Field{{Name: "a", Type: pgtypes.Text}, {Name: "b", Type: pgtypes.Text}}}
		format, err := j.format("COPY t FROM STDIN " + formats[int(choice)%len(formats)])
		if err != nil {
			t.Fatal(err)
		}
		rows, err := pgtypes.Collect(format.NewReader(bytes.NewReader(data), pgtypes.Canonical))
		var written bytes.Buffer
		if err == nil {
			_, err = format.Write(&written, pgtypes.RowsOf(rows...), pgtypes.Canonical)
		}
		if pgerr.Is(err, codes.Internal) {
			t.Fatal(err)
		} else if err != nil {
			return
		}
		again, err := pgtypes.Collect(format.NewReader(&written, pgtypes.Canonical))
		if err != nil || !slices.EqualFunc(rows, again, slices.Equal) {
			t.Fatalf("read %v, and then %v, %v", rows, again, err)
		}
	})
}
