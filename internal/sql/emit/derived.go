package emit

import (
	"slices"
	"strconv"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/derive"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// Wish is a formula that a statement reads from a derived column, or would if there were one.
type Wish struct {
	Scan    *plan.Scan
	Formula *derive.Formula
	// Granted is set if the statement does read it.
	Granted bool
	// Tentative formulas have a constant that tends to change from one run to the next, as in a comparison.
	Tentative bool
	// Site is the position of the site that computes it now, unless the engine does that, slowly.
	Site     int
	InEngine bool
}

// storedRow is the row of one scan, as one item of FROM has it.
type storedRow struct {
	scan  *plan.Scan
	names map[*plan.Column]string
	large bool
}

// lineage says how a value follows from one stored row.
type lineage struct {
	row  *storedRow
	expr plan.Expr
	// derived are the derived columns of the stored ones that expr reads, as the value's block has them.
	derived []derivedColumn
	// sql and deferred are the value's. A copy that has been changed no longer has the lineage.
	sql      string
	deferred *deferred
	// tentative is as in Wish.
	tentative bool
	// grouped is set for a key of groups, which keeps only its ranks.
	grouped bool
	// size counts the operations in expr.
	size int
}

// maxFormulaSize bounds the work of looking a formula up at each of its operations.
const maxFormulaSize = 64

type derivedColumn struct {
	*derive.Column
	sql, note string
}

// wish is a Wish whose formula has not been worked out yet.
type wish struct {
	*lineage
	last *step
	// otherwise are its parts, should it turn out to be no formula.
	otherwise []wish
}

func (v value) lineage() *lineage {
	if l := v.from; l != nil && l.sql == v.sql && l.deferred == v.deferred {
		return l
	}
	return nil
}

// following returns v with a lineage, which may be nil.
func (v value) following(l *lineage) value {
	if v.from = l; l != nil {
		own := *l
		own.sql, own.deferred = v.sql, v.deferred
		v.from = &own
	}
	return v
}

// renamed is the lineage as another block reads it.
func (l *lineage) renamed(rename func(sql string) string) *lineage {
	if l == nil {
		return nil
	}
	moved := *l
	moved.derived = each(l.derived, func(d derivedColumn) derivedColumn { return derivedColumn{d.Column, rename(d.sql), rename(d.note)} })
	return &moved
}

// merged is the lineage of a key after the stage that groups by it.
func (l *lineage) merged(groups *stage) *lineage {
	if l == nil {
		return nil
	}
	kept := *l
	kept.grouped, kept.derived = true, nil
	for _, d := range l.derived {
		if d.Ranks != nil && !d.Fails {
			kept.derived = append(kept.derived, derivedColumn{d.Column, groups.add(call("any_value", d.sql)), "0"})
		}
	}
	return &kept
}

// storedLineages returns those of a scan's columns, which are nil where the table takes no derived columns.
func (p *printer) storedLineages(scan *plan.Scan, table Table, alias string) []*lineage {
	lineages := make([]*lineage, len(table.Columns))
	if !table.Derives || p.careful {
		return lineages
	}
	row := &storedRow{scan: scan, names: map[*plan.Column]string{}, large: table.Large}
	for i, column := range scan.Columns {
		if !p.read[column] {
			continue
		}
		row.names[column], lineages[i] = table.Columns[i].Name, &lineage{row: row, expr: column}
		for _, d := range table.Derived {
			if d.Inputs[0] == table.Columns[i].Name {
				lineages[i].derived = append(lineages[i].derived, derivedColumn{d, alias + "." + d.Name, alias + "." + d.Note()})
			}
		}
	}
	return lineages
}

// lineageOf is nil unless all of e's operands are constants, or follow from one row.
func lineageOf(e plan.Expr, operands []value) *lineage {
	var l *lineage
	for _, v := range operands {
		switch of := v.lineage(); {
		case v.isConstant():
		case of == nil || l != nil && (l.row != of.row || l.grouped != of.grouped):
			return nil
		case l == nil:
			l = &lineage{row: of.row, derived: of.derived, tentative: of.tentative, grouped: of.grouped, size: of.size + 1}
		default:
			l.tentative, l.size = l.tentative || of.tentative, l.size+of.size+1
			for _, d := range of.derived {
				if !slices.Contains(l.derived, d) {
					l.derived = append(slices.Clip(l.derived), d)
				}
			}
		}
	}
	if l == nil || l.size > maxFormulaSize {
		return nil
	}
	l.expr = plan.Map(e, func(original plan.Expr) plan.Expr {
		v := operands[0]
		if operands = operands[1:]; v.isConstant() {
			l.tentative = l.tentative || tendsToChange(e, v.t)
			return collatedLike(original, v.deferred.expr)
		}
		return collatedLike(original, v.from.expr)
	})
	return l
}

func collatedLike(original, e plan.Expr) plan.Expr {
	if _, is := original.(*plan.Collate); is {
		return plan.Map(original, func(plan.Expr) plan.Expr { return e })
	}
	return e
}

// tendsToChange tells a constant that is a value of the user's from one that belongs to the report, as a path or a pattern does.
func tendsToChange(e plan.Expr, constant pgtypes.Type) bool {
	if call, is := e.(*plan.Call); is && call.Operator == "?" {
		return false
	}
	category, _ := constant.Category()
	return e.Type().OID == pgtypes.BoolOID || category == 'D' || category == 'N' && !constant.IsInteger()
}

func (p *printer) formula(l *lineage, last *step) *derive.Formula {
	if last == nil {
		return derive.New(p.frame, l.expr, nil, l.row.names)
	}
	return derive.New(p.frame, l.expr, &derive.Step{Label: last.label, Result: last.result, Apply: last.apply, Ranked: last.ranked}, l.row.names)
}

// takes reports whether the value after a step, which may be nil, can be a derived column.
func (l *lineage) takes(last *step) bool {
	if l.grouped {
		return last != nil && last.ranked
	}
	return last == nil || last.label != ""
}

// recall finds the derived column that holds v after a step, which may be nil.
func (p *printer) recall(v value, last *step) (_ derivedColumn, found bool) {
	l := v.lineage()
	if l == nil || len(l.derived) == 0 || !l.takes(last) {
		return derivedColumn{}, false
	}
	formula := p.formula(l, last)
	if formula == nil {
		return derivedColumn{}, false
	}
	at := slices.IndexFunc(l.derived, func(d derivedColumn) bool { return d.Key == formula.Key })
	// A row that has failed makes the statement start again, which it can do only before its first result.
	if at < 0 || l.derived[at].Fails && p.buffered == 0 {
		return derivedColumn{}, false
	}
	p.out.Wishes = append(p.out.Wishes, Wish{Scan: l.row.scan, Formula: formula, Granted: true})
	return l.derived[at], true
}

// recallAll returns v after each of some steps. If any is not derived, it returns only what is to be wished for.
func (p *printer) recallAll(v value, steps ...*step) (stored []value, missing []wish) {
	for _, last := range steps {
		if d, found := p.recall(v, last); found {
			stored = append(stored, d.value(last.result))
		} else {
			missing = append(missing, wishesOf(v, last)...)
		}
	}
	if len(stored) < len(steps) {
		return nil, missing
	}
	return stored, nil
}

// value reads the column as a value of type t.
func (d derivedColumn) value(t pgtypes.Type) value {
	v := value{t: t, sql: d.sql, decimal: decimal{precision: d.Precision, scale: d.Scale}}
	switch {
	case !v.isDecimal():
	case d.Ragged:
		v.shown = d.note
	case d.Shown != d.Scale:
		v.shown = strconv.Itoa(d.Shown)
	}
	if d.Fails {
		v.sql, v.fallible = fill("CASE WHEN $1 = $2 THEN "+giveUp+" ELSE $3 END", d.note, strconv.Itoa(derive.Failed), d.sql), true
	}
	return v
}

// isSpelledNumeric reports whether the engine has v as a numeric's text.
func (v value) isSpelledNumeric() bool {
	return v.t.OID == pgtypes.NumericOID && v.deferred == nil && !v.isDecimal()
}

// condensers make little of a text, so that reading it is most of their cost.
var condensers = []string{"length", "char_length", "octet_length", "split_part", "substr", "substring", "left", "right"}

// condensesText reports whether the engine computes v by one of them, from a large table.
func (v value) condensesText() bool {
	l := v.lineage()
	if l == nil || !l.row.large || slices.ContainsFunc(l.derived, func(d derivedColumn) bool { return d.sql == v.sql }) {
		return false
	}
	call, is := l.expr.(*plan.Call)
	return is && v.deferred == nil && slices.Contains(condensers, call.Proc.Name)
}

// precomputed returns v from a derived column, if that spares work and there is one.
func (p *printer) precomputed(v value) value {
	if v.deferred == nil && !v.isSpelledNumeric() && !v.condensesText() {
		return v
	}
	d, found := p.recall(v, nil)
	if found {
		return d.value(v.t).following(v.from)
	} else if v.deferred == nil {
		p.wantFor(true, wishesOf(v, nil))
	}
	return v
}

// wishesOf returns what would spare Go's work on a value after a step, which may be nil.
func wishesOf(v value, last *step) []wish {
	switch l := v.lineage(); {
	case l == nil, l.grouped && !l.takes(last):
	case last != nil && l.takes(last) && !l.tentative && v.t.OID != pgtypes.NumericOID:
		return []wish{{l, last, wishesOf(v, nil)}}
	case (v.isSpelledNumeric() || v.condensesText()) && !l.tentative, v.deferred != nil && (!l.tentative || len(v.wishes) == 0):
		return []wish{{l, nil, v.wishes}}
	}
	return v.wishes
}

// inGoWishing is inGo where other columns than one for e itself would let the engine compute it.
func (p *printer) inGoWishing(e plan.Expr, operands []value, wishes []wish) value {
	v := p.inGo(e, operands)
	v.wishes = wishes
	return v
}

// want notes wishes for what the next site computes for each row.
func (p *printer) want(wishes []wish) { p.wantFor(false, wishes) }

func (p *printer) wantFor(inEngine bool, wishes []wish) {
	for _, w := range wishes {
		if formula := p.formula(w.lineage, w.last); formula != nil {
			p.out.Wishes = append(p.out.Wishes, Wish{Scan: w.row.scan, Formula: formula, Tentative: w.tentative, Site: len(p.out.Sites), InEngine: inEngine})
		} else {
			p.wantFor(inEngine, w.otherwise)
		}
	}
}

// withoutDoubtfulLineage is for a value that an outer join may replace by NULL, which only a stored column's says.
func (p *printer) withoutDoubtfulLineage(v value) value {
	if l := v.lineage(); l != nil {
		if _, isStored := l.expr.(*plan.Column); !isStored && p.formula(l, nil) == nil {
			v.from = nil
		}
	}
	return v
}
