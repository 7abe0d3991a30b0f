package cdc_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/yoda-proxy/yoda/cdc"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/testkit/mirrortest"
	"github.com/yoda-proxy/yoda/olap"
	"github.com/yoda-proxy/yoda/temporal"
)

// rig is a mirror whose source is the test itself.
type rig struct {
	*mirrortest.Rig
	feed   *cdc.Feed
	feeds  chan *cdc.Feed
	offset uint64
}

func newRig(t *testing.T, mode temporal.Mode, adjust ...func(*rig)) *rig {
	t.Helper()
	r := &rig{Rig: mirrortest.New(t, mode), feeds: make(chan *cdc.Feed)}
	r.Attach = func() {
		r.Pipeline.Add("test", r)
		r.feed = <-r.feeds
		r.Must(r.feed.Advance(r.feed.Position(), time.Time{}))
	}
	for _, f := range adjust {
		f(r)
	}
	r.Open()
	return r
}

func (r *rig) Run(ctx context.Context, feed *cdc.Feed) error {
	select {
	case r.feeds <- feed:
	case <-ctx.Done():
	}
	<-ctx.Done()
	return ctx.Err()
}

func (r *rig) Fence(context.Context, bool) (uint64, error) { return r.offset, nil }

// begin starts a transaction that commits at that many seconds after 1970.
func (r *rig) begin(seconds int64) {
	r.T.Helper()
	r.Must(r.feed.Begin(cdc.Transaction{Time: time.Unix(seconds, 0), Offset: r.offset + 1}))
}

// commit also checks the results of the transaction's calls.
func (r *rig) commit(calls ...error) {
	r.T.Helper()
	r.offset++
	r.Must(append(calls, r.feed.Commit(cdc.Position{Offset: r.offset}))...)
}

var money = pgtypes.Type{OID: pgtypes.NumericOID, Mod: pgtypes.NumericMod(6, 2)}

func column(num int16, name string, t pgtypes.Type) *catalog.Column {
	return &catalog.Column{Num: num, Name: name, Type: t, StoredAs: name}
}

// define makes a table whose key is the columns with those Nums.
func define(oid pgtypes.OID, name string, key []int16, columns ...*catalog.Column) olap.Definition {
	relation := &catalog.Relation{OID: oid, Kind: catalog.Table, Schema: "public", Name: name, StoredAs: name, Columns: columns}
	if key != nil {
		relation.Constraints = []*catalog.Constraint{{Kind: catalog.PrimaryKey, Columns: key}}
	}
	return olap.Definition{Relation: relation, Key: key}
}

// plain is t(id int primary key, v text).
func plain(oid pgtypes.OID, name string) olap.Definition {
	return define(oid, name, []int16{1}, column(1, "id", pgtypes.Int4), column(2, "v", pgtypes.Text))
}

// rowOf reads a row spelled as query spells it.
func rowOf(def olap.Definition, line string) []pgtypes.Value {
	row := make([]pgtypes.Value, len(def.Relation.Columns))
	for i, text := range strings.Fields(line) {
		var err error
		if text != "NULL" {
			row[i], err = pgtypes.Parse(pgtypes.Canonical, def.Relation.Columns[i].Type, text)
		}
		if err != nil {
			panic(err)
		}
	}
	return row
}

func rowsOf(def olap.Definition, lines ...string) pgtypes.Rows {
	rows := make([][]pgtypes.Value, len(lines))
	for i, line := range lines {
		rows[i] = rowOf(def, line)
	}
	return pgtypes.RowsOf(rows...)
}

// change applies an insert if before is empty, a delete if after is, and else an update.
func (r *rig) change(def olap.Definition, before, after string) error {
	return r.feed.Apply(def.Relation.OID, changeOf(def, before, after))
}

func changeOf(def olap.Definition, before, after string) temporal.Change {
	switch {
	case before == "":
		return temporal.Change{Op: temporal.Insert, New: rowOf(def, after)}
	case after == "":
		return temporal.Change{Op: temporal.Delete, Old: rowOf(def, before)}
	}
	return temporal.Change{Op: temporal.Update, Old: rowOf(def, before), New: rowOf(def, after)}
}

// versions selects a table's history.
func versions(columns, table string) string {
	return "SELECT " + columns + ", _yoda_operation, _yoda_valid_from, _yoda_valid_to FROM " + table
}
