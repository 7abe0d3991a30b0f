package relay

import (
	"slices"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/router/shadow"
)

// hasTwoAnswers reports whether the upstream could answer a read too, and should then give the same rows.
func (s *session) hasTwoAnswers(b *binding) bool {
	return !b.aboutProxy && !b.profile.NeedsMirror() &&
		!slices.ContainsFunc(b.profile.Tables, func(table *catalog.Relation) bool { return s.polled(table) != nil })
}

// vouchFor fails if shadow reads, among which this one may be, show that the mirror must not answer.
// The upstream's side runs on the client's own connection, so that it has the client's role, settings and clock.
func (s *session) vouchFor(x *call, r *read, chosen *choice, shape string) error {
	b := chosen.binding
	if !s.hasTwoAnswers(b) {
		return nil
	}
	if err := s.Shadow.Admit(shape); err != nil || !s.Shadow.Picks() {
		return err
	}
	// Unlike the mirror's, an error of the upstream's has failed the transaction, so the client must hear of it.
	var failure error
	err := s.Shadow.Compare(shadow.Read{
		Shape: shape, Tree: b.tree, Frame: chosen.frame, Mirror: s.Mirror,
		CatchUp: func() error {
			if failure = s.rereadState(); failure != nil {
				return failure
			}
			return s.awaitMirror(chosen.frame.Ctx, chosen, false)
		},
		Source: func(into *shadow.Answer) error {
			run := append(s.bindUpstream(r.text, r.declared, x.bind), &pgproto3.Execute{Portal: privateName})
			return s.link.Stream(func(values [][]byte) { into.Add(s.textsOf(values)) }, append(run, closePrivate...)...)
		},
	})
	if failure != nil {
		return failure
	}
	return err
}

func (s *session) textsOf(values [][]byte) []string {
	texts := make([]string, len(values))
	for i, value := range values {
		if texts[i] = shadow.Null; value != nil {
			texts[i] = s.decode(string(value))
		}
	}
	return texts
}
