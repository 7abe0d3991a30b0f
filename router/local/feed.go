package local

import (
	"cmp"
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/settings"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
	"github.com/yoda-proxy/yoda/oltp"
	"github.com/yoda-proxy/yoda/router/policy"
)

// An INSERT whose query reads history or followed tables runs in two halves: the mirror answers the query, and
// the store inserts from a virtual relation, the feed, that yields the answer.

// feedSchema marks the feed. No statement can name it.
const feedSchema = ""

// firstFeedColumnID is beyond the IDs that the binder gives.
const firstFeedColumnID = 1 << 30

// splitInsert gives b a feed if its statement needs one and can have one.
func splitInsert(cat *catalog.Catalog, b *binding) {
	insert, isInsert := b.tree.Write.(*plan.Insert)
	if !isInsert || !b.profile.NeedsMirror() || len(b.tree.Writes) > 0 || !onlyInputReads(insert) {
		return
	}
	query := &plan.Statement{Query: insert.Input, Params: b.tree.Params, Scans: b.tree.Scans, Procs: b.tree.Procs, LocksRows: b.tree.LocksRows, Rights: b.tree.Rights}
	b.feed = &binding{meaning: b.meaning, tree: query, profile: policy.Analyze(query)}

	scan := &plan.Scan{Relation: &catalog.Relation{Kind: catalog.Virtual, Schema: feedSchema, Name: "feed"}, Alias: "feed"}
	input := &plan.Select{From: scan}
	for i, output := range insert.Input.Outputs() {
		column := &plan.Column{ID: firstFeedColumnID + i, Name: output.Name, T: output.T}
		scan.Columns = append(scan.Columns, column)
		scan.Relation.Columns = append(scan.Relation.Columns, &catalog.Column{Num: int16(i + 1), Name: column.Name, Type: column.T})
		input.Targets = append(input.Targets, plan.Projection{Expr: column, Column: output})
	}
	fed := *insert
	fed.Input, fed.With = input, nil
	b.stored = oltp.Prepare(cat, &plan.Statement{Write: &fed, Params: b.tree.Params, Scans: []*plan.Scan{scan}, Procs: b.tree.Procs})
}

// onlyInputReads reports whether the insert's input is a query, and the rest of it has no subquery.
func onlyInputReads(insert *plan.Insert) bool {
	if _, isValues := insert.Input.(*plan.Values); isValues {
		return false
	}
	var others []plan.Expr
	assignments := insert.Set
	if insert.OnConflict != nil {
		others, assignments = append(others, insert.OnConflict.Where), slices.Concat(assignments, insert.OnConflict.Set)
	}
	for _, assignment := range assignments {
		others = append(others, assignment.Value)
	}
	for _, returned := range insert.Returning {
		others = append(others, returned.Expr)
	}
	return !slices.ContainsFunc(others, func(e plan.Expr) bool { return !eval.Evaluable(e) })
}

// runFed runs both halves of an insert that has a feed.
func (s *session) runFed(frame *eval.Frame, b *binding) (result oltp.Result, err error) {
	err = s.store.Attempt(frame, func() error {
		if err := s.openFeed(frame, b); err != nil {
			return err
		}
		defer s.closeFeed()
		result, err = s.store.Run(frame, b.stored)
		return err
	})
	return result, err
}

// Feed implements oltp.Feeder.
func (s *session) Feed(frame *eval.Frame, insert *plan.Statement, prepared *oltp.Statement) (*oltp.Statement, func(), error) {
	b := &binding{meaning: s.currentScope().meaning, tree: insert, profile: policy.Analyze(insert), stored: prepared}
	if splitInsert(s.store.Catalog(), b); b.feed == nil {
		return prepared, func() {}, nil
	}
	return b.stored, s.closeFeed, s.openFeed(frame, b)
}

func (s *session) openFeed(frame *eval.Frame, b *binding) (err error) {
	if b.feed.profile.History && s.rights.NoHistory {
		return errNoHistory
	}
	situation := s.situation()
	situation.Route = settings.RouteAuto // Writes ignore yoda.route.
	if _, err := b.feed.profile.Decide(situation); err != nil {
		return err
	}
	s.feed, err = s.router.reader.QueryMirror(frame.Ctx, reading{s, frame, b.feed})
	changed := s.checkTables(frame.Ctx, b.feed)
	if changed != nil && err == nil {
		s.closeFeed()
	}
	return cmp.Or(changed, err)
}

func (s *session) closeFeed() {
	if s.feed != nil { // A trigger's own feed may have taken its place, once it had been read to its end.
		s.feed.Close()
		s.feed = nil
	}
}
