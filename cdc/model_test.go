package cdc_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/olap"
	"github.com/yoda-proxy/yoda/temporal"
)

type modelRow struct {
	id           int
	note, amount string
}

func (r modelRow) String() string { return fmt.Sprint(r.id, " ", r.note, " ", r.amount) }

type modelVersion struct {
	row  modelRow
	op   temporal.Op
	from int64
}

// model is one table as a list of rows, and its history as a list of versions for each key.
type model struct {
	*rig
	def     olap.Definition
	random  *rand.Rand
	now     int64
	rows    []modelRow
	history map[int][]modelVersion
	states  map[int64][]string
}

func (m *model) keyed() bool { return len(m.def.Key) > 0 }

func (m *model) taken(id int) bool {
	return m.keyed() && slices.ContainsFunc(m.rows, func(r modelRow) bool { return r.id == id })
}

func (m *model) randomRow() modelRow {
	notes, amounts := []string{"a", "NULL", "longer-than-twelve-bytes"}, []string{"1.50", "NULL"}
	row := modelRow{id: m.random.IntN(6), note: notes[m.random.IntN(3)], amount: amounts[m.random.IntN(2)]}
	if m.random.IntN(60) == 0 {
		row.amount = "NaN"
	}
	return row
}

func (m *model) record(row modelRow, op temporal.Op) {
	m.history[row.id] = append(m.history[row.id], modelVersion{row: row, op: op, from: m.now})
}

// send leaves out, at random, what Postgres may leave out.
func (m *model) send(before, after *modelRow) {
	spell := func(row *modelRow) string {
		if row == nil {
			return ""
		}
		return row.String()
	}
	c := changeOf(m.def, spell(before), spell(after))
	if c.Op == temporal.Update && before.note == after.note && m.random.IntN(3) > 0 {
		c.New[1], c.Unchanged = pgtypes.Null, []int{1}
	}
	if m.keyed() && !m.def.DeferredKey && before != nil && m.random.IntN(3) > 0 {
		c.Old[1], c.Old[2], c.KeyOnly = pgtypes.Null, pgtypes.Null, true
		if after != nil && before.id == after.id {
			c.Old = nil
		}
	}
	m.Must(m.feed.Apply(m.def.Relation.OID, c))
}

func (m *model) step() {
	row, at := m.randomRow(), m.random.IntN(max(len(m.rows), 1))
	switch choice := m.random.IntN(40); {
	case choice < 14 || len(m.rows) == 0:
		if !m.taken(row.id) {
			m.send(nil, &row)
			m.rows = append(m.rows, row)
			m.record(row, temporal.Insert)
		}
	case choice < 29:
		m.update(at, row)
	case choice < 35:
		m.send(&m.rows[at], nil)
		m.record(m.rows[at], temporal.Delete)
		m.rows = slices.Delete(m.rows, at, at+1)
	case choice == 35:
		m.Must(m.feed.Truncate(m.def.Relation.OID))
		for _, row := range m.rows {
			m.record(row, temporal.Delete)
		}
		m.rows = nil
	case choice == 36:
		m.Must(m.feed.Replace(m.def.Relation.OID, rowsOf(m.def, m.lines()...)))
	case choice == 37:
		m.reshape()
	case m.def.DeferredKey:
		m.rotateKeys()
	}
}

// reshape adds a column and drops it again, and may retype the key. None of that makes a version.
func (m *model) reshape() {
	wider := m.def
	wider.Relation = m.def.Relation.Clone()
	wider.Relation.Columns = append(wider.Relation.Columns, column(4, "extra", pgtypes.Date))
	m.def.Relation = m.def.Relation.Clone()
	m.def.Relation.Columns[0].Type = []pgtypes.Type{pgtypes.Int4, pgtypes.Int8}[m.random.IntN(2)]
	m.Must(m.feed.Declare(wider), m.feed.Declare(m.def), m.feed.Replace(m.def.Relation.OID, rowsOf(m.def, m.lines()...)))
}

func (m *model) update(at int, row modelRow) {
	old := m.rows[at]
	if m.taken(row.id) || m.random.IntN(2) == 0 {
		row.id = old.id
	}
	if m.random.IntN(2) == 0 {
		row.note = old.note
	}
	m.send(&old, &row)
	if m.rows[at] = row; m.keyed() && row.id != old.id {
		m.record(old, temporal.Delete)
		m.record(row, temporal.Insert)
	} else {
		m.record(row, temporal.Update)
	}
}

