package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/pg/spool"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
	"github.com/yoda-proxy/yoda/internal/sql/trinosql"
	"github.com/yoda-proxy/yoda/olap"
	"github.com/yoda-proxy/yoda/olap/lake"
)

// division is one attempt at a read: its parts for Trino, and the rest.
type division struct {
	cluster  *Cluster
	read     Read
	snapshot *olap.Snapshot
	mirror   *olap.Divided
	editions lake.Editions
	careful  bool

	// uses counts the places that read each column, and sources has what is known of each scan.
	uses    map[*plan.Column]int
	sources map[*plan.Scan]*source
	// takesAny is set if even a bare scan is worth a part.
	takesAny bool

	parts []*part
	rest  plan.Query
	// obstacle is the first reason for which something was left to the mirror. wantsCommit is set if the lake's lag was any.
	obstacle    error
	wantsCommit bool
}

// source is a scan as the lake and the mirror have it.
type source struct {
	olap.Reading
	edition *lake.Edition
	tail    olap.Tail
	err     error
}

// part is a query for Trino, whose rows the rest reads as given.
type part struct {
	query     *plan.Select
	statement *trinosql.Statement
	given     *plan.Scan
	// changed is the scan that has versions which the lake lacks, or nil.
	changed *plan.Scan
	rows    spool.Spool
}

// Rows implements olap.Lent.
func (p *part) Rows() pgtypes.Rows { return p.rows.Read() }

// split takes the snapshot over.
func (c *Cluster) split(read Read, snapshot *olap.Snapshot, editions lake.Editions, careful bool) (d *division, err error) {
	d = &division{cluster: c, read: read, snapshot: snapshot, editions: editions, careful: careful, sources: map[*plan.Scan]*source{}}
	if d.mirror, err = snapshot.Divide(read.Frame, read.Query, read.Rewind); err != nil {
		d.close()
		return nil, err
	}
	var cold []olap.ColdFile
	for _, scan := range plan.Scans(read.Query) {
		if scan.Relation == catalog.AllTransactions {
			continue
		}
		reading, err := d.mirror.Reading(scan)
		if err != nil {
			d.close()
			return nil, err
		}
		d.sources[scan], cold = &source{Reading: reading}, append(cold, reading.Cold()...)
	}
	if read.Forced || c.isMuch(cold) {
		d.plan()
	}
	if len(d.parts) == 0 && read.Forced {
		d.takesAny = true
		d.plan()
	}
	return d, nil
}

func (d *division) plan() {
	d.uses = usesIn(d.read.Query)
	d.rest = plan.Replace(d.read.Query, d.selection)
}

// unlessEmpty refuses a division that has nothing for Trino. The lake's error may be nil.
func (d *division) unlessEmpty(lakeErr error) (*division, error) {
	if len(d.parts) > 0 {
		return d, nil
	}
	if d.close(); lakeErr != nil {
		return nil, &refusal{reason: "the lake is behind", cause: lakeErr}
	}
	return nil, &refusal{reason: cmp.Or(d.obstacle, errors.New("it reads no table of the lake")).Error()}
}

func (d *division) close() {
	for _, p := range d.parts {
		p.rows.Close()
	}
	if d.snapshot != d.read.Pinned {
		d.snapshot.Close()
	}
}

// table tells the printer where a scan's rows are.
func (d *division) table(scan *plan.Scan) (trinosql.Table, error) {
	s := d.sources[scan]
	if s == nil {
		return trinosql.Table{}, fmt.Errorf("the lake does not have %q", scan.Relation.Name)
	}
	if s.edition == nil && s.err == nil {
		s.err = d.compare(scan, s)
	}
	if s.err != nil {
		return trinosql.Table{}, s.err
	}
	t := trinosql.Table{
		Name: [3]string{d.cluster.Client.Catalog, d.cluster.Schema, d.nameOf(s.edition)}, Snapshot: s.edition.Snapshot,
		Columns: slices.Clone(s.edition.Columns), Present: s.Present, Without: s.tail.Stale,
	}
	for position := range scan.Columns {
		t.Columns[position].IsAbsent = s.Lacks(position)
	}
	if s.Period != nil {
		t.Period = &trinosql.Period{First: int64(s.Period.First), Last: int64(s.Period.Last)}
	}
	return t, nil
}

func (d *division) nameOf(e *lake.Edition) string {
	return cmp.Or(e.Name, registeredName(d.cluster.lake.Load().Mirror.Identity(), e))
}

// compare finds what the lake lacks of a scan.
func (d *division) compare(scan *plan.Scan, s *source) (err error) {
	s.edition, err = d.editions[s.Table.ID], olap.ErrFarBehind
	if s.edition != nil && d.cluster.lake.Load().NamesHold(s.edition) {
		readsEnds := len(scan.History) > 0 && d.uses[scan.History[catalog.HistoryTo]]+d.uses[scan.History[catalog.HistoryValidTo]] > 0
		s.tail, err = d.mirror.Tail(s.Reading, s.edition.Holding, readsEnds)
	}
	if errors.Is(err, olap.ErrFarBehind) {
		d.wantsCommit = d.wantsCommit || d.read.Forced || len(s.Cold()) > 0
		return fmt.Errorf("the lake does not have %q as the read must see it", scan.Relation.Name)
	}
	return err
}

// print returns nil if Trino cannot have a query.
func (d *division) print(q *plan.Select) *part {
	statement, err := trinosql.Print(q, trinosql.Options{Frame: d.read.Frame, Tables: d.table, Careful: d.careful})
	if err != nil {
		d.obstacle = cmp.Or(d.obstacle, err)
		return nil
	}
	p := &part{query: q, statement: statement}
	changed := slices.DeleteFunc(slices.Clone(statement.Scans), func(scan *plan.Scan) bool { return !d.sources[scan].tail.HasRows })
	if len(changed) == 0 {
		return p
	}
	p.changed = changed[0]
	needsCold := slices.ContainsFunc(statement.Scans, func(scan *plan.Scan) bool { return scan != p.changed && len(d.sources[scan].Cold()) > 0 })
	if len(changed) > 1 || needsCold || statement.ReadsCTEs || statement.HasFinerGroups || !addsUp(q.From, p.changed) {
		d.wantsCommit = true
		return nil
	}
	return p
}

// addsUp reports whether each row of an item of FROM is made of one row of a scan, whatever other rows that scan has.
func addsUp(from plan.Source, scan *plan.Scan) bool {
	switch from := from.(type) {
	case *plan.Scan:
		return from == scan
	case *plan.Derived:
		q, is := from.Query.(*plan.Select)
		return is && q.Group == nil && q.DistinctOn == nil && addsUp(q.From, scan)
	case *plan.Join:
		isInner := from.Kind == plan.InnerJoin
		return (isInner || from.Kind == plan.LeftJoin) && addsUp(from.Left, scan) || (isInner || from.Kind == plan.RightJoin) && addsUp(from.Right, scan)
	}
	return false
}

// take makes a part of the division, if it is worth that. The rest is to read its targets as these columns.
func (d *division) take(p *part, columns []*plan.Column) (given *plan.Scan) {
	if p == nil || len(p.statement.Scans) == 0 {
		return nil
	}
	scan, isScan := p.query.From.(*plan.Scan)
	isBare := isScan && d.sources[scan].Period == nil && p.query.Where == nil && p.query.Group == nil && p.query.Limit == nil
	if isBare && !d.takesAny || !d.read.Forced && d.coldVersions(p) == 0 {
		return nil
	}
	p.given = &plan.Scan{Relation: &catalog.Relation{Kind: catalog.Table, Name: "cluster"}, Columns: columns}
	for i, column := range columns {
		p.given.Relation.Columns = append(p.given.Relation.Columns, &catalog.Column{Num: int16(i + 1), Name: column.Name, Type: column.T})
	}
	d.parts = append(d.parts, p)
	return p.given
}

func (d *division) coldVersions(p *part) (versions int64) {
	for _, scan := range p.statement.Scans {
		for _, f := range d.sources[scan].Cold() {
			versions += f.Rows
		}
	}
	return versions
}

func (d *division) lent() olap.Inputs {
	inputs := olap.Inputs{Lent: map[*plan.Scan]olap.Lent{}}
	for _, p := range d.parts {
		inputs.Lent[p.given] = p
	}
	return inputs
}

func (d *division) tailOf(p *part) olap.Inputs {
	return olap.Inputs{Tails: map[*plan.Scan]olap.Tail{p.changed: d.sources[p.changed].tail}}
}

func (d *division) explain() (e Explanation, err error) {
	for _, p := range d.parts {
		if e.Parts = append(e.Parts, p.statement.SQL); p.changed != nil {
			sql, _, err := d.mirror.Explain(p.query, d.tailOf(p))
			if err != nil {
				return e, err
			}
			e.Tails = append(e.Tails, sql)
		}
	}
	e.SQL, e.Plan, err = d.mirror.Explain(d.rest, d.lent())
	return e, err
}