// rotateKeys is SET id = (id + 1) % 6, during which rows share keys.
func (m *model) rotateKeys() {
	for i, old := range m.rows {
		m.rows[i].id = (old.id + 1) % 6
		m.send(&old, &m.rows[i])
		m.record(old, temporal.Delete)
	}
	for _, row := range m.rows {
		m.record(row, temporal.Insert)
	}
}

func (m *model) lines() (lines []string) {
	for _, row := range m.rows {
		lines = append(lines, row.String())
	}
	return lines
}

func (m *model) checkHistory() {
	name := m.def.Relation.Name
	for at, state := range m.states {
		m.Expect(fmt.Sprintf("SELECT * FROM %s FOR SYSTEM_TIME AS OF to_timestamp(%d)", name, at), state...)
	}
	var want []string
	for _, id := range slices.Sorted(maps.Keys(m.history)) {
		for i, v := range m.history[id] {
			line := fmt.Sprint(v.row, " ", v.op, " ", v.from)
			switch {
			case !m.keyed():
			case i+1 < len(m.history[id]):
				line += fmt.Sprint(" ", m.history[id][i+1].from)
			default:
				line += " NULL"
			}
			want = append(want, line)
		}
	}
	switch {
	case !m.keyed():
		m.Expect("SELECT id, note, amount, _yoda_operation, _yoda_valid_from FROM "+name, want...)
	case m.def.DeferredKey:
		m.Expect("SELECT id, note, amount FROM "+name+" WHERE _yoda_to IS NULL AND _yoda_operation <> 'D'", m.lines()...)
		m.Expect("SELECT id FROM " + name + " WHERE _yoda_to IS NULL GROUP BY id HAVING count(*) > 1")
	default:
		m.Expect(versions("id, note, amount", name)+" ORDER BY id, _yoda_seq", want...)
	}
	m.Expect("SELECT count(*) - count(DISTINCT _yoda_seq) FROM "+name, "0")
	m.Expect("SELECT 1 FROM " + name + " a, " + name + " b WHERE a._yoda_seq < b._yoda_seq AND a._yoda_from > b._yoda_from")
}

func TestRandomTransactionsMatchAModel(t *testing.T) {
	for seed, batchBytes := range []int{0, 0, 700, 700} {
		mode := []temporal.Mode{temporal.Temporal, temporal.Destructive}[seed%2]
		t.Run(fmt.Sprint(mode, seed), func(t *testing.T) {
			runModel(newRig(t, mode, func(r *rig) { r.Tuning.Batch.Total = int64(batchBytes) }), rand.New(rand.NewPCG(uint64(seed), 1)))
		})
	}
}

func runModel(r *rig, random *rand.Rand) {
	var models []*model
	r.begin(1)
	for i, name := range []string{"keyed", "keyless", "deferred"} {
		def := define(pgtypes.OID(20000+i), name, []int16{1}, column(1, "id", pgtypes.Int4), column(2, "note", pgtypes.Text), column(3, "amount", money))
		if def.DeferredKey = name == "deferred"; strings.HasSuffix(name, "less") {
			def.Key = nil
		}
		r.Must(r.feed.Create(def))
		models = append(models, &model{rig: r, def: def, random: random, history: map[int][]modelVersion{}, states: map[int64][]string{}})
	}
	r.commit()
	for now := int64(100); now < 140; now++ {
		r.begin(now)
		for _, m := range models {
			m.now = now
			for range random.IntN(6) {
				m.step()
			}
			m.states[now] = m.lines()
		}
		r.commit()
		switch random.IntN(20) {
		case 0:
			r.Restart()
		case 1, 2, 3:
			for _, m := range models {
				r.Expect("SELECT * FROM "+m.def.Relation.Name, m.lines()...)
			}
		}
	}
	for _, m := range models {
		r.Expect("SELECT * FROM "+m.def.Relation.Name, m.lines()...)
		if got := r.Mirror.Table(m.def.Relation.OID).Rows; got != int64(len(m.rows)) {
			r.T.Errorf("%s is said to have %d rows, not %d", m.def.Relation.Name, got, len(m.rows))
		}
		if r.Mirror.Mode() == temporal.Temporal {
			m.checkHistory()
		}
	}
}
